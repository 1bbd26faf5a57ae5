"""How widely each trial spreads genetic differences. A nursery with little disease hardly spreads them at all."""

import numpy as np
from scipy import special

from gsplatform.arrays import FloatArray
from gsplatform.trials.observations import Observations


def trial_spreads(observations: Observations) -> FloatArray:
    """Return, for each record, its trial's genetic standard deviation over that of the average trial.

    Log genetic variances are taken to be normal across trials, and each is shrunk to their common mean
    by its own precision (empirical Bayes, on a grid).
    """
    records, trials = observations.records, observations.trials
    facts = records.groupby(trials).agg(
        genetic=("genetic_variance", "first"), error=("variance", "mean"), lines=("line", "size")
    )
    genetic, error, lines = facts.to_numpy().T[:, :, None]
    if len(facts) < 2 or not genetic.any():
        return np.ones(len(records))
    grid = np.log(genetic.mean()) + np.linspace(-8, 4, 121)
    expected = np.exp(grid) + error
    likelihood = -0.5 * (lines - 1) * (np.log(expected) + (genetic + error) / expected)
    centres, spreads = (axis.reshape(-1, 1) for axis in np.meshgrid(grid[::2], np.geomspace(0.15, 3, 12)))
    priors = special.softmax(-0.5 * np.square((grid - centres) / spreads), axis=1)
    likelihood = special.softmax(likelihood, axis=1)
    evidence = np.log(likelihood @ priors.T + 1e-300)
    posterior = likelihood * priors[evidence.sum(axis=0).argmax()] + 1e-300
    scales = np.exp(0.5 * (posterior @ grid) / posterior.sum(axis=1))[trials]
    return scales / scales.mean()
