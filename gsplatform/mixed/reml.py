"""Variance components by average-information REML (Gilmour, Thompson and Cullis 1995)."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy import linalg, optimize

from gsplatform.arrays import FloatArray
from gsplatform.mixed.equations import Equations, MixedModel, Solution

SMALLEST_SHARE = 1e-7
"""No variance falls below this share of the total, so the equations stay regular."""
NEGLIGIBLE_GAIN = 1e-6
INVISIBLE = 1e-5
MOST_ITERATIONS = 100
LARGEST_FALL = 30
MOST_HALVINGS = 12


@dataclass(frozen=True)
class RemlFit:
    """The solution at the REML estimates."""

    solution: Solution
    variances: dict[str, float]
    """The estimates, with those at the lower bound given as zero."""
    converged: bool


def fit_reml(model: MixedModel, *, start: Mapping[str, float] | None = None) -> RemlFit:
    """Maximise the restricted likelihood over non-negative variances."""
    equations = Equations(model)
    names = model.terms
    spreads = np.array([_spread(model, name) for name in names])
    total = _total_variance(model)
    floor = SMALLEST_SHARE * total / spreads
    even = total / len(names) / spreads
    given = np.array([(start or {}).get(name, np.nan) for name in names])
    values = np.maximum(np.where(np.isnan(given), even, given), floor)
    solution = Solution(equations, dict(zip(names, values, strict=True)))
    # The data say nothing of a term that is aliased with fixed effects. It stays as given, or else at zero.
    free = np.array([solution.trace(name) for name in names]) * even > INVISIBLE
    if not free.all():
        values = np.where(free | ~np.isnan(given), values, floor)
        solution = Solution(equations, dict(zip(names, values, strict=True)))
    converged, free_names = not free.any(), list(compress(names, free))
    for _ in range(MOST_ITERATIONS if free.any() else 0):
        step = np.zeros(len(names))
        step[free], gain = _newton_step(
            solution, free_names, values[free], np.maximum(floor, values / LARGEST_FALL)[free]
        )
        better = _ascend(solution, names, values, step)
        if better is not None:
            solution, values = better
        if better is None or gain < NEGLIGIBLE_GAIN:
            converged = gain < np.sqrt(NEGLIGIBLE_GAIN)
            break
    # The iterations stop once the likelihood is flat, which can be a little above the floor.
    estimates = np.where(values < 100 * floor, 0.0, values)
    return RemlFit(solution, dict(zip(names, map(float, estimates), strict=True)), converged)


def _spread(model: MixedModel, term: str) -> float:
    """Return the variance that one unit of a term adds to the average record."""
    if term in model.nested:
        return 1.0
    columns = model.crossed[term]
    return float((columns * columns).sum()) / columns.shape[0] or 1.0


def _total_variance(model: MixedModel) -> float:
    """Return the variance left by the fixed columns, which sets the scale of starts and floors."""
    records = np.arange(len(model.response))
    plain = MixedModel(model.response, records, np.zeros(len(records), bool), {"all": records}, model.fixed)
    residuals = Solution(Equations(plain), {"all": 1.0}).projected
    return float(np.var(residuals)) or float(np.var(model.response)) or 1.0


def _newton_step(
    solution: Solution, names: list[str], values: FloatArray, lowest: FloatArray
) -> tuple[FloatArray, float]:
    """Maximise the quadratic model of the likelihood above `lowest`; return the step and the gain foreseen."""
    variates = np.column_stack([solution.working_variate(name) for name in names])
    gradient = 0.5 * (solution.projected @ variates - np.array([solution.trace(name) for name in names]))
    information = 0.5 * variates.T @ solution.project(variates)
    units = np.sqrt(np.abs(information.diagonal()) + 1e-12 / np.square(values))
    # Terms that are aliased with each other make the information singular.
    curvatures, axes = linalg.eigh(information / units / units[:, None])
    roots, bound = np.sqrt(np.maximum(curvatures, 1e-6)), (lowest - values) * units
    root = roots[:, None] * axes.T
    target = axes.T @ (gradient / units) / roots - root @ bound
    step = (optimize.nnls(root, target, maxiter=100 * len(names))[0] + bound) / units
    step = np.maximum(step, lowest - values)
    return step, float(gradient @ step - 0.5 * step @ information @ step)


def _ascend(
    solution: Solution, names: list[str], values: FloatArray, step: FloatArray
) -> tuple[Solution, FloatArray] | None:
    for halvings in range(MOST_HALVINGS):
        moved = values + step / 2**halvings
        try:
            trial = Solution(solution.equations, dict(zip(names, moved, strict=True)))
        except linalg.LinAlgError:
            continue
        if trial.log_likelihood >= solution.log_likelihood:
            return trial, moved
    return None
