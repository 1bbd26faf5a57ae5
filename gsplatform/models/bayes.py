"""Bayesian regressions on markers. They differ only in the prior of an effect."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from gsplatform.arrays import AnyArray, FloatArray, IntArray, blocks
from gsplatform.markers.genotypes import is_missing
from gsplatform.markers.quality import FIXED_VARIANCE
from gsplatform.markers.relationship import Relationship
from gsplatform.mixed.sampler import Slab, sample
from gsplatform.mixed.whitening import Whitening
from gsplatform.models.gblup import Gblup
from gsplatform.models.marker_tests import varies
from gsplatform.models.protocol import Model, parameter_arrays, stored_parameters
from gsplatform.models.training import Options, Training

LARGEST_R_HAT = 1.1
FEWEST_DRAWS = 8
SCALED_CELLS = 40_000_000


class NotMixedWarning(UserWarning):
    """The chains of a Bayesian model disagree, so its predictions depend on the seed."""


class ChainOptions(Options):
    """`iterations` counts the burn-in, by default a quarter. Without it, the chains run until they have mixed."""

    iterations: int | None = Field(None, ge=2 * FEWEST_DRAWS, le=10_000_000)
    burn_in: int | None = Field(None, ge=0, le=5_000_000)
    chains: int = Field(2, ge=1, le=64)

    @model_validator(mode="after")
    def _leave_draws(self) -> Self:
        if self.iterations and self.iterations - (self.burn_in or 0) < FEWEST_DRAWS:
            raise ValueError(f"iterations includes burn_in, and must exceed it by at least {FEWEST_DRAWS}")
        return self


class SelectionOptions(ChainOptions):
    """The beta prior of pi, the share of markers with no effect: its mean, and how many markers it is worth."""

    pi: float = Field(0.5, gt=0, lt=1)
    pi_weight: float = Field(2.0, ge=1, le=1e12)


@dataclass(frozen=True, eq=False, repr=False)
class BayesianRegression(Model):
    """Posterior means of additive effects."""

    options: ClassVar[type[Options]] = ChainOptions
    slab: ClassVar[Slab]

    effects: FloatArray
    effect_variances: FloatArray
    """The posterior mean of each effect's square."""
    whitening: Whitening
    estimates: dict[str, float]

    @classmethod
    def fit(cls, training: Training, options: ChainOptions) -> Self:
        lines, relationship, problem = training.lines, training.relationship, training.problem
        recipe, count = relationship.recipe, relationship.calls.shape[1]
        columns, signs, features = _features(training)
        effects = np.zeros(count)
        if not len(columns) or problem.degrees_of_freedom < 3 or not varies(problem):
            summary = problem.base_level, 0.0, float(np.mean(np.square(problem.response))), 0.0
            return cls(lines, relationship, *summary, effects, effects, problem.whitening, {})
        posterior = sample(
            features,
            problem.response,
            freedom=problem.degrees_of_freedom,
            other_squares=problem.other_squares,
            slab=cls.slab,
            **options.model_dump(include=set(SelectionOptions.model_fields)),
        )
        # Nothing is learned of a marker that does not vary, so a new allele there is as uncertain as the average.
        variances = np.full(count, posterior.squared_effects.mean())
        effects[columns], variances[columns] = posterior.effects * signs, posterior.squared_effects
        estimates = {**vars(posterior.mixing), "iterations": float(posterior.iterations)}
        if isinstance(options, SelectionOptions):
            estimates |= {"pi": posterior.pi, "pi_effective_sample_size": posterior.pi_mixing.effective_sample_size}
        if posterior.mixing.r_hat > LARGEST_R_HAT:
            message = f"The chains of {cls.method} have not mixed: R-hat is {posterior.mixing.r_hat:.2f}."
            warnings.warn(f"{message} Give more than {posterior.iterations:,} iterations.", NotMixedWarning, 3)
        mean = problem.level(recipe.combine(relationship.calls, effects))
        heritability = posterior.fitted_variance / (posterior.fitted_variance + posterior.residual_variance)
        summary = mean, float(variances.mean()) * recipe.scale, posterior.residual_variance, heritability
        return cls(lines, relationship, *summary, effects, variances, problem.whitening, estimates)

    def arrays(self) -> dict[str, AnyArray]:
        return {
            "summary": np.array([self.mean, self.genetic_variance, self.residual_variance, self.heritability]),
            "effects": self.effects,
            "effect_variances": self.effect_variances,
            **parameter_arrays(self.estimates),
            **vars(self.whitening),
        }

    @classmethod
    def restore(cls, lines: pd.Index, relationship: Relationship, arrays: Mapping[str, AnyArray]) -> Self:
        mean, genetic, residual, heritability = map(float, arrays["summary"])
        whitening = Whitening.restore(arrays)
        learned = arrays["effects"], arrays["effect_variances"], whitening, stored_parameters(arrays)
        return cls(lines, relationship, mean, genetic, residual, heritability, *learned)

    @property
    def marker_effects(self) -> pd.Series:
        return pd.Series(self.effects, index=self.recipe.panel.index, name="effect")

    @property
    def parameters(self) -> dict[str, float]:
        return dict(self.estimates)

    def _values(self, calls: AnyArray) -> dict[str, AnyArray]:
        gebv = self.recipe.combine(calls, self.effects)
        return {"gebv": gebv, "gebv_additive": gebv}

    @cached_property
    def _spreads(self) -> FloatArray:
        """Each marker's standard deviation of effect, for a genetic variance of 1."""
        relative = self.effect_variances / self.effect_variances.mean() if self.genetic_variance else 1.0
        return np.sqrt(np.broadcast_to(relative / self.recipe.scale, len(self.effects)))

    def _scaled(self, calls: AnyArray) -> AnyArray:
        scaled = self.recipe.centre(calls, dtype=np.float32)
        scaled *= self._spreads.astype(np.float32)
        scaled[is_missing(calls)] = np.nan
        return scaled

    @cached_property
    def _linear(self) -> Gblup:
        """GBLUP on scaled markers, which gives each the variance that this model found for it."""
        variances = self.recipe.variances * np.square(self._spreads)
        recipe = replace(self.recipe, means=np.zeros(len(variances)), variances=variances)
        relationship = Relationship(recipe, self._scaled(self.relationship.calls))
        return Gblup.restore(self.training_lines, relationship, self.arrays())

    def _uncertainty(self, calls: AnyArray) -> dict[str, AnyArray]:
        lines, markers = calls.shape
        parts = [self._linear._uncertainty(self._scaled(calls[rows])) for rows in blocks(lines, markers, SCALED_CELLS)]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _features(training: Training) -> tuple[IntArray, FloatArray, AnyArray]:
    """Return the markers that vary, their signs, and their whitened dosages as rows.

    They go by name and are turned towards the trait, so that the draws depend on no file's order or alleles.
    """
    relationship, problem, recipe = training.relationship, training.problem, training.relationship.recipe
    columns = recipe.panel.index.argsort()
    columns = columns[recipe.variances[columns] > FIXED_VARIANCE]
    features, signs = np.empty((len(columns), len(training.lines)), np.float32), np.empty(len(columns))
    for part in blocks(*features.shape):
        whitened = problem.whitening.apply(recipe.centre(relationship.calls, columns[part]))
        signs[part] = np.where(problem.response @ whitened < 0, -1, 1)
        features[part] = (whitened * signs[part]).T
    return columns, signs, features


class BayesRidge(BayesianRegression):
    """Normal effects of one variance: GBLUP, with the variances uncertain."""

    method, slab = "bayes-ridge", "normal"


class BayesA(BayesianRegression):
    """Effects from a t distribution (Meuwissen et al. 2001)."""

    method, slab = "bayes-a", "student"


class BayesLasso(BayesianRegression):
    """Effects from a double exponential distribution (Park and Casella 2008)."""

    method, slab = "bayes-lasso", "laplace"


class BayesB(BayesianRegression):
    """Effects that are zero, or else from a t distribution (Meuwissen et al. 2001)."""

    method, slab, options = "bayes-b", "student", SelectionOptions


class BayesCPi(BayesianRegression):
    """Effects that are zero, or else normal (Habier et al. 2011)."""

    method, slab, options = "bayes-c-pi", "normal", SelectionOptions
