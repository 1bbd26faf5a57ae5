"""Validate models on genotypes and values that are in memory."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from gsplatform.errors import InputError, some_of
from gsplatform.markers.genotypes import Genotypes
from gsplatform.models.fitting import FEWEST_TRAINING_LINES, Values, as_observations
from gsplatform.trials.observations import Observations
from gsplatform.validation.hiding import permuted
from gsplatform.validation.results import Validation, validate
from gsplatform.validation.rivals import named_rivals, with_training_sets
from gsplatform.validation.schemes import Scheme, SchemeName
from gsplatform.validation.scores import Better, Selection
from gsplatform.validation.splits import NamedSet, labels_by_record
from gsplatform.validation.study import Study


def cross_validate(
    genotypes: Genotypes,
    values: Values,
    *,
    model: Any = "auto",
    scheme: SchemeName | None = None,
    folds: int | pd.Series = 5,
    repeats: int = 1,
    seed: int = 1,
    holdout: float = 0.2,
    train: NamedSet | None = None,
    test: NamedSet | None = None,
    reverse: bool = False,
    keep_lines: bool = False,
    families: pd.Series | None = None,
    cohorts: pd.Series | None = None,
    pedigree: pd.DataFrame | None = None,
    policies: Sequence[str] = (),
    training_sizes: Sequence[int] = (),
    marker_counts: Sequence[int] = (),
    heritability: float | None = None,
    better: Better | None = None,
    selected: float = 0.2,
    discarded: float = 0.25,
    permute: bool = False,
    **options: Any,
) -> Validation:
    """Refit each model without the held-out lines, and score what it predicts for them.

    `values` is a Series indexed by line, or a frame of lines by environments. `folds` is their number, or a Series
    of labels. `model` is a name or a scikit-learn regressor; or a list of them; or a dict from labels to them, or to
    dicts of `model` and its own options. `options` go to every model's `fit`. With `secondary` among them,
    `measured=True` lets the models see the held-out lines' secondary traits.

    The result has `predictive_ability`, `predictions`, `scores`, `by_fold` and `comparisons`.
    """
    name = scheme or ("folds" if test is None else "sets")
    plan = Scheme(name, folds, repeats, seed, holdout, train, test, reverse, keep_lines)
    selection = Selection(better, selected, discarded)
    rivals = with_training_sets(named_rivals(model, options, seed), policies, training_sizes, marker_counts)
    observations = _matched(genotypes, values, warn=pedigree is None)
    records = observations.records
    for column, what, labels in (("family", "families", families), ("cohort", "cohorts", cohorts)):
        if labels is not None:
            records = records.assign(**{column: labels_by_record(labels, records, what)})
    if heritability is not None:
        if not 0 <= heritability <= 1:
            raise InputError(f"A heritability lies between 0 and 1, and {heritability} does not.")
        records = records.assign(heritability=heritability)
    if name == "forward" and cohorts is not None and records["cycle"].nunique() == 1:
        plan = replace(plan, name="progeny")
    observations = replace(observations, records=records)
    study = Study(genotypes, permuted(observations, seed) if permute else observations, pedigree, seed)
    result = validate(study, plan, rivals, selection)
    if result.skipped:
        warnings.warn(f"Left out, with too few lines to train on: folds {some_of(result.skipped)}.", stacklevel=2)
    return result


def _matched(genotypes: Genotypes, values: Values, *, warn: bool) -> Observations:
    if not isinstance(genotypes, Genotypes):
        raise InputError("Give the genotypes as gs.read_genotypes or gs.Genotypes.from_frame returns them.")
    observations = as_observations(values)
    named = pd.Index(observations.records["line"].unique())
    unmatched = named.difference(genotypes.lines)
    if (count := len(named) - len(unmatched)) <= FEWEST_TRAINING_LINES:
        raise InputError(
            f"Only {count} lines have both a value and a genotype, which is too few to hold any out. The values are "
            f"of: {some_of(named, 3) or 'no line'}. The genotypes are of: {some_of(genotypes.lines, 3)}."
        )
    if len(unmatched) and warn and not isinstance(values, Observations):
        warnings.warn(f"Left out, with a value but no genotype: {some_of(unmatched)}.", stacklevel=3)
    return observations
