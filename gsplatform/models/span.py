"""The upper bound U for reliability (Karaman et al. 2016; Yu et al. 2020).

U is the share of a centred genotype that lies in the span of the centred training genotypes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg

from gsplatform.arrays import AnyArray, FloatArray, IntArray
from gsplatform.markers.relationship import Relationship

NEGLIGIBLE_LINE = 1e-6
NEGLIGIBLE_DIRECTION = 1e-12
ROUGH_WORK, ROUGH_DIAGONAL = 1e10, 10.0


@dataclass(frozen=True)
class LineSpan:
    """A largest independent set of training lines. Its k'K^-1 k equals that of the pseudo-inverse of all."""

    independent: IntArray
    factor: FloatArray
    rank: int

    @classmethod
    def of(cls, kinship: FloatArray) -> Self:
        """Find the set by pivoted Cholesky, which stops at duplicate lines."""
        tolerance = NEGLIGIBLE_LINE * max(kinship.diagonal().mean(), np.finfo(float).tiny)
        factor, pivots, rank, _ = linalg.lapack.dpstrf(kinship.T, lower=True, tol=tolerance)
        if rank < 0.9 * len(factor):
            return cls(pivots[:rank] - 1, np.asfortranarray(factor[:rank, :rank]), rank)
        # Cutting off the last few lines would take a copy. They are solved for, and ignored.
        factor[rank:, rank:] = np.eye(len(factor) - rank)
        return cls(pivots - 1, factor, rank)

    def spanned(self, with_training: FloatArray) -> FloatArray:
        """Return the part of each candidate's kinship with itself that the training lines span."""
        solved = half_solved(self.factor, with_training[self.independent])[:, : self.rank]
        return np.einsum("ij,ij->i", solved, solved)


@dataclass(frozen=True, eq=False)
class TrainingSpan:
    """Spares the work for lines that are training lines themselves, which are spanned whole."""

    relationship: Relationship

    @cached_property
    def _span(self) -> LineSpan:
        return LineSpan.of(self.relationship.within)

    def spanned(self, calls: AnyArray, with_training: FloatArray, own: FloatArray) -> FloatArray:
        """Return the part of each line's `own` kinship that the training lines span."""
        spanned, new = own.copy(), np.flatnonzero(self.relationship.places(calls) < 0)
        if len(new):
            spanned[new] = self._span.spanned(
                with_training if len(new) == len(own) else with_training.take(new, axis=1)
            )
        return spanned


def unspanned_directions(marker_products: FloatArray) -> FloatArray:
    """Return an orthonormal basis of the marker space that no training line reaches."""
    limit = NEGLIGIBLE_DIRECTION * np.trace(marker_products)
    if linalg.lapack.dpstrf(marker_products, tol=limit)[2] == len(marker_products) and limit > 0:
        return np.zeros((len(marker_products), 0))
    values, vectors = linalg.eigh(marker_products, driver="evd")
    return vectors[:, values <= limit]


def half_solved(factor: FloatArray, columns: FloatArray, *, roughly: bool = False) -> FloatArray:
    """Return L^-1 x as a row for each column x, given the lower factor L.

    `roughly` allows single precision, where the job is large and L L' is the identity plus something moderate.
    """
    if not columns.size:
        return np.zeros(columns.shape[::-1])
    if roughly and columns.size * len(factor) >= ROUGH_WORK and factor.diagonal().max() < ROUGH_DIAGONAL:
        return linalg.blas.strsm(1.0, factor, columns.T, side=1, lower=1, trans_a=1).astype(float)
    # Solved from the right, so that the row-major columns need no copy.
    return linalg.blas.dtrsm(1.0, factor, columns.T, side=1, lower=1, trans_a=1)


def squared_lengths(factor: FloatArray, columns: FloatArray, *, roughly: bool = False) -> FloatArray:
    """Return x'(L L')^-1 x for each column x, given the lower factor L."""
    solved = half_solved(factor, columns, roughly=roughly)
    return np.einsum("ij,ij->i", solved, solved)


def reliabilities(
    variance: float, explained: FloatArray, spanned: FloatArray, seen: FloatArray, unseen: FloatArray
) -> dict[str, FloatArray]:
    """Return reliability, pev and u_bound from the parts of each line's kinship with itself."""
    # Rounding alone can break 0 <= explained <= spanned <= seen.
    spanned = np.clip(spanned, 0, seen)
    explained, tiny = np.clip(explained, 0, spanned), np.finfo(float).tiny
    return {
        "reliability": explained / np.maximum(seen + unseen, tiny),
        "pev": variance * (seen + unseen - explained),
        "u_bound": spanned / np.maximum(seen, tiny),
    }
