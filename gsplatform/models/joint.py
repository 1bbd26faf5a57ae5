"""Several traits, or several environments, laid out on one set of lines."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gsplatform.arrays import AnyArray, FloatArray
from gsplatform.errors import some_of
from gsplatform.markers.relationship import Relationship
from gsplatform.mixed.margins import Margin
from gsplatform.models.fitting import FEWEST_TRAINING_LINES
from gsplatform.models.training import TooFewLinesError, Training
from gsplatform.trials.environments import environment_names
from gsplatform.trials.observations import Observations
from gsplatform.trials.training import TrainingSet, training_set

USABLE = f"{FEWEST_TRAINING_LINES} genotyped lines whose values differ"


@dataclass(frozen=True, eq=False)
class Joint:
    """Named margins, whose rows are positions among `lines`."""

    lines: pd.Index
    relationship: Relationship
    names: list[str]
    margins: list[Margin]


def with_doubts(known: Mapping[str, AnyArray], errors: FloatArray) -> dict[str, AnyArray]:
    """Add independent errors (rows) of each line (columns) to its pev, and take them from its reliability."""
    pev = known["pev"] + np.square(errors).sum(axis=0)
    unsure = (1 - known["reliability"]) * pev / np.maximum(known["pev"], 1e-12 * pev + np.finfo(float).tiny)
    return {**known, "pev": pev, "reliability": np.clip(1 - unsure, 0, known["reliability"])}


def of_traits(training: Training) -> Joint:
    """Lay out the trait, which comes first and has no name, and the secondary traits in order of name."""
    if not _is_usable(training.observations, training.lines):
        raise TooFewLinesError(f"A model of several traits needs {USABLE} for the trait to predict.")
    if not training.secondary:
        warnings.warn("There are no secondary traits, so this is GBLUP. Name them in `secondary`.", stacklevel=4)
    sets = _training_sets(training.secondary, training.genotypes.lines, "Secondary traits")
    return _joined(training, ["", *sets], [TrainingSet(training.lines, training.problem), *sets.values()])


def of_environments(training: Training) -> Joint:
    """Lay out the trait's environments, in order of name."""
    observations = training.observations
    names = environment_names(observations.records).to_numpy()
    parts = {name: observations.where(names == name) for name in set(names)}
    if not (sets := _training_sets(parts, training.lines, "Environments")):
        raise TooFewLinesError(f"No environment has {USABLE}. Use a model that pools environments, such as gblup.")
    return _joined(training, list(sets), list(sets.values()))


def _is_usable(observations: Observations, genotyped: pd.Index) -> bool:
    records = observations.records[genotyped.get_indexer(observations.records["line"]) >= 0]
    differ = (records.groupby(["cycle", "trial"])["value"].nunique() > 1).any()
    return bool(differ and records["line"].nunique() >= FEWEST_TRAINING_LINES)


def _training_sets(parts: Mapping[str, Observations], genotyped: pd.Index, kind: str) -> dict[str, TrainingSet]:
    usable = [name for name in sorted(parts) if _is_usable(parts[name], genotyped)]
    if left_out := sorted(set(parts) - set(usable)):
        warnings.warn(f"{kind} left out, for lack of {USABLE}: {some_of(left_out)}.", stacklevel=5)
    return {name: training_set(parts[name], genotyped) for name in usable}


def _joined(training: Training, names: list[str], sets: list[TrainingSet]) -> Joint:
    lines, relationship = training.lines, training.relationship
    for each in sets:
        lines = lines.union(each.lines)
    if not lines.equals(training.lines):
        relationship = relationship.widened(training.genotypes.select(lines))
    return Joint(lines, relationship, names, [Margin(lines.get_indexer(each.lines), each.problem) for each in sets])
