"""Additive genomic relationships (VanRaden 2008, method 1), centred on the training lines."""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from gsplatform.arrays import AnyArray, FloatArray, IntArray, blocks
from gsplatform.markers.genotypes import Genotypes, for_compiled, worth_compiling
from gsplatform.markers.recipe import MarkerRecipe

LOOK_UP_WORK = 5e9
"""Multiplications from which table look-up repays loading its compiled kernel."""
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
        return self._products(self.calls)

    def across(self, candidates: AnyArray) -> FloatArray:
        """Return training lines by candidates, given the candidates' aligned calls."""
        if "within" not in vars(self) or self.calls.size * len(candidates) < LOOK_UP_WORK:
            return self._products(candidates)
        places = self.places(candidates)
        products, new = self.within.take(places, axis=1), np.flatnonzero(places < 0)
        if len(new):
            products[:, new] = self._products(candidates[new] if len(new) < len(places) else candidates)
        return products

    def widened(self, genotypes: Genotypes) -> Self:
        """Return it for more training lines, on the same recipe. As in a stored model, all of them are donors."""
        recipe = self.recipe
        if recipe.imputer:
            donors = replace(recipe, imputer=None).aligned(genotypes)
            recipe = replace(recipe, imputer=replace(recipe.imputer, donors=donors))
        return type(self)(recipe, recipe.aligned(genotypes))

    def places(self, candidates: AnyArray) -> IntArray:
        """Return, for each candidate, the place of a training line with the very same calls, or -1."""
        places = np.array([self._place_by_hash.get(zlib.crc32(row), -1) for row in np.ascontiguousarray(candidates)])
        for at in np.flatnonzero(places >= 0):
            if candidates[at].tobytes() != self.calls[places[at]].tobytes():
                places[at] = -1
        return places

    @cached_property
    def _place_by_hash(self) -> dict[int, int]:
        return {zlib.crc32(row): at for at, row in enumerate(np.ascontiguousarray(self.calls))}

    def _products(self, candidates: AnyArray) -> FloatArray:
        training, recipe = self.calls, self.recipe
        work = training.size * len(candidates)
        products = None
        if work >= LOOK_UP_WORK and training.dtype == candidates.dtype == np.int8:
            from gsplatform.markers.products import centred_products

            products = centred_products(training, candidates, recipe.means)
        if products is None:
            products = np.zeros((len(training), len(candidates)))
            dtype = np.float32 if work >= SINGLE_PRECISION_WORK else np.float64
            for part in blocks(training.shape[1], len(training) + len(candidates), PRODUCT_BLOCK_CELLS):
                left = recipe.centre(training, part, dtype)
                products += left @ (left if candidates is training else recipe.centre(candidates, part, dtype)).T
        products /= recipe.scale
        return products

    def spread(self, weights: FloatArray) -> FloatArray:
        """Return the centred training calls, transposed, times weights on the training lines."""
        if worth_compiling(self.calls) and weights.ndim == 1:
            from gsplatform.markers import sums

            return sums.spread(for_compiled(self.calls), np.array(self.recipe.means), np.array(weights, float))
        columns = blocks(*self.calls.shape[::-1])
        return np.concatenate([self.recipe.centre(self.calls, part).T @ weights for part in columns])


def kinship(genotypes: Genotypes) -> pd.DataFrame:
    """Return the additive genomic relationships of all lines, centred on their allele frequencies."""
    recipe = MarkerRecipe.learn(genotypes)
    matrix = Relationship(recipe, recipe.aligned(genotypes)).within
    return pd.DataFrame(matrix, index=genotypes.lines, columns=genotypes.lines, copy=False)
