"""REML for several kernels over white noise: response = H g + noise, with cov(g) = σ² Σ ratio K.

Kernels are asked for in blocks of rows, so that many of them take no more memory than one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from gsplatform.arrays import FloatArray, blocks, mirror_upper
from gsplatform.mixed.ridge import LOG_RATIO_LIMIT
from gsplatform.mixed.whitening import PlainProblem, Whitening

KernelRows = Callable[[slice], Sequence[FloatArray]]
"""Returns some rows of each kernel."""
MOST_ITERATIONS = 60
LONGEST_STEP = 2.0
LARGEST_INVERSE, PROBES, PROBED_SLACK = 1000, 64, 0.2
"""Probes add one part in their number to the sampling variance of the estimates, so serve only a loose tolerance."""


@dataclass(frozen=True)
class SharePrior:
    """Dirichlet weights on the kernels' shares of the signal, and beta weights on signal against noise."""

    kernels: FloatArray
    signal: float = 0.0
    noise: float = 0.0

    def at(self, ratios: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        """Return the log density, and its gradient and information in the logs of the ratios."""
        density, gradient = float(self.kernels @ np.log(ratios)), self.kernels.copy()
        information = np.zeros((len(ratios),) * 2)
        for weight, total in (
            (self.kernels.sum() - self.signal, ratios.sum()),
            (self.signal + self.noise, 1 + ratios.sum()),
        ):
            shares = ratios / total
            density, gradient = density - weight * np.log(total), gradient - weight * shares
            information += weight * (np.diag(shares) - np.outer(shares, shares))
        return density, gradient, information


@dataclass(frozen=True)
class ComponentFit:
    """The variances, with the lower Cholesky factor of I + H (Σ ratio K) H'."""

    ratios: FloatArray
    residual_variance: float
    log_likelihood: float
    factor: FloatArray


def covariance_factor(whitening: Whitening, rows_of: KernelRows, ratios: FloatArray) -> FloatArray:
    """Return the lower Cholesky factor of I + H (Σ ratio K) H'."""
    size = len(whitening.weights)
    covariance = np.zeros((size, size))
    for rows in blocks(size, size):
        for ratio, kernel in zip(ratios, rows_of(rows), strict=True):
            covariance[rows] += ratio * kernel
    whitening.sandwich(covariance)
    covariance[np.diag_indices(size)] += 1
    return linalg.cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)


def fit_components(
    problem: PlainProblem,
    rows_of: KernelRows,
    units: FloatArray,
    prior: SharePrior,
    *,
    fixed: FloatArray,
    tolerance: float,
) -> ComponentFit:
    """Maximise the likelihood times the prior, by average information, until a step would gain under `tolerance`.

    `units` are the ratios at which each kernel would vary the response as much as noise does.
    `fixed` are whitened effects.
    """
    fixed = linalg.orth(fixed, 1e-8) if fixed.size else fixed
    freedom = max(problem.degrees_of_freedom - fixed.shape[1], 1)
    count, total = len(prior.kernels), float(problem.response @ problem.response) + problem.other_squares
    if total <= 0 or freedom < 2 or not units.any():
        return ComponentFit(np.zeros(count), total / freedom, 0.0, np.eye(len(problem.response)))
    # From here on, ratios are in those units. A kernel that does not vary has a unit of zero.
    ratios: FloatArray = np.full(count, 1 / count)
    step: FloatArray = np.zeros(count)
    best, gain = -np.inf, np.inf
    probes = PROBES if len(problem.response) > LARGEST_INVERSE and tolerance > 1 / PROBES / 2 else 0
    iteration = 0
    while True:
        iteration += 1
        point = _Point(problem, covariance_factor(problem.whitening, rows_of, ratios * units), fixed, freedom)
        if gain < tolerance or iteration == MOST_ITERATIONS:
            return ComponentFit(ratios * units, point.squares / freedom, point.log_likelihood, point.factor)
        density, pull, firmness = prior.at(ratios)
        if point.log_likelihood + density < best - (PROBED_SLACK if probes else 0):
            step, gain = step / 2, gain / 2
            ratios = ratios * np.exp(-step)
        else:
            best = point.log_likelihood + density
            score, information = point.derivatives(rows_of, ratios * units, probes)
            # In logs, a variance that is heading for zero has a curvature that average information leaves out.
            curvature = information + firmness + np.diag(np.maximum(-score - pull, 0) + 1e-10)
            # With no noise to speak of, the ratios would grow without end.
            room = LOG_RATIO_LIMIT - np.log(ratios)
            free, step = np.flatnonzero((room > 0.1) | (score + pull < 0)), np.zeros(count)
            step[free] = np.linalg.solve(curvature[np.ix_(free, free)], (score + pull)[free])
            gain = float(step @ (score + pull)) / 2
            step = np.minimum(step / max(1.0, float(np.abs(step).max()) / LONGEST_STEP), room)
            ratios = ratios * np.exp(step)
        # Its matrix goes before the next is made.
        del point


class _Point:
    """The likelihood at one set of ratios, with the residual variance profiled out."""

    def __init__(self, problem: PlainProblem, factor: FloatArray, fixed: FloatArray, freedom: int) -> None:
        self.whitening, self.factor, self.freedom = problem.whitening, factor, freedom
        solved = linalg.cho_solve((factor, True), np.column_stack([problem.response, fixed]), check_finite=False)
        root = np.linalg.cholesky(fixed.T @ solved[:, 1:])
        self.absorbed = np.linalg.solve(root, solved[:, 1:].T).T
        self.weights = solved[:, 0] - self.absorbed @ (self.absorbed.T @ problem.response)
        self.squares = max(float(problem.response @ self.weights) + problem.other_squares, np.finfo(float).tiny)
        roots = np.log(factor.diagonal()).sum() + np.log(root.diagonal()).sum()
        self.log_likelihood = -float(roots + freedom * np.log(self.squares) / 2)

    def derivatives(self, rows_of: KernelRows, ratios: FloatArray, probes: int) -> tuple[FloatArray, FloatArray]:
        """Return the score and average information in the logs of the ratios.

        Traces come from random `probes` or, with none, from the inverse, which uses up the factor.
        """
        size, whitening = len(self.weights), self.whitening
        drawn = np.random.default_rng(0).choice([-1.0, 1.0], (size, probes)) / np.sqrt(max(probes, 1))
        drawn = linalg.solve_triangular(self.factor, drawn, lower=True, trans="T", check_finite=False)
        vectors = whitening.apply_transposed(np.column_stack([self.weights, self.absorbed, drawn]))
        signs = np.repeat([0.0, -1.0, 1.0], [1, self.absorbed.shape[1], probes])
        inverse = None if probes else self._inverse()
        traces, fitted = np.zeros(len(ratios)), np.zeros((size, len(ratios)))
        for rows in blocks(size, size):
            for at, kernel in enumerate(rows_of(rows)):
                products = kernel @ vectors
                traces[at] += (products * vectors[rows]).sum(axis=0) @ signs
                traces[at] += 0 if inverse is None else np.vdot(kernel, inverse[rows])
                fitted[rows, at] = ratios[at] * products[:, 0]
        if inverse is None:
            half = linalg.solve_triangular(self.factor, whitening.apply(fitted), lower=True, check_finite=False)
            forms = half.T @ half
        else:
            forms = fitted.T @ inverse @ fitted
        shares, of_fixed = vectors[:, 0] @ fitted / self.squares, vectors[:, signs < 0].T @ fitted
        information = (forms - of_fixed.T @ of_fixed) / self.squares - np.outer(shares, shares)
        return (self.freedom * shares - ratios * traces) / 2, self.freedom * information / 2

    def _inverse(self) -> FloatArray:
        """Return H' V^-1 H, in the factor's memory."""
        inverse = linalg.lapack.dpotri(self.factor, lower=True, overwrite_c=True)[0].T
        mirror_upper(inverse)
        self.whitening.sandwich(inverse, transposed=True)
        return inverse
