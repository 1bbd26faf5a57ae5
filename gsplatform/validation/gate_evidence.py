"""Likelihood ratios of "these values are genetic" to "these values have nothing to do with these names"."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import linalg, stats

from gsplatform.arrays import FloatArray
from gsplatform.markers.genotypes import Genotypes
from gsplatform.markers.relationship import kinship

FEWEST_PAIRS = 5
MOST_LINES, MOST_MARKERS = 1000, 5000
"""More would cost much and tell nothing new."""
SHARES = np.linspace(0, 0.95, 20)
NO_AGREEMENT = 0.1
"""How often an honest trial agrees with nothing else: an odd season, or unrelated material."""


def normal_scores(values: pd.Series) -> pd.Series:
    """Replace values by the normal quantiles of their ranks, so that no outlier decides."""
    return pd.Series(stats.norm.ppf(values.rank() / (len(values) + 1)), values.index)


@dataclass(frozen=True)
class MarkerTest:
    """The kinship of a trial's lines, less their mean, as eigenvalues of mean one and eigenvectors."""

    lines: pd.Index
    values: FloatArray
    vectors: FloatArray

    @classmethod
    def of(cls, genotypes: Genotypes | None, lines: pd.Index) -> Self:
        """Decompose the kinship of those lines that are genotyped."""
        nothing = cls(lines[:0], np.zeros(0), np.zeros((0, 0)))
        if genotypes is None or len(typed := lines.intersection(genotypes.lines).sort_values()) < FEWEST_PAIRS:
            return nothing
        typed = typed[_evenly(len(typed), MOST_LINES)]
        chosen = genotypes.select(typed)
        chosen = chosen.take(columns=chosen.markers.argsort()[_evenly(len(chosen.markers), MOST_MARKERS)])
        if not (chosen.calls >= 0).any():
            return nothing
        # Taking a constant off sets the mean's direction apart from other directions that markers do not span.
        values, vectors = linalg.eigh(kinship(chosen).to_numpy() - 1 / len(typed), driver="evd")
        values = np.maximum(values[1:], 0)
        return cls(typed, values / values.mean(), vectors[:, 1:]) if values.mean() > 1e-9 else nothing

    def log_ratios(self, scores: pd.Series, shares: FloatArray) -> FloatArray:
        """Return the log REML likelihood ratio of each share of variance for markers, against none."""
        squares = np.square(scores.to_numpy()[scores.index.get_indexer(self.lines)] @ self.vectors)
        if squares.sum() < 1e-9:
            return np.zeros(len(shares))
        variances = 1 + shares[:, None] * (self.values - 1)
        residual = (squares / variances).sum(axis=1) / squares.sum()
        return -(np.log(variances).sum(axis=1) + len(squares) * np.log(residual)) / 2


def _evenly(count: int, most: int) -> slice:
    return slice(None, None, -(-count // most) or 1)


@dataclass(frozen=True)
class Agreement:
    """The correlation of a trial's values with something that should predict them."""

    correlation: float
    lines: int

    @classmethod
    def between(cls, scores: pd.Series, predictor: pd.Series) -> Self:
        """Correlate on the lines that both have."""
        at = predictor.index.get_indexer(scores.index)
        both = np.column_stack([scores.to_numpy()[at >= 0], predictor.to_numpy(float)[at[at >= 0]]])
        if len(both) < FEWEST_PAIRS or (np.ptp(both, axis=0) < 1e-12).any():
            return cls(np.nan, 0)
        return cls(float(np.corrcoef(both.T)[0, 1]), len(both))

    def log_ratios(self, expected: FloatArray) -> FloatArray:
        """Return the log likelihood ratio of each true correlation against none, by Fisher's z."""
        if not self.lines:
            return np.zeros(len(expected))
        seen, true = np.arctanh(np.clip(self.correlation, -0.99, 0.99)), np.arctanh(np.minimum(expected, 0.9))
        ratios = (self.lines - 3) * (seen * true - true**2 / 2)
        return np.logaddexp(np.log(1 - NO_AGREEMENT) + ratios, np.log(NO_AGREEMENT))


def plot_scores(plots: pd.DataFrame) -> pd.Series:
    """Return the normal scores of a trial's plots, less their rep's mean."""
    scores = normal_scores(plots["value"])
    return scores - scores.groupby(plots["rep"], dropna=False).transform("mean")


def replicate_log_ratios(scores: pd.Series, lines: pd.Series, shares: FloatArray) -> FloatArray:
    """Return the log likelihood ratio of each correlation between plots of one line, against none."""
    codes, centred = pd.factorize(lines.to_numpy())[0], scores.to_numpy() - scores.to_numpy().mean()
    counts, total = np.bincount(codes), float(centred @ centred)
    means = np.bincount(codes, centred) / counts
    if total < 1e-9:
        return np.zeros(len(shares))
    between, variances = counts * means**2, 1 + shares[:, None] * (counts - 1)
    squares = max(total - between.sum(), 0) / (1 - shares) + (between / variances).sum(axis=1)
    determinants = (len(scores) - len(counts)) * np.log(1 - shares) + np.log(variances).sum(axis=1)
    return -(determinants + len(scores) * np.log(squares / total)) / 2
