"""How groups of lines differ in allele frequencies: Fst, Nei's distance and fixation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from gsplatform.arrays import AnyArray, BoolArray, FloatArray, blocks
from gsplatform.errors import InputError, some_of
from gsplatform.markers.genotypes import Genotypes
from gsplatform.markers.quality import call_statistics

FIXED_BELOW = 0.01
"""The minor allele frequency below which a marker counts as fixed, so that one miscall does not unfix it."""


@dataclass(frozen=True)
class AlleleCounts:
    """Sums over a group's calls at each marker. Those of groups add and subtract."""

    sums: FloatArray
    """Four rows: calls, dosage, squared dosage and heterozygous calls."""
    ploidy: int

    @classmethod
    def of(cls, genotypes: Genotypes, rows: AnyArray) -> Self:
        """Count the lines at some positions."""
        sums = np.zeros((4, len(genotypes.markers)))
        for part in blocks(len(rows), len(genotypes.markers), 64_000_000):
            found = call_statistics(genotypes.take(rows[part]), "markers")
            moments = [np.ones(len(found)), found["mean"], found["variance"] + found["mean"] ** 2]
            called = np.rint(found["call_rate"].to_numpy() * len(rows[part]))
            sums += np.array([*moments, found["heterozygosity"]]) * called
        return cls(sums, genotypes.ploidy)

    def __add__(self, other: Self) -> "AlleleCounts":
        return AlleleCounts(self.sums + other.sums, self.ploidy)

    def __sub__(self, other: Self) -> "AlleleCounts":
        return AlleleCounts(self.sums - other.sums, self.ploidy)

    @property
    def called(self) -> BoolArray:
        """Where any line has a call."""
        return self.sums[0] > 0

    @property
    def frequency(self) -> FloatArray:
        """The counted allele's frequency; 0 where there is no call."""
        return self.sums[1] / np.maximum(self.sums[0], 1) / self.ploidy

    @property
    def variance(self) -> FloatArray:
        """The variance of dosage among the lines."""
        return np.maximum(self.sums[2] / np.maximum(self.sums[0], 1) - np.square(self.frequency * self.ploidy), 0)

    def varies(self, min_maf: float = FIXED_BELOW) -> BoolArray:
        """Return where the minor allele reaches a frequency."""
        return (0.5 - np.abs(self.frequency - 0.5)).round(9) >= min_maf

    def fixed_share(self, among: BoolArray) -> float:
        """Return the share of some markers that are fixed, of those that have calls."""
        return ratio((among & self.called & ~self.varies()).sum(), (among & self.called).sum())


def ratio(top: Any, bottom: Any) -> float:
    """Divide, or return NaN if there is nothing to divide by."""
    return float(top / bottom) if bottom > 0 else np.nan


def weir_cockerham(groups: Sequence[AlleleCounts]) -> float:
    """Return theta of Weir and Cockerham (1984), as a ratio of sums over markers.

    It is written as the analysis of variance of alleles within lines within groups, which holds at any ploidy.
    """
    ploidy, sums = groups[0].ploidy, np.array([group.sums[:3] for group in groups])
    present, lines = (sums[:, 0] > 0).sum(axis=0), sums[:, 0].sum(axis=0)
    usable = (present > 1) & (lines > present)
    (sizes, totals, squares), present, lines = sums[:, :, usable].swapaxes(0, 1), present[usable], lines[usable]
    total, of_lines = totals.sum(axis=0), squares.sum(axis=0) / ploidy
    of_groups = (np.square(totals) / np.maximum(sizes, 1)).sum(axis=0) / ploidy
    within_lines = (total - of_lines) / (lines * max(ploidy - 1, 1))
    among_lines = (of_lines - of_groups) / (lines - present)
    among_groups = (of_groups - np.square(total) / (lines * ploidy)) / (present - 1)
    size = (lines - np.square(sizes).sum(axis=0) / lines) / (present - 1)
    between = (among_groups - among_lines) / (size * ploidy)
    everything = (between + (among_lines - within_lines) / ploidy + within_lines).sum()
    return ratio(between.sum(), everything if everything > 1e-9 else 0)


def nei_distance(first: AlleleCounts, second: AlleleCounts) -> float:
    """Return Nei's standard distance over the markers that both groups have calls for."""
    shared = first.called & second.called
    x, y = (np.concatenate([each.frequency[shared], 1 - each.frequency[shared]]) for each in (first, second))
    identity = ratio(x @ y, np.sqrt((x @ x) * (y @ y)))
    return max(0.0, -float(np.log(identity))) if identity > 0 else np.nan


def fst(genotypes: Genotypes, groups: pd.Series) -> float:
    """Return Weir and Cockerham's Fst among two or more groups, given each line's group.

    Lines with no group or no genotype are left out.
    """
    labels = groups.dropna().set_axis(groups.dropna().index.astype("str"))
    if (torn := labels.groupby(level=0).nunique().gt(1)).any():
        raise InputError(f"These lines are in more than one group: {some_of(torn.index[torn])}.")
    codes, names = pd.factorize(labels[~labels.index.duplicated()].reindex(genotypes.lines))
    if len(names) < 2:
        raise InputError(
            f"Fst needs genotyped lines in two groups or more. The groups are of: {some_of(labels.index, 3)}. "
            f"The genotypes are of: {some_of(genotypes.lines, 3)}."
        )
    return weir_cockerham([AlleleCounts.of(genotypes, np.flatnonzero(codes == at)) for at in range(len(names))])
