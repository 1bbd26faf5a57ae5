"""Principal components and k-means clusters of lines."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import linalg
from scipy.spatial.distance import cdist

from gsplatform.arrays import AnyArray, FloatArray, IntArray, blocks, single_threaded
from gsplatform.markers.genotypes import Genotypes
from gsplatform.markers.recipe import MarkerRecipe
from gsplatform.markers.sampling import at_most

MOST_LINES = 1000
"""Components and clusters are learned from this many lines. All lines are then placed."""
MOST_MARKERS = 3000
COMPONENTS = 10
MOST_CLUSTERS = 8
LINES_IN_CLUSTER = 5
STARTS = 10
MOST_ROUNDS = 15


@dataclass(frozen=True, eq=False)
class Structure:
    """The leading principal components of centred dosages, and the clusters in them."""

    recipe: MarkerRecipe
    loadings: FloatArray
    """Markers by components, scaled so that products of scores approximate kinship."""
    variance_explained: FloatArray
    centres: FloatArray
    """Clusters by components, the largest cluster first."""

    @classmethod
    @single_threaded
    def learn(cls, genotypes: Genotypes, clusters: int | None = None, most_clusters: int = MOST_CLUSTERS) -> Self:
        """Without a number of clusters, take the one from 2 up whose mean silhouette is highest."""
        sample = genotypes.take(at_most(genotypes.lines, MOST_LINES))
        whole = MarkerRecipe.learn(sample)
        varying = np.flatnonzero(whole.variances > 1e-9) if whole.variances.max() > 1e-9 else None
        sample = sample.select(markers=whole.panel.index[at_most(whole.panel.index, MOST_MARKERS, varying)])
        recipe = MarkerRecipe.learn(sample)
        centred = recipe.centre(sample.calls) / np.sqrt(recipe.scale)
        values, directions = _leading(centred)
        loadings = directions * np.sign(directions[np.abs(directions).argmax(axis=0), np.arange(len(values))])
        explained = values / max(float(np.square(centred).sum()), 1e-12)
        centres = _cluster_centres(centred @ loadings, clusters, most_clusters)
        return cls(recipe, loadings / np.sqrt(recipe.scale), explained, centres)

    def scores(self, calls: AnyArray) -> FloatArray:
        """Return lines by components, for calls aligned to the recipe."""
        return np.concatenate([self.recipe.centre(calls[rows]) @ self.loadings for rows in blocks(*calls.shape)])

    def place(self, genotypes: Genotypes) -> pd.DataFrame:
        """Return each line's cluster, from 1, and its scores pc1, pc2 and so on."""
        scores = np.concatenate([self.scores(calls) for _, calls in self.recipe.align(genotypes)])
        frame = pd.DataFrame(scores, genotypes.lines, [f"pc{at + 1}" for at in range(scores.shape[1])])
        return frame.assign(cluster=_nearest(scores, self.centres) + 1)


def _leading(centred: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the largest eigenvalues of the markers' products, with their directions."""
    in_lines = len(centred) <= centred.shape[1]
    products = centred @ centred.T if in_lines else centred.T @ centred
    values, vectors = linalg.eigh(products, subset_by_index=(max(0, len(products) - COMPONENTS), len(products) - 1))
    if not (kept := np.flatnonzero(values > 1e-9)[::-1]).size:
        return np.zeros(1), np.zeros((centred.shape[1], 1))
    return values[kept], centred.T @ vectors[:, kept] / np.sqrt(values[kept]) if in_lines else vectors[:, kept]


def _cluster_centres(scores: FloatArray, clusters: int | None, most: int) -> FloatArray:
    distinct = len(np.unique(scores.round(6), axis=0))
    if clusters is not None:
        return _k_means(scores, min(clusters, distinct))
    tried = [_k_means(scores, k) for k in range(2, min(most, distinct, len(scores) // LINES_IN_CLUSTER) + 1)]
    distances = cdist(scores, scores)
    return max(tried, key=lambda centres: silhouette(distances, _nearest(scores, centres)), default=_k_means(scores, 1))


def _squared_distances(scores: FloatArray, centres: FloatArray) -> FloatArray:
    """Return lines by starts by centres."""
    return cdist(scores, centres.reshape(-1, scores.shape[1]), "sqeuclidean").reshape(-1, *centres.shape[:2])


def _k_means(scores: FloatArray, count: int) -> FloatArray:
    """Run Lloyd's algorithm from several k-means++ starts at once, which is several times as fast as in turn."""
    rng = np.random.default_rng(count)
    centres = scores[rng.integers(len(scores), size=(STARTS, 1))]
    for _ in range(1, count):
        chances = _squared_distances(scores, centres).min(axis=2).cumsum(axis=0)
        drawn = (chances < rng.random(STARTS) * chances[-1]).sum(axis=0)
        centres = np.concatenate([centres, scores[drawn, None]], axis=1)
    for _ in range(MOST_ROUNDS):
        members = np.eye(count)[_squared_distances(scores, centres).argmin(axis=2)].transpose(1, 2, 0)
        sizes, before = members.sum(axis=2, keepdims=True), centres
        centres = np.where(sizes > 0, members @ scores / np.maximum(sizes, 1), centres)
        if np.array_equal(centres, before):
            break
    best = centres[_squared_distances(scores, centres).min(axis=2).sum(axis=0).round(6).argmin()]
    sizes = np.bincount(_nearest(scores, best), minlength=count)
    return best[np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]]


def _nearest(scores: FloatArray, centres: FloatArray) -> IntArray:
    return cdist(scores, centres).argmin(axis=1)


def silhouette(distances: FloatArray, labels: IntArray) -> float:
    """Return the mean silhouette width. scikit-learn has it too, but takes a second to import in every run."""
    members = labels[:, None] == np.unique(labels)
    totals, sizes = distances @ members, members.sum(axis=0)
    company = members @ sizes - 1
    own, nearest = totals[members] / np.maximum(company, 1), np.where(members, np.inf, totals / sizes).min(axis=1)
    return float(np.mean(np.where(company > 0, (nearest - own) / np.maximum(np.maximum(own, nearest), 1e-12), 0)))
