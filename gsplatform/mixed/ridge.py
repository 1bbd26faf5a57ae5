"""REML for one genetic variance over white noise, in line space or marker space."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize

from gsplatform.arrays import FloatArray
from gsplatform.mixed.whitening import PlainProblem

LARGEST_EIGEN_ORDER = 1200
"""Beyond this, the dozen Cholesky factors of a line search cost less than one eigendecomposition."""
LOG_RATIO_LIMIT = 12.0
GRID_POINTS = 49


@dataclass(frozen=True)
class RidgeFit:
    """REML variances, and the solution (I + ratio A)^-1 ratio v in the space that was asked for."""

    genetic_variance: float
    residual_variance: float
    ratio: float
    solution: FloatArray


def ridge_factor(gram: FloatArray, ratio: float) -> FloatArray:
    """Return the lower Cholesky factor of I + ratio A, which is regular even where A is not."""
    shifted = gram * ratio
    shifted[np.diag_indices_from(shifted)] += 1
    return linalg.cholesky(shifted.T, lower=True, overwrite_a=True, check_finite=False)


def fit_ridge(problem: PlainProblem, gram: FloatArray, vector: FloatArray, *, in_lines: bool) -> RidgeFit:
    """Fit response = F u + noise, from A = F F' and v = response if `in_lines`, else F'F and F' response."""
    total = float(problem.response @ problem.response) + problem.other_squares
    freedom = problem.degrees_of_freedom
    typical = np.trace(gram) / len(problem.response)
    if total <= 0 or typical <= 0 or freedom < 2:
        return RidgeFit(0.0, total / max(freedom, 1), 0.0, np.zeros(len(vector)))
    by_eigen = len(gram) <= LARGEST_EIGEN_ORDER
    evaluate = _by_eigenvalues(gram, vector) if by_eigen else _by_cholesky(gram, vector)

    def squares(ratio: float, form: float) -> float:
        """Return the residual sum of squares, given v'(I + ratio A)^-1 v."""
        left = form + problem.other_squares if in_lines else total - ratio * form
        return max(left, total * 1e-14)

    def deviance(log_ratio: float) -> float:
        ratio = np.exp(log_ratio) / typical
        log_determinant, form = evaluate(ratio)
        return log_determinant + freedom * np.log(squares(ratio, form))

    bounds = (-LOG_RATIO_LIMIT, LOG_RATIO_LIMIT)
    if by_eigen:
        grid = np.linspace(*bounds, GRID_POINTS)
        best = int(np.argmin([deviance(point) for point in grid]))
        bounds = (grid[max(best - 1, 0)], grid[min(best + 1, GRID_POINTS - 1)])
    found = optimize.minimize_scalar(deviance, bounds=bounds, options={"xatol": 1e-7 if by_eigen else 1e-3})
    if found.fun >= freedom * np.log(total) - 1e-9:
        return RidgeFit(0.0, total / freedom, 0.0, np.zeros(len(vector)))
    ratio = float(np.exp(found.x) / typical)
    solved = linalg.cho_solve((ridge_factor(gram, ratio), True), vector, check_finite=False)
    residual = squares(ratio, float(vector @ solved)) / freedom
    return RidgeFit(ratio * residual, residual, ratio, ratio * solved)


def _by_eigenvalues(gram: FloatArray, vector: FloatArray) -> Callable[[float], tuple[float, float]]:
    values, vectors = linalg.eigh(gram, driver="evd", check_finite=False)
    values, squares = np.maximum(values, 0), np.square(vector @ vectors)
    return lambda ratio: (np.log1p(ratio * values).sum(), (squares / (1 + ratio * values)).sum())


def _by_cholesky(gram: FloatArray, vector: FloatArray) -> Callable[[float], tuple[float, float]]:
    def evaluate(ratio: float) -> tuple[float, float]:
        factor = ridge_factor(gram, ratio)
        half = linalg.solve_triangular(factor, vector, lower=True, check_finite=False)
        return 2 * np.log(factor.diagonal()).sum(), half @ half

    return evaluate
