"""Train a model by its name."""

import warnings

import pandas as pd

from gsplatform.arrays import blas_threads
from gsplatform.errors import InputError, some_of
from gsplatform.markers.genotypes import Genotypes
from gsplatform.markers.imputation import Method
from gsplatform.markers.recipe import MarkerRecipe
from gsplatform.markers.relationship import Relationship
from gsplatform.models.gblup import Gblup
from gsplatform.models.protocol import Model
from gsplatform.trials.observations import Observations
from gsplatform.trials.training import training_set

MODELS: dict[str, type[Model]] = {"auto": Gblup, "gblup": Gblup, "rr-blup": Gblup}
FEWEST_TRAINING_LINES = 5


def model_named(name: str) -> type[Model]:
    """Return the class of a model, or say which names there are."""
    if name not in MODELS:
        raise InputError(f"There is no model called {name!r}. Choose from: {', '.join(MODELS)}.")
    return MODELS[name]


def fit(
    genotypes: Genotypes, values: pd.Series | Observations, *, model: str = "auto", imputation: Method = "mean"
) -> Model:
    """Train on the lines that have both a genotype and a value, using every marker given.

    `values` is a Series indexed by line. A line that occurs more than once counts by its mean.
    """
    family = model_named(model)
    observations = values if isinstance(values, Observations) else Observations.from_series(values)
    named = pd.Index(observations.records["line"].unique())
    unmatched = named.difference(genotypes.lines)
    if len(named) - len(unmatched) < FEWEST_TRAINING_LINES:
        raise InputError(
            f"Only {len(named) - len(unmatched)} lines have both a value and a genotype, and a model needs "
            f"{FEWEST_TRAINING_LINES}. The values are of: {some_of(named, 3) or 'no line'}. "
            f"The genotypes are of: {some_of(genotypes.lines, 3)}."
        )
    if len(unmatched) and isinstance(values, pd.Series):
        warnings.warn(f"Left out, with a value but no genotype: {some_of(unmatched)}.", stacklevel=2)
    training = training_set(observations, genotypes.lines)
    trained = genotypes.select(training.lines)
    recipe = MarkerRecipe.learn(trained, imputation)
    relationship = Relationship(recipe, recipe.aligned(trained))
    with blas_threads(relationship.work):
        return family.fit(training.lines, relationship, training.problem)
