"""The ways in which a spreadsheet parts names from values. Each takes one cycle's plots, in plot order."""

import numpy as np


def _in_first_trial(plots, column, change, order=("plot",)):
    rows = plots[plots["trial"] == plots["trial"].min()].sort_values(list(order)).index
    spoiled = plots.copy()
    spoiled.loc[rows, column] = change(plots.loc[rows, column].to_numpy())
    return spoiled


def shuffled_cycle(plots, rng):
    return plots.assign(line=rng.permutation(plots["line"].to_numpy()))


def shuffled_entry_list(plots, rng):
    """Every trial and rep has the same wrong names, so they all agree."""
    entries = plots["line"][plots["check"] == 0].unique()
    return plots.replace({"line": dict(zip(entries, rng.permutation(entries), strict=True))})


def shuffled_trial(plots, rng):
    return _in_first_trial(plots, "line", rng.permutation)


def sorted_names(plots, rng):
    return _in_first_trial(plots, "line", np.sort)


def sorted_values(plots, rng):
    return _in_first_trial(plots, "yield", np.sort, ("line", "rep"))


def shifted_in_plot_order(plots, rng):
    return _in_first_trial(plots, "line", lambda names: np.roll(names, 1))


def shifted_in_name_order(plots, rng):
    """Most values land on a full sib, in both reps alike."""
    return _in_first_trial(plots, "yield", lambda values: np.roll(values, -1), ("rep", "line"))


def shifted_with_reps_together(plots, rng):
    """Half of the values stay with their line."""
    return _in_first_trial(plots, "line", lambda names: np.roll(names, 1), ("line", "rep"))


WHOLE_CYCLE = [shuffled_cycle, shuffled_entry_list]
ONE_TRIAL = [
    shuffled_trial,
    sorted_names,
    sorted_values,
    shifted_in_plot_order,
    shifted_in_name_order,
    shifted_with_reps_together,
]
