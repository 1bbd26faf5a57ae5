"""Train a model by its name."""

import warnings
from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd
from pydantic import ValidationError

from gsplatform.arrays import blas_threads
from gsplatform.errors import InputError, some_of
from gsplatform.markers.genotypes import Genotypes
from gsplatform.markers.imputation import Method
from gsplatform.markers.recipe import MarkerRecipe
from gsplatform.markers.relationship import Relationship
from gsplatform.models.protocol import Model
from gsplatform.models.rival import Rival
from gsplatform.models.training import Options, TooFewLinesError, Training
from gsplatform.trials.observations import Observations
from gsplatform.trials.training import training_set

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

MODELS = {
    "auto": "auto.Auto",
    "gblup": "gblup.Gblup",
    "rr-blup": "gblup.Gblup",
    "gaussian": "kernels.Gaussian",
    "exponential": "kernels.Exponential",
    "rkhs": "kernels.Rkhs",
    "egblup": "kernels.Egblup",
    "dominance": "kernels.Dominance",
    "major-genes": "kernels.MajorGenes",
    "single-step": "single_step.SingleStep",
    "by-cluster": "by_cluster.ByCluster",
    "bayes-c-pi": "bayes.BayesCPi",
    "bayes-a": "bayes.BayesA",
    "bayes-b": "bayes.BayesB",
    "bayes-lasso": "bayes.BayesLasso",
    "bayes-ridge": "bayes.BayesRidge",
    "multi-trait": "multi_trait.MultiTrait",
    "trait-covariates": "covariates.TraitCovariates",
    "multi-environment": "multi_environment.MultiEnvironment",
    "environment-covariates": "covariates.EnvironmentCovariates",
}
"""Where each model's class is. They are imported on first use, since some bring a compiler."""
FEWEST_TRAINING_LINES = 5
MOST_KERNEL_LINES = 20_000
"""Beyond this, auto is GBLUP, whose cost stops growing faster than the lines once they outnumber the markers."""
Values: TypeAlias = pd.Series | pd.DataFrame | Observations


def model_named(name: str) -> type[Model]:
    """Return the class of a model, or say which names there are."""
    if name not in MODELS:
        raise InputError(f"There is no model called {name!r}. Choose from: {', '.join(MODELS)}.")
    module, family = MODELS[name].split(".")
    return getattr(import_module(f"gsplatform.models.{module}"), family)


def options_of(name: str, given: Mapping[str, Any]) -> Options:
    """Check the options of a model."""
    known = model_named(name).options
    try:
        return known(**given)
    except ValidationError as error:
        problems = "; ".join(": ".join([*map(str, each["loc"]), each["msg"]]) for each in error.errors())
        raise InputError(f"The model {name} takes {', '.join(known.model_fields)}. {problems}.") from None


def as_observations(values: Values) -> Observations:
    """Take a Series indexed by line as one trial, and a frame of lines by environments as one in each."""
    if isinstance(values, pd.DataFrame):
        return Observations.from_frame(values)
    return values if isinstance(values, Observations) else Observations.from_series(values)


def fit(
    genotypes: Genotypes,
    values: Values,
    *,
    model: "str | BaseEstimator" = "auto",
    imputation: Method = "mean",
    secondary: pd.DataFrame | Mapping[str, Values] | None = None,
    pedigree: pd.DataFrame | None = None,
    **options: Any,
) -> Model:
    """Train on the lines that have both a genotype and a value, using every marker given.

    `values` is a Series indexed by line. A line that occurs more than once counts by its mean.
    `model` is a name or a scikit-learn regressor. `secondary` holds other traits by name, for the models that use them.
    `options` are the model's own.
    """
    chosen = options_of(model if isinstance(model, str) else "gblup", options)
    training = prepare(genotypes, values, imputation=imputation, secondary=secondary, pedigree=pedigree)
    with blas_threads(training.relationship.work):
        if model == "auto" and len(training.lines) > MOST_KERNEL_LINES and chosen.model_fields_set <= {"seed"}:
            model = "gblup"
        if isinstance(model, str):
            return model_named(model).fit(training, chosen)
        return Rival.of(model, training, chosen)


def prepare(
    genotypes: Genotypes,
    values: Values,
    *,
    imputation: Method = "mean",
    secondary: pd.DataFrame | Mapping[str, Values] | None = None,
    pedigree: pd.DataFrame | None = None,
) -> Training:
    """Match values with genotypes, and learn the markers' recipe from the lines that have both."""
    observations = as_observations(values)
    named = pd.Index(observations.records["line"].unique())
    unmatched = named.difference(genotypes.lines)
    if len(named) - len(unmatched) < FEWEST_TRAINING_LINES:
        raise TooFewLinesError(
            f"Only {len(named) - len(unmatched)} lines have both a value and a genotype, and a model needs "
            f"{FEWEST_TRAINING_LINES}. The values are of: {some_of(named, 3) or 'no line'}. "
            f"The genotypes are of: {some_of(genotypes.lines, 3)}."
        )
    if len(unmatched) and not isinstance(values, Observations) and pedigree is None:
        warnings.warn(f"Left out, with a value but no genotype: {some_of(unmatched)}.", stacklevel=3)
    training = training_set(observations, genotypes.lines)
    trained = genotypes.select(training.lines)
    recipe = MarkerRecipe.learn(trained, imputation)
    relationship = Relationship(recipe, recipe.aligned(trained))
    others = {} if secondary is None else {str(name): as_observations(each) for name, each in secondary.items()}
    return Training(training.lines, relationship, training.problem, observations, genotypes, others, pedigree)
