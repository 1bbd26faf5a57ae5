"""Values that no analysis should see, such as a slipped decimal point or a stray minus sign."""

import numpy as np
import pandas as pd

from gsplatform.arrays import BoolArray, FloatArray

GROSS_DISTANCE = 6.0
GROSS_LOG_DISTANCE = 4.5
GROSS_CHANGE = 0.25
FEWEST_PLOTS = 8
UNIT_GAP = 5.0
STEADY_SPREAD = 0.35
TAIL_SHARE = 0.05
TAIL_DISTANCE = 1.645
"""Standard deviations from the median to where the tail share of a normal distribution begins."""


def gross_values(values: FloatArray, lines: pd.Series) -> BoolArray:
    """Flag one trial's values that lie far outside the rest, unless all replicates of their line agree."""
    if len(values) < FEWEST_PLOTS:
        return np.zeros(len(values), bool)
    distance = _robust_distance(values)
    # Where plots differ very little, as for a percentage near 100, a real value can be many deviations out.
    large = np.abs(values - np.median(values)) > GROSS_CHANGE * np.abs(np.median(values))
    uncertain_spread = 1 + FEWEST_PLOTS / len(values)
    far = np.abs(distance) > GROSS_DISTANCE * np.where(large, 1, 2) * uncertain_spread
    if far.any() and values.min() >= 0:
        # Toxins and counts have long upper tails that are ordinary on a log scale.
        far &= (distance < 0) | (_robust_distance(np.log(values + values[values > 0].min())) > GROSS_LOG_DISTANCE)
    by_line = pd.Series(distance).groupby(lines.to_numpy())
    same_way = (by_line.transform("min") > GROSS_DISTANCE / 2) | (by_line.transform("max") < -GROSS_DISTANCE / 2)
    nearest = pd.Series(np.abs(distance)).groupby(lines.to_numpy()).transform("min")
    confirmed = (by_line.transform("size") > 1) & same_way & (np.abs(distance) < 3 * nearest)
    return far & ~confirmed.to_numpy()


def _robust_distance(values: FloatArray) -> FloatArray:
    """Return standard deviations from the median, judging each side by its own tail."""
    ordered, deviations = np.sort(values), values - np.median(values)
    spread = 1.4826 * np.median(np.abs(deviations))
    if spread == 0:
        # Most plots share one score, as for lodging. The rest are the information.
        return np.zeros(len(values))
    tail = max(1, int(TAIL_SHARE * len(values)))
    below, above = np.abs(ordered[[tail, -1 - tail]] - np.median(values)) / TAIL_DISTANCE
    return deviations / np.maximum(spread, np.where(deviations < 0, below, above))


def likely_unit_slips(trials: pd.DataFrame, earlier: pd.DataFrame) -> FloatArray:
    """Return the factor by which each trial seems to be in another unit than most, or NaN.

    Both frames have the `mean` and `spread` of each trial's plots. Weather and disease move a trial's mean
    too, but they leave no wide gap between it and every other trial, and no trait with a small spread.
    """
    every = pd.concat([earlier.assign(votes=1000), trials.assign(votes=1)], ignore_index=True)
    steady = every[(every["mean"] > 0) & (every["spread"] < STEADY_SPREAD * every["mean"])]
    if len(steady) < max(2, 0.75 * every["mean"].count()):
        return np.full(len(trials), np.nan)
    means = every["mean"][every["mean"] > 0].sort_values()
    bands = (means / means.shift() > UNIT_GAP).cumsum()
    usual = bands == every["votes"].groupby(bands).sum().idxmax()
    ratios = (means / means[usual].median())[~usual]
    return ratios[ratios.index.isin(steady.index)].reindex(every.index[len(earlier) :]).to_numpy()
