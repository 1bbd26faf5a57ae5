"""Turn weighted means with nuisance effects into a plain problem: response = H g + white noise.

Every genomic model works on the plain problem, and so gets weights and trial effects for free.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import linalg

from gsplatform.arrays import FloatArray, blocks, mirror_upper

NULL = 1e-10


@dataclass(frozen=True)
class Whitening:
    """The operator H: scale each line by its weight, then shrink what nuisance effects could explain."""

    weights: FloatArray
    directions: FloatArray
    """Orthonormal columns, one row a line."""
    kept: FloatArray
    """The share of its length that each direction keeps: 0 for an effect of which nothing else is known."""

    @classmethod
    def restore(cls, arrays: Mapping[str, FloatArray]) -> Self:
        """Make it again from its fields, among other arrays."""
        return cls(arrays["weights"], arrays["directions"], arrays["kept"])

    def apply(self, matrix: FloatArray) -> FloatArray:
        """Return H times a matrix with one row a line."""
        scaled = matrix * self.weights[:, None]
        scaled -= self.directions @ ((1 - self.kept)[:, None] * (self.directions.T @ scaled))
        return scaled

    def apply_transposed(self, vector: FloatArray) -> FloatArray:
        """Return H' times a vector, or a matrix with one row a line."""
        return (self.weights * (vector.T - (vector.T @ self.directions * (1 - self.kept)) @ self.directions.T)).T

    def sandwich(self, matrix: FloatArray, *, transposed: bool = False) -> None:
        """Turn a symmetric, row-major M into H M H', or H' M H, in place."""
        if not transposed:
            self._weigh(matrix)
        removed = self.directions * (1 - self.kept)
        products = matrix @ self.directions
        products -= removed @ (self.directions.T @ products) / 2
        for rows in blocks(len(matrix), 1, 256):
            above = slice(rows.start, None)
            matrix[rows, above] -= removed[rows] @ products[above].T + products[rows] @ removed[above].T
        mirror_upper(matrix)
        if transposed:
            self._weigh(matrix)

    def _weigh(self, matrix: FloatArray) -> None:
        matrix *= self.weights
        matrix *= self.weights[:, None]


@dataclass(frozen=True)
class PlainProblem:
    """A response with white noise and no fixed effects, whose likelihood is the REML likelihood."""

    whitening: Whitening
    response: FloatArray
    other_squares: float
    """The residual sum of squares that no genetic values could change."""
    degrees_of_freedom: int
    level_weights: FloatArray
    base_level: float = 0.0

    def at_level(self, mean: float) -> Self:
        """Return the problem for lines whose values average `mean` on the trait's scale."""
        return replace(self, base_level=mean)

    def level(self, genetic_values: FloatArray) -> float:
        """Return where a genetic value of zero lies on the trait's scale."""
        return self.base_level - float(self.level_weights @ genetic_values)


def whiten(
    values: FloatArray, variances: FloatArray, nuisance: FloatArray, *, information: FloatArray, scores: FloatArray
) -> PlainProblem:
    """Absorb the effects b in: values = nuisance b + g + error.

    `information` b = `scores` are the normal equations of what is known of b from elsewhere.
    """
    weights = 1 / np.sqrt(variances)
    design, response = nuisance * weights[:, None], values * weights
    total = information + design.T @ design
    units = np.sqrt(np.maximum(total.diagonal(), np.finfo(float).tiny))
    prior_root, root = _inverse_root(information, units), _inverse_root(total, units)
    basis = design @ root
    coordinates = root.T @ scores + basis.T @ response
    residuals = response - basis @ coordinates
    squares = response @ response + np.square(prior_root.T @ scores).sum() - coordinates @ coordinates

    directions, lengths, _ = linalg.svd(basis, full_matrices=False, lapack_driver="gesvd")
    directions, lengths = directions[:, lengths > 1e-6], lengths[lengths > 1e-6]
    left = 1 - np.square(lengths)
    kept = np.sqrt(np.where(left > NULL, left, 0.0))
    stretch = np.divide(1, kept, out=np.zeros_like(kept), where=kept > 0)
    plain = residuals + directions @ ((stretch - 1) * (directions.T @ residuals))
    return PlainProblem(
        Whitening(weights, directions, kept),
        plain,
        other_squares=max(0.0, float(squares - plain @ plain)),
        degrees_of_freedom=len(values) + prior_root.shape[1] - root.shape[1],
        level_weights=np.square(weights) / np.square(weights).sum(),
    )


def _inverse_root(matrix: FloatArray, units: FloatArray) -> FloatArray:
    """Return R, of full column rank, such that R R' is a generalised inverse."""
    values, vectors = linalg.eigh(matrix / units / units[:, None])
    return vectors[:, values > NULL] / np.sqrt(values[values > NULL]) / units[:, None]
