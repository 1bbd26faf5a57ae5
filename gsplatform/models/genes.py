"""Markers with effects of their own beside the kernels: major genes as fixed effects, and large effects found."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import linalg

from gsplatform.arrays import FloatArray, IntArray
from gsplatform.errors import InputError, some_of
from gsplatform.mixed.components import ComponentFit
from gsplatform.mixed.sparse_effects import single_effects
from gsplatform.models.training import Options, TooFewLinesError, Training

PROMISING_MARKERS = 300
FEWEST_CARRIERS = 10
"""Lines' worth of the rarer allele. With fewer, one outlying line passes for a large effect."""
RAREST_HIT = 0.05
"""The least allele frequency of a hit, as in `gsplatform associate`, and for the same reason."""
LINKED = 0.8
"""The squared correlation above which a lesser hit is taken for the same gene."""


class GeneOptions(Options):
    """Which markers are fixed effects."""

    major_genes: list[str] = []
    hits: int = Field(0, ge=0, le=50)
    """How many top hits to add, from a scan of the training lines."""
    hits_of: str | None = None
    """The secondary trait to scan, in place of the model's own."""
    scan: Literal["emma", "farmcpu"] = "emma"


def major_genes(training: Training, options: GeneOptions) -> IntArray:
    """Return the positions of the markers that are named, and of the top hits."""
    recipe, calls = training.relationship.recipe, training.relationship.calls
    named = pd.Index(options.major_genes, dtype="str").unique()
    if len(absent := named.difference(recipe.panel.index)):
        raise InputError(f"major_genes names markers with no call in the training lines: {some_of(absent)}.")
    chosen = list(recipe.panel.index.get_indexer(named))
    if options.hits_of and not options.hits:
        raise InputError("hits_of needs hits, the number of top hits to take.")
    for marker in recipe.panel.index.get_indexer(_ranked(training, options)) if options.hits else ():
        centred = recipe.centre(calls, np.array([*chosen, marker]))
        squares = np.square(centred).sum(axis=0)
        if squares[-1] and (np.square(centred[:, -1] @ centred[:, :-1]) <= LINKED * squares[-1] * squares[:-1]).all():
            chosen.append(marker)
        if len(chosen) == len(named) + options.hits:
            break
    if len(chosen) > len(training.lines) / 3:
        raise TooFewLinesError(f"{len(chosen)} major genes are too many for {len(training.lines)} training lines.")
    return np.array(chosen, np.intp)


def _ranked(training: Training, options: GeneOptions) -> pd.Index:
    from gsplatform.models.association import scan
    from gsplatform.models.fitting import prepare

    markers = training.relationship.recipe.panel.index
    if options.hits_of:
        if options.hits_of not in training.secondary:
            raise InputError(f"hits_of names {options.hits_of}, which is not among the secondary traits with values.")
        training = prepare(training.genotypes.select(markers=markers), training.secondary[options.hits_of])
    found = scan(training, method=options.scan, min_maf=RAREST_HIT).dropna(subset="p_value")
    return pd.Index(found.sort_values(["p_value", "marker"])["marker"])


@dataclass(frozen=True, eq=False)
class Genes:
    """Some markers' effects, with the covariance of their errors."""

    markers: IntArray
    effects: FloatArray
    errors: FloatArray

    @classmethod
    def estimate(cls, training: Training, fit: ComponentFit, fixed: IntArray, *, search_beside: float = 0.0) -> Self:
        """Estimate the `fixed` markers' effects and search the others for large ones.

        `search_beside` is the genetic variance by which an effect is large. With none, there is no search.
        """
        recipe, problem = training.relationship.recipe, training.problem

        def standardised(matrix: FloatArray) -> FloatArray:
            return linalg.solve_triangular(fit.factor, matrix, lower=True, check_finite=False)

        response, design = standardised(problem.response), standardised(whitened_calls(training, fixed))
        inverse = np.linalg.pinv(design, 1e-8)
        effects, errors = inverse @ response, fit.residual_variance * inverse @ inverse.T
        if search_beside <= 0:
            return cls(fixed, effects, errors)
        left = response - design @ effects
        weights = linalg.solve_triangular(fit.factor, left, lower=True, trans="T", check_finite=False)
        promise = np.square(training.relationship.spread(problem.whitening.apply_transposed(weights)))
        carriers = len(response) * np.minimum(recipe.means, recipe.ploidy - recipe.means) / recipe.ploidy
        varies = (carriers >= FEWEST_CARRIERS) & (recipe.variances > 0)
        varies[fixed] = False
        promise = np.divide(promise, recipe.variances, out=np.zeros_like(promise), where=varies)
        # Markers that tie are taken together, so that their order plays no part.
        least = np.sort(promise)[-PROMISING_MARKERS:][0] * (1 - 1e-6)
        if not len(found := np.flatnonzero(promise > least)[: 5 * PROMISING_MARKERS]):
            return cls(fixed, effects, errors)
        others = standardised(whitened_calls(training, found))
        shared = inverse @ others
        others -= design @ shared
        means, covariance = single_effects(
            others.T @ others / fit.residual_variance,
            others.T @ left / fit.residual_variance,
            search_beside / recipe.variances[varies].mean(),
            int(varies.sum()),
        )
        crossed = -shared @ covariance
        joint = np.block([[errors - crossed @ shared.T, crossed], [crossed.T, covariance]])
        return cls(np.concatenate([fixed, found]), np.concatenate([effects - shared @ means, means]), joint)

    def named(self, training: Training, count: int) -> dict[str, float]:
        """Return the effects of the first markers and their standard errors, by name."""
        names = training.relationship.recipe.panel.index[self.markers[:count]]
        columns = {"effect": self.effects, "standard error": np.sqrt(np.maximum(self.errors.diagonal(), 0))}
        return {f"{what} of {name}": float(each[at]) for at, name in enumerate(names) for what, each in columns.items()}


def whitened_calls(training: Training, markers: IntArray) -> FloatArray:
    """Return some markers' centred dosages as effects in the plain problem."""
    relationship = training.relationship
    return training.problem.whitening.apply(relationship.recipe.centre(relationship.calls, markers))
