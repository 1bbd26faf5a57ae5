"""Kernels: ways to say how alike two lines are, each a function of their additive or dominance relationship."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from gsplatform.arrays import AnyArray, FloatArray, blocks
from gsplatform.markers.genotypes import Genotypes, as_dosages, compact, stack
from gsplatform.markers.recipe import MarkerRecipe
from gsplatform.markers.relationship import Relationship

OF_HETEROZYGOSITY = ("dominance", "heterosis")


def heterozygosity(calls: AnyArray, ploidy: int) -> AnyArray:
    """Return the number of unlike pairs of alleles in each call (digenic dominance)."""
    dosages = (as_dosages(calls[rows]) for rows in blocks(*calls.shape))
    return stack([compact(each * (ploidy - each)) for each in dosages])


@dataclass(frozen=True, eq=False)
class Lines:
    """Some lines' aligned calls, and what kernels need to know of each line alone."""

    recipe: MarkerRecipe
    calls: AnyArray
    dominance: "Lines | None" = None
    """The same lines, coded by heterozygosity."""

    @cached_property
    def seen_and_unseen(self) -> tuple[FloatArray, FloatArray]:
        """Each line's kinship with itself, and what its missing calls are expected to add."""
        return self.recipe.self_kinship(self.calls)

    @cached_property
    def own(self) -> FloatArray:
        """Each line's expected kinship with itself."""
        return np.add(*self.seen_and_unseen)

    @cached_property
    def excess(self) -> FloatArray:
        """How far each line's average call lies above that of the training lines."""
        return self.recipe.combine(self.calls, np.full(self.calls.shape[1], 1 / self.calls.shape[1]))

    @classmethod
    def training(cls, relationship: Relationship, *, with_dominance: bool) -> Self:
        """Describe the training lines."""
        recipe, lines = relationship.recipe, cls(relationship.recipe, relationship.calls)
        if not with_dominance:
            return lines
        coded = heterozygosity(lines.calls, recipe.ploidy)
        names = pd.RangeIndex(len(coded))
        return replace(lines, dominance=cls(MarkerRecipe.learn(Genotypes(names, recipe.panel, coded, 2)), coded))

    def others(self, calls: AnyArray) -> Self:
        """Describe other lines in the same terms."""
        coded = self.dominance and self.dominance.others(heterozygosity(calls, self.recipe.ploidy))
        return type(self)(self.recipe, calls, coded)


@dataclass(frozen=True, eq=False)
class Pairs:
    """The relationships of some lines (rows) with others (columns)."""

    kinship: FloatArray
    own: tuple[FloatArray, FloatArray]
    """The rows' and the columns' kinships with themselves, shaped to broadcast."""
    dominance: FloatArray | None = None
    excess: tuple[FloatArray, FloatArray] | None = None

    @classmethod
    def between(cls, rows: Lines, columns: Lines, kinship: FloatArray | None = None) -> Self:
        """Relate two sets of lines, whose additive kinship may be known already."""
        kinship = Relationship(rows.recipe, rows.calls).across(columns.calls) if kinship is None else kinship
        pairs = cls(kinship, (rows.own[:, None], columns.own))
        if rows.dominance is None or columns.dominance is None:
            return pairs
        dominance = Relationship(rows.dominance.recipe, rows.dominance.calls).across(columns.dominance.calls)
        return replace(pairs, dominance=dominance, excess=(rows.dominance.excess[:, None], columns.dominance.excess))

    @classmethod
    def with_self(cls, lines: Lines) -> Self:
        """Relate each line to itself alone."""
        if (coded := lines.dominance) is None:
            return cls(lines.own, (lines.own, lines.own))
        return cls(lines.own, (lines.own, lines.own), coded.own, (coded.excess, coded.excess))

    def take(self, rows: slice) -> Self:
        """Return some of the rows."""
        dominance = None if self.dominance is None else self.dominance[rows]
        excess = self.excess and (self.excess[0][rows], self.excess[1])
        return type(self)(self.kinship[rows], (self.own[0][rows], self.own[1]), dominance, excess)

    @cached_property
    def distance(self) -> FloatArray:
        """The expected squared distance, in units of kinship. Missing calls add to it."""
        distance = self.kinship * -2
        distance += self.own[0]
        distance += self.own[1]
        return np.maximum(distance, 0, out=distance)


@dataclass(frozen=True)
class Kernel:
    """One of additive, epistatic, gaussian, exponential, dominance and heterosis."""

    kind: str
    bandwidth: float = 0.0
    """Per mean squared distance among the training lines, or per its root."""

    @property
    def name(self) -> str:
        """What to call it in a table."""
        return f"{self.kind} {self.bandwidth:.3g}" if self.bandwidth else self.kind

    def of(self, pairs: Pairs, mean_distance: float) -> FloatArray:
        """Return the kernel's values."""
        if self.kind == "additive":
            return pairs.kinship
        if self.kind == "epistatic":
            return np.square(pairs.kinship)
        if self.kind == "gaussian":
            exponent = pairs.distance * (-self.bandwidth / mean_distance)
            return np.exp(exponent, out=exponent)
        if self.kind == "exponential":
            return np.exp(-self.bandwidth * np.sqrt(pairs.distance / mean_distance))
        assert pairs.dominance is not None and pairs.excess is not None
        return pairs.dominance if self.kind == "dominance" else pairs.excess[0] * pairs.excess[1]

    def slope(self, pairs: Pairs, mean_distance: float) -> FloatArray:
        """Return the derivative of a Gaussian or exponential kernel by the squared distance."""
        slope = self.of(pairs, mean_distance) * (-self.bandwidth / mean_distance)
        if self.kind == "gaussian":
            return slope
        root = np.sqrt(pairs.distance / mean_distance)
        # The kernel has a cusp where two lines coincide, and pulls in no direction there.
        return np.divide(slope, 2 * root, out=np.zeros_like(slope), where=root > 1e-3)
