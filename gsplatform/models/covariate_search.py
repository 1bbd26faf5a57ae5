"""Larkin's search for useful covariates, by leaving out each training line in turn."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import linalg, special

from gsplatform.arrays import FloatArray
from gsplatform.mixed.margins import Margin
from gsplatform.mixed.trait_equations import Complete

SIGNIFICANCE = 0.05
MOST_COMBINED = 5
LINES_PER_COVARIATE = 10
RATIOS = np.exp(np.linspace(-7, 7, 29))


@dataclass(frozen=True)
class Regression:
    """GBLUP with fixed covariates."""

    slopes: FloatArray
    """A row for each covariate: on its genetic part, and on the rest of it."""
    rank: int
    errors: FloatArray
    """The squared error of each line, when predicted from the others."""
    p_value: float
    """Of the F test that all slopes are zero."""
    slope_doubts: FloatArray
    """What each independent error in the estimates (columns) adds to the genetic slopes."""
    weight_doubts: FloatArray
    """And to the weights on the kinship's eigenvectors, which predict what the covariates leave."""


class CovariateSearch:
    """One eigendecomposition serves every set of covariates."""

    def __init__(self, margin: Margin, kinship: FloatArray, covariates: FloatArray) -> None:
        """Take covariates as lines by covariates by their two parts."""
        self.basis, self.problem = Complete([margin], kinship), margin.problem
        vectors, values = self.basis.vectors, self.basis.values
        self.squares, self.response = np.square(vectors), self.basis.responses[:, 0]
        self.ratios = RATIOS / (values.mean() or 1.0)
        columns = vectors.T @ margin.whitening.apply(covariates[margin.rows].reshape(len(margin.rows), -1))
        self.columns = columns.reshape(len(columns), -1, 2)

    def regress(self, chosen: Sequence[int]) -> Regression:
        """Fit some covariates, with the variance ratio by REML."""
        columns, values = self.columns[:, list(chosen)].reshape(len(self.response), -1), self.basis.values
        lengths = np.linalg.norm(columns, axis=0)
        lengths[lengths == 0] = 1
        design = linalg.orth(columns / lengths, rcond=1e-6)
        to_slopes = np.linalg.pinv(columns / lengths, rcond=1e-6) / lengths[:, None]
        ratio = min(self.ratios, key=lambda each: self._deviance(design, 1 / (1 + each * values)))
        weights = 1 / (1 + ratio * values)
        weighted = design * weights[:, None]
        covariance = np.linalg.inv(design.T @ weighted)
        fitted = design @ covariance @ (weighted.T @ self.response)
        solved = weights * (self.response - fitted)

        # With P the REML projection, a line's error when left out is (P y) / P's diagonal.
        back = self.basis.vectors @ np.column_stack([solved, weighted])
        diagonal = self.squares @ weights - ((back[:, 1:] @ covariance) * back[:, 1:]).sum(axis=1)
        errors = np.square(back[:, 0] / np.maximum(diagonal, 1e-9))

        rank, freedom = design.shape[1], self.problem.degrees_of_freedom - design.shape[1]
        left = max(solved @ (self.response - fitted) + self.problem.other_squares, np.finfo(float).tiny)
        p_value = special.betainc(freedom / 2, rank / 2, left / (left + weights @ np.square(fitted))) if rank else 1.0

        shifts = design @ np.linalg.cholesky(covariance) * np.sqrt(left / freedom)
        information = (np.square(values * weights).sum() - (values @ weights) ** 2 / freedom) / 2
        # The ratio's error counts twice, as in the multi-trait model.
        by_ratio = weights * solved * np.sqrt(2 / max(information, 1 / (ratio + self.ratios[len(RATIOS) // 2]) ** 2))
        slope_doubts = np.pad(to_slopes[::2] @ shifts, ((0, 0), (0, 1)))
        weight_doubts = np.column_stack([-ratio * weights[:, None] * shifts, by_ratio])
        return Regression((to_slopes @ fitted).reshape(-1, 2), rank, errors, p_value, slope_doubts, weight_doubts)

    def _deviance(self, design: FloatArray, weights: FloatArray) -> float:
        weighted = design * weights[:, None]
        normal, right = design.T @ weighted, weighted.T @ self.response
        total = weights @ np.square(self.response) + self.problem.other_squares
        squares = max(total - right @ np.linalg.solve(normal, right), 1e-12 * total)
        freedom = self.problem.degrees_of_freedom - design.shape[1]
        return float(np.linalg.slogdet(normal)[1] - np.log(weights).sum() + freedom * np.log(squares))

    def useful(self, offered: Sequence[Sequence[int]]) -> list[int]:
        """Return the combination that predicts best, of the covariates that are significant by themselves.

        They are offered in kinds, and those of one kind share the chance of a false find.
        """
        limits = {each: SIGNIFICANCE / len(kind) for kind in offered for each in kind}
        singles = {each: self.regress([each]) for each in limits}
        passed = [each for each, single in singles.items() if single.p_value < limits[each]]
        best = sorted(passed, key=lambda each: singles[each].errors.mean())[:MOST_COMBINED]
        sizes = range(min(len(best), len(self.response) // LINES_PER_COVARIATE) + 1)
        sets = [list(each) for size in sizes for each in combinations(sorted(best), size)]
        return min(sets, key=lambda each: self.regress(each).errors.mean())
