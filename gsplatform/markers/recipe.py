"""What a model learned about markers from its training lines, and how other lines are mapped onto it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from gsplatform.arrays import AnyArray, FloatArray, blocks
from gsplatform.errors import InputError
from gsplatform.markers.alleles import UNRESOLVED, orientation, reorient
from gsplatform.markers.genotypes import Genotypes, for_compiled, is_missing, worth_compiling
from gsplatform.markers.imputation import Imputer, Method, imputation_accuracy
from gsplatform.markers.quality import call_statistics

LINE_BLOCK_CELLS = 200_000_000


@dataclass(frozen=True, eq=False)
class MarkerRecipe:
    """Marker set, allele orientation, imputation, centring and scale. A call left missing is taken at the mean."""

    panel: pd.DataFrame
    means: FloatArray
    variances: FloatArray
    ploidy: int
    imputer: Imputer | None = None
    imputed_doubt: float = 0.0
    """The share of a marker's variance that is still unknown in a call that the imputer filled."""

    @classmethod
    def learn(cls, training: Genotypes, imputation: Method = "mean") -> Self:
        """Learn from every marker that has a call among the training lines."""
        statistics = call_statistics(training, "markers")
        called = (statistics["call_rate"] > 0).to_numpy()
        if not called.any():
            raise InputError("The lines have no marker calls.")
        means, variances = statistics.loc[called, ["mean", "variance"]].to_numpy().T
        recipe = cls(
            training.panel if called.all() else training.panel[called], means.copy(), variances.copy(), training.ploidy
        )
        if imputation == "mean":
            return recipe
        donors = training.take(columns=np.flatnonzero(called))
        doubt = imputation_accuracy(donors, method=imputation).unexplained
        return replace(recipe, imputer=Imputer.learn(donors), imputed_doubt=doubt)

    @cached_property
    def scale(self) -> float:
        """The divisor of VanRaden's first kinship, at any ploidy."""
        frequency = np.clip(self.means / self.ploidy, 0, 1)
        return float(self.ploidy * (frequency * (1 - frequency)).sum()) or 1.0

    def align(
        self, genotypes: Genotypes, most_lines: int = LINE_BLOCK_CELLS, *, impute: bool = True
    ) -> Iterator[tuple[slice, AnyArray]]:
        """Yield blocks of lines, with their calls for this recipe's markers and alleles."""
        return self._align(genotypes, min(most_lines, LINE_BLOCK_CELLS // len(self.means)), impute=impute)

    def _align(self, genotypes: Genotypes, step: int, *, impute: bool) -> Iterator[tuple[slice, AnyArray]]:
        if genotypes.ploidy != self.ploidy:
            raise InputError(
                f"The model was trained at ploidy {self.ploidy}, but these genotypes have ploidy "
                f"{genotypes.ploidy}. Read them with ploidy={self.ploidy} if they are of the same crop."
            )
        if genotypes.panel is self.panel and not (self.imputer and impute):
            yield from ((rows, genotypes.calls[rows]) for rows in blocks(len(genotypes.lines), 1, step))
            return
        columns = genotypes.markers.get_indexer(self.panel.index)
        if (columns < 0).all():
            raise InputError(
                f"The genotypes have none of the model's markers, such as {self.panel.index[0]}. "
                "Check that they come from the same marker panel."
            )
        shared = columns >= 0
        signs = np.full(len(columns), UNRESOLVED, np.int8)
        signs[shared] = orientation(self.panel[shared], genotypes.panel.iloc[columns[shared]])
        in_place = np.array_equal(columns, np.arange(len(genotypes.markers)))
        for rows in blocks(len(genotypes.lines), 1, step):
            calls = genotypes.calls[rows] if in_place else genotypes.calls[rows].take(columns, axis=1)
            calls = reorient(calls, signs, self.ploidy)
            yield rows, self.imputer.fill(calls) if self.imputer and impute else calls

    def aligned(self, genotypes: Genotypes) -> AnyArray:
        """Return all lines' calls for this recipe's markers and alleles."""
        return next(self._align(genotypes, len(genotypes.lines), impute=True))[1]

    def overlap(self, genotypes: Genotypes, *, impute: bool = False) -> FloatArray:
        """Return the share of this recipe's markers at which each line has a call."""
        shares = np.zeros(len(genotypes.lines))
        for rows, calls in self.align(genotypes, impute=impute):
            shares[rows] = 1 - is_missing(calls).mean(axis=1)
        return shares

    def centre(
        self, calls: AnyArray, columns: AnyArray | slice = slice(None), dtype: type[np.floating] = np.float64
    ) -> AnyArray:
        """Return some columns of a block of aligned calls less their means, and zero where missing."""
        chosen = calls[:, columns]
        centred = chosen.astype(dtype)
        centred -= self.means[columns].astype(dtype)
        np.copyto(centred, 0, where=is_missing(chosen))
        return centred

    def combine(self, calls: AnyArray, effects: FloatArray) -> FloatArray:
        """Return each line's centred calls times the markers' effects."""
        if worth_compiling(calls) and effects.ndim == 1:
            from gsplatform.markers import sums

            return sums.combined(for_compiled(calls), np.array(self.means), np.array(effects, float))
        return np.concatenate([self.centre(calls[rows]) @ effects for rows in blocks(*calls.shape)])

    def self_kinship(self, calls: AnyArray) -> tuple[FloatArray, FloatArray]:
        """Return each line's kinship with itself, and what its missing calls are expected to add to that."""
        if worth_compiling(calls):
            from gsplatform.markers import sums

            seen, unseen = sums.squares_and_gaps(for_compiled(calls), np.array(self.means), np.array(self.variances))
            return seen / self.scale, unseen / self.scale
        seen, unseen = np.zeros((2, len(calls)))
        for rows in blocks(*calls.shape):
            centred, missing = self.centre(calls[rows]), is_missing(calls[rows])
            seen[rows] = np.einsum("ij,ij->i", centred, centred)
            unseen[rows] = missing @ self.variances if missing.any() else 0
        return seen / self.scale, unseen / self.scale
