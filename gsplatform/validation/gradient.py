"""Accuracy along the gradient of U (Yu et al. 2020)."""

import numpy as np
import pandas as pd

from gsplatform.validation.scores import FEWEST_LINES, ability

STEPS = 5


def along_gradient(pairs: pd.DataFrame, trust: pd.Series) -> pd.DataFrame:
    """Score the n lines of highest `trust` against the n of lowest, for n up to half of those in `pairs`.

    `pairs` has line, cycle, trial, gebv and observed.
    """
    ranked, rows = trust[trust.index.isin(pairs["line"])].sort_index().round(9).sort_values(kind="stable"), []
    sizes = np.unique(np.arange(1, STEPS + 1) * (len(ranked) // 2) // STEPS)
    for size in sizes[sizes >= FEWEST_LINES]:
        ends = ranked.iloc[-size:], ranked.iloc[:size]
        high, low = (ability(pairs[pairs["line"].isin(end.index)], ["cycle", "trial"]) for end in ends)
        if high and low:
            means = {"n_lines": size, "high_mean": ends[0].mean(), "low_mean": ends[1].mean()}
            gap = {"ability_gap": high.value - low.value, "ability_gap_se": np.hypot(high.se, low.se)}
            rows.append(means | {"high_ability": high.value, "low_ability": low.value} | gap)
    return pd.DataFrame(rows)
