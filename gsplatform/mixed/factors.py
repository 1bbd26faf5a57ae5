"""The equations of lines in many environments, whose genetic covariance is G = L L' + diag(specific).

The common factors have covariance K + unmarked I among lines, and each environment's own effects K alone, since what
markers miss of those cannot be told from error. Given the few factors, each environment is a problem of its own: the
cost is cubic in lines times factors, and only linear in the number of environments.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from gsplatform.arrays import FloatArray
from gsplatform.mixed.margins import Margin


@dataclass(frozen=True)
class FactorVariances:
    loadings: FloatArray
    """Environments by factors."""
    specific: FloatArray
    noise: FloatArray
    unmarked: float
    """What a line's kinship with itself gains, in the common factors, from genes that the markers miss."""

    @property
    def common(self) -> FloatArray:
        """The part of G that is due to the factors."""
        return self.loadings @ self.loadings.T

    @property
    def genetic(self) -> FloatArray:
        """G, environments by environments."""
        return self.common + np.diag(self.specific)


def factor_cells(margins: Sequence[Margin], lines: int, factors: int) -> float:
    """Return about how many numbers a fit holds in memory at once."""
    sizes = np.array([len(each.rows) for each in margins], float)
    return (4 * factors**2 + 8) * lines**2 + 4 * sizes @ sizes + 3 * sizes.max() ** 2


def _inverse(matrix: FloatArray) -> tuple[FloatArray, float]:
    """Return the inverse and log-determinant of a positive definite matrix, which is overwritten."""
    factor = linalg.cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    log_determinant = 2 * float(np.log(factor.diagonal()).sum())
    inverse = linalg.lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    inverse += np.tril(inverse, -1).T
    return inverse.T, log_determinant


def _plus_diagonal(matrix: FloatArray, amount: float) -> FloatArray:
    shifted = matrix.copy()
    shifted[np.diag_indices_from(shifted)] += amount
    return shifted


class _Environment:
    """One environment with the common factors taken as known, which leaves it a covariance D."""

    def __init__(self, margin: Margin, kinship: FloatArray, specific: float, noise: float) -> None:
        self.rows, self.whitening = margin.rows, margin.whitening
        self.inverse, self.log_determinant = _inverse(_plus_diagonal(specific * margin.gram(kinship), noise))
        self.precision = self.inverse.copy()
        """H' D^-1 H"""
        self.whitening.sandwich(self.precision, transposed=True)


class FactorSolution:
    """The mixed-model equations for the common factors of every line, inverted."""

    def __init__(self, margins: Sequence[Margin], kinship: FloatArray, variances: FactorVariances) -> None:
        self.margins, self.variances, self.kinship = margins, variances, kinship
        lines, factors = len(kinship), variances.loadings.shape[1]
        own = zip(margins, variances.specific, variances.noise, strict=True)
        self._parts = [_Environment(margin, kinship, specific, noise) for margin, specific, noise in own]
        self._prior, prior_determinant = _inverse(_plus_diagonal(kinship, variances.unmarked))
        equations = np.zeros((factors, lines, factors, lines))
        for first, second in np.ndindex(factors, factors):
            if first <= second:
                block = self._prior.copy() if first == second else np.zeros((lines, lines))
                for part, loading in zip(self._parts, variances.loadings, strict=True):
                    block[np.ix_(part.rows, part.rows)] += loading[first] * loading[second] * part.precision
                equations[first, :, second] = equations[second, :, first] = block
        self._errors, determinant = _inverse(equations.reshape(factors * lines, -1))
        self._determinant = determinant + factors * prior_determinant + sum(p.log_determinant for p in self._parts)

    def _solve(self, columns: Sequence[FloatArray]) -> list[FloatArray]:
        """Return V^-1 times columns that are given environment by environment."""
        loadings = self.variances.loadings
        right = np.zeros((loadings.shape[1], len(self.kinship), columns[0].shape[1]))
        for part, loading, own in zip(self._parts, loadings, columns, strict=True):
            right[:, part.rows] += loading[:, None, None] * part.whitening.apply_transposed(part.inverse @ own)
        common = (self._errors @ right.reshape(len(self._errors), -1)).reshape(right.shape)
        return [
            part.inverse @ (own - part.whitening.apply(np.tensordot(loading, common[:, part.rows], 1)))
            for part, loading, own in zip(self._parts, loadings, columns, strict=True)
        ]

    @cached_property
    def _solved(self) -> list[FloatArray]:
        return [each[:, 0] for each in self._solve([each.problem.response[:, None] for each in self.margins])]

    @property
    def log_likelihood(self) -> float:
        squares = sum(each.problem.response @ solved for each, solved in zip(self.margins, self._solved, strict=True))
        return -float(self._determinant + squares) / 2

    @cached_property
    def line_weights(self) -> FloatArray:
        """Lines by environments. Genetic values are the kinship times these, times G."""
        pairs = zip(self.margins, self._solved, strict=True)
        return np.column_stack([margin.spread(solved, len(self.kinship)) for margin, solved in pairs])

    def slopes(self) -> tuple[FloatArray, FloatArray]:
        """Return the gradient and average information: for loadings, then the logarithms of the other variances."""
        variates = self._variates()
        stacked = np.vstack(variates)
        information = stacked.T @ np.vstack(self._solve(variates)) / 2
        return (np.concatenate(self._solved) @ stacked - self._traces()) / 2, information

    def _variates(self) -> list[FloatArray]:
        """Return the derivatives of V times V^-1 y, environment by environment."""
        variances, weights, count = self.variances, self.line_weights, len(self.margins)
        marked = self.kinship @ weights
        values = marked + variances.unmarked * weights
        unmarked, variates = variances.unmarked * weights @ variances.common, []
        for number, part in enumerate(self._parts):
            seen = part.whitening.apply(values[part.rows])
            loadings, own = seen[:, :, None] * variances.loadings[number], np.zeros((len(seen), 2, count))
            loadings[:, number] += seen @ variances.loadings
            own[:, 0, number] = variances.specific[number] * part.whitening.apply(marked[part.rows, number, None])[:, 0]
            own[:, 1, number] = variances.noise[number] * self._solved[number]
            last = part.whitening.apply(unmarked[part.rows, number, None])
            variates.append(np.hstack([loadings.reshape(len(seen), -1), own.reshape(len(seen), -1), last]))
        return variates

    def _traces(self) -> FloatArray:
        """Return the derivatives of the log-determinant of V."""
        variances, lines = self.variances, len(self.kinship)
        count, factors = variances.loadings.shape
        errors = self._errors.reshape(factors, lines, factors, lines)
        loadings, (specific, noise) = np.zeros((count, factors)), np.zeros((2, count))
        summed = sum(errors[each, :, each] for each in range(factors))
        unmarked = factors * np.trace(self._prior) - np.vdot(self._prior @ self._prior.T, summed)
        for number, (part, loading) in enumerate(zip(self._parts, variances.loadings, strict=True)):
            common, cells = np.zeros_like(part.precision), np.ix_(part.rows, part.rows)
            for first, second in np.ndindex(factors, factors):
                block = errors[first, :, second][cells]
                loadings[number, first] += 2 * loading[second] * np.vdot(block, part.precision)
                common += loading[first] * loading[second] * block
            mixed = part.whitening.apply_transposed(part.inverse)
            noise[number] = variances.noise[number] * (np.trace(part.inverse) - np.vdot(common, mixed @ mixed.T))
            # The two variances scale D together, so the second trace follows from the first.
            specific[number] = len(common) - np.vdot(common, part.precision) - noise[number]
        return np.concatenate([loadings.ravel(), specific, noise, [variances.unmarked * unmarked]])

    def explained(self, kinship: FloatArray, identity: FloatArray, averages: FloatArray) -> FloatArray:
        """Return the variance of predictions: weighted `averages` of environments (rows) by candidates (columns).

        `kinship` is lines by candidates, and `identity` is 1 where a candidate is that very line.
        """
        variances, lines = self.variances, len(self.kinship)
        factors = variances.loadings.shape[1]
        errors = self._errors.reshape(factors, lines, factors, lines)
        whole = kinship + variances.unmarked * identity
        regression = self._prior @ whole
        spanned = _column_products(regression, whole)
        carried = np.array([[errors[one, :, two] @ regression for two in range(factors)] for one in range(factors)])
        shared = np.einsum("abic,ic->abc", carried, regression)
        explained = np.zeros((len(averages), kinship.shape[1]))
        for total, weights in zip(explained, averages, strict=True):
            members, loading = np.flatnonzero(weights), weights @ variances.loadings
            rows = np.unique(np.concatenate([self._parts[each].rows for each in members]))
            # What the environments' own effects take over from the common factors.
            taken = np.zeros((factors, len(rows), kinship.shape[1]))
            for each in members:
                part, share = self._parts[each], weights[each] * variances.specific[each]
                own = share * part.precision @ kinship[part.rows]
                total += share * _column_products(own, kinship[part.rows])
                taken[:, np.searchsorted(rows, part.rows)] += variances.loadings[each, :, None, None] * own
            total += loading @ loading * spanned - np.einsum("a,b,abc->c", loading, loading, shared)
            for one, two in np.ndindex(factors, factors):
                moved = (
                    2 * loading[two] * carried[one, two][rows] - errors[one, :, two][np.ix_(rows, rows)] @ taken[two]
                )
                total += _column_products(taken[one], moved)
        return explained


def _column_products(left: FloatArray, right: FloatArray) -> FloatArray:
    return np.einsum("ij,ij->j", left, right)
