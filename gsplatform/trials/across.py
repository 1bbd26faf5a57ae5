"""The second stage: lines across trials, with the first stage's errors carried forward."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gsplatform.arrays import AnyArray, BoolArray, FloatArray, IntArray, Matrix, blocks, single_threaded
from gsplatform.mixed.equations import Equations, MixedModel, Solution, indicators
from gsplatform.mixed.reml import RemlFit, fit_reml
from gsplatform.trials.design import levels_of, same_partition
from gsplatform.trials.observations import Observations
from gsplatform.trials.single import cullis_heritability
from gsplatform.trials.spread import trial_spreads

ENOUGH_RECURRENCES = 30
NARROW_SPREAD = 0.5
UNREPLICATED = "error of unreplicated trials"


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
    _fixed: Solution

    def differences(self, lines: Sequence[str]) -> tuple[FloatArray, FloatArray]:
        """Return each line's BLUE less each other's, and the standard errors. NaN where no trials link the two.

        Lines of the same trials share errors, so these are smaller than their two `se` would suggest.
        """
        at = pd.Index(self.lines["line"]).get_indexer(lines)
        _, own, rows = self._fixed.group_means()
        shared = rows[at] @ self._fixed.effects_root
        covariance = np.diag(own[at]) + shared @ shared.T
        variance = covariance.diagonal() + covariance.diagonal()[:, None] - 2 * covariance
        blues, sets = (self.lines[name].to_numpy()[at] for name in ("blue", "connected_set"))
        linked = np.where(sets[:, None] == sets, 1, np.nan)
        return linked * (blues[:, None] - blues), linked * np.sqrt(np.maximum(variance, 0))


def cohorts_of(records: pd.DataFrame) -> IntArray:
    """Number each line by the cycle of its first record, in the order of `levels_of`."""
    return pd.factorize(records.groupby("line")["cycle"].first(), sort=True)[0]


def fit_interactions(observations: Observations) -> RemlFit:
    """Estimate the variance of lines and of each interaction that the data can tell from the others.

    Each cohort has a mean of its own. Genetic gain would otherwise pass for line by cycle.
    """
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
    known, borrowed = records["variance"].to_numpy(), records["borrowed"].to_numpy()
    # Where lines recur, the series shows the error of unreplicated trials better than any borrowed share.
    if borrowed.any() and _recurrences(lines[borrowed], observations.trials[borrowed]) >= ENOUGH_RECURRENCES:
        known = np.where(borrowed, 0.0, known)
        candidates[UNREPLICATED] = np.where(borrowed, np.arange(len(records)), -1)
    nested: dict[str, IntArray] = {}
    for name, levels in candidates.items():
        if not any(same_partition(levels, other) for other in nested.values()):
            nested[name] = levels
    checks = records.groupby("line")["is_check"].all().to_numpy()
    entry_records = np.bincount(observations.trials, ~checks[lines])
    cohorts = cohorts_of(records)[lines]
    return fit_reml(
        MixedModel(
            (records["value"] - records["value"].mean()).to_numpy(),
            groups=lines,
            fixed_groups=checks & (entry_records.sum() - np.count_nonzero(entry_records) >= 2),
            nested=nested,
            fixed=indicators(observations.trials),
            crossed={"cohort": indicators(cohorts)} if cohorts.any() else {},
            known_variance=known,
            known_loadings=observations.loadings,
        )
    )


def _recurrences(lines: IntArray, trials: IntArray) -> int:
    """Count the degrees of freedom that are left after lines and trials."""
    return len(lines) - len(np.unique(lines)) - len(np.unique(trials)) + 1


def with_lines_fixed(model: MixedModel) -> MixedModel:
    """Return the same model with a free mean for every line."""
    nested = {name: levels for name, levels in model.nested.items() if name != "line"}
    return replace(model, nested=nested, crossed={}, fixed_groups=np.ones_like(model.fixed_groups))


@single_threaded
def analyse_across(observations: Observations) -> AcrossTrials:
    """Return BLUEs, BLUPs, variance components and heritability over all the trials."""
    observations = observations.within_budget(unbiased=True)
    records, trials = observations.records, observations.trials
    unshown = _unshown_variance(observations)
    fit = fit_interactions(replace(observations, records=records.assign(variance=records["variance"] + unshown)))
    model, variances = fit.solution.equations.model, fit.solution.variances
    fixed = Solution(Equations(with_lines_fixed(model)), variances)
    random = Solution(Equations(replace(model, fixed_groups=np.zeros_like(model.fixed_groups))), variances)
    counts, centre = records.groupby("line").size(), records["value"].mean()
    lines = pd.DataFrame({"line": counts.index, **_blues(fixed, trials), **_blups(random), "trials": counts.to_numpy()})
    lines[["blue", "blup"]] += centre

    effects = random.effects * ~_cohort_columns(random)
    level = random.equations.design @ (effects * ~random.equations.is_random)
    shared = random.equations.design @ effects - level
    adjusted = records.assign(value=records["value"] - shared, level=centre + level)

    genetic = fit.variances["line"]
    entry_mean = genetic / (genetic + float(fixed.group_means()[1][~model.fixed_groups].mean()))
    known = np.asarray(model.known_variance) > 0
    components = fit.variances | ({"error": float(records["variance"][known].mean())} if known.any() else {})
    if "line by trial" in components:
        name = "line by trial" if known.any() else "line by trial and error"
        components[name] = components.pop("line by trial") + float(unshown.mean())
    return AcrossTrials(lines, adjusted, components, cullis_heritability(fit), entry_mean, fit.converged, fixed)


def _blues(fixed: Solution, trials: IntArray) -> dict[str, AnyArray]:
    """Set each line at the average of the trials that it is connected to, which is always estimable."""
    lines = fixed.equations.model.groups
    sets, line_sets = _connected_sets(lines, trials), np.zeros(lines.max() + 1, np.intp)
    line_sets[lines] = sets[trials]
    (means, variance, rows), averages = fixed.group_means(), _trial_averages(fixed, sets)
    return {
        "blue": means - rows @ fixed.effects + (averages @ fixed.effects)[line_sets],
        "se": np.sqrt(variance + _error_variance(fixed, rows, averages, line_sets)),
        "connected_set": line_sets + 1,
    }


def _blups(random: Solution) -> dict[str, AnyArray]:
    """Shrink each line towards its cohort, and set it at the average of all trials."""
    means, total, rows = random.group_means()
    trust = random.variances["line"] / total
    coefficients = sparse.diags_array(trust) @ rows - rows @ sparse.diags_array(_cohort_columns(random).astype(float))
    everywhere = _trial_averages(random, np.zeros(random.equations.model.fixed.shape[1], np.intp))
    unknown_effects = _error_variance(random, coefficients, 0 * everywhere, np.zeros(len(means), np.intp))
    return {
        "blup": trust * means - coefficients @ random.effects + everywhere @ random.effects,
        "blup_se": np.sqrt(random.variances["line"] * (1 - trust) + unknown_effects),
    }


def _cohort_columns(solution: Solution) -> BoolArray:
    chosen = np.zeros(len(solution.effects), bool)
    chosen[solution.equations.columns.get("cohort", slice(0))] = True
    return chosen


def _unshown_variance(observations: Observations) -> FloatArray:
    """Return the genetic variance that each record's trial fails to show.

    A trial that shrinks all differences has small errors too, and would otherwise outweigh the informative ones.
    """
    records, spreads = observations.records, trial_spreads(observations)
    usual = np.sqrt(records["genetic_variance"]).mean()
    return np.square(usual * np.maximum(1 - spreads / NARROW_SPREAD, 0)) * ~records["borrowed"].to_numpy()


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
