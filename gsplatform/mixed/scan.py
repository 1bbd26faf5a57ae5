"""Test one more fixed effect at a time in a mixed model, with REML refitted for each (Kang et al. 2008).

In the eigenvectors of the kinship, all candidates' likelihoods on a grid of variance ratios are two matrix
products. They are smooth in the logarithm of the ratio, so a local polynomial finds each optimum between the points.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import optimize

from gsplatform.arrays import AnyArray, FloatArray
from gsplatform.mixed.ridge import GRID_POINTS, LOG_RATIO_LIMIT

REACH = 3
"""Grid points on each side of the best, through which the polynomial passes."""
NEWTON_STEPS = 4
TINY = 1e-200
_OFFSETS = np.arange(-REACH, REACH + 1)
_TO_POLYNOMIAL = np.linalg.inv(np.vander(_OFFSETS, increasing=True))


@dataclass(frozen=True)
class Spectrum:
    """A response in the eigenvectors of a kinship. Candidate effects are given as rows in the same coordinates."""

    eigenvalues: FloatArray
    response: FloatArray
    other_squares: float
    """The sum of squares that lies outside the eigenvectors."""
    freedom: int
    """Before any candidate is fitted."""

    def _weights(self, steps: FloatArray) -> FloatArray:
        """Return each eigenvector's precision (rows) at places on the grid of ratios (columns)."""
        ratios = np.exp(LOG_RATIO_LIMIT * (2 * steps / (GRID_POINTS - 1) - 1)) / (self.eigenvalues.mean() or 1.0)
        return 1 / (1 + np.outer(self.eigenvalues, ratios))

    @cached_property
    def _grid(self) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
        weights = self._weights(np.arange(-REACH, GRID_POINTS + REACH, dtype=float))
        weighted = weights * self.response[:, None]
        return weights, weighted, self.response @ weighted + self.other_squares, -np.log(weights).sum(axis=0)

    def together(self, candidates: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the effects and standard errors of a few candidates in one model."""
        freedom = self.freedom - len(candidates)

        def fit(step: float) -> tuple[float, FloatArray, FloatArray]:
            weights = self._weights(np.array(step))[:, 0]
            inverse = np.linalg.inv((candidates * weights) @ candidates.T)
            effects = inverse @ (candidates @ (weights * self.response))
            left = weights @ np.square(self.response - effects @ candidates) + self.other_squares + TINY
            deviance = freedom * np.log(left) - np.log(weights).sum() - np.linalg.slogdet(inverse)[1]
            return deviance, effects, np.sqrt(inverse.diagonal() * left / freedom)

        best = min(range(GRID_POINTS), key=lambda step: fit(step)[0])
        bounds = max(best - 1, 0), min(best + 1, GRID_POINTS - 1)
        return fit(optimize.minimize_scalar(lambda step: fit(step)[0], bounds=bounds).x)[1:]

    def each(self, candidates: AnyArray) -> tuple[FloatArray, FloatArray]:
        """Return the effect and standard error of each candidate on its own."""
        (weights, weighted, squares, log_determinants), kind = self._grid, candidates.dtype
        information = (np.square(candidates) @ weights.astype(kind)).astype(float) + TINY
        scores = (candidates @ weighted.astype(kind)).astype(float)
        effects = scores / information
        left = np.maximum(squares - effects * scores, squares * 1e-14 + TINY)
        log_information, log_left = np.log(information), np.log(left)
        deviance = log_determinants + log_information + (self.freedom - 1) * log_left

        best = deviance[:, REACH:-REACH].argmin(axis=1) + REACH
        near = np.arange(len(best))[:, None], best[:, None] + _OFFSETS
        shift = _minimum(_TO_POLYNOMIAL @ deviance[near].T)
        shift = np.clip(shift, REACH - best, REACH + GRID_POINTS - 1 - best)
        shares = np.vander(shift, len(_OFFSETS), increasing=True) @ _TO_POLYNOMIAL
        log_variance = np.einsum("ij,ij->i", shares, log_left[near] - log_information[near])
        return np.einsum("ij,ij->i", shares, effects[near]), np.exp(log_variance / 2) / np.sqrt(self.freedom - 1)


def _minimum(coefficients: FloatArray) -> FloatArray:
    """Return where, within one step of zero, the polynomial in each column is least."""
    polynomial = np.polynomial.polynomial
    slope, curvature = polynomial.polyder(coefficients), polynomial.polyder(coefficients, 2)
    at = np.zeros(coefficients.shape[1])
    for _ in range(NEWTON_STEPS):
        bend = np.maximum(polynomial.polyval(at, curvature, tensor=False), 1e-12)
        at = np.clip(at - polynomial.polyval(at, slope, tensor=False) / bend, -1, 1)
    return at
