"""How environments agree, which of them go together, and how lines respond to them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gsplatform.arrays import BoolArray, FloatArray, IntArray

FEWEST_SHARED_LINES = 5
LEAST_GENETIC_SHARE = 0.1
FEWEST_ENVIRONMENTS = 3
MEGA_ENVIRONMENT_CORRELATION = 0.4
"""Groups of environments are joined while their average genetic correlation is at least this."""


@dataclass(frozen=True)
class Environments:
    """Trials of one location and cycle are one environment."""

    environments: pd.DataFrame
    """environment, location, n_trials, n_lines, environment_index, mega_environment"""
    correlations: pd.DataFrame
    """environment, other_environment, n_lines, correlation, genetic_correlation"""
    stability: pd.DataFrame
    """line, n_environments, slope, slope_se"""


def environment_names(records: pd.DataFrame) -> pd.Series:
    """Name each record's environment. A trial with no location is one of its own."""
    sites = records["location"].where(records["location"] != "", records["trial"])
    return sites.where(records["cycle"] == "", sites + " " + records["cycle"])


def in_target(trials: pd.DataFrame, target: Sequence[str]) -> BoolArray:
    """Tell which rows have a trial, location or environment that the target names. A * stands for any text."""
    names = [trials["trial"], trials["location"], environment_names(trials)]
    pattern = "|".join(".*".join(map(re.escape, name.split("*"))) for name in target) or ".*"
    return np.any([each.str.fullmatch(f"(?:{pattern})") for each in names], axis=0)


def analyse_environments(records: pd.DataFrame) -> Environments:
    """Take rows of line, cycle, trial, location, value, variance, is_check and their trial's `level`."""
    records = records.assign(environment=environment_names(records), weight=1 / records["variance"])
    records["weighted"] = (records["value"] - records["level"]) * records["weight"]
    sums = records.groupby(["line", "environment"]).agg(
        weighted=("weighted", "sum"), weight=("weight", "sum"), is_check=("is_check", "all")
    )
    cells = sums.assign(deviation=sums["weighted"] / sums["weight"], error=1 / sums["weight"])
    environments = records.groupby("environment").agg(
        location=("location", "first"),
        n_trials=("trial", "nunique"),
        n_lines=("line", "nunique"),
        environment_index=("level", "mean"),
    )
    # A few checks far from the entries would make any two environments seem to agree.
    entries = cells[~cells["is_check"]]
    deviations, errors = (
        entries[name].unstack().reindex(columns=environments.index) for name in ("deviation", "error")
    )
    shared, plain, genetic = _correlations(deviations.to_numpy(), errors.to_numpy())
    groups = pd.Series(mega_environments(genetic, shared), environments.index, dtype="Int64")
    first, second = np.nonzero(np.triu(~np.isnan(plain), 1))
    correlations = {
        "environment": environments.index[first],
        "other_environment": environments.index[second],
        "n_lines": shared[first, second].astype(int),
        "correlation": plain[first, second],
        "genetic_correlation": genetic[first, second],
    }
    return Environments(
        environments.assign(
            location=environments["location"].replace("", None), mega_environment=groups.mask(groups == 0)
        ).reset_index(),
        pd.DataFrame(correlations),
        _finlay_wilkinson(cells.reset_index().join(environments["environment_index"], on="environment")),
    )


def _correlations(values: FloatArray, errors: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return shared lines and correlations for all pairs of columns: as observed, and with error taken out."""
    present, values, errors = (~np.isnan(values)).astype(float), np.nan_to_num(values), np.nan_to_num(errors)
    shared = present.T @ present
    count = np.where(shared >= FEWEST_SHARED_LINES, shared, np.nan)
    means = values.T @ present / count
    covariance = (values.T @ values - count * means * means.T) / (count - 1)
    variance = (np.square(values).T @ present - count * np.square(means)) / (count - 1)
    variance[variance <= 1e-12 * np.square(means)] = np.nan
    genetic = variance - errors.T @ present / count
    genetic[genetic < LEAST_GENETIC_SHARE * variance] = np.nan
    plain, corrected = (np.clip(covariance / np.sqrt(each * each.T), -1, 1) for each in (variance, genetic))
    return shared, plain, corrected


def mega_environments(correlations: FloatArray, shared: FloatArray) -> IntArray:
    """Number groups by average linkage, the largest first; 0 for an environment that has no correlation."""
    known = ~np.isnan(correlations) & ~np.eye(len(shared), dtype=bool)
    if not known.any():
        return np.zeros(len(shared), np.intp)
    # Every pair starts at the overall average, with the weight of a few lines: that is all that is known of
    # years that share none, and it keeps a chance result on a handful from splitting a group.
    weights = np.where(known, shared, 0.0)
    sums = weights * np.nan_to_num(correlations)
    prior = FEWEST_SHARED_LINES
    sums, weights = sums + prior * sums.sum() / weights.sum(), weights + prior
    groups, active = np.arange(len(shared)), known.sum(axis=1) > 0
    while True:
        averages = np.where(np.triu(np.outer(active, active), 1), sums / weights, -np.inf)
        first, second = np.unravel_index(averages.argmax(), averages.shape)
        if averages[first, second] < MEGA_ENVIRONMENT_CORRELATION:
            break
        for matrix in (sums, weights):
            matrix[first] = matrix[:, first] = matrix[first] + matrix[second]
        groups[groups == second], active[second] = first, False
    sizes = np.bincount(groups, minlength=len(groups)) * active
    return (np.argsort(np.argsort(-sizes, kind="stable")) + 1)[groups] * known.any(axis=1)


def _finlay_wilkinson(cells: pd.DataFrame) -> pd.DataFrame:
    """Regress each line on the environments' index (Finlay and Wilkinson 1963). The average line has a slope of 1."""
    by_line = cells.groupby("line")
    index, deviation = (cells[name] - by_line[name].transform("mean") for name in ("environment_index", "deviation"))
    sums = (
        pd.DataFrame({"xx": index**2, "xy": index * deviation, "yy": deviation**2, "n": 1}).groupby(cells["line"]).sum()
    )
    sums = sums[(sums["n"] >= FEWEST_ENVIRONMENTS) & (sums["xx"] > 1e-12 * sums["yy"])]
    left = (sums["yy"] - sums["xy"] ** 2 / sums["xx"]).clip(lower=0) / (sums["n"] - 2)
    columns = {
        "n_environments": sums["n"],
        "slope": 1 + sums["xy"] / sums["xx"],
        "slope_se": np.sqrt(left / sums["xx"]),
    }
    return pd.DataFrame(columns).reset_index()
