"""Linkage disequilibrium between markers: adjacent pairs, decay with distance, and persistence of phase."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from gsplatform.arrays import AnyArray, FloatArray, IntArray, blocks
from gsplatform.markers.genotypes import as_dosages, transposed

MIN_MAF = 0.05
FEWEST_LINES = 10
FEWEST_PAIRS = 10
MOST_CHROMOSOMES = 60
UNPLACED = r"(?i)(?:chr)?(?:|0+|u|un|unk|unknown|unplaced|unmapped|na)"
_SUBGENOME = re.compile(r"(?i)(?:chr)?(?:[0-9]+([A-Z])|([A-Z])[0-9]+)")


def marker_places(panel: pd.DataFrame, marker_map: pd.DataFrame | None = None) -> pd.DataFrame:
    """Return chromosome, position and centimorgans by marker, null where unknown. A map outranks the panel."""
    places = panel[["chromosome", "position"]].assign(centimorgans=np.nan)
    if marker_map is not None and len(marker_map):
        mapped = marker_map.set_index("marker").reindex(index=panel.index, columns=places.columns)
        places = mapped.astype(places.dtypes).fillna(places)
    return places.mask(places["chromosome"].fillna("").str.fullmatch(UNPLACED), axis=0)


def along_chromosomes(places: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Return the placed markers in order, with their `place` and `column`, and the unit of the places."""
    in_centimorgans = places["centimorgans"].count() > places["position"].count() / 2
    placed = places.assign(place=places["centimorgans" if in_centimorgans else "position"], column=range(len(places)))
    ordered = placed.dropna(subset=["chromosome", "place"]).sort_values(["chromosome", "place", "position", "marker"])
    return ordered[["chromosome", "place", "column"]], "cM" if in_centimorgans else "position"


def marker_pairs(ordered: pd.DataFrame, most: int, *, adjacent: bool) -> pd.DataFrame:
    """Return first and second (columns), chromosome and distance, for up to `most` evenly spread pairs.

    The pairs are neighbours, or else 1, 2, 3, 4, 6, 8, 11 and so on markers apart, so that every scale is seen.
    """
    chromosomes, parts = pd.factorize(ordered["chromosome"])[0], []
    longest = np.bincount(chromosomes, minlength=1).max()
    for gap in [1] if adjacent else np.unique(np.rint(2 ** np.arange(0, np.log2(longest + 1), 0.5)).astype(int)):
        first = np.flatnonzero(chromosomes[gap:] == chromosomes[:-gap])
        parts.append(np.stack([first, first + gap]))
    pairs = np.concatenate([np.zeros((2, 0), np.intp), *parts], axis=1)
    first, second = pairs[:, np.linspace(0, pairs.shape[1] - 1, min(most, pairs.shape[1])).astype(np.intp)]
    columns, places = ordered["column"].to_numpy(), ordered["place"].to_numpy()
    found = {"first": columns[first], "second": columns[second], "distance": places[second] - places[first]}
    return pd.DataFrame(found | {"chromosome": ordered["chromosome"].array[first]})


def correlations(
    calls: AnyArray, first: IntArray, second: IntArray, ploidy: int, min_maf: float = MIN_MAF
) -> FloatArray:
    """Return r between the dosages of pairs of columns, over the lines that have both calls, as PLINK does.

    It is NaN where fewer than ten lines have both, or where either minor allele is rarer than `min_maf` in them.
    """
    by_marker, found = transposed(calls), np.full(len(first), np.nan)
    for part in blocks(len(first), len(calls), 200_000):
        x, y = (as_dosages(by_marker[each[part]]) for each in (first, second))
        missing = np.isnan(x + y)
        x[missing] = y[missing] = 0
        count = len(calls) - missing.sum(axis=1)
        products = [np.einsum("ij,ij->i", *pair) for pair in ((x, y), (x, x), (y, y))]
        moments = np.array([x.sum(axis=1), y.sum(axis=1), *products], float) / np.maximum(count, 1)
        means, variances = moments[:2], moments[3:] - np.square(moments[:2])
        common = (np.minimum(means, ploidy - means).round(9) >= min_maf * ploidy) & (variances > 1e-5)
        usable = common.all(axis=0) & (count >= FEWEST_LINES)
        found[part][usable] = (moments[2] - means.prod(axis=0))[usable] / np.sqrt(variances.prod(axis=0)[usable])
    return np.clip(found, -1, 1)


def phase_persistence(first: FloatArray, second: FloatArray) -> float:
    """Return the correlation of two groups' r over the same pairs (de Roos et al. 2008).

    It is taken about zero, since the sign of each r depends on which alleles happen to be counted.
    """
    both = ~np.isnan(first + second)
    x, y = first[both], second[both]
    return float(x @ y / np.sqrt((x @ x) * (y @ y))) if both.sum() >= FEWEST_PAIRS and x.any() and y.any() else np.nan


def decay(pairs: pd.DataFrame, by_cohort: Mapping[str, FloatArray]) -> pd.DataFrame:
    """Average each cohort's r squared by region and class of distance. The classes end at 1, 2, 5, 10 and so on."""
    ends = np.outer(10.0 ** np.arange(-1, 13), [1, 2, 5]).ravel().round(1)
    classes = np.minimum(np.searchsorted(ends, pairs["distance"].round(9)), len(ends) - 1)
    codes, chromosomes = pd.factorize(pairs["chromosome"], sort=True)
    largest = np.sort(np.argsort(-np.bincount(codes), kind="stable")[:MOST_CHROMOSOMES])
    regions = {("genome", "all"): np.arange(len(chromosomes))}
    for at, letter in zip(largest, _subgenomes(chromosomes[largest]), strict=True):
        regions["chromosome", chromosomes[at]] = np.array([at])
        if letter:
            regions["subgenome", letter] = np.append(regions.get(("subgenome", letter), codes[:0]), at)
    cells, shape, rows = codes * len(ends) + classes, (len(chromosomes), len(ends)), []
    for cohort, r in by_cohort.items():
        known = np.isfinite(r)
        counts, sums = (
            np.bincount(cells[known], each, shape[0] * shape[1]).reshape(shape) for each in (None, r[known] ** 2)
        )
        for region, members in regions.items():
            count, total = counts[members].sum(axis=0), sums[members].sum(axis=0)
            rows += [(cohort, *region, ends[at], count[at], total[at] / count[at]) for at in np.flatnonzero(count)]
    return pd.DataFrame(rows, columns=["cohort", "region_kind", "region", "marker_distance", "n_marker_pairs", "r2"])


def _subgenomes(chromosomes: pd.Index) -> list[str]:
    """Read the letter of wheat's 1A or oilseed rape's C03. Barley's H, being alone, is no subgenome."""
    found = [(match[1] or match[2]).upper() if (match := _SUBGENOME.fullmatch(name)) else "" for name in chromosomes]
    return found if len(set(found) - {""}) > 1 else [""] * len(found)
