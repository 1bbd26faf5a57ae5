"""Additive relationships by descent, for lines that were selfed after their cross."""

from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Self

import numpy as np
import pandas as pd

from gsplatform.arrays import FloatArray, IntArray
from gsplatform.errors import InputError
from gsplatform.markers.parentage import ancestry

MOST_LINES = 20_000


@dataclass(frozen=True, eq=False)
class Descent:
    """Some lines and their ancestors, parents first."""

    parents: IntArray
    """Two positions for each line; -1 for a parent that is not known."""
    selfed: FloatArray
    """The share of its heterozygosity that each line lost after the cross."""

    @classmethod
    def of(cls, pedigree: pd.DataFrame, lines: pd.Index, inbreeding: float) -> tuple[Self, pd.Index]:
        """Return the descent of some lines, and the names in it. A cross within a Purdy string is an F1."""
        rows = ancestry(pedigree, lines).sort_values("line")
        pairs = {line: pair for line, *pair in rows[["line", "parent1", "parent2"]].itertuples(index=False)}
        graph = {line: [each for each in pairs.get(line, ()) if pd.notna(each)] for line in sorted({*lines, *pairs})}
        names = pd.Index(TopologicalSorter(graph).static_order(), dtype="str")
        if len(names) > MOST_LINES:
            raise InputError(
                f"With their ancestors there are {len(names):,} lines, and single step takes {MOST_LINES:,}. "
                "Train on the last few cycles, or leave the oldest generations out of the pedigree."
            )
        known = rows.set_index("line").reindex(names)
        parents = np.column_stack([names.get_indexer(known[column]) for column in ("parent1", "parent2")])
        unselfed = names.str.contains("/", regex=False) & ~names.isin(lines) & (parents >= 0).all(axis=1)
        return cls(parents, np.where(unselfed, 0.0, inbreeding)), names

    def kinship(self) -> FloatArray:
        """Return twice the coancestry of every pair, by the tabular method."""
        size = len(self.parents)
        # The last row and column stand for unknown parents, and stay zero.
        matrix = np.zeros((size + 1, size + 1))
        for at, (first, second) in enumerate(self.parents):
            matrix[at, :at] = matrix[:at, at] = (matrix[first, :at] + matrix[second, :at]) / 2
            matrix[at, at] = 1 + self.selfed[at] + (1 - self.selfed[at]) * matrix[first, second] / 2
        return matrix[:size, :size]
