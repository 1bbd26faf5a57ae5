"""Linkage disequilibrium between markers: adjacent pairs, decay with distance, and persistence of phase."""

import re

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


def decay(pairs: pd.DataFrame) -> pd.DataFrame:
    """Average `r` squared by `cohort`, region and class of distance. The classes end at 1, 2, 5, 10 and so on."""
    pairs = pairs.dropna(subset="r")
    ends = np.outer(10.0 ** np.arange(-1, 13), [1, 2, 5]).ravel().round(1)
    classes = ends[np.minimum(np.searchsorted(ends, pairs["distance"].round(9)), len(ends) - 1)]
    largest = pairs["chromosome"].value_counts().index[:MOST_CHROMOSOMES]
    regions = {
        "genome": "all",
        "subgenome": pairs["chromosome"].map(_subgenomes(largest)),
        "chromosome": pairs["chromosome"].where(pairs["chromosome"].isin(largest)),
    }
    rows = pd.DataFrame({"cohort": pairs["cohort"], "marker_distance": classes, "r2": np.square(pairs["r"])})
    parts = [
        rows.assign(region=region)
        .astype({"region": "str"})
        .groupby(["cohort", "region", "marker_distance"], as_index=False)
        .agg(n_marker_pairs=("r2", "size"), r2=("r2", "mean"))
        .assign(region_kind=kind)
        for kind, region in regions.items()
    ]
    return pd.concat(parts, ignore_index=True)


def _subgenomes(chromosomes: pd.Index) -> dict[str, str]:
    """Read the letter of wheat's 1A or oilseed rape's C03. Barley's H, being alone, is no subgenome."""
    found = {name: (match[1] or match[2]).upper() for name in chromosomes if (match := _SUBGENOME.fullmatch(name))}
    return found if len(set(found.values())) > 1 else {}
