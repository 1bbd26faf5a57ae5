"""Larkin's search for useful covariates, by leaving out each training line in turn."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import special

from gsplatform.arrays import FloatArray
from gsplatform.mixed.margins import Margin
from gsplatform.mixed.trait_equations import Complete

SIGNIFICANCE = 0.05
MOST_COMBINED = 5
LINES_PER_COVARIATE = 10
SLOPE_VARIANCE = 0.5
"""The prior variance of a slope, in standard deviations. It matters only where few lines have both records."""
RATIOS = np.exp(np.linspace(-7, 7, 29))


@dataclass(frozen=True)
class Regression:
    """GBLUP with covariates."""

    slopes: FloatArray
    """A row for each covariate: on its genetic part, and on the rest of it."""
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

    def __init__(self, margin: Margin, kinship: FloatArray, covariates: FloatArray, spreads: FloatArray) -> None:
        """Take covariates as lines by covariates by their two parts, and each part's spread where it was measured."""
        self.basis, self.problem = Complete([margin], kinship), margin.problem
        vectors, values = self.basis.spectrum.vectors, self.basis.values
        self.squares, self.response = np.square(vectors), self.basis.responses[:, 0]
        self.ratios = RATIOS / (values.mean() or 1.0)
        self.weights = 1 / (1 + np.outer(self.ratios, values))
        units = spreads * np.sqrt(np.square(margin.whitening.weights).mean())
        self.per_unit = np.divide(1, units, out=np.zeros_like(units), where=units > 0)
        columns = vectors.T @ margin.whitening.apply(covariates[margin.rows].reshape(len(margin.rows), -1))
        self.columns = columns.reshape(len(columns), -1, 2) * self.per_unit

    def regress(self, chosen: Sequence[int]) -> Regression:
        """Fit some covariates, with the variance ratio by REML."""
        design, per_unit = self.columns[:, list(chosen)].reshape(len(self.response), -1), self.per_unit[list(chosen)]
        freedom, values, count = self.problem.degrees_of_freedom, self.basis.values, design.shape[1]
        priors = SLOPE_VARIANCE * (1 + RATIOS)
        normals = np.array([design.T * weights @ design for weights in self.weights])
        covariances = np.linalg.inv(normals + np.eye(count) / priors[:, None, None])
        rights = self.weights * self.response @ design
        totals = self.weights @ np.square(self.response) + self.problem.other_squares
        lefts = np.maximum(totals - np.einsum("ra,rab,rb->r", rights, covariances, rights), 1e-12 * totals)
        determinants = count * np.log(priors) - np.linalg.slogdet(covariances)[1] - np.log(self.weights).sum(axis=1)
        best = np.argmin(determinants + freedom * np.log(lefts))
        ratio, weights, covariance = self.ratios[best], self.weights[best], covariances[best]
        slopes, weighted = covariance @ rights[best], design * weights[:, None]
        solved = weights * self.response - weighted @ slopes

        # With P the REML projection, a line's error when left out is (P y) / P's diagonal.
        back = self.basis.spectrum.vectors @ np.column_stack([solved, weighted])
        diagonal = self.squares @ weights - ((back[:, 1:] @ covariance) * back[:, 1:]).sum(axis=1)
        errors = np.square(back[:, 0] / np.maximum(diagonal, 1e-9))
        p_value = special.betainc((freedom - count) / 2, count / 2, lefts[best] / totals[best]) if count else 1.0

        shifts = np.linalg.cholesky(covariance) * np.sqrt(lefts[best] / freedom)
        information = (np.square(values * weights).sum() - (values @ weights) ** 2 / freedom) / 2
        widest = ratio + 1 / (values.mean() or 1.0)
        # The ratio's error counts twice, as in the multi-trait model.
        by_ratio = weights * solved * np.sqrt(2 / max(information, widest**-2))
        slope_doubts = np.pad(shifts[::2] * per_unit[:, :1], ((0, 0), (0, 1)))
        weight_doubts = np.column_stack([-ratio * weighted @ shifts, by_ratio])
        return Regression(slopes.reshape(-1, 2) * per_unit, errors, p_value, slope_doubts, weight_doubts)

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
