"""What trials say about lines, for one trait: the input of every analysis across trials."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import linalg, sparse

from gsplatform.arrays import BoolArray, FloatArray, IntArray
from gsplatform.errors import InputError, some_of
from gsplatform.trials.design import levels_of

DIRECTION_BUDGET = 400
"""Shared patterns of error that are carried exactly, over all trials. The cost is cubic in it."""


@dataclass(frozen=True, eq=False)
class Observations:
    """One value for each line in each trial. Errors have covariance diag(variance) + loadings loadings'."""

    records: pd.DataFrame
    """line, cycle, trial, location, value, variance, is_check, and the trial's genetic_variance and
    whether its error was `borrowed`"""
    loadings: sparse.csc_array
    """Each column lies within one trial."""

    @classmethod
    def from_series(cls, values: pd.Series) -> Self:
        """Take values indexed by line as one trial with equal errors. Missing values are left out."""
        if not isinstance(values, pd.Series):
            raise InputError(f"Give the values as a pandas Series indexed by line, not a {type(values).__name__}.")
        numbers = pd.to_numeric(values, errors="coerce").astype(float)
        if (bad := (values.notna() & ~np.isfinite(numbers)).to_numpy()).any():
            raise InputError(f"The values of these lines are not finite numbers: {some_of(values.index[bad])}.")
        numbers = numbers.dropna()
        records = pd.DataFrame({"line": numbers.index.astype("str"), "value": numbers.to_numpy()})
        records = records.assign(
            cycle="", trial="", location="", variance=1.0, is_check=False, genetic_variance=0.0, borrowed=False
        )
        return cls(records, sparse.csc_array((len(records), 0)))

    @classmethod
    def from_frame(cls, values: pd.DataFrame) -> Self:
        """Take values of lines by environments, as one trial in each environment with errors that are not known."""
        parts = []
        for name, column in values.items():
            records = cls.from_series(column).records.assign(trial=str(name), location=str(name), borrowed=True)
            half = records["value"].var() / 2
            if half > 0:
                parts.append(records.assign(variance=half, genetic_variance=half))
        if not parts:
            raise InputError("The frame of values has no column in which lines differ.")
        return cls.from_trials(parts, [np.zeros((len(part), 0)) for part in parts])

    @classmethod
    def from_trials(cls, records: Sequence[pd.DataFrame], loadings: Sequence[FloatArray]) -> Self:
        """Join the records and loadings of several trials."""
        blocks = sparse.block_diag([sparse.coo_array(block) for block in loadings], format="csc")
        return cls(pd.concat(records, ignore_index=True), blocks)

    @property
    def trials(self) -> IntArray:
        """The number of each record's trial."""
        return levels_of(self.records, "cycle", "trial")

    def where(self, mask: BoolArray) -> Self:
        """Return some of the records."""
        loadings = self.loadings.tocsr()[np.flatnonzero(mask)].tocsc()
        return type(self)(self.records[mask].reset_index(drop=True), loadings[:, np.diff(loadings.indptr) > 0])

    def rescaled(self, scales: FloatArray) -> Self:
        """Divide each record, and its errors, by a scale."""
        records = self.records.assign(
            value=self.records["value"] / scales,
            variance=self.records["variance"] / scales**2,
            genetic_variance=self.records["genetic_variance"] / scales**2,
        )
        return type(self)(records, (sparse.diags_array(1 / scales) @ self.loadings).tocsc())

    def within_budget(self, *, unbiased: bool, budget: int = DIRECTION_BUDGET) -> Self:
        """Keep the strongest patterns of error.

        The others either count as independent error, which keeps values `unbiased`, or are predicted
        within their trial and subtracted, which is the more accurate.
        """
        if self.loadings.shape[1] <= budget:
            return self
        squares = self.loadings * self.loadings
        order = np.argsort(-(squares.T @ (1 / self.records["variance"].to_numpy())), kind="stable")
        kept, dropped = np.sort(order[:budget]), order[budget:]
        if unbiased:
            records = self.records.assign(variance=self.records["variance"] + squares[:, dropped].sum(axis=1))
        else:
            shift = self.loadings[:, dropped] @ self._pattern_effects()[dropped]
            records = self.records.assign(value=self.records["value"] - shift)
        return replace(self, records=records, loadings=self.loadings[:, kept])

    def _pattern_effects(self) -> FloatArray:
        effects, by_row = np.zeros(self.loadings.shape[1]), self.loadings.tocsr()
        values = self.records["value"].to_numpy()
        # Checks are not drawn from the entries' distribution, so their level says nothing about the field.
        weights = ~self.records["is_check"] / (self.records["variance"] + self.records["genetic_variance"])
        for rows in self.records.groupby(self.trials).indices.values():
            columns, weight = np.unique(by_row[rows].indices), weights.to_numpy()[rows]
            if len(columns) and weight.any():
                block = by_row[rows][:, columns].toarray()
                block -= np.average(block, axis=0, weights=weight)
                normal = block.T @ (block * weight[:, None]) + np.eye(len(columns))
                effects[columns] = linalg.solve(normal, block.T @ (weight * values[rows]), assume_a="pos")
        return effects
