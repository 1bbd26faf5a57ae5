"""What an honest trial should look like, given the trusted ones, and how far a trial does."""

from dataclasses import dataclass, field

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

STRENGTHS, STRENGTH_WEIGHTS = np.array([0.3, 0.6, 1.0, 1.6]), np.array([0.05, 0.25, 0.45, 0.25])
"""How an honest trial's signal compares with the trait's usual one, and how often."""
CONSISTENT_MIX_UPS = 0.25
"""The share of mix-ups that give every plot of a line the same wrong name."""
USUAL_SHARE, USUAL_SHARE_LINES = 0.25, 100
"""The share of variance that markers explain before a trait has a history, and how many lines that belief is worth."""
MODEL_SHARE, REPLICATE_SHARE = 0.75, 0.75
"""The correlations expected with the model's predictions and between plots of a line, as multiples of that share."""


@dataclass(frozen=True)
class Known:
    """What was known of the trait before the cycle, from the trials and the model in use."""

    blues: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["cycle", "trial", "line", "value"]))
    verdicts: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["n_genotyped", "marker_share"]))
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


@dataclass(frozen=True)
class Expectation:
    """What an honest trial should look like, given the trusted ones."""

    share: float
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
        plots = trial.plots[trial.plots["line"].isin(trial.scores.index)]
        alike = np.minimum(STRENGTHS * REPLICATE_SHARE * self.share, SHARES[-1])
        return replicate_log_ratios(plot_scores(plots), plots["line"], alike)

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
    return Trial(scores, plots, markers, markers.log_ratios(scores, SHARES))


def expectation_for(trial: Trial, others: list[Trial], earlier: list[pd.Series], known: Known) -> Expectation:
    """Learn from the earlier trials' scores, and from the `others` of the same cycle."""
    history = known.verdicts.dropna(subset="marker_share")
    lines = [USUAL_SHARE_LINES, *history["n_genotyped"], *(len(each.markers.lines) for each in others)]
    shares = [USUAL_SHARE, *history["marker_share"], *(SHARES[each.marker_ratios.argmax()] for each in others)]
    share = float(np.average(shares, weights=lines))
    scores = pd.concat([trial.scores[:0], *earlier, *(each.scores for each in others)])
    by_line = scores[scores.index.isin(trial.scores.index)].groupby(level=0)
    # The best linear predictor, if any two trials of a line correlate by `share`.
    return Expectation(share, known.gebv, by_line.sum() * share / (1 + (by_line.size() - 1) * share))
