"""A few large effects among many candidates: the sum of single effects (Wang et al. 2020), on whitened data."""

import numpy as np
from scipy import special

from gsplatform.arrays import FloatArray

SINGLE_EFFECTS = 5
PRIOR_OF_NONE = 0.5
"""For each single effect, the prior probability that it is absent."""
SIZES = np.array([0.01, 0.03, 0.1, 0.3])
"""Equally likely prior variances of an effect, as shares of the genetic variance."""
MOST_SWEEPS = 20


def single_effects(
    information: FloatArray, scores: FloatArray, genetic_variance: float, candidates: int
) -> tuple[FloatArray, FloatArray]:
    """Return the posterior mean and covariance of some effects, given their normal equations at unit error.

    They are the most promising of `candidates`. The others are taken to have no evidence for them.
    """
    prior = SIZES[:, None] * genetic_variance
    variance = 1 / (information.diagonal() + 1 / prior)
    log_odds = np.log(variance / prior) / 2 + np.log((1 - PRIOR_OF_NONE) / PRIOR_OF_NONE / len(SIZES) / candidates)
    means, squares = np.zeros((2, SINGLE_EFFECTS, len(scores)))
    left = scores.copy()
    for _ in range(MOST_SWEEPS):
        before = left
        for at in range(SINGLE_EFFECTS):
            own = left + information @ means[at]
            odds = log_odds + np.square(own) * variance / 2
            chance = np.exp(odds - np.logaddexp(special.logsumexp(odds), 0))
            means[at] = (chance * variance).sum(axis=0) * own
            squares[at] = (chance * (variance + np.square(variance * own))).sum(axis=0)
            left = own - information @ means[at]
        if (np.square(left - before) * variance[-1]).max() < 1e-4:
            break
    return means.sum(axis=0), np.diag(squares.sum(axis=0)) - means.T @ means
