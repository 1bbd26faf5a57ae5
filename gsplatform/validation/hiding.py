"""Take held-out records away so that nothing of them is left to learn from, and permute values for a null run."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from gsplatform.arrays import BoolArray
from gsplatform.trials.environments import environment_names
from gsplatform.trials.observations import Observations
from gsplatform.validation.splits import Records, Split

FEWEST_FOR_A_VARIANCE = 3
PERMUTING_STREAM = 3


def is_among(records: pd.DataFrame, others: pd.DataFrame, keys: Sequence[str]) -> BoolArray:
    """Tell which records agree with one of the others in some columns."""
    return pd.MultiIndex.from_frame(records[list(keys)]).isin(pd.MultiIndex.from_frame(others[list(keys)]))


def without(observations: Observations, hidden: BoolArray) -> Observations:
    """Drop some records. A trial that loses some has its genetic variance estimated again, by moments, from the rest.

    Where its error was borrowed, that was a share of the same spread, and is estimated again too.
    """
    kept = observations.where(~hidden)
    records, trials = kept.records, observations.trials
    lost = np.isin(trials[~hidden], trials[hidden])
    if not lost.any() or not observations.records["genetic_variance"].any():
        return kept
    trials = trials[~hidden]
    shared = (kept.loadings * kept.loadings).sum(axis=1)
    error = (records["variance"] + shared).groupby(trials).transform("mean")
    entries = records["value"].mask(records["is_check"]).groupby(trials)
    spread = entries.transform("var").where(entries.transform("count") >= FEWEST_FOR_A_VARIANCE)
    spread = spread.where(spread > 0).fillna(records["value"].groupby(trials).transform("var"))
    spread = spread.where(spread > 0).fillna(records["value"].var()).where(lambda each: each > 0, error)
    borrowed = records["borrowed"].to_numpy(bool)
    factor = np.where(lost & borrowed, spread / (records["genetic_variance"] + error), 1)
    genetic = np.where(lost & ~borrowed, np.maximum(spread - error, 0), records["genetic_variance"] * factor)
    kept = kept.rescaled(1 / np.sqrt(factor))
    return replace(kept, records=kept.records.assign(value=records["value"], genetic_variance=genetic))


def secondary_known(secondary: Observations, records: Records, split: Split, *, measured: bool) -> Observations:
    """Return the records of a secondary trait that a split's model may see.

    Unless `measured`, the held-out lines lose theirs: all of them if the line is new, and else those of the
    environments in which it is scored. Lines that the split does not use, and later cycles, are always left out.
    """
    table, others = records.table, secondary.records
    last = records.cycles[(split.train | split.test) if measured else split.train].max()
    too_late = table["cycle"][records.cycles > last].unique()
    hidden = np.maximum.accumulate(others["cycle"].isin(too_late).to_numpy())
    if len(too_late):
        # A cycle in which only the secondary trait was recorded may lie on either side.
        in_time = np.flatnonzero(others["cycle"].isin(table["cycle"][records.cycles <= last]))
        hidden |= np.arange(len(others)) > in_time.max(initial=-1)
    hidden |= others["line"].isin(table["line"][~records.of_lines(split.train | split.test)]).to_numpy()
    if not measured:
        tested = table[split.test]
        new = tested["line"][~records.of_lines(split.train)[split.test]]
        cells = [each.assign(environment=environment_names(each)) for each in (others, tested)]
        hidden |= others["line"].isin(new).to_numpy() | is_among(cells[0], cells[1], ["line", "environment"])
    return without(secondary, hidden)


def permuted(observations: Observations, seed: int) -> Observations:
    """Shuffle the entries' values within each trial, each with its errors, so that nothing can predict them."""
    records, rng = observations.records, np.random.default_rng([seed, PERMUTING_STREAM, 0])
    source = np.arange(len(records))
    checks = records["is_check"].groupby(records["line"]).transform("any")
    for _, rows in records[~checks].sort_values("line").groupby(["cycle", "trial"]):
        source[rows.index] = rng.permutation(rows.index)
    shuffled = {name: records[name].to_numpy()[source] for name in ("value", "variance")}
    return Observations(records.assign(**shuffled), observations.loadings.tocsr()[source].tocsc())
