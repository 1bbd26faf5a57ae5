"""Judge a cycle's trials of one trait: do their values behave like genetics? docs/gate.md has the method."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import special

from gsplatform.arrays import FloatArray, single_threaded
from gsplatform.markers.genotypes import Genotypes
from gsplatform.validation.gate_evidence import SHARES, Agreement, MarkerTest, normal_scores
from gsplatform.validation.gate_slips import find_slip

PASS, FAIL, CANNOT_TELL = "pass", "fail", "cannot tell"
PASS_FROM, FAIL_BELOW = 4.0, -3.0
"""Log Bayes factors."""
FEWEST_LINES = 20
STRENGTHS, STRENGTH_WEIGHTS = np.array([0.3, 0.6, 1.0, 1.6]), np.array([0.05, 0.25, 0.45, 0.25])
"""How an honest trial's signal compares with the trait's usual one, and how often."""
USUAL_SHARE, USUAL_SHARE_LINES = 0.25, 100
"""The share of variance that markers explain before a trait has a history, and how many lines that belief is worth."""
MODEL_SHARE = 0.75
"""The correlation expected with the model's predictions, as a multiple of that share."""


@dataclass(frozen=True)
class Known:
    """What was known of the trait before the cycle, from the trials and the model in use."""

    blues: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["cycle", "trial", "line", "value"]))
    verdicts: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["n_genotyped", "marker_share"]))
    gebv: pd.Series = field(default_factory=lambda: pd.Series(dtype=float))


@dataclass(frozen=True)
class _Trial:
    scores: pd.Series
    markers: MarkerTest
    marker_ratios: FloatArray
    """At each of SHARES."""


@dataclass(frozen=True)
class _Expectation:
    """What an honest trial should look like, given the trusted ones."""

    share: float
    gebv: pd.Series
    elsewhere: pd.Series
    """Each line's expected score, from its scores in other trials."""

    def log_ratios(self, scores: pd.Series, markers: MarkerTest) -> FloatArray:
        """Return the log likelihood ratio for each of STRENGTHS."""
        shared = self.elsewhere[self.elsewhere.index.isin(scores.index)]
        return (
            markers.log_ratios(scores, np.minimum(STRENGTHS * self.share, SHARES[-1]))
            + Agreement.between(scores, self.gebv).log_ratios(np.sqrt(STRENGTHS) * MODEL_SHARE * self.share)
            + Agreement.between(scores, shared).log_ratios(np.sqrt(STRENGTHS) * shared.std())
        )


def _evidence(log_ratios: FloatArray) -> float:
    return float(special.logsumexp(log_ratios, b=STRENGTH_WEIGHTS))


@single_threaded
def judge_trials(blues: pd.DataFrame, plots: pd.DataFrame, genotypes: Genotypes | None, known: Known) -> pd.DataFrame:
    """Return each trial's verdict, with its reason and figures.

    `blues` has trial, line and value. `plots` has those and plot, rep, row and col.
    """
    trials = {name: _prepare(rows.set_index("line")["value"], genotypes) for name, rows in blues.groupby("trial")}
    earlier = [normal_scores(rows.set_index("line")["value"]) for _, rows in known.blues.groupby(["cycle", "trial"])]
    plots_of = dict(list(plots.groupby("trial")))

    def weigh(trusted: list[str]) -> dict[str, tuple[_Expectation, FloatArray]]:
        found = {}
        for name, trial in trials.items():
            others = [trials[each] for each in trusted if each != name]
            expected = _expect(trial, others, earlier, known)
            found[name] = expected, expected.log_ratios(trial.scores, trial.markers)
        return found

    def slip(name: str, expected: _Expectation) -> str | None:
        markers = trials[name].markers
        if len(trials[name].scores) < FEWEST_LINES:
            return None
        rows = plots_of[name][plots_of[name]["line"].isin(trials[name].scores.index)]
        return find_slip(rows, lambda means: _evidence(expected.log_ratios(means, markers)))

    # Trials that were spoiled alike agree with each other, so only one that passes without the rest vouches for them.
    alone = weigh([])
    slips = {name: slip(name, expected) for name, (expected, _) in alone.items()}
    trusted = [name for name, (_, ratios) in alone.items() if _evidence(ratios) >= PASS_FROM and not slips[name]]
    unmarked = not any(len(trial.markers.lines) for trial in trials.values())
    together = weigh([name for name in trials if not slips[name]] if unmarked else trusted)
    pooled = _evidence(np.sum([ratios for _, ratios in alone.values()], axis=0))
    all_fail = not trusted and not unmarked and pooled < FAIL_BELOW and blues["line"].nunique() >= FEWEST_LINES

    rows = []
    for name, trial in trials.items():
        expected, ratios = together[name]
        row = _figures(trial, expected) | {"trial": name, "evidence": _evidence(ratios)}
        rows.append(row | _verdict(row, slips[name], name in trusted, all_fail, expected.share))
    return pd.DataFrame(rows)


def _prepare(values: pd.Series, genotypes: Genotypes | None) -> _Trial:
    scores = normal_scores(values)
    markers = MarkerTest.of(genotypes, scores.index)
    return _Trial(scores, markers, markers.log_ratios(scores, SHARES))


def _expect(trial: _Trial, others: list[_Trial], earlier: list[pd.Series], known: Known) -> _Expectation:
    history = known.verdicts.dropna(subset="marker_share")
    lines = [USUAL_SHARE_LINES, *history["n_genotyped"], *(len(each.markers.lines) for each in others)]
    shares = [USUAL_SHARE, *history["marker_share"], *(SHARES[each.marker_ratios.argmax()] for each in others)]
    share = float(np.average(shares, weights=lines))
    scores = pd.concat([trial.scores[:0], *earlier, *(each.scores for each in others)])
    by_line = scores[scores.index.isin(trial.scores.index)].groupby(level=0)
    # The best linear predictor, if any two trials of a line correlate by `share`.
    return _Expectation(share, known.gebv, by_line.sum() * share / (1 + (by_line.size() - 1) * share))


def _figures(trial: _Trial, expected: _Expectation) -> dict[str, float]:
    typed = len(trial.markers.lines)
    return {
        "n_lines": len(trial.scores),
        "n_genotyped": typed,
        "marker_share": SHARES[trial.marker_ratios.argmax()] if typed else np.nan,
        "marker_signal": 2 * trial.marker_ratios.max() if typed else np.nan,
        "model_agreement": Agreement.between(trial.scores, expected.gebv).correlation,
        "trial_agreement": Agreement.between(trial.scores, expected.elsewhere).correlation,
    }


def _verdict(row: dict[str, float], slip: str | None, trusted: bool, all_fail: bool, usual: float) -> dict[str, str]:
    said = {
        "marker_share": "markers explain {:.0%} of its variance" + f" ({usual:.0%} is usual)",
        "model_agreement": "it correlates {:.2f} with the model in use",
        "trial_agreement": "it correlates {:.2f} with other trials",
    }
    seen = "; ".join(text.format(row[name]) for name, text in said.items() if not np.isnan(row[name]))
    if slip:
        verdict, reason = FAIL, slip
    elif trusted or row["evidence"] >= PASS_FROM:
        verdict, reason = PASS, seen
    elif row["evidence"] < FAIL_BELOW and row["n_lines"] >= FEWEST_LINES:
        verdict, reason = FAIL, f"its values look unrelated to the names: {seen}"
    elif all_fail:
        verdict, reason = FAIL, f"taken together, the cycle's values look unrelated to the names. Here, {seen}"
    else:
        verdict = CANNOT_TELL
        reason = (
            f"{row['n_lines']} lines are too few to know: {seen}" if seen else "there is nothing to compare it with"
        )
    return {"verdict": verdict, "reason": reason.rstrip(" ,").removesuffix(". Here")}
