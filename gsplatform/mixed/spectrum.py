"""An eigendecomposition whose vectors are formed only if they are needed."""

from functools import cached_property

import numpy as np
from scipy import linalg

from gsplatform.arrays import FloatArray

BLOCK = 64


class Spectrum:
    """The eigenvectors are Q Z, where the reflections Q make the matrix tridiagonal and Z are that one's.

    Multiplying the two takes a third of the whole time, and REML needs only their effect on a few columns.
    """

    def __init__(self, matrix: FloatArray, skipped: int = 0) -> None:
        """Overwrite a symmetric, row-major matrix, and leave out its lowest `skipped` eigenvalues."""
        reduced, diagonal, beside, self._scales, _ = linalg.lapack.dsytrd(
            matrix.T, lower=1, lwork=BLOCK * len(matrix), overwrite_a=1
        )
        self._reflections = np.asfortranarray(reduced[1:, :-1])
        values, inner = linalg.eigh_tridiagonal(diagonal, beside, check_finite=False)
        self.values: FloatArray = np.maximum(values[skipped:], 0)
        self._inner = inner[:, skipped:]

    def _reflect(self, columns: FloatArray, transposed: str) -> FloatArray:
        work = BLOCK * (columns.shape[1] + BLOCK + 1)
        lower = linalg.lapack.dormqr("L", transposed, self._reflections, self._scales, columns[1:], work)[0]
        return np.vstack([columns[:1], lower])

    def coordinates(self, columns: FloatArray) -> FloatArray:
        """Return the transposed eigenvectors times some columns."""
        if columns.shape[1] > len(columns):
            return self.vectors.T @ columns
        return self._inner.T @ self._reflect(columns, "T")

    def combine(self, coordinates: FloatArray) -> FloatArray:
        """Return the eigenvectors times some columns."""
        return self._reflect(self._inner @ coordinates, "N")

    @cached_property
    def vectors(self) -> FloatArray:
        return self._reflect(self._inner, "N")
