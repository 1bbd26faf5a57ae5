"""Pedigree joined with markers (Legarra, Aguilar and Misztal 2009), so that ungenotyped relatives count."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError
from typing import Self

import numpy as np
import pandas as pd
from scipy import linalg

from gsplatform.arrays import AnyArray, FloatArray, IntArray
from gsplatform.errors import InputError
from gsplatform.markers.pedigree_kinship import Descent
from gsplatform.markers.relationship import Relationship
from gsplatform.memory import require_memory
from gsplatform.mixed.ridge import fit_ridge, ridge_factor
from gsplatform.mixed.whitening import Whitening
from gsplatform.models.protocol import SQUARE_MATRICES, Model
from gsplatform.models.span import LineSpan, reliabilities, squared_lengths
from gsplatform.models.training import Options, Training
from gsplatform.trials.policy import parents_in
from gsplatform.trials.training import training_set

BASE_VARIANCE = 10.0
"""The prior variance, in genetic variances, of how far the pedigree's founders lie from the genotyped lines."""


@dataclass(frozen=True, eq=False)
class _Joined:
    """Each observed line's value is a regression on the genotyped lines' values, plus a remainder."""

    descent: Descent
    typed: IntArray
    observed: IntArray
    """Both are positions in the descent."""

    @cached_property
    def _parts(self) -> tuple[FloatArray, FloatArray]:
        kinship, typed, observed = self.descent.kinship(), self.typed, self.observed
        regression = (observed[:, None] == typed).astype(float)
        untyped = np.flatnonzero(~regression.any(axis=1))
        among, across = kinship[np.ix_(typed, typed)], kinship[np.ix_(typed, observed[untyped])]
        # A line selfed from one inbred parent is that parent over again.
        among[np.diag_indices_from(among)] += 1e-9
        regression[untyped] = linalg.solve(among, across, assume_a="pos").T
        from_base = 1 - regression.sum(axis=1)
        remainder = BASE_VARIANCE * np.outer(from_base, from_base)
        remainder[np.ix_(untyped, untyped)] += kinship[np.ix_(*[observed[untyped]] * 2)] - regression[untyped] @ across
        return regression, remainder

    @property
    def regression(self) -> FloatArray:
        return self._parts[0]

    def covariance(self, genomic: FloatArray) -> FloatArray:
        return self.regression @ genomic @ self.regression.T + self._parts[1]


@dataclass(frozen=True, eq=False, repr=False)
class SingleStep(Model):
    """GBLUP in which lines without a genotype inform the markers through their genotyped relatives."""

    method, uses_pedigree = "single-step", True

    effects: FloatArray
    line_weights: Whitening
    """One row for each observed line, genotyped or not."""
    joined: _Joined

    @classmethod
    def fit(cls, training: Training, options: Options) -> Self:
        pedigree, genotypes, recipe = _checked(training.pedigree), training.genotypes, training.relationship.recipe
        in_pedigree = {*pedigree["line"], *parents_in(pedigree)}
        tested = pd.Index(training.observations.records["line"].unique())
        untyped = tested[tested.isin(in_pedigree)].difference(genotypes.lines)
        children = pedigree["line"][pedigree["parent1"].isin(untyped) | pedigree["parent2"].isin(untyped)]
        # Other genotyped lines add next to nothing, and their markers predict them anyway.
        related = genotypes.lines.isin({*parents_in(pedigree), *children})
        typed = training.lines.union(genotypes.lines[related]).sort_values()
        observed = training_set(training.observations, training.lines.union(untyped))

        inbreeding = float(np.clip(recipe.self_kinship(training.relationship.calls)[0].mean() - 1, 0, 1))
        try:
            descent, names = Descent.of(pedigree, typed.union(untyped), inbreeding)
        except CycleError as error:
            raise InputError(f"The pedigree makes {error.args[1][0]} its own ancestor. Correct it.") from None
        require_memory(2 * SQUARE_MATRICES * len(names) ** 2, len(names), "use the model gblup")
        joined = _Joined(descent, names.get_indexer(typed), names.get_indexer(observed.lines))
        relationship, problem = training.relationship.widened(genotypes.select(typed)), observed.problem
        covariance = joined.covariance(relationship.within)
        gram = problem.whitening.apply(problem.whitening.apply(covariance).T)
        fit = fit_ridge(problem, gram, problem.response, in_lines=True)
        solution = problem.whitening.apply_transposed(fit.solution)
        effects = relationship.spread(solution @ joined.regression) / recipe.scale
        signal = fit.ratio * float(np.square(problem.whitening.weights).mean()) * (1 + inbreeding)
        summary = problem.level(covariance @ solution), fit.genetic_variance, fit.residual_variance
        return cls(typed, relationship, *summary, signal / (1 + signal), effects, problem.whitening, joined)

    def arrays(self) -> dict[str, AnyArray]:
        summary = [self.mean, self.genetic_variance, self.residual_variance, self.heritability]
        places = {"typed": self.joined.typed, "observed": self.joined.observed, **vars(self.joined.descent)}
        return {"summary": np.array(summary), "effects": self.effects, **places, **vars(self.line_weights)}

    @classmethod
    def restore(cls, lines: pd.Index, relationship: Relationship, arrays: Mapping[str, AnyArray]) -> Self:
        mean, genetic, residual, heritability = map(float, arrays["summary"])
        parents, typed, observed = (arrays[name].astype(np.intp) for name in ("parents", "typed", "observed"))
        whitening, joined = Whitening.restore(arrays), _Joined(Descent(parents, arrays["selfed"]), typed, observed)
        return cls(lines, relationship, mean, genetic, residual, heritability, arrays["effects"], whitening, joined)

    @property
    def tested_lines(self) -> pd.Index:
        return self.training_lines[np.isin(self.joined.typed, self.joined.observed)]

    @property
    def marker_effects(self) -> pd.Series:
        return pd.Series(self.effects, index=self.recipe.panel.index, name="effect")

    @property
    def parameters(self) -> dict[str, float]:
        return {"ungenotyped lines": float(len(self.joined.observed) - len(self.tested_lines))}

    def _values(self, calls: AnyArray) -> dict[str, AnyArray]:
        gebv = self.recipe.combine(calls, self.effects)
        return {"gebv": gebv, "gebv_additive": gebv}

    @cached_property
    def _equations(self) -> tuple[FloatArray, float, LineSpan]:
        ratio = self.genetic_variance / self.residual_variance if self.genetic_variance else 0.0
        gram = self.joined.covariance(self.relationship.within)
        self.line_weights.sandwich(gram)
        return ridge_factor(gram, ratio), ratio, LineSpan.of(self.relationship.within)

    def _uncertainty(self, calls: AnyArray) -> dict[str, AnyArray]:
        (factor, ratio, span), kinship = self._equations, self.relationship.across(calls)
        explained = ratio * squared_lengths(factor, self.line_weights.apply(self.joined.regression @ kinship))
        return reliabilities(self.genetic_variance, explained, span.spanned(kinship), *self.recipe.self_kinship(calls))


def _checked(pedigree: pd.DataFrame | None) -> pd.DataFrame:
    columns = ["line", "parent1", "parent2"]
    if pedigree is None or not set(columns) <= set(pedigree.columns):
        raise InputError("The model single-step needs a pedigree, with the columns line, parent1 and parent2.")
    rows = pedigree[columns].astype("str").drop_duplicates().dropna(subset="line")
    if len(twice := rows["line"][rows["line"].duplicated()]):
        raise InputError(f"The pedigree gives {twice.iloc[0]} two pairs of parents. Keep one of its rows.")
    return rows
