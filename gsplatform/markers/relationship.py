"""Additive genomic relationships (VanRaden 2008, method 1), centred on the training lines."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from gsplatform.arrays import AnyArray, FloatArray, blocks
from gsplatform.markers.genotypes import Genotypes
from gsplatform.markers.recipe import MarkerRecipe

BIT_COUNTING_WORK = 2e10
"""Multiplications from which counting bits repays loading its compiled kernel."""
SINGLE_PRECISION_WORK = 2e11
"""Multiplications from which blocks are multiplied in float32. Their sum stays in float64."""
PRODUCT_BLOCK_CELLS = 16_000_000


@dataclass(frozen=True, eq=False)
class Relationship:
    """Kinship among training lines and with candidates. Candidates by candidates is never formed."""

    recipe: MarkerRecipe
    calls: AnyArray
    """The training lines' calls, aligned to the recipe."""

    @property
    def work(self) -> float:
        """About how many multiplications it takes to train on these lines."""
        return self.calls.size * min(self.calls.shape)

    @cached_property
    def within(self) -> FloatArray:
        """Training lines by training lines."""
        return self.across(self.calls)

    def across(self, candidates: AnyArray) -> FloatArray:
        """Return training lines by candidates, given the candidates' aligned calls."""
        training, recipe = self.calls, self.recipe
        work = training.size * len(candidates)
        countable = np.zeros(training.shape[1], bool)
        if work >= BIT_COUNTING_WORK and training.dtype == candidates.dtype == np.int8:
            countable = _diploid_and_complete(training) & _diploid_and_complete(candidates)
        if countable.mean() > 0.2:
            from gsplatform.markers.bits import centred_products

            products = centred_products(training, candidates, recipe.means, countable)
            rest = np.flatnonzero(~countable)
        else:
            products, rest = np.zeros((len(training), len(candidates))), np.arange(training.shape[1])
        dtype = np.float32 if work >= SINGLE_PRECISION_WORK else np.float64
        for part in blocks(len(rest), len(training) + len(candidates), PRODUCT_BLOCK_CELLS):
            columns = part if len(rest) == training.shape[1] else rest[part]
            left = recipe.centre(training, columns, dtype)
            products += left @ (left if candidates is training else recipe.centre(candidates, columns, dtype)).T
        products /= recipe.scale
        return products

    def spread(self, weights: FloatArray) -> FloatArray:
        """Return the centred training calls, transposed, times weights on the training lines."""
        columns = blocks(*self.calls.shape[::-1])
        return np.concatenate([self.recipe.centre(self.calls, part).T @ weights for part in columns])


def _diploid_and_complete(calls: AnyArray) -> AnyArray:
    return calls.view(np.uint8).max(axis=0) <= 2


def kinship(genotypes: Genotypes) -> pd.DataFrame:
    """Return the additive genomic relationships of all lines, centred on their allele frequencies."""
    recipe = MarkerRecipe.learn(genotypes)
    matrix = Relationship(recipe, recipe.aligned(genotypes)).within
    return pd.DataFrame(matrix, index=genotypes.lines, columns=genotypes.lines, copy=False)
