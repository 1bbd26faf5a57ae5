"""From observations to the problem that a genomic model solves, with trial effects left to be fitted in it.

A line's records split exactly into their weighted mean and the contrasts among them. The contrasts say
nothing about the line, only about trial effects; so do the means of lines that have no genotype.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse, special

from gsplatform.arrays import FloatArray, single_threaded
from gsplatform.mixed.equations import Equations, Solution, dense
from gsplatform.mixed.whitening import PlainProblem, whiten
from gsplatform.trials.across import fit_interactions, with_lines_fixed
from gsplatform.trials.observations import Observations

UNMARKED_SHARE = 0.5
"""The share of genetic variance that the weights assume markers to miss. It caps the weight of a check."""
LEAST_INTERACTION = 0.1
"""Line by trial variance, as a share of the genetic, below which a few linking lines are not believed."""
SCALE_POWER = 0.5


@dataclass(frozen=True)
class TrainingSet:
    """The genotyped lines that have data, in order of name, and their plain problem."""

    lines: pd.Index
    problem: PlainProblem


@single_threaded
def training_set(observations: Observations, genotyped: pd.Index) -> TrainingSet:
    """Weigh the observations, and reduce them to one number for each genotyped line."""
    if not observations.trials.any() and not observations.loadings.shape[1]:
        return _single_trial(observations.records, genotyped)
    level = float(observations.records["value"][observations.records["line"].isin(genotyped)].mean())
    observations = observations.within_budget(unbiased=False)
    observations = observations.rescaled(trial_scales(observations))
    records = observations.records
    fit = fit_interactions(observations)
    model, variances = fit.solution.equations.model, dict(fit.solution.variances)
    if "line by trial" in variances:
        variances["line by trial"] = max(variances["line by trial"], LEAST_INTERACTION * variances["line"])

    # Contrasts leave one trial effect in each connected set free, so all of them are put back.
    solution = Solution(Equations(with_lines_fixed(model)), variances)
    design = sparse.hstack([model.fixed, observations.loadings], format="csr")
    means, variance, rows = solution.group_means(design)
    information, scores = solution.normal_equations(design)
    information[np.diag_indices_from(information)] += np.arange(design.shape[1]) >= model.fixed.shape[1]

    names = records.groupby("line").size().index
    typed = names.isin(genotyped)
    if (entries := np.flatnonzero(~typed & ~model.fixed_groups)).size:
        more_information, more_scores = _from_untyped(
            means[entries], variance[entries] + variances["line"], rows[entries]
        )
        information, scores = information + more_information, scores + more_scores
    rows = dense(rows[np.flatnonzero(typed)])
    noise = variance[typed] + UNMARKED_SHARE * variances["line"]
    problem = whiten(means[typed], noise, rows, information=information, scores=scores)
    return TrainingSet(names[typed], problem.at_level(level))


def _single_trial(records: pd.DataFrame, genotyped: pd.Index) -> TrainingSet:
    records = records[records["line"].isin(genotyped)]
    weights = 1 / records["variance"]
    precision = weights.groupby(records["line"]).sum()
    means = (weights * records["value"]).groupby(records["line"]).sum() / precision
    noise = 1 / precision.to_numpy() + UNMARKED_SHARE * records["genetic_variance"].mean()
    level, ones = float(np.average(means, weights=1 / noise)), np.ones((len(means), 1))
    problem = whiten(means.to_numpy() - level, noise, ones, information=np.zeros((1, 1)), scores=np.zeros(1))
    return TrainingSet(means.index, problem.at_level(level))


def _from_untyped(means: FloatArray, variance: FloatArray, rows: sparse.csr_array) -> tuple[FloatArray, FloatArray]:
    """Return the normal equations from lines that are a random draw around a mean of their own."""
    weights = 1 / variance
    weighted, totals = sparse.diags_array(weights) @ rows, rows.T @ weights
    information = dense(rows.T @ weighted) - np.outer(totals, totals) / weights.sum()
    return information, weighted.T @ (means - np.average(means, weights=weights))


def trial_scales(observations: Observations) -> FloatArray:
    """Return, for each record, how widely its trial spreads genetic differences beside the average trial.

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
    scales = np.exp(SCALE_POWER * (posterior @ grid) / posterior.sum(axis=1))[trials]
    return scales / scales.mean()
