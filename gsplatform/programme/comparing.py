"""Differences between lines' BLUEs, with standard errors that allow for the errors they share."""

import numpy as np
import pandas as pd

from gsplatform.analyses.analysis import published_work
from gsplatform.errors import InputError, some_of
from gsplatform.steps.in_use import trials_in_use
from gsplatform.store.store import Store
from gsplatform.trials.across import analyse_across


def compare_lines(store: Store, trait: str, lines: list[str], cycle: str | None) -> pd.DataFrame:
    """Return the first line less each of the others, across the trials up to a cycle."""
    if len(lines) < 2:
        raise InputError("Name at least two lines to compare.")
    work = published_work(store, cycle)
    if (trials := trials_in_use(work, trait)) is None:
        traits = [ref.trait for ref in work.upstream if ref.asset == "blues"]
        raise InputError(f"Cycle {work.cycle} has no BLUEs of {trait}. It has: {some_of(traits, 30)}.")
    across = analyse_across(trials.observations())
    known = across.lines.set_index("line")["blue"]
    if absent := [line for line in lines if line not in known.index]:
        raise InputError(f"There is no BLUE of {trait} for {some_of(absent)}. Table blues has the names.")
    scale, values = trials.scale, known[lines].to_numpy()
    se = across.differences(lines)[1][0] * scale.slope((values[0] + values) / 2)
    difference = np.where(np.isnan(se), np.nan, scale.back(values)[0] - scale.back(values))
    note = pd.Series("no trials link the two", range(len(lines)), "str").where(np.isnan(se))
    table = {"line": lines[0], "other_line": lines, "difference": difference, "se": se, "note": note}
    return pd.DataFrame(table)[1:].reset_index(drop=True)
