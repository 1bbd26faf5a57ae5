"""Multi-trait GBLUP: one trait, predicted from its own records and from those of the traits correlated with it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd

from gsplatform.arrays import AnyArray, FloatArray, blas_threads
from gsplatform.errors import InputError
from gsplatform.markers.relationship import Relationship
from gsplatform.memory import require_memory
from gsplatform.mixed.margins import Margin, margin_arrays, restore_margins, shared_lines
from gsplatform.mixed.trait_equations import CompleteSolution, DenseSolution
from gsplatform.mixed.traits import fit_traits, trait_cells, trait_equations
from gsplatform.models.joint import of_traits, with_doubts
from gsplatform.models.protocol import Model
from gsplatform.models.span import LineSpan, reliabilities
from gsplatform.models.training import Options, Training
from gsplatform.trials.environments import FEWEST_SHARED_LINES

MOST_TRAITS = 16
LEAST_HERITABILITY = 0.02
"""Below this a trait has no genetic correlations to report."""


@dataclass(frozen=True, eq=False, repr=False)
class MultiTrait(Model):
    """A candidate with records of secondary traits is one of the training lines, and any other is a new line."""

    method, uses_secondary = "multi-trait", True

    effects: FloatArray
    secondary: list[str]
    margins: list[Margin]
    covariances: FloatArray
    """G and R. The trait that is predicted comes first."""
    heritabilities: FloatArray
    doubts: FloatArray
    """Training lines by sources of error in G and R."""
    converged: bool

    @classmethod
    def fit(cls, training: Training, options: Options) -> Self:
        joint = of_traits(training)
        margins, relationship = joint.margins, joint.relationship
        if len(margins) > MOST_TRAITS:
            raise InputError(
                f"multi-trait takes up to {MOST_TRAITS - 1} secondary traits, not {len(margins) - 1}. "
                "Name fewer, or use trait-covariates, which finds the useful ones."
            )
        cells = trait_cells(margins, len(joint.lines))
        require_memory(cells, len(joint.lines), "use fewer traits or the model trait-covariates")
        with blas_threads((cells / 4) ** 1.5):
            top, converged = fit_traits(margins, relationship.within)
        solution = top.solution
        genetic, residual = solution.covariances
        effects = relationship.spread(solution.line_weights @ genetic[0]) / relationship.recipe.scale
        mean = training.problem.level(relationship.recipe.combine(relationship.calls, effects)[margins[0].rows])
        signals = genetic.diagonal() * [each.reach(relationship.within) for each in margins]
        arrays = {
            "summary": np.array([mean, converged]),
            "effects": effects,
            "secondary": np.array(joint.names[1:], object),
            "genetic": genetic,
            "residual": residual,
            "heritabilities": signals / (signals + residual.diagonal()),
            "doubts": top.doubts(),
        }
        model = cls.restore(joint.lines, relationship, arrays | margin_arrays(margins))
        vars(model)["_solution"] = solution
        return model

    def arrays(self) -> dict[str, AnyArray]:
        return margin_arrays(self.margins) | {
            "summary": np.array([self.mean, self.converged]),
            "effects": self.effects,
            "secondary": np.array(self.secondary, object),
            "genetic": self.covariances[0],
            "residual": self.covariances[1],
            "heritabilities": self.heritabilities,
            "doubts": self.doubts,
        }

    @classmethod
    def restore(cls, lines: pd.Index, relationship: Relationship, arrays: Mapping[str, AnyArray]) -> Self:
        (mean, converged), heritabilities = map(float, arrays["summary"]), arrays["heritabilities"]
        covariances = np.array([arrays["genetic"], arrays["residual"]])
        genetic, residual = map(float, covariances[:, 0, 0])
        margins = restore_margins(arrays, len(heritabilities))
        own = arrays["effects"], list(arrays["secondary"]), margins, covariances, heritabilities, arrays["doubts"]
        return cls(lines, relationship, mean, genetic, residual, float(heritabilities[0]), *own, bool(converged))

    @property
    def tested_lines(self) -> pd.Index:
        return self.training_lines[self.margins[0].rows]

    @property
    def marker_effects(self) -> pd.Series:
        return pd.Series(self.effects, index=self.recipe.panel.index, name="effect")

    @property
    def parameters(self) -> dict[str, float]:
        names, found = ["", *self.secondary], {"converged": float(self.converged), "heritability": self.heritability}
        found |= {f"heritability of {name}": h for name, h in zip(names[1:], self.heritabilities[1:], strict=True)}
        shared, spreads = (
            shared_lines(self.margins, len(self.training_lines)),
            np.sqrt(self.covariances.diagonal(0, 1, 2)),
        )
        for one, other in combinations(range(len(names)), 2):
            pair = f"of {names[one]} with {names[other]}" if one else f"with {names[other]}"
            known = {
                "genetic": self.heritabilities[[one, other]].min() >= LEAST_HERITABILITY,
                "residual": shared[one, other] >= FEWEST_SHARED_LINES,
            }
            for (kind, is_known), covariance, spread in zip(known.items(), self.covariances, spreads, strict=True):
                if is_known:
                    found[f"{kind} correlation {pair}"] = covariance[one, other] / (spread[one] * spread[other])
        return {name: float(value) for name, value in found.items()}

    def _values(self, calls: AnyArray) -> dict[str, AnyArray]:
        gebv = self.recipe.combine(calls, self.effects)
        return {"gebv": gebv, "gebv_additive": gebv}

    @cached_property
    def _solution(self) -> CompleteSolution | DenseSolution:
        return trait_equations(self.margins, self.relationship.within).at(self.covariances)

    @cached_property
    def _span(self) -> LineSpan:
        return LineSpan.of(self.relationship.within)

    def _uncertainty(self, calls: AnyArray) -> dict[str, AnyArray]:
        kinship, variance = self.relationship.across(calls), self.genetic_variance
        explained = self._solution.explained(kinship) / (variance or 1.0)
        known = reliabilities(variance, explained, self._span.spanned(kinship), *self.recipe.self_kinship(calls))
        return with_doubts(known, self.doubts.T @ kinship)
