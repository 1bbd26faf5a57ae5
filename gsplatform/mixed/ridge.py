"""REML for one genetic variance over white noise, in line space or marker space."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg, optimize

from gsplatform.arrays import FloatArray
from gsplatform.mixed.whitening import PlainProblem

LARGEST_EIGEN_ORDER = 600
"""Beyond this, a few Cholesky factors cost less than one eigendecomposition."""
LOG_RATIO_LIMIT = 12.0
GRID_POINTS = 49
PROBES, LANCZOS_STEPS, MOST_REFINEMENTS = 7, 30, 30
Evaluation = Callable[[float], tuple[float, float]]
"""Takes a ratio, and returns log |I + ratio A| and v'(I + ratio A)^-1 v."""


@dataclass(frozen=True)
class RidgeFit:
    """REML variances, and the solution (I + ratio A)^-1 ratio v in the space that was asked for."""

    genetic_variance: float
    residual_variance: float
    ratio: float
    solution: FloatArray
    factor: FloatArray | None = None
    """That of `ridge_factor`, unless the ratio is zero."""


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

    def deviance(log_ratio: float, evaluate: Evaluation) -> float:
        ratio = np.exp(log_ratio) / typical
        log_determinant, form = evaluate(ratio)
        return log_determinant + freedom * np.log(squares(ratio, form))

    def squares(ratio: float, form: float) -> float:
        """Return the residual sum of squares, given v'(I + ratio A)^-1 v."""
        left = form + problem.other_squares if in_lines else total - ratio * form
        return max(left, total * 1e-14)

    exact = _ByCholesky(gram, vector)
    if len(gram) <= LARGEST_EIGEN_ORDER:
        found, least = _minimise(partial(deviance, evaluate=_by_eigenvalues(gram, vector)))
    else:
        found, least = _refine(partial(deviance, evaluate=_by_lanczos(gram, vector)), partial(deviance, evaluate=exact))
    if least >= freedom * np.log(total) - 1e-9:
        return RidgeFit(0.0, total / freedom, 0.0, np.zeros(len(vector)))
    ratio = float(np.exp(found) / typical)
    solved = linalg.cho_solve((exact.factor(ratio), True), vector, check_finite=False)
    residual = squares(ratio, float(vector @ solved)) / freedom
    return RidgeFit(ratio * residual, residual, ratio, ratio * solved, exact.factor(ratio))


def _minimise(
    deviance: Callable[[float], float], low: float = -LOG_RATIO_LIMIT, high: float = LOG_RATIO_LIMIT
) -> tuple[float, float]:
    grid = np.linspace(low, high, GRID_POINTS)
    best = int(np.argmin([deviance(point) for point in grid]))
    bounds = (grid[max(best - 1, 0)], grid[min(best + 1, GRID_POINTS - 1)])
    found = optimize.minimize_scalar(deviance, bounds=bounds, options={"xatol": 1e-7})
    return float(found.x), float(found.fun)


def _refine(rough: Callable[[float], float], exact: Callable[[float], float]) -> tuple[float, float]:
    """Minimise a costly function by a cheap one, whose error is interpolated through the last costly values."""
    first = _minimise(rough)[0]
    points = [first + (0.1 if first < 0 else -0.1), first]
    errors = [exact(point) - rough(point) for point in points]
    for _ in range(MOST_REFINEMENTS):
        here = points[-1]
        error = np.polynomial.Polynomial.fit(points[-3:], errors[-3:], min(len(points), 3) - 1)
        reach = max(here - 2, -LOG_RATIO_LIMIT), min(here + 2, LOG_RATIO_LIMIT)
        point = _minimise(lambda at, error=error: rough(at) + error(at), *reach)[0]  # type: ignore[misc]
        if abs(point - here) < 1e-3 or (len(points) > 2 and min(abs(point - each) for each in points[-3:]) < 1e-3):
            break
        points.append(point)
        errors.append(exact(point) - rough(point))
    return points[-1], rough(points[-1]) + errors[-1]


def _by_eigenvalues(gram: FloatArray, vector: FloatArray) -> Evaluation:
    values, vectors = linalg.eigh(gram, driver="evd", check_finite=False)
    values, squares = np.maximum(values, 0), np.square(vector @ vectors)
    return lambda ratio: (np.log1p(ratio * values).sum(), (squares / (1 + ratio * values)).sum())


def _by_lanczos(gram: FloatArray, vector: FloatArray) -> Evaluation:
    """Approximate both terms by Gauss quadrature, the log-determinant from random probes (Ubaru et al. 2017)."""
    probes = np.random.default_rng(0).choice([-1.0, 1.0], (PROBES, len(gram)))
    starts = np.vstack([vector, probes])
    lengths = np.maximum(np.linalg.norm(starts, axis=1), np.finfo(float).tiny)
    current, last, beside = starts / lengths[:, None], np.zeros_like(starts), np.zeros(len(starts))
    diagonals, besides = [], []
    for _ in range(min(LANCZOS_STEPS, len(gram))):
        following = current @ gram - beside[:, None] * last
        diagonals.append(np.einsum("ij,ij->i", following, current))
        following -= diagonals[-1][:, None] * current
        besides.append(beside := np.linalg.norm(following, axis=1))
        current, last = following / np.maximum(beside, np.finfo(float).tiny)[:, None], current
    pairs = [
        linalg.eigh_tridiagonal(own, off[:-1])
        for own, off in zip(np.transpose(diagonals), np.transpose(besides), strict=True)
    ]
    nodes = np.maximum([values for values, _ in pairs], 0)
    weights = np.square([vectors[0] for _, vectors in pairs] * lengths[:, None])
    return lambda ratio: (
        (weights[1:] * np.log1p(ratio * nodes[1:])).sum() / PROBES,
        weights[0] @ (1 / (1 + ratio * nodes[0])),
    )


class _ByCholesky:
    """Keeps its last factor, which the solution needs too."""

    def __init__(self, gram: FloatArray, vector: FloatArray) -> None:
        self.gram, self.vector, self.last = gram, vector, dict[float, FloatArray]()

    def factor(self, ratio: float) -> FloatArray:
        if ratio not in self.last:
            self.last.clear()
            self.last[ratio] = ridge_factor(self.gram, ratio)
        return self.last[ratio]

    def __call__(self, ratio: float) -> tuple[float, float]:
        half = linalg.solve_triangular(self.factor(ratio), self.vector, lower=True, check_finite=False)
        return 2 * np.log(self.factor(ratio).diagonal()).sum(), half @ half
