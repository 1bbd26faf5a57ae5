"""A `Split` is a pair of masks over the records of one trait. It serves every scheme."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd
from natsort import natsorted

from gsplatform.arrays import BoolArray, IntArray
from gsplatform.errors import InputError, some_of
from gsplatform.trials.design import levels_of
from gsplatform.trials.environments import in_target

NamedSet: TypeAlias = Iterable[str] | Mapping[str, Iterable[str] | str]
"""Names of lines; or names by their kind, such as {"cycle": ["2023"]}, where a record must match every kind."""
KINDS = ["line", "family", "cohort", "cycle", "trial", "location"]


@dataclass(frozen=True, eq=False)
class Split:
    """The records that a model learns from, and those that it is scored on. A record can be in neither."""

    fold: Hashable
    train: BoolArray
    test: BoolArray
    repeat: int = 1
    cohorts: Sequence[Hashable] = ()
    """The training cohorts, oldest first, if a policy is to count those in place of cycles."""


@dataclass(frozen=True, eq=False)
class Records:
    """A trait's records in the order of cycles, with what splitting needs to know of their lines."""

    table: pd.DataFrame
    """line, cycle, trial, location, is_check, family, cohort"""
    genotyped: pd.Index

    @cached_property
    def lines(self) -> IntArray:
        """Each record's line, numbered in order of name."""
        return levels_of(self.table, "line")

    @cached_property
    def cycles(self) -> IntArray:
        """Each record's cycle, numbered in order of time."""
        return pd.factorize(self.table["cycle"])[0]

    @cached_property
    def is_entry(self) -> BoolArray:
        """Checks are never held out: they link trials, and a few of them would dominate a correlation."""
        return ~self.of_lines(self.table["is_check"].to_numpy(bool))

    @cached_property
    def scorable(self) -> BoolArray:
        """The records of genotyped entries."""
        return self.is_entry & self.table["line"].isin(self.genotyped).to_numpy()

    def of_lines(self, mask: BoolArray) -> BoolArray:
        """Return all the records of the lines that have one in the mask."""
        chosen = np.zeros(len(self.lines), bool)
        chosen[self.lines[mask]] = True
        return chosen[self.lines]

    def hold_out(self, fold: Hashable, held: BoolArray, *, keep_lines: bool = False) -> Split:
        """Hold out some records, and with them all others of their entries unless `keep_lines`."""
        hidden = held if keep_lines else held | self.of_lines(held & self.is_entry)
        return Split(fold, ~hidden, held & self.scorable)

    def matching(self, named: NamedSet) -> BoolArray:
        """Return the records of a named set. A name that matches nothing is a mistake."""
        chosen = np.ones(len(self.table), bool)
        for kind, given in (named if isinstance(named, Mapping) else {"line": named}).items():
            if kind not in KINDS:
                raise InputError(f"A set is named by {', '.join(KINDS)}; not by {kind!r}.")
            names = [str(name) for name in ([given] if isinstance(given, str | int) else given)]
            known = self.table[kind].astype("str")
            if kind == "trial":
                found, unknown = (
                    in_target(self.table, names),
                    [n for n in names if not in_target(self.table, [n]).any()],
                )
            else:
                found, unknown = known.isin(names).to_numpy(), sorted(set(names) - set(known))
            # A list of lines can well hold some that were not measured for this trait.
            if not names or not found.any() or (unknown and kind != "line"):
                raise InputError(
                    f"No record is of the {kind} {some_of(unknown) or 'given'}. "
                    f"There are: {some_of(natsorted(known.dropna().unique()), 12) or 'none'}."
                )
            chosen &= found
        return chosen


def labels_by_record(labels: pd.Series, table: pd.DataFrame, what: str) -> pd.Series:
    """Look up each record's line in a Series of labels. A line with no label gets null."""
    if not isinstance(labels, pd.Series):
        raise InputError(f"Give `{what}` as a pandas Series indexed by line, not a {type(labels).__name__}.")
    labels = labels.dropna()
    labels = labels.set_axis(labels.index.astype("str"))
    if not labels.index.isin(table["line"]).any():
        raise InputError(f"Index `{what}` by line. It has {some_of(labels.index, 3)}, and none of those has a value.")
    if (clash := labels.groupby(level=0).nunique() > 1).any():
        raise InputError(f"`{what}` gives these lines two labels: {some_of(clash.index[clash])}.")
    labels = labels[~labels.index.duplicated()]
    labels = labels.convert_dtypes() if pd.api.types.is_numeric_dtype(labels) else labels
    return labels.reindex(table["line"]).set_axis(table.index)


def sharing(records: Records, splits: Sequence[Split], sample: int = 300) -> float:
    """Return the factor by which lines that train each other's models multiply the variance of a score.

    If line i predicts line j and j predicts i, the product of their errors counts twice. So this is 2 for k folds,
    and 1 where training runs one way.
    """
    scored = np.flatnonzero(np.any([split.test for split in splits], axis=0))
    scored = scored[np.lexsort([levels_of(records.table, "cycle", "trial")[scored], records.lines[scored]])]
    scored = scored[:: -(-len(scored) // sample)]
    tests = np.array([split.test[scored] for split in splits], np.float32)
    links = (tests.T @ np.array([split.train[scored] for split in splits], np.float32)).astype(float)
    return 1 + float((links * links.T).sum() / max(np.square(links).sum(), 1))
