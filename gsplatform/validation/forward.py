"""Score predictions against trials that came later."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

FEWEST_LINES = 5
LEAST_HERITABILITY = 0.1


@dataclass(frozen=True)
class Score:
    """Correlations within trials, averaged by their numbers of lines."""

    n_lines: int
    n_trials: int
    predictive_ability: float
    accuracy: float


def score_within_trials(pairs: pd.DataFrame) -> Score | None:
    """Score rows of trial, line, gebv, value and the trial's own heritability (NaN where borrowed).

    Trials are scored apart, since differences between fields would swamp those between lines.
    """
    by_trial = pairs.groupby("trial")
    pairs = pairs[(by_trial["line"].transform("size") >= FEWEST_LINES) & (by_trial["value"].transform("nunique") > 1)]
    if pairs.empty:
        return None
    trials = pd.DataFrame(
        [(len(rows), _correlation(rows), rows["heritability"].iloc[0]) for _, rows in pairs.groupby("trial")],
        columns=["lines", "ability", "heritability"],
    )
    ability = float(np.average(trials["ability"], weights=trials["lines"]))
    root = float(np.average(np.sqrt(trials["heritability"]), weights=trials["lines"]))
    accuracy = ability / root if root**2 >= LEAST_HERITABILITY else np.nan
    return Score(pairs["line"].nunique(), len(trials), ability, accuracy)


def _correlation(rows: pd.DataFrame) -> float:
    """A model that tells no lines apart scores zero."""
    return float(rows["gebv"].corr(rows["value"])) if rows["gebv"].nunique() > 1 else 0.0
