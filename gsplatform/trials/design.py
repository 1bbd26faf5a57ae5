"""The terms of one trial's model, read off its plots."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from gsplatform.arrays import BoolArray, FloatArray, IntArray
from gsplatform.mixed.equations import indicators
from gsplatform.trials.surface import surface_terms

FEWEST_GRID_PLOTS = 30
CHECK_REPLICATION = 3
"""Where no checks are marked, a line with this many times the usual number of plots is taken for one."""


@dataclass(frozen=True)
class Design:
    """Effects other than lines. Fixed columns are zero at the trial's average conditions."""

    fixed: dict[str, FloatArray]
    blocking: dict[str, FloatArray]
    spatial: dict[str, FloatArray]

    def without_spatial(self) -> Self:
        """Return the design as it was randomised, with no rows, columns or trend."""
        return replace(self, spatial={})

    def describe(self) -> str:
        """Name the terms, for the record."""
        random = dict.fromkeys(name.partition(":")[0] for name in self.blocking | self.spatial)
        return " + ".join(["line", *self.fixed, *(f"{name} (random)" for name in random)])


def levels_of(plots: pd.DataFrame, *columns: str) -> IntArray:
    """Number the combinations of some columns. An empty cell is a level of its own."""
    return plots.groupby(list(columns), dropna=False).ngroup().to_numpy(np.intp)


def find_checks(plots: pd.DataFrame) -> BoolArray:
    """Tell for each line, in the order of `levels_of`, whether it is a check rather than an entry."""
    by_line = plots.groupby("line")["is_check"]
    checks, counts = by_line.any().to_numpy(), by_line.size().to_numpy()
    if not checks.any():
        checks = counts >= CHECK_REPLICATION * np.median(counts)
    # A trial of checks alone is a trial of entries.
    return checks & ((~checks).sum() >= 3)


def fixed_terms(plots: pd.DataFrame) -> dict[str, FloatArray]:
    """Return the columns of complete replicates and of covariates, where there are any."""
    fixed, (reps, _) = {}, _reps_and_blocks(plots)
    if reps.any() and _are_replicates(plots, reps):
        columns = indicators(reps).toarray()
        fixed["rep"] = columns - 1 / columns.shape[1]
    if len(plots["covariates"].iloc[0]):
        covariates = pd.DataFrame(plots["covariates"].tolist(), dtype=float)
        fixed["covariates"] = (covariates - covariates.mean()).fillna(0).to_numpy()
    return fixed


def read_design(plots: pd.DataFrame) -> Design:
    """Choose terms from the columns rep, block, row, col and covariates."""
    fixed, blocking, (reps, blocks) = fixed_terms(plots), {}, _reps_and_blocks(plots)
    if "rep" in fixed:
        blocks = pd.factorize(reps * len(plots) + blocks, sort=True)[0]
    elif _groups_plots(reps):
        blocking["rep"] = indicators(reps).toarray()
    if _groups_plots(blocks) and not same_partition(blocks, reps):
        blocking["block"] = indicators(blocks).toarray()
    return Design(fixed, blocking, _spatial_terms(plots, [reps, blocks]))


def _reps_and_blocks(plots: pd.DataFrame) -> tuple[IntArray, IntArray]:
    """Complete blocks are replicates, whatever their column is called."""
    reps, blocks = levels_of(plots, "rep"), levels_of(plots, "block")
    return (blocks, reps) if not reps.any() and _filled_share(plots, blocks) >= 0.8 else (reps, blocks)


def _filled_share(plots: pd.DataFrame, levels: IntArray) -> float:
    lines = levels_of(plots, "line")
    return len(np.unique(lines * len(plots) + levels)) / (lines.max() + 1) / (levels.max() + 1)


def _are_replicates(plots: pd.DataFrame, reps: IntArray) -> bool:
    """Tell whether most lines of every replicate are in another one too."""
    linked = pd.Series(reps).groupby(plots["line"].to_numpy()).transform("nunique") > 1
    return bool(linked.groupby(reps).mean().min() >= 0.5)


def _groups_plots(levels: IntArray) -> bool:
    return 1 < len(np.unique(levels[levels >= 0])) <= (levels >= 0).sum() / 2


def same_partition(first: IntArray, second: IntArray) -> bool:
    """Tell whether two factors group the records alike, and leave the same ones out."""
    return np.array_equal(first < 0, second < 0) and np.array_equal(pd.factorize(first)[0], pd.factorize(second)[0])


def _spatial_terms(plots: pd.DataFrame, others: list[IntArray]) -> dict[str, FloatArray]:
    placed = (plots["row"].notna() & plots["col"].notna()).to_numpy()
    grid = plots[placed]
    if len(grid) < FEWEST_GRID_PLOTS or min(grid["row"].nunique(), grid["col"].nunique()) < 2:
        return {}
    # Numbering may start again in each replicate, and then the plots' places in the field are unknown.
    one_grid = grid.duplicated(["row", "col"]).mean() < 0.05
    if not one_grid and grid.duplicated(["rep", "row", "col"]).any():
        return {}
    terms = {}
    for name in ("row", "col"):
        levels = np.full(len(plots), -1)
        levels[placed] = levels_of(grid, name) if one_grid else levels_of(grid, "rep", name)
        if _groups_plots(levels) and not any(same_partition(levels, other) for other in others):
            terms[name] = indicators(levels).toarray()
    if one_grid:
        for name, basis in surface_terms(grid["row"].to_numpy(float), grid["col"].to_numpy(float)).items():
            terms[name] = np.zeros((len(plots), basis.shape[1]))
            terms[name][placed] = basis
    return terms
