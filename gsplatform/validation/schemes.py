"""The validation schemes: what each holds out, and what it trains on."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from natsort import natsorted
from numpy.random import Generator

from gsplatform.arrays import BoolArray, IntArray
from gsplatform.errors import InputError
from gsplatform.trials.design import levels_of
from gsplatform.trials.environments import environment_names
from gsplatform.validation.splits import NamedSet, Records, Split, labels_by_record

SchemeName = Literal["folds", "holdout", "family", "trial", "cycle", "forward", "progeny", "sets", "cv1", "cv2"]
MOST_MASK_CELLS = 200_000_000


@dataclass(frozen=True, eq=False)
class Scheme:
    """How to split. Random splits depend on the seed and on names alone."""

    name: SchemeName = "folds"
    folds: int | pd.Series = 5
    repeats: int = 1
    seed: int = 1
    holdout: float = 0.2
    train: NamedSet | None = field(default=None, repr=False)
    test: NamedSet | None = field(default=None, repr=False)
    reverse: bool = False
    keep_lines: bool = False

    def __post_init__(self) -> None:
        if self.name not in get_args(SchemeName):
            raise InputError(f"There is no scheme {self.name!r}. Choose from: {', '.join(get_args(SchemeName))}.")
        if not isinstance(self.folds, pd.Series) and not _is_whole(self.folds, 2):
            raise InputError("`folds` is a whole number from 2, or in Python a Series of labels indexed by line.")
        if not _is_whole(self.repeats, 1) or not _is_whole(self.seed, 0):
            raise InputError("`repeats` is a whole number from 1, and `seed` one from 0.")
        if not 0 < self.holdout < 1:
            raise InputError("`holdout` is the share of lines to hold out, between 0 and 1.")
        if (self.name == "sets") != (self.test is not None) or (self.name != "sets" and self.train is not None):
            raise InputError("The scheme sets needs a `test` set, and takes a `train` set. No other scheme takes them.")
        if self.reverse and self.name != "sets":
            raise InputError("Only the scheme sets can be reversed.")
        if self.keep_lines and self.name not in ("trial", "cycle", "sets"):
            raise InputError("Only the schemes trial, cycle and sets can keep the held-out lines' other records.")
        if isinstance(self.folds, pd.Series) and self.name not in ("folds", "cv1"):
            raise InputError(f"The scheme {self.name} makes its own folds, and takes no Series of them.")

    @property
    def is_random(self) -> bool:
        """Whether each repeat has other folds."""
        return self.name in ("folds", "cv1", "cv2", "holdout") and not isinstance(self.folds, pd.Series)

    def splits(self, records: Records) -> list[Split]:
        """Return the splits of all repeats, except those with nothing to score."""
        splits: list[Split] = []
        for repeat in range(1, self.repeats + 1):
            for split in self._once(records, np.random.default_rng([self.seed, repeat])):
                splits += (
                    [Split(split.fold, split.train, split.test, repeat, split.cohorts)] if split.test.any() else []
                )
                if len(splits) / repeat * self.repeats * len(split.test) > MOST_MASK_CELLS:
                    raise InputError(
                        f"Folds times repeats times records may come to {MOST_MASK_CELLS:,}. Ask for fewer repeats."
                    )
        if not splits:
            raise InputError(f"The scheme {self.name} holds out no genotyped entry. {NEEDS.get(self.name, '')}".strip())
        return splits

    def _once(self, records: Records, rng: Generator) -> Iterable[Split]:
        table = records.table
        match self.name:
            case "folds" | "cv1" if isinstance(self.folds, pd.Series):
                return _each_group(records, labels_by_record(self.folds, table, "folds"))
            case "folds" | "cv1":
                return _random_folds(records, int(self.folds), rng)
            case "holdout":
                places, count = _shuffled_lines(records, rng)
                return [records.hold_out(1, places < np.clip(round(self.holdout * count), 1, count))]
            case "cv2":
                return _sparse_testing(records, int(self.folds), rng)
            case "family":
                return _each_group(records, table["family"])
            case "trial" | "cycle":
                labels = table["cycle"] if self.name == "cycle" else (table["trial"] + " " + table["cycle"]).str.strip()
                return [
                    records.hold_out(label, (labels == label).to_numpy(), keep_lines=self.keep_lines)
                    for label in (natsorted(labels.unique()) if self.name == "trial" else labels.unique())
                ]
            case "forward":
                return _forward(records)
            case "progeny":
                return _progeny(records)
        return self._sets(records)

    def _sets(self, records: Records) -> Iterator[Split]:
        test = records.matching([] if self.test is None else self.test)
        train = ~test if self.train is None else records.matching(self.train)
        for fold, source, held in [("as named", train, test), ("reversed", test, train)][: 1 + self.reverse]:
            # The checks of a field that holds both sets stay in training.
            split = records.hold_out(fold, held & records.is_entry, keep_lines=self.keep_lines)
            yield replace(split, train=split.train & source)


NEEDS = {
    "family": "It needs families: a column of lines.csv, a pedigree, or `families` in Python.",
    "forward": "It needs new lines in a later cycle. For generations that share their trials, use progeny.",
    "progeny": "It needs two cohorts: a column of lines.csv, or `cohorts` in Python.",
    "cv2": "It needs lines that were grown in two environments or more.",
}


def _is_whole(number: object, least: int) -> bool:
    return isinstance(number, int | np.integer) and not isinstance(number, bool) and bool(number >= least)


def _equal(labels: pd.Series, label: Any) -> BoolArray:
    return labels.isin([label]).to_numpy(bool)


def _each_group(records: Records, labels: pd.Series) -> Iterator[Split]:
    for label in natsorted(labels.dropna().unique()):
        yield records.hold_out(label, _equal(labels, label) & records.is_entry)


def _shuffled_lines(records: Records, rng: Generator) -> tuple[IntArray, int]:
    """Return the place of each record's line in a random order of the scorable lines, and their number."""
    scorable = np.flatnonzero(np.bincount(records.lines, records.scorable))
    places = np.full(len(records.lines), len(scorable))
    places[scorable] = rng.permutation(len(scorable))
    return places[records.lines], len(scorable)


def _random_folds(records: Records, folds: int, rng: Generator) -> Iterator[Split]:
    places, count = _shuffled_lines(records, rng)
    if folds > count:
        raise InputError(f"{count} entries have a value and a genotype, which is too few for {folds} folds.")
    dealt = np.where(records.scorable, places % folds, -1)
    for fold in range(folds):
        held = dealt == fold
        yield Split(fold + 1, ~held, held)


def _sparse_testing(records: Records, folds: int, rng: Generator) -> Iterator[Split]:
    """Deal each line's environments to different folds, so that it is always known from elsewhere."""
    cells = levels_of(records.table.assign(environment=environment_names(records.table)), "line", "environment")
    line_of_cell = np.zeros(cells.max() + 1, np.intp)
    line_of_cell[cells] = records.lines
    order = np.lexsort([rng.random(len(line_of_cell)), rng.permutation(len(cells))[line_of_cell]])
    dealt, known_elsewhere = np.argsort(order)[cells] % folds, np.bincount(line_of_cell)[records.lines] > 1
    for fold in range(min(folds, len(order))):
        yield records.hold_out(fold + 1, (dealt == fold) & known_elsewhere & records.scorable, keep_lines=True)


def _forward(records: Records) -> Iterator[Split]:
    for cycle, label in list(enumerate(records.table["cycle"].unique()))[1:]:
        earlier = records.cycles < cycle
        yield Split(label, earlier, (records.cycles == cycle) & ~records.of_lines(earlier) & records.scorable)


def _progeny(records: Records) -> Iterator[Split]:
    """Predict each cohort from the cohorts before it, in whichever trials they were grown."""
    cohorts = records.table["cohort"]
    if isinstance(cohorts.dtype, pd.CategoricalDtype) and cohorts.cat.ordered:
        order: Sequence[Any] = list(cohorts.cat.categories)
    else:
        first = pd.Series(records.cycles).groupby(cohorts.to_numpy()).min()
        order = sorted(natsorted(first.index), key=first.__getitem__)
    for at, label in list(enumerate(order))[1:]:
        if (earlier := cohorts.isin(order[:at]).to_numpy(bool) & records.is_entry).any():
            known = [each for each in order[:at] if (_equal(cohorts, each) & records.is_entry).any()]
            yield Split(label, earlier | ~records.is_entry, _equal(cohorts, label) & records.scorable, cohorts=known)
