"""What an honest trial should look like, given the trusted ones, and how far a trial does."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from gsplatform.arrays import FloatArray
from gsplatform.markers.genotypes import Genotypes
from gsplatform.validation.gate_evidence import (
    SHARES,
    Agreement,
    MarkerTest,
    normal_scores,
    plot_scores,
    replicate_log_ratios,
)

FEWEST_LINES = 20
STRENGTHS, STRENGTH_WEIGHTS = np.array([0.3, 0.6, 1.0, 1.6]), np.array([0.05, 0.25, 0.45, 0.25])
"""How an honest trial's signal compares with the trait's usual one, and how often."""
CONSISTENT_MIX_UPS = 0.25
"""The share of mix-ups that give every plot of a line the same wrong name."""
USUAL_SHARE, USUAL_SHARE_LINES = 0.25, 100
"""The share of variance that markers explain before a trait has a history, and how many lines that belief is worth."""
MODEL_SHARE, REPLICATE_SHARE = 0.75, 0.75
"""As multiples of that share: the correlation expected with the model, and between replicates until some are seen."""
HISTORY = ["n_lines", "n_genotyped", "marker_share", "replicate_agreement"]


@dataclass(frozen=True)
class Known:
    """What was known of the trait before the cycle, from the trials and the model in use."""

    blues: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["cycle", "trial", "line", "value"]))
    verdicts: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=HISTORY))
    gebv: pd.Series = field(default_factory=lambda: pd.Series(dtype=float))


@dataclass(frozen=True)
class Trial:
    """One trial, ready to be judged."""

    scores: pd.Series
    """Of the entries. Checks stand apart from them, and can be right while every entry is wrong."""
    plots: pd.DataFrame
    markers: MarkerTest
    marker_ratios: FloatArray
    """At each of SHARES."""
    replicate_scores: pd.Series
    """The scores of the entries' plots, by line."""

    def replicate_ratios(self, correlations: FloatArray) -> FloatArray:
        """Return the log likelihood ratio of each correlation between plots of one line."""
        return replicate_log_ratios(self.replicate_scores, self.replicate_scores.index, correlations)

    @cached_property
    def figures(self) -> dict[str, float]:
        """What it shows on its own."""
        typed, replicated = len(self.markers.lines), self.replicate_scores.index.duplicated().sum() >= FEWEST_LINES
        return {
            "n_lines": len(self.scores),
            "n_genotyped": typed,
            "marker_share": SHARES[self.marker_ratios.argmax()] if typed else np.nan,
            "marker_signal": 2 * self.marker_ratios.max() if typed else np.nan,
            "replicate_agreement": SHARES[self.replicate_ratios(SHARES).argmax()] if replicated else np.nan,
        }


@dataclass(frozen=True)
class Expectation:
    """What an honest trial should look like, given the trusted ones."""

    share: float
    alike: float
    """The usual correlation between plots of one line."""
    gebv: pd.Series
    elsewhere: pd.Series
    """Each line's expected score, from its scores in other trials."""

    def log_ratios(self, scores: pd.Series, markers: MarkerTest) -> FloatArray:
        """Return the log likelihood ratio for each of STRENGTHS."""
        return (
            markers.log_ratios(scores, np.minimum(STRENGTHS * self.share, SHARES[-1]))
            + Agreement.between(scores, self.gebv).log_ratios(np.sqrt(STRENGTHS) * MODEL_SHARE * self.share)
            + self.other_trials(scores)
        )

    def other_trials(self, scores: pd.Series) -> FloatArray:
        """Return the part of that which comes from the same lines in other trials."""
        return Agreement.between(scores, self.elsewhere).log_ratios(np.sqrt(STRENGTHS) * self.elsewhere.std())

    def replicates(self, trial: Trial) -> FloatArray:
        """Return the same for the agreement between plots of one line."""
        return trial.replicate_ratios(np.minimum(STRENGTHS * self.alike, SHARES[-1]))

    def weigh(self, trial: Trial) -> FloatArray:
        """Weigh all of it. Replicates agree under a wrong list of entries too, so here they count only against."""
        return self.log_ratios(trial.scores, trial.markers) + np.minimum(self.replicates(trial), 0)


def bayes_factor(log_ratios: FloatArray) -> float:
    """Average over the strengths of signal, and return the log."""
    return float(special.logsumexp(log_ratios, b=STRENGTH_WEIGHTS))


def benefit_of_doubt(trial: Trial, among_all: Expectation) -> float:
    """Return the log odds that agreeing replicates and sister trials add, by ruling out most kinds of mix-up."""
    agreement = max(bayes_factor(among_all.replicates(trial) + among_all.other_trials(trial.scores)), 0)
    return float(agreement - np.logaddexp(np.log(1 - CONSISTENT_MIX_UPS), np.log(CONSISTENT_MIX_UPS) + agreement))


def prepare_trial(blues: pd.DataFrame, plots: pd.DataFrame, genotypes: Genotypes | None) -> Trial:
    """Score a trial's entries, and test their marker signal."""
    entries = blues if blues["is_check"].mean() > 0.5 else blues[~blues["is_check"]]
    scores = normal_scores(entries.set_index("line")["value"])
    markers = MarkerTest.of(genotypes, scores.index)
    own = plots[plots["line"].isin(scores.index)]
    return Trial(scores, plots, markers, markers.log_ratios(scores, SHARES), plot_scores(own).set_axis(own["line"]))


def expectation_for(trial: Trial, others: list[Trial], earlier: list[pd.Series], known: Known) -> Expectation:
    """Learn from the earlier trials' scores, and from the `others` of the same cycle."""
    history = known.verdicts.reindex(columns=HISTORY).to_numpy(float)
    seen = np.vstack([history, *([each.figures[name] for name in HISTORY] for each in others)])
    lines, typed, shares, agreements = seen.T
    share = _shrunk(shares, typed, USUAL_SHARE)
    alike = _shrunk(agreements, lines, REPLICATE_SHARE * share)
    scores = pd.concat([trial.scores[:0], *earlier, *(each.scores for each in others)])
    by_line = scores[scores.index.isin(trial.scores.index)].groupby(level=0)
    # The best linear predictor, if any two trials of a line correlate by `share`.
    return Expectation(share, alike, known.gebv, by_line.sum() * share / (1 + (by_line.size() - 1) * share))


def _shrunk(values: FloatArray, lines: FloatArray, prior: float) -> float:
    known = ~np.isnan(values)
    return float(np.average([prior, *values[known]], weights=[USUAL_SHARE_LINES, *lines[known]]))
