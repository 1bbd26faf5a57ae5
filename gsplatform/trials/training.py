"""From observations to the problem that a genomic model solves, with trial effects left to be fitted in it.

A line's records split exactly into their weighted mean and the contrasts among them. The contrasts say
nothing about the line, only about trial effects; so do the means of lines that have no genotype.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from gsplatform.arrays import FloatArray, single_threaded
from gsplatform.mixed.equations import Equations, Solution, dense, indicators
from gsplatform.mixed.whitening import PlainProblem, whiten
from gsplatform.trials.across import cohorts_of, fit_interactions, with_lines_fixed
from gsplatform.trials.observations import Observations
from gsplatform.trials.spread import trial_spreads

UNMARKED_SHARE = 0.5
"""The share of genetic variance that the weights assume markers to miss. It caps the weight of a check."""
LEAST_INTERACTION = 0.1
"""Line by trial variance, as a share of the genetic, below which a few linking lines are not believed."""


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
    observations = observations.rescaled(trial_spreads(observations))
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
        untyped = means[entries], variance[entries] + variances["line"], rows[entries]
        cohorts = dense(indicators(cohorts_of(records)[entries])) * np.sqrt(variances.get("cohort", 0.0))
        more_information, more_scores = _from_untyped(*untyped, cohorts)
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


def _from_untyped(
    means: FloatArray, variance: FloatArray, rows: sparse.csr_array, cohorts: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the normal equations from lines that are a random draw around their cohorts' means."""
    own = np.column_stack([np.ones(len(means)), cohorts])
    weighted, own_weighted = sparse.diags_array(1 / variance) @ rows, own / variance[:, None]
    shared = weighted.T @ own
    absorbed = np.linalg.solve(own.T @ own_weighted + np.diag(np.arange(own.shape[1]) > 0), shared.T).T
    return dense(rows.T @ weighted) - absorbed @ shared.T, weighted.T @ means - absorbed @ (own_weighted.T @ means)
