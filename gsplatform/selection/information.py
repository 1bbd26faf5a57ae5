"""What a trial of some lines would tell about the target lines, under GBLUP (Rincent et al. 2012)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import linalg

from gsplatform.arrays import AnyArray, FloatArray, IntArray, blocks
from gsplatform.markers.genotypes import Genotypes
from gsplatform.markers.recipe import MarkerRecipe
from gsplatform.markers.relationship import Relationship

UNKNOWN_MEAN = 1e3
"""The variance of the new trial's mean, in genetic variances. So large, it acts as a fixed effect."""
NEGLIGIBLE = 1e-9


@dataclass(frozen=True, eq=False)
class Information:
    """Covariances given the trials so far, in units of the genetic variance.

    A target counts by its contrast with the targets' mean, since only differences among them matter.
    """

    lines: pd.Index
    among: FloatArray
    """Lines by lines, of their error-free means in the new trial."""
    with_targets: FloatArray
    """Lines by targets."""
    target_variances: FloatArray
    """Before any data."""
    target_errors: FloatArray
    """Given the trials so far."""
    noise: float
    """The error variance of a line's mean in one trial."""

    @classmethod
    def of(
        cls,
        genotypes: Genotypes,
        recipe: MarkerRecipe,
        lines: pd.Index,
        targets: pd.Index,
        trials: pd.Series,
        heritability: float,
    ) -> Self:
        """`trials` counts, by line, the trials that have data already."""
        both = lines.append(targets.difference(lines))
        calls, at = recipe.aligned(genotypes.select(both)), both.get_indexer(targets)
        unit, noise = max(recipe.variances.sum() / recipe.scale, NEGLIGIBLE), (1 - heritability) / heritability
        covariance = Relationship(recipe, calls).within
        variances = _contrast_variances(covariance, at) / unit
        if len(trials) > 1:
            tested = Relationship(recipe, recipe.aligned(genotypes.select(trials.index)))
            covariance = _given(covariance, calls, tested, np.sqrt(trials.to_numpy(float) / (noise * unit)))
        covariance /= unit
        with_targets = covariance[: len(lines)].take(at, axis=1)
        with_targets -= with_targets.mean(axis=1, keepdims=True)
        among = covariance[: len(lines), : len(lines)] + UNKNOWN_MEAN
        return cls(lines, among, with_targets, variances, _contrast_variances(covariance, at), noise)

    @cached_property
    def _weights(self) -> FloatArray:
        varies = self.target_variances > NEGLIGIBLE
        return varies / np.maximum(self.target_variances, NEGLIGIBLE) / max(varies.sum(), 1)

    @cached_property
    def for_reliability(self) -> FloatArray:
        """Q such that a set S adds trace((among[S, S] + noise I)^-1 Q[S, S]) to CDmean."""
        weighted = self.with_targets * np.sqrt(self._weights)
        return weighted @ weighted.T

    @cached_property
    def for_error(self) -> FloatArray:
        """The same for what it takes from PEVmean."""
        return self.with_targets @ self.with_targets.T / len(self.target_variances)

    def reliabilities(self, chosen: IntArray) -> FloatArray:
        """Return CDmean with none of some lines, with the first, the first two, and so on."""
        block = np.ix_(chosen, chosen)
        factor = linalg.cholesky(self.among[block] + self.noise * np.eye(len(chosen)), lower=True)
        inverse = linalg.lapack.dtrtri(factor, lower=True)[0]
        gains = np.einsum("ij,ij->i", inverse @ self.for_reliability[block], inverse)
        return np.clip(np.cumsum([self._weights @ (self.target_variances - self.target_errors), *gains]), 0, 1)


def _contrast_variances(covariance: FloatArray, at: IntArray) -> FloatArray:
    means = (covariance @ np.bincount(at, minlength=len(covariance)))[at] / len(at)
    return covariance.diagonal()[at] - 2 * means + means.mean()


def _given(kinship: FloatArray, calls: AnyArray, tested: Relationship, weights: FloatArray) -> FloatArray:
    """Condition on lines whose means have errors 1 / `weights` and share one unknown level."""
    level, recipe = weights / np.linalg.norm(weights), tested.recipe

    def whitened(matrix: FloatArray) -> FloatArray:
        matrix = matrix * weights[:, None]
        matrix -= np.outer(level, level @ matrix)
        return matrix

    def solved(gram: FloatArray, right: FloatArray) -> FloatArray:
        gram[np.diag_indices_from(gram)] += 1
        half = linalg.solve_triangular(linalg.cholesky(gram, lower=True, overwrite_a=True), right, lower=True)
        return half.T @ half

    if len(weights) <= calls.shape[1]:
        return kinship - solved(whitened(whitened(tested.within).T), whitened(tested.across(calls)))
    absorbed = tested.spread(weights * level)
    gram = -np.outer(absorbed, absorbed)
    for rows in blocks(*tested.calls.shape):
        weighted = recipe.centre(tested.calls[rows]) * weights[rows, None]
        gram += weighted.T @ weighted
    return solved(gram / recipe.scale, recipe.centre(calls).T) / recipe.scale
