"""GBLUP and RR-BLUP, which are one model, solved in the smaller of line space and marker space."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from gsplatform.arrays import AnyArray, FloatArray, blocks
from gsplatform.markers.relationship import Relationship
from gsplatform.memory import require_memory
from gsplatform.mixed.ridge import fit_ridge, ridge_factor
from gsplatform.mixed.whitening import Whitening
from gsplatform.models.protocol import SQUARE_MATRICES, Model
from gsplatform.models.span import TrainingSpan, reliabilities, squared_lengths, unspanned_directions
from gsplatform.models.training import Options, Training


class _LineSpace:
    """The equations with one unknown for each training line."""

    in_lines = True

    def __init__(self, relationship: Relationship, whitening: Whitening) -> None:
        self.relationship, self.whitening, self.span = relationship, whitening, TrainingSpan(relationship)

    def gram(self) -> FloatArray:
        gram = self.relationship.within.copy()
        self.whitening.sandwich(gram)
        return gram

    def right_side(self, response: FloatArray) -> FloatArray:
        return response

    def effects(self, solution: FloatArray) -> FloatArray:
        return self.relationship.spread(self.whitening.apply_transposed(solution)) / self.relationship.recipe.scale

    def shares(
        self, calls: AnyArray, own: FloatArray, factor: FloatArray, ratio: float
    ) -> tuple[FloatArray, FloatArray]:
        """Return the parts of each line's `own` kinship that the data explain, and that they could."""
        kinship = self.relationship.across(calls)
        explained = ratio * squared_lengths(factor, self.whitening.apply(kinship), roughly=True)
        return explained, self.span.spanned(calls, kinship, own)


class _MarkerSpace:
    """The equations with one unknown for each marker."""

    in_lines = False

    def __init__(self, relationship: Relationship, whitening: Whitening) -> None:
        self.relationship, self.whitening = relationship, whitening

    def gram(self) -> FloatArray:
        relationship, whitening = self.relationship, self.whitening
        weights, directions = whitening.weights, whitening.directions
        absorbed = relationship.spread(directions * weights[:, None] * np.sqrt(1 - np.square(whitening.kept)))
        return (self._products(weights) - absorbed @ absorbed.T) / relationship.recipe.scale

    def _products(self, weights: FloatArray) -> FloatArray:
        calls = self.relationship.calls
        products = np.zeros((calls.shape[1],) * 2)
        for rows in blocks(*calls.shape):
            weighted = self.relationship.recipe.centre(calls[rows]) * weights[rows, None]
            products += weighted.T @ weighted
        return products

    def right_side(self, response: FloatArray) -> FloatArray:
        scale = np.sqrt(self.relationship.recipe.scale)
        return self.relationship.spread(self.whitening.apply_transposed(response)) / scale

    def effects(self, solution: FloatArray) -> FloatArray:
        return solution / np.sqrt(self.relationship.recipe.scale)

    @cached_property
    def _unspanned(self) -> FloatArray:
        return unspanned_directions(self._products(np.ones(len(self.relationship.calls))))

    def shares(
        self, calls: AnyArray, own: FloatArray, factor: FloatArray, ratio: float
    ) -> tuple[FloatArray, FloatArray]:
        """Return the parts of each line's `own` kinship that the data explain, and that they could."""
        recipe = self.relationship.recipe
        centred = recipe.centre(calls)
        outside = np.square(centred @ self._unspanned).sum(axis=1)
        return own - squared_lengths(factor, centred.T) / recipe.scale, own - outside / recipe.scale


def _space(relationship: Relationship, whitening: Whitening) -> _LineSpace | _MarkerSpace:
    lines, markers = relationship.calls.shape
    return (_LineSpace if lines <= markers else _MarkerSpace)(relationship, whitening)


@dataclass(frozen=True, eq=False, repr=False)
class Gblup(Model):
    """Additive marker effects of equal variance, with variances by REML."""

    method = "gblup"

    effects: FloatArray
    whitening: Whitening
    factor: FloatArray | None = None
    """That of the equations, where the fit left it. It is not stored."""

    @classmethod
    def fit(cls, training: Training, options: Options) -> Self:
        lines, relationship, problem = training.lines, training.relationship, training.problem
        order = min(relationship.calls.shape)
        require_memory(SQUARE_MATRICES * order**2, order, "use fewer markers than lines")
        space = _space(relationship, problem.whitening)
        gram = space.gram()
        fit = fit_ridge(problem, gram, space.right_side(problem.response), in_lines=space.in_lines)
        effects = space.effects(fit.solution)
        mean = problem.level(relationship.recipe.combine(relationship.calls, effects))
        signal = fit.ratio * float(np.trace(gram)) / (len(lines) - 1)
        variances = fit.genetic_variance, fit.residual_variance
        return cls(lines, relationship, mean, *variances, signal / (1 + signal), effects, problem.whitening, fit.factor)

    def arrays(self) -> dict[str, AnyArray]:
        summary = [self.mean, self.genetic_variance, self.residual_variance, self.heritability]
        return {"summary": np.array(summary), "effects": self.effects, **vars(self.whitening)}

    @classmethod
    def restore(cls, lines: pd.Index, relationship: Relationship, arrays: Mapping[str, AnyArray]) -> Self:
        mean, genetic, residual, heritability = map(float, arrays["summary"])
        whitening = Whitening.restore(arrays)
        return cls(lines, relationship, mean, genetic, residual, heritability, arrays["effects"], whitening)

    @property
    def marker_effects(self) -> pd.Series:
        return pd.Series(self.effects, index=self.recipe.panel.index, name="effect")

    def _values(self, calls: AnyArray) -> dict[str, AnyArray]:
        gebv = self.recipe.combine(calls, self.effects)
        return {"gebv": gebv, "gebv_additive": gebv}

    @cached_property
    def _equations(self) -> tuple[_LineSpace | _MarkerSpace, FloatArray, float]:
        space = _space(self.relationship, self.whitening)
        ratio = self.genetic_variance / self.residual_variance if self.genetic_variance else 0.0
        return space, ridge_factor(space.gram(), ratio) if self.factor is None else self.factor, ratio

    def _uncertainty(self, calls: AnyArray) -> dict[str, AnyArray]:
        space, factor, ratio = self._equations
        seen, unseen = self.recipe.self_kinship(calls)
        explained, spanned = space.shares(calls, seen, factor, ratio)
        return reliabilities(self.genetic_variance, explained * (ratio > 0), spanned, seen, unseen)
