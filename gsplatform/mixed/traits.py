"""Genetic and residual covariances of several traits, by average-information REML.

Each covariance matrix is searched as L L'. It cannot leave the valid ones, and a correlation of one is no special case.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from gsplatform.arrays import FloatArray
from gsplatform.mixed.ascent import ascend
from gsplatform.mixed.margins import Margin, response_correlations
from gsplatform.mixed.trait_equations import Complete, CompleteSolution, Dense, DenseSolution, is_complete

LEAST_NOISE = 1e-4
"""The share of each trait's variance that stays its own noise, so that one may be the sum of others."""
WIDEST_ERROR = 0.5
"""The standard error of a covariance of which the data say nothing, in units of the traits' spreads."""
TOLERANCE = 1e-8
"""In log-likelihood for each record, since its curvature grows with their number."""


def trait_equations(margins: Sequence[Margin], kinship: FloatArray) -> Complete | Dense:
    """Return the quickest equations that the records allow."""
    return (Complete if is_complete(margins) else Dense)(margins, kinship)


def trait_cells(margins: Sequence[Margin], lines: int) -> float:
    """Return about how many numbers a fit holds in memory at once."""
    if is_complete(margins):
        return 5 * lines**2 + 3 * lines * len(margins) ** 3
    sizes = np.array([len(each.rows) for each in margins], float)
    return lines**2 + 3 * sizes.sum() ** 2 + sizes @ sizes + sizes.max() ** 2


@dataclass(frozen=True, eq=False)
class TraitPoint:
    """The solution at G and R, each of which is `roots` times its transpose."""

    margins: Sequence[Margin]
    solution: CompleteSolution | DenseSolution
    roots: FloatArray
    units: FloatArray

    @property
    def _beyond(self) -> FloatArray:
        noises = self.solution.covariances[1].diagonal()
        return np.array([margin.beyond_rows(noise) for margin, noise in zip(self.margins, noises, strict=True)]).T

    @property
    def height(self) -> float:
        return self.solution.log_likelihood + float(self._beyond[0].sum())

    def _on_noises(self, values: FloatArray) -> FloatArray:
        """Place a value for each trait among the entries of the lower triangles of G and R."""
        entries = np.diag(values)[np.tril_indices(len(values))]
        return np.concatenate([0 * entries, entries])

    @cached_property
    def _information(self) -> FloatArray:
        return self.solution.information() + np.diag(self._on_noises(self._beyond[2]))

    def doubts(self) -> FloatArray:
        """Return columns of weights on the lines, for the error that comes of estimating G and R.

        Times a candidate's kinship, their squares sum to what that adds to the first trait's prediction error variance.
        It counts twice, since the plain formula at the estimates falls short by as much (Prasad and Rao 1990).
        """
        rows, columns = np.tril_indices(len(self.margins))
        changes = self.solution.weight_changes()
        changes[:, np.flatnonzero(columns == 0)] += self.solution.line_weights
        units = (self.units[:, rows] * self.units[:, columns]).ravel()
        information = self._information * np.outer(units, units) + np.eye(len(units)) / WIDEST_ERROR**2
        return np.sqrt(2) * linalg.solve_triangular(linalg.cholesky(information), (changes * units).T, trans="T").T

    def slopes(self) -> tuple[FloatArray, FloatArray]:
        gradient, count = self.solution.gradient() + self._on_noises(self._beyond[1]), len(self.margins)
        rows, columns = np.tril_indices(count)
        changes, bends = [], []
        for root, units, slope in zip(self.roots, self.units, gradient.reshape(2, -1), strict=True):
            change = np.einsum("ka,lb->klab", np.diag(units), root)
            changes.append((change + change.transpose(1, 0, 2, 3))[rows, columns].reshape(len(rows), -1))
            # Where the likelihood presses a variance against zero, the square is all the curvature there is.
            pressure = np.zeros((count, count))
            pressure[rows, columns] = -slope * units[rows] * units[columns]
            values, axes = linalg.eigh(pressure + pressure.T)
            bends.append(np.kron(axes * np.maximum(values, 0) @ axes.T, np.eye(count)))
        chain = linalg.block_diag(*changes)
        return gradient @ chain, chain.T @ self._information @ chain + linalg.block_diag(*bends)


def fit_traits(margins: Sequence[Margin], kinship: FloatArray) -> tuple[TraitPoint, bool]:
    """Return the solution at the REML estimates, and whether the search for them converged."""
    equations, count = trait_equations(margins, kinship), len(margins)
    noise = np.array([each.noise_unit for each in margins])
    units = np.array([[each.genetic_unit(kinship.diagonal().mean()) for each in margins], noise])
    floor = np.array([np.zeros((count, count)), np.diag(LEAST_NOISE * np.square(noise))])

    def evaluate(position: FloatArray) -> TraitPoint:
        roots = position.reshape(2, count, count) * units[:, :, None]
        return TraitPoint(margins, equations.at(roots @ roots.transpose(0, 2, 1) + floor), roots, units)

    values, axes = linalg.eigh(response_correlations(margins, len(kinship)))
    half = axes * np.sqrt(np.maximum(values, 0.05) / 2) @ axes.T
    tolerance = TOLERANCE * sum(len(each.rows) for each in margins)
    return ascend(evaluate, np.tile(half.ravel(), 2), tolerance=tolerance)
