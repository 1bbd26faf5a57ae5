"""Single-marker tests on the plain problem: by least squares, and in the mixed model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg, special

from gsplatform.arrays import AnyArray, FloatArray, blocks
from gsplatform.markers.quality import FIXED_VARIANCE
from gsplatform.markers.relationship import SINGLE_PRECISION_WORK, Relationship
from gsplatform.mixed.scan import TINY, Spectrum
from gsplatform.mixed.whitening import PlainProblem

CONFOUNDED = 1e-7
"""The share of a marker's variation below which covariates and trial effects leave nothing to test."""
CACHED_CELLS = 400_000


def varies(problem: PlainProblem) -> bool:
    """Tell whether the lines' values differ by more than rounding."""
    return bool(
        np.linalg.norm(problem.response) > 1e-12 * np.linalg.norm(problem.base_level * problem.whitening.weights)
    )


@dataclass(frozen=True)
class MarkerTests:
    """Each marker's effect and standard error, which are NaN where it cannot be tested."""

    effects: FloatArray
    errors: FloatArray
    freedom: AnyArray

    @property
    def statistics(self) -> FloatArray:
        """Student's t, without its sign."""
        return np.abs(self.effects) / self.errors

    @property
    def p_values(self) -> FloatArray:
        """Of the two-sided test."""
        return 2 * special.stdtr(self.freedom, -self.statistics)

    def with_rows(self, rows: AnyArray, others: "MarkerTests") -> "MarkerTests":
        """Return a copy in which some markers have other tests."""
        columns = {name: column.copy() for name, column in vars(self).items()}
        for name, column in columns.items():
            column[rows] = getattr(others, name)
        return MarkerTests(**columns)


@dataclass(frozen=True)
class Adjusted:
    """A plain problem from which covariates have been projected out."""

    relationship: Relationship
    problem: PlainProblem
    basis: FloatArray
    """Orthonormal columns that span the whitened covariates."""

    @classmethod
    def of(cls, relationship: Relationship, problem: PlainProblem, covariates: FloatArray) -> Self:
        """Take covariates with one row a line."""
        whitened = problem.whitening.apply(covariates)
        if not whitened.shape[1]:
            return cls(relationship, problem, whitened)
        lengths = np.linalg.norm(covariates * problem.whitening.weights[:, None], axis=0)
        vectors, values, _ = linalg.svd(whitened / np.where(lengths > 0, lengths, 1), full_matrices=False)
        return cls(relationship, problem, vectors[:, np.square(values) > CONFOUNDED])

    @property
    def freedom(self) -> int:
        """The residual degrees of freedom before a marker is fitted."""
        return self.problem.degrees_of_freedom - self.basis.shape[1]

    @property
    def response(self) -> FloatArray:
        """What the covariates leave of the response."""
        return self._project(self.problem.response)

    def _project(self, matrix: FloatArray) -> FloatArray:
        return matrix - self.basis @ (self.basis.T @ matrix) if self.basis.size else matrix

    def apply(self, matrix: FloatArray) -> FloatArray:
        """Whiten a matrix with one row a line, and project the covariates out of it."""
        return self._project(self.problem.whitening.apply(matrix))

    def _apply_transposed(self, matrix: FloatArray) -> FloatArray:
        weights = self.problem.whitening.weights[:, None]
        return weights * self.problem.whitening.apply(self._project(matrix) / weights)

    def markers(self, columns: AnyArray | slice) -> FloatArray:
        """Return some markers' dosages, whitened and with the covariates projected out."""
        return self.apply(self.relationship.recipe.centre(self.relationship.calls, columns))

    def _testable(self, squares: FloatArray, columns: slice = slice(None)) -> AnyArray:
        variances = self.relationship.recipe.variances[columns]
        return (variances > FIXED_VARIANCE) & (
            squares > CONFOUNDED * variances * np.square(self.problem.whitening.weights).sum()
        )

    def least_squares(self) -> MarkerTests:
        """Test each marker with no genetic background but the covariates."""
        response, (lines, count) = self.response, self.relationship.calls.shape
        squares, scores = np.zeros((2, count))
        for part in blocks(count, lines, max(CACHED_CELLS, 256 * lines)):
            markers = self.markers(part)
            squares[part], scores[part] = np.einsum("ij,ij->j", markers, markers), response @ markers
        squares[~self._testable(squares)] = np.nan
        total = response @ response + self.problem.other_squares
        left = np.maximum(total - np.square(scores) / squares, total * 1e-14 + TINY)
        freedom = self.freedom - 1
        return MarkerTests(scores / squares, np.sqrt(left / freedom / squares), np.full(count, freedom))

    @cached_property
    def _spectrum(self) -> tuple[Spectrum, FloatArray]:
        """The problem in the kinship's eigenvectors, and what takes centred dosages there."""
        relationship, response = self.relationship, self.response
        if len(relationship.calls) > relationship.calls.shape[1]:
            vectors, values, _ = linalg.svd(self.markers(slice(None)), full_matrices=False, overwrite_a=True)
            values = np.square(values) / relationship.recipe.scale
        else:
            values, vectors = linalg.eigh(self.apply(self.apply(relationship.within).T), driver="evd", overwrite_a=True)
        rotated = response @ vectors
        outside = float(np.square(response - vectors @ rotated).sum()) + self.problem.other_squares
        return Spectrum(np.maximum(values, 0), rotated, outside, self.freedom), self._apply_transposed(vectors)

    def mixed_model(self) -> MarkerTests:
        """Test each marker against the kinship of all, with the variances refitted."""
        relationship, (spectrum, rotation), (lines, count) = (
            self.relationship,
            self._spectrum,
            self.relationship.calls.shape,
        )
        kind = np.float32 if relationship.work >= SINGLE_PRECISION_WORK else np.float64
        rotation = rotation.astype(kind, copy=False)
        effects, errors = np.zeros((2, count))
        for part in blocks(count, lines, max(CACHED_CELLS, 1024 * lines)):
            markers = relationship.recipe.centre(relationship.calls, part, kind).T @ rotation
            testable = self._testable(np.einsum("ij,ij->i", markers, markers), part)
            effects[part], errors[part] = np.where(testable, spectrum.each(markers), np.nan)
        return MarkerTests(effects, errors, np.full(count, self.freedom - 1))

    def joint_mixed_model(self, chosen: AnyArray) -> MarkerTests:
        """Test each of a few markers given the others."""
        spectrum, rotation = self._spectrum
        markers = self.relationship.recipe.centre(self.relationship.calls, chosen).T @ rotation
        return MarkerTests(*spectrum.together(markers), np.full(len(chosen), self.freedom - len(chosen)))

    def given(self, chosen: AnyArray) -> Self:
        """Return the problem with some markers as further covariates."""
        return replace(self, basis=np.hstack([self.basis, np.linalg.qr(self.markers(chosen))[0]]))
