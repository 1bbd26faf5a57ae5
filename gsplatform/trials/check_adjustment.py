"""Block effects from the checks alone, blocks fixed and checks random (Sallam et al. 2015)."""

import numpy as np
import pandas as pd

from gsplatform.arrays import FloatArray
from gsplatform.mixed.equations import MixedModel, indicators
from gsplatform.mixed.reml import fit_reml
from gsplatform.trials.design import find_checks, levels_of


def block_effects_from_checks(plots: pd.DataFrame) -> tuple[FloatArray, FloatArray] | None:
    """Return each plot's block effect, and a root of those effects' error covariance with one row a plot.

    Return None unless there are blocks, all of them hold a check, and some degree of freedom is left for error.
    """
    blocks = levels_of(plots, "block") if plots["block"].notna().any() else levels_of(plots, "rep")
    if plots.groupby(blocks)["rep"].nunique().max() > 1 and plots.groupby(["rep", blocks])["line"].size().min() > 1:
        blocks = levels_of(plots, "rep", "block")
    is_check, count = find_checks(plots)[levels_of(plots, "line")], blocks.max() + 1
    checks = plots[is_check]
    if count < 2 or len(np.unique(blocks[is_check])) < count or len(checks) < count + checks["line"].nunique():
        return None
    lines = levels_of(checks, "line")
    nested = {"error": np.arange(len(checks))} | ({"check": lines} if lines.any() else {})
    response = (checks["value"] - checks["value"].mean()).to_numpy()
    model = MixedModel(response, lines, np.zeros(lines.max() + 1, bool), nested, indicators(blocks[is_check]).toarray())
    solution = fit_reml(model).solution
    centred = indicators(blocks).toarray() - 1 / count
    return centred @ solution.effects, centred @ solution.effects_root
