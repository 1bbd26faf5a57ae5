"""A model for each k-means cluster of lines (Adeyemo et al. 2020)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field

from gsplatform.arrays import AnyArray, FloatArray, IntArray
from gsplatform.markers.genotypes import Genotypes
from gsplatform.markers.relationship import Relationship
from gsplatform.markers.structure import MOST_CLUSTERS, Structure
from gsplatform.memory import require_memory
from gsplatform.mixed.ridge import fit_ridge, ridge_factor
from gsplatform.mixed.whitening import Whitening
from gsplatform.models.protocol import SQUARE_MATRICES, Model, contrast_variances, family_deviations
from gsplatform.models.span import LineSpan, reliabilities, squared_lengths
from gsplatform.models.training import Options, Training

LINES_FOR_A_MODEL = 50


class ClusterOptions(Options):
    """Without a number of clusters, it is chosen by silhouette, with at most one for every 50 lines."""

    clusters: int | None = Field(None, ge=1, le=50)


class _Clusters:
    """Kinship in which a line's departure from its cluster's mean genotype is shared only within the cluster."""

    def __init__(self, relationship: Relationship, labels: IntArray) -> None:
        members = labels[:, None] == np.arange(labels.max() + 1)
        self.relationship, self.labels, self.averaging = relationship, labels, members / members.sum(axis=0)
        self.centres = np.column_stack([relationship.spread(each) for each in self.averaging.T])
        self._with_centres = self._products(relationship.calls)
        self._among_centres = self.averaging.T @ self._with_centres

    def _products(self, calls: AnyArray) -> FloatArray:
        return self.relationship.recipe.combine(calls, self.centres) / self.relationship.recipe.scale

    def nearest(self, calls: AnyArray) -> IntArray:
        return (2 * self._products(calls) - self._among_centres.diagonal()).round(9).argmax(axis=1)

    def kinship(self, calls: AnyArray, labels: IntArray) -> tuple[FloatArray, FloatArray]:
        """Return training lines by other lines, and what the split takes from each of those with itself."""
        own, among = self._products(calls)[np.arange(len(calls)), labels], self._among_centres[self.labels][:, labels]
        within = self.relationship.across(calls) - self._with_centres[:, labels] - own + among
        return among + within * (self.labels[:, None] == labels), 2 * (own - self._among_centres[labels, labels])

    def among(self, calls: AnyArray, labels: IntArray) -> FloatArray:
        """Return other lines by themselves."""
        centres = self._among_centres[labels][:, labels]
        own = self._products(calls)[np.arange(len(calls)), labels]
        within = Relationship(self.relationship.recipe, calls).within - own[:, None] - own + centres
        return centres + within * (labels[:, None] == labels)


@dataclass(frozen=True, eq=False, repr=False)
class ByCluster(Model):
    """Each cluster has marker effects of its own. They share the two variances and the trial effects."""

    method = "by-cluster"
    options = ClusterOptions

    labels: IntArray
    """The training lines' clusters."""
    levels: FloatArray
    effects: FloatArray
    """Markers by clusters."""
    whitening: Whitening

    @classmethod
    def fit(cls, training: Training, options: ClusterOptions) -> Self:
        lines, relationship, problem = training.lines, training.relationship, training.problem
        recipe, whitening = relationship.recipe, problem.whitening
        require_memory(2 * SQUARE_MATRICES * len(lines) ** 2, len(lines), "use the model gblup")
        genotypes = Genotypes(lines, recipe.panel, relationship.calls, recipe.ploidy)
        structure = Structure.learn(genotypes, options.clusters, min(MOST_CLUSTERS, len(lines) // LINES_FOR_A_MODEL))
        labels = np.unique(structure.place(genotypes)["cluster"], return_inverse=True)[1]
        clusters = _Clusters(relationship, labels)
        kinship = clusters.kinship(relationship.calls, labels)[0]
        gram = whitening.apply(whitening.apply(kinship).T)
        fit = fit_ridge(problem, gram, problem.response, in_lines=True)
        weights, centres = whitening.apply_transposed(fit.solution), clusters.centres
        totals = np.bincount(labels, weights)
        spreads = np.column_stack([relationship.spread(weights * (labels == each)) for each in range(len(totals))])
        effects = (spreads - centres * totals) / recipe.scale
        levels = centres.T @ (centres @ totals) / recipe.scale - (centres * effects).sum(axis=0)
        signal = fit.ratio * float(np.trace(gram)) / (len(lines) - 1)
        summary = problem.level(kinship @ weights), fit.genetic_variance, fit.residual_variance, signal / (1 + signal)
        return cls(lines, relationship, *summary, labels, levels, effects, whitening)

    def arrays(self) -> dict[str, AnyArray]:
        summary = np.array([self.mean, self.genetic_variance, self.residual_variance, self.heritability])
        learned = {"labels": self.labels, "levels": self.levels, "effects": self.effects}
        return {"summary": summary, **learned, **vars(self.whitening)}

    @classmethod
    def restore(cls, lines: pd.Index, relationship: Relationship, arrays: Mapping[str, AnyArray]) -> Self:
        mean, genetic, residual, heritability = map(float, arrays["summary"])
        learned = arrays["labels"].astype(np.intp), arrays["levels"], arrays["effects"]
        whitening = Whitening.restore(arrays)
        return cls(lines, relationship, mean, genetic, residual, heritability, *learned, whitening)

    @property
    def marker_effects(self) -> pd.Series:
        """The clusters' effects, averaged by their numbers of lines."""
        shares = np.bincount(self.labels) / len(self.labels)
        return pd.Series(self.effects @ shares, index=self.recipe.panel.index, name="effect")

    @property
    def parameters(self) -> dict[str, float]:
        return {"clusters": len(self.levels)}

    @cached_property
    def _clusters(self) -> _Clusters:
        return _Clusters(self.relationship, self.labels)

    def _values(self, calls: AnyArray) -> dict[str, AnyArray]:
        by_cluster = self.recipe.combine(calls, self.effects) + self.levels
        gebv = by_cluster[np.arange(len(calls)), self._clusters.nearest(calls)]
        return {"gebv": gebv, "gebv_additive": gebv}

    @cached_property
    def _equations(self) -> tuple[FloatArray, float, LineSpan]:
        kinship = self._clusters.kinship(self.relationship.calls, self.labels)[0]
        ratio = self.genetic_variance / self.residual_variance if self.genetic_variance else 0.0
        return ridge_factor(self.whitening.apply(self.whitening.apply(kinship).T), ratio), ratio, LineSpan.of(kinship)

    def _uncertainty(self, calls: AnyArray) -> dict[str, AnyArray]:
        (factor, ratio, span), (seen, unseen) = self._equations, self.recipe.self_kinship(calls)
        kinship, split = self._clusters.kinship(calls, self._clusters.nearest(calls))
        explained = ratio * squared_lengths(factor, self.whitening.apply(kinship))
        return reliabilities(
            self.genetic_variance, explained, span.spanned(kinship), np.maximum(seen - split, 0), unseen
        )

    def _reliability_in_family(self, calls: AnyArray, families: Sequence[slice], names: pd.Index) -> FloatArray:
        """Sibs differ by the effects of their own clusters, not of the cluster that is nearest the overall mean."""
        (factor, ratio, _), labels = self._equations, self._clusters.nearest(calls)
        kinship, split = self._clusters.kinship(calls, labels)
        explained = ratio * squared_lengths(factor, self.whitening.apply(family_deviations(kinship.T, families).T))
        own = np.add(*self.recipe.self_kinship(calls)) - split
        for rows in families:
            own[rows] = contrast_variances(self._clusters.among(calls[rows], labels[rows]), own[rows])
        return np.clip(np.divide(explained, own, out=np.zeros_like(own), where=own > 1e-9), 0, 1)
