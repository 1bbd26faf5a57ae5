"""Judge a cycle's trials of one trait: do their values behave like genetics? docs/gate.md has the method."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from gsplatform.arrays import single_threaded
from gsplatform.markers.genotypes import Genotypes
from gsplatform.validation.gate_evidence import (
    Agreement,
    normal_scores,
)
from gsplatform.validation.gate_expectation import (
    FEWEST_LINES,
    Expectation,
    Known,
    Trial,
    bayes_factor,
    benefit_of_doubt,
    expectation_for,
    prepare_trial,
)
from gsplatform.validation.gate_slips import find_slip

PASS, FAIL, CANNOT_TELL = "pass", "fail", "cannot tell"
DOUBTFUL = "doubtful"
PASS_FROM, DOUBTFUL_BELOW, FAIL_BELOW = 4.0, -1.0, -3.0
"""Log Bayes factors."""


@single_threaded
def judge_trials(blues: pd.DataFrame, plots: pd.DataFrame, genotypes: Genotypes | None, known: Known) -> pd.DataFrame:
    """Return each trial's verdict, with its reason and figures.

    `blues` has trial, line, value and is_check. `plots` has the first three, and plot, rep, row and col.
    """
    plots_of = dict(list(plots.groupby("trial")))
    trials = {name: prepare_trial(rows, plots_of[name], genotypes) for name, rows in blues.groupby("trial")}
    scored = known.blues.groupby(["cycle", "trial"])
    earlier = [normal_scores(rows.set_index("line")["value"]) for _, rows in scored]
    earlier = [pd.concat(earlier).loc[lambda scores: scores.index.isin(blues["line"])]] if earlier else []

    def expect(trusted: Collection[str], before: list[pd.Series] = earlier) -> dict[str, Expectation]:
        others = {name: [trials[each] for each in trusted if each != name] for name in trials}
        return {name: expectation_for(trial, others[name], before, known) for name, trial in trials.items()}

    # Trials that were spoiled alike agree with each other, so only one that passes without the rest vouches for them.
    alone = expect([])
    ratios = {name: alone[name].weigh(trial) for name, trial in trials.items()}
    slips = {name: _slip(trial, alone[name]) for name, trial in trials.items()}
    trusted = [name for name in trials if bayes_factor(ratios[name]) >= PASS_FROM and not slips[name]]
    unmarked = not any(len(trial.markers.lines) for trial in trials.values())
    together = expect([name for name in trials if not slips[name]] if unmarked else trusted)
    among_all = expect(list(trials), [])
    benefits = {name: benefit_of_doubt(trials[name], each) for name, each in among_all.items()}
    pooled = bayes_factor(np.sum(list(ratios.values()), axis=0)) + np.mean(list(benefits.values()))
    all_fail = not trusted and not unmarked and pooled < FAIL_BELOW and blues["line"].nunique() >= FEWEST_LINES

    rows = []
    for name, trial in trials.items():
        evidence = bayes_factor(together[name].weigh(trial))
        passes = name in trusted or evidence >= PASS_FROM
        row = _figures(trial, together[name]) | {"evidence": evidence + benefits[name]}
        # A trial that agrees with its sisters has their list of entries, and shares their fate.
        agrees = bayes_factor(among_all[name].other_trials(trial.scores)) >= PASS_FROM
        with_cycle = all_fail and (agrees or row["evidence"] < DOUBTFUL_BELOW)
        rows.append({"trial": name, **row, **_verdict(row, slips[name], passes, with_cycle, together[name].share)})
    return pd.DataFrame(rows)


def _slip(trial: Trial, expected: Expectation) -> str | None:
    if len(entries := trial.scores.index) < FEWEST_LINES:
        return None
    return find_slip(
        trial.plots, lambda means: bayes_factor(expected.log_ratios(means.reindex(entries), trial.markers))
    )


def _figures(trial: Trial, expected: Expectation) -> dict[str, float]:
    return trial.figures | {
        "model_agreement": Agreement.between(trial.scores, expected.gebv).correlation,
        "trial_agreement": Agreement.between(trial.scores, expected.elsewhere).correlation,
    }


def _verdict(row: dict[str, float], slip: str | None, passes: bool, with_cycle: bool, usual: float) -> dict[str, str]:
    said = {
        "marker_share": "markers explain {:.0%} of its variance" + f" ({usual:.0%} is usual)",
        "replicate_agreement": "its replicates correlate {:.2f}",
        "model_agreement": "it correlates {:.2f} with the model in use",
        "trial_agreement": "it correlates {:.2f} with other trials",
    }
    seen = "; ".join(text.format(row[name]) for name, text in said.items() if not np.isnan(row[name]))
    if slip:
        verdict, reason = FAIL, slip
    elif passes:
        verdict, reason = PASS, "its values behave like genetics"
    elif row["evidence"] < FAIL_BELOW and row["n_lines"] >= FEWEST_LINES:
        verdict, reason = FAIL, "its values look unrelated to the names"
    elif with_cycle:
        verdict, reason = FAIL, "taken together, the cycle's values look unrelated to the names"
    elif row["evidence"] < DOUBTFUL_BELOW:
        verdict, reason = CANNOT_TELL, f"{DOUBTFUL}, but {row['n_lines']} lines are too few to know"
    else:
        verdict = CANNOT_TELL
        reason = f"{row['n_lines']} lines are too few to know" if seen else "there is nothing to compare it with"
    return {"verdict": verdict, "reason": f"{reason}: {seen}" if seen and not slip else reason}
