"""The second stage: lines across trials, with the first stage's errors carried forward."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gsplatform.arrays import FloatArray, IntArray, Matrix, blocks, single_threaded
from gsplatform.mixed.equations import Equations, MixedModel, Solution, indicators
from gsplatform.mixed.reml import RemlFit, fit_reml
from gsplatform.trials.design import levels_of
from gsplatform.trials.observations import Observations
from gsplatform.trials.single import cullis_heritability


@dataclass(frozen=True)
class AcrossTrials:
    """BLUEs compare lines only within a connected set of trials."""

    lines: pd.DataFrame
    """line, blue, se, blup, blup_se, trials, connected_set"""
    records: pd.DataFrame
    """The observations less the errors that lines share, with the `level` of each one's trial."""
    variances: dict[str, float]
    heritability: float
    entry_mean_heritability: float
    converged: bool


def fit_interactions(observations: Observations) -> RemlFit:
    """Estimate the variance of lines and of each interaction that the data can tell from the others."""
    records = observations.records
    lines = levels_of(records, "line")
    # A trial with no location is taken to be at one of its own.
    sites = records.assign(site=records["location"].where(records["location"] != "", observations.trials))
    candidates = {
        "line": lines,
        "line by trial": np.arange(len(records)),
        "line by location": levels_of(sites.astype({"site": "str"}), "line", "site"),
        "line by cycle": levels_of(records, "line", "cycle"),
    }
    nested: dict[str, IntArray] = {}
    for name, levels in candidates.items():
        if not any(np.array_equal(pd.factorize(levels)[0], pd.factorize(other)[0]) for other in nested.values()):
            nested[name] = levels
    checks = records.groupby("line")["is_check"].all().to_numpy()
    entry_records = np.bincount(observations.trials, ~checks[lines])
    return fit_reml(
        MixedModel(
            (records["value"] - records["value"].mean()).to_numpy(),
            groups=lines,
            fixed_groups=checks & (entry_records.sum() - np.count_nonzero(entry_records) >= 2),
            nested=nested,
            fixed=indicators(observations.trials),
            known_variance=records["variance"].to_numpy(),
            known_loadings=observations.loadings,
        )
    )


def with_lines_fixed(model: MixedModel) -> MixedModel:
    """Return the same model with a free mean for every line."""
    nested = {name: levels for name, levels in model.nested.items() if name != "line"}
    return replace(model, nested=nested, fixed_groups=np.ones_like(model.fixed_groups))


@single_threaded
def analyse_across(observations: Observations) -> AcrossTrials:
    """Return BLUEs, BLUPs, variance components and heritability over all the trials."""
    observations = observations.within_budget(unbiased=True)
    records, trials = observations.records, observations.trials
    fit = fit_interactions(observations)
    model, variances = fit.solution.equations.model, fit.solution.variances
    sets = _connected_sets(model.groups, trials)
    line_sets = np.zeros(len(model.fixed_groups), np.intp)
    line_sets[model.groups] = sets[trials]

    fixed = Solution(Equations(with_lines_fixed(model)), variances)
    means, variance, rows = fixed.group_means()
    # Each line is set at the average of the trials that it is connected to, which is always estimable.
    averages = _trial_averages(fixed, sets)
    blue = means - rows @ fixed.effects + (averages @ fixed.effects)[line_sets]
    se = np.sqrt(variance + _error_variance(fixed, rows, averages, line_sets))

    random = Solution(Equations(replace(model, fixed_groups=np.zeros_like(model.fixed_groups))), variances)
    means, total, rows = random.group_means()
    trust, everywhere = variances["line"] / total, _trial_averages(random, np.zeros_like(sets))
    blup = trust * (means - rows @ random.effects) + everywhere @ random.effects
    unknown_trials = _error_variance(random, rows, 0 * everywhere, np.zeros_like(line_sets))
    blup_se = np.sqrt(variances["line"] * (1 - trust) + trust**2 * unknown_trials)

    counts, centre = records.groupby("line").size(), records["value"].mean()
    columns = {"blue": centre + blue, "se": se, "blup": centre + blup, "blup_se": blup_se}
    lines = pd.DataFrame({"line": counts.index, **columns, "trials": counts.to_numpy(), "connected_set": line_sets + 1})
    genetic = fit.variances["line"]
    entry_mean = genetic / (genetic + float(variance[~model.fixed_groups].mean()))
    error = {"error": float(records["variance"].mean())}
    trial_columns = len(random.equations.estimable)
    level = random.equations.design[:, :trial_columns] @ random.effects[:trial_columns]
    shared = random.equations.design @ random.effects - level
    records = records.assign(value=records["value"] - shared, level=centre + level)
    return AcrossTrials(lines, records, fit.variances | error, cullis_heritability(fit), entry_mean, fit.converged)


def _connected_sets(lines: IntArray, trials: IntArray) -> IntArray:
    """Number the sets of trials that are linked by shared lines, the one with most records first."""
    incidence = indicators(lines).T @ indicators(trials)
    _, sets = connected_components(incidence.T @ incidence, directed=False)
    return np.argsort(np.argsort(-np.bincount(sets[trials]), kind="stable"))[sets]


def _trial_averages(solution: Solution, sets: IntArray) -> FloatArray:
    """Return, for each set of trials, the row of coefficients that averages their effects."""
    shares = indicators(sets).toarray().T / np.bincount(sets)[:, None]
    estimable = solution.equations.estimable
    return np.pad(shares[:, estimable], ((0, 0), (0, len(solution.effects) - len(estimable))))


def _error_variance(solution: Solution, rows: Matrix, averages: FloatArray, sets: IntArray) -> FloatArray:
    """Return the error variance of each row, less its set's average, times the effects."""
    root, rows = solution.effects_root, sparse.csr_array(rows)
    shifts = averages @ root
    return np.concatenate(
        [np.square(rows[part] @ root - shifts[sets[part]]).sum(axis=1) for part in blocks(*rows.shape)]
    )
