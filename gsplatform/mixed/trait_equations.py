"""The equations of several traits, at given genetic and residual covariances.

The stacked responses have a covariance V whose block for traits k and l is G[k, l] H_k K H_l' + R[k, l] S_kl, where
S_kl pairs the records of one line. `Dense` factorises V. `Complete` does the same sums line by line, when all traits
have the same lines and weights (Zhou and Stephens 2014).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import linalg

from gsplatform.arrays import FloatArray, blocks
from gsplatform.mixed.margins import Margin
from gsplatform.mixed.spectrum import Spectrum


def is_complete(margins: Sequence[Margin]) -> bool:
    """Tell whether all traits have the same lines, weighted alike but for a factor."""
    first = margins[0]
    if not all(np.array_equal(each.rows, first.rows) for each in margins):
        return False
    probe = np.random.default_rng(0).normal(size=(len(first.rows), 2))
    images = [each.whitening.apply(probe) / each.whitening.weights[0] for each in margins]
    return all(np.allclose(each, images[0], rtol=0, atol=1e-9) for each in images)


def _fixed_directions(margin: Margin) -> FloatArray:
    return margin.whitening.directions[:, margin.whitening.kept == 0]


class Dense:
    """Any pattern of missing records, at a cost that is cubic in their number."""

    def __init__(self, margins: Sequence[Margin], kinship: FloatArray) -> None:
        self.margins, self.lines = margins, len(kinship)
        self.places = [slice(*ends) for ends in pairwise(np.cumsum([0, *(len(each.rows) for each in margins)]))]
        self.response = np.concatenate([each.problem.response for each in margins])
        self.pairs = [(row, column) for row in range(len(margins)) for column in range(row + 1)]
        self.kernels = {
            (row, column): (margins[row].between(margins[column], kinship), self._pairing(row, column))
            for row, column in self.pairs
        }

    def _pairing(self, row: int, column: int) -> FloatArray:
        left, right = self.margins[row], self.margins[column]
        same = (left.rows[:, None] == right.rows).astype(float)
        if row != column:
            # What fixed effects used up holds no noise that another trait could share.
            same -= _fixed_directions(left) @ (_fixed_directions(left).T @ same)
            same -= (same @ _fixed_directions(right)) @ _fixed_directions(right).T
        return same

    def at(self, covariances: FloatArray) -> "DenseSolution":
        """Solve for the genetic and residual covariances, stacked in that order."""
        matrix = np.zeros((len(self.response),) * 2)
        for (row, column), (related, same) in self.kernels.items():
            block = matrix[self.places[row], self.places[column]]
            np.multiply(related, covariances[0, row, column], out=block)
            block += covariances[1, row, column] * same
        upper = linalg.cholesky(matrix.T, lower=False, overwrite_a=True, check_finite=False)
        return DenseSolution(self, covariances, upper)


@dataclass(frozen=True, eq=False)
class DenseSolution:
    equations: Dense
    covariances: FloatArray
    upper: FloatArray

    def _half_solve(self, columns: FloatArray) -> FloatArray:
        return linalg.solve_triangular(self.upper, columns, trans="T", check_finite=False)

    @cached_property
    def _solved(self) -> list[FloatArray]:
        solved = linalg.cho_solve((self.upper, False), self.equations.response, check_finite=False)
        return [solved[place] for place in self.equations.places]

    @property
    def log_likelihood(self) -> float:
        return -float(np.log(self.upper.diagonal()).sum() + self.equations.response @ np.concatenate(self._solved) / 2)

    @property
    def line_weights(self) -> FloatArray:
        """Lines by traits. Genetic values are the kinship times these, times G."""
        pairs = zip(self.equations.margins, self._solved, strict=True)
        return np.column_stack([margin.spread(solved, self.equations.lines) for margin, solved in pairs])

    @cached_property
    def _variates(self) -> FloatArray:
        """The derivatives of V times V^-1 y, one row for each entry of the lower triangles of G and R."""
        places, pairs, solved = self.equations.places, self.equations.pairs, self._solved
        variates = np.zeros((2, len(pairs), len(self.upper)))
        for number, (row, column) in enumerate(pairs):
            for term, kernel in enumerate(self.equations.kernels[row, column]):
                variates[term, number, places[row]] = kernel @ solved[column]
                variates[term, number, places[column]] = solved[row] @ kernel
        return variates.reshape(-1, len(self.upper))

    def gradient(self) -> FloatArray:
        """Return the derivatives of the log-likelihood, for the lower triangles of G and R."""
        places, pairs = self.equations.places, self.equations.pairs
        inverse, traces = linalg.lapack.dpotri(self.upper, lower=False)[0].T, np.zeros((2, len(pairs)))
        for number, (row, column) in enumerate(pairs):
            block = inverse[places[row], places[column]]
            for term, kernel in enumerate(self.equations.kernels[row, column]):
                # Only the lower triangle of the inverse is filled in.
                twice = np.diagonal(block) @ kernel.diagonal() if row == column else 0.0
                traces[term, number] = 2 * np.einsum("ij,ij", block, kernel) - twice
        return (self._variates @ np.concatenate(self._solved) - traces.ravel()) / 2

    def information(self) -> FloatArray:
        """Return the average information, for the same entries."""
        half = self._half_solve(self._variates.T)
        return half.T @ half / 2

    def weight_changes(self) -> FloatArray:
        """Return the derivatives of `line_weights`, for the same entries, times the first row of G."""
        equations, solved = self.equations, linalg.cho_solve((self.upper, False), self._variates.T, check_finite=False)
        traits = zip(equations.margins, equations.places, self.covariances[0, 0], strict=True)
        return -np.sum([share * each.spread(solved[place], equations.lines) for each, place, share in traits], axis=0)

    def explained(self, kinship: FloatArray) -> FloatArray:
        """Return the variance of the first trait's prediction, for each column of kinships with the lines."""
        pairs, parts = list(zip(self.equations.margins, self.covariances[0, 0], strict=True)), []
        for part in blocks(kinship.shape[1], len(self.upper)):
            stacked = np.vstack([share * each.whitening.apply(kinship[each.rows, part]) for each, share in pairs])
            parts.append(np.square(self._half_solve(stacked)).sum(axis=0))
        return np.concatenate(parts)


class Complete:
    """All traits on the same lines: one eigendecomposition, and then a cost that is linear in their number."""

    def __init__(self, margins: Sequence[Margin], kinship: FloatArray) -> None:
        self.first = margins[0]
        self.factors = np.array([each.whitening.weights[0] / self.first.whitening.weights[0] for each in margins])
        gram, fixed = self.first.gram(kinship), _fixed_directions(self.first)
        # Pushed below zero, the directions of fixed effects come first and can be dropped.
        gram -= (fixed * (gram.diagonal().mean() or 1.0)) @ fixed.T
        self.dropped = fixed.shape[1]
        self.spectrum = Spectrum(gram, self.dropped)
        self.values = self.spectrum.values
        self.responses = self.spectrum.coordinates(np.column_stack([each.problem.response for each in margins]))

    def spread(self, coordinates: FloatArray) -> FloatArray:
        """Return weights on the lines, given weights on the eigenvectors."""
        return self.first.whitening.apply_transposed(self.spectrum.combine(coordinates))

    def at(self, covariances: FloatArray) -> "CompleteSolution":
        """Solve for the genetic and residual covariances, stacked in that order."""
        ratios, axes = linalg.eigh(covariances[0] * np.outer(self.factors, self.factors), covariances[1])
        return CompleteSolution(self, covariances, axes, 1 / (1 + np.outer(self.values, np.maximum(ratios, 0))))


@dataclass(frozen=True, eq=False)
class CompleteSolution:
    equations: Complete
    covariances: FloatArray
    axes: FloatArray
    """Combinations of the traits that are independent, both genetically and in their noise."""
    precisions: FloatArray
    """Eigenvectors of the kinship by those combinations."""

    @cached_property
    def _solved(self) -> FloatArray:
        return (self.equations.responses @ self.axes * self.precisions) @ self.axes.T

    @property
    def log_likelihood(self) -> float:
        residual = self.covariances[1]
        noise = len(self.precisions) * np.linalg.slogdet(residual)[1]
        noise += self.equations.dropped * np.log(residual.diagonal()).sum()
        return -float(noise - np.log(self.precisions).sum() + (self.equations.responses * self._solved).sum()) / 2

    @property
    def line_weights(self) -> FloatArray:
        """Lines by traits. Genetic values are the kinship times these, times G."""
        return self.equations.spread(self._solved * self.equations.factors)

    def _terms(self) -> Iterator[tuple[FloatArray, FloatArray]]:
        """Yield for G, and then R, the eigenvalues that it multiplies and the weight of each entry."""
        rows, columns = np.tril_indices(len(self.axes))
        halved, factors = np.where(rows == columns, 0.5, 1.0), self.equations.factors
        yield self.equations.values, halved * factors[rows] * factors[columns]
        yield np.ones(len(self.precisions)), halved

    def _variates(self) -> FloatArray:
        """Return the derivatives of V times V^-1 y: entries of G and R, by eigenvectors, by combinations."""
        (rows, columns), axes = np.tril_indices(len(self.axes)), self.axes
        both = self._solved.T[rows, :, None] * axes[columns, None] + self._solved.T[columns, :, None] * axes[rows, None]
        return np.vstack([both * np.outer(weights, values)[:, :, None] for values, weights in self._terms()])

    def gradient(self) -> FloatArray:
        """Return the derivatives of the log-likelihood, for the lower triangles of G and R."""
        (rows, columns), solved, axes = np.tril_indices(len(self.axes)), self._solved, self.axes
        genetic, residual = (
            (solved.T * values @ solved - axes * (values @ self.precisions) @ axes.T)[rows, columns] * weights
            for values, weights in self._terms()
        )
        residual[rows == columns] -= self.equations.dropped / self.covariances[1].diagonal() / 2
        return np.concatenate([genetic, residual])

    def information(self) -> FloatArray:
        """Return the average information, for the same entries."""
        half = (self._variates() * np.sqrt(self.precisions)).reshape(-1, self.precisions.size)
        return half @ half.T / 2

    @property
    def _first_row(self) -> FloatArray:
        return self.covariances[0, 0] * self.equations.factors @ self.axes

    def weight_changes(self) -> FloatArray:
        """Return the derivatives of `line_weights`, for the same entries, times the first row of G."""
        return -self.equations.spread(((self._variates() * self.precisions) @ self._first_row).T)

    def explained(self, kinship: FloatArray) -> FloatArray:
        """Return the variance of the first trait's prediction, for each column of kinships with the lines."""
        equations, weights = self.equations, self.precisions @ np.square(self._first_row)
        return weights @ np.square(equations.spectrum.coordinates(equations.first.whitening.apply(kinship)))
