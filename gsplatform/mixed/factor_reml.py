"""The variances of the factor model, by REML with weak priors.

Sparse testing leaves many pairs of environments with few lines in common. The priors say that an environment is like
the others, whatever they are like, until its own data say otherwise. All is in units of each environment's own spread.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from gsplatform.arrays import FloatArray
from gsplatform.mixed.ascent import ascend
from gsplatform.mixed.factors import FactorSolution, FactorVariances
from gsplatform.mixed.margins import Margin, response_correlations

LOADING_SPREAD = 0.3
"""The prior standard deviation of loadings: the first factor's around their mean, and the others' around zero."""
USUAL_SPECIFIC, USUAL_NOISE, USUAL_UNMARKED = 0.1, 0.4, 0.1
LOG_SPREAD = 1.0
"""The prior standard deviation of log variances among environments, and of the unmarked one."""
LEVEL_SPREAD = 2.0
"""And that of their average around the usual value."""
TOLERANCE = 0.01


def _alike(count: int, among: float, level: float) -> FloatArray:
    """Return the precision of values that scatter around a common level."""
    return linalg.inv(among**2 * np.eye(count) + level**2)


def prior(count: int, factors: int) -> tuple[FloatArray, FloatArray]:
    """Return the centre and precision of the normal prior on loadings and log variances."""
    first = np.diag(np.arange(factors) == 0).astype(float)
    loadings = np.kron(_alike(count, LOADING_SPREAD, 1.0), first)
    loadings += np.kron(np.eye(count), np.eye(factors) - first) / LOADING_SPREAD**2
    logs = _alike(count, LOG_SPREAD, LEVEL_SPREAD)
    usual = np.repeat(np.log([USUAL_SPECIFIC, USUAL_NOISE, USUAL_UNMARKED]), [count, count, 1])
    return np.pad(usual, (count * factors, 0)), linalg.block_diag(loadings, logs, logs, LOG_SPREAD**-2)


@dataclass(frozen=True, eq=False)
class FactorPoint:
    """The solution at some distance from the prior's centre."""

    solution: FactorSolution
    distance: FloatArray
    precision: FloatArray
    chain: FloatArray
    """The derivatives of the solution's own parameters (rows) by those searched."""

    @property
    def _beyond(self) -> FloatArray:
        pairs = zip(self.solution.margins, self.solution.variances.noise, strict=True)
        return np.array([margin.beyond_rows(noise) for margin, noise in pairs]).T

    @property
    def height(self) -> float:
        penalty = self.distance @ self.precision @ self.distance / 2
        return self.solution.log_likelihood + float(self._beyond[0].sum() - penalty)

    def slopes(self) -> tuple[FloatArray, FloatArray]:
        (gradient, information), noise = self.solution.slopes(), self.solution.variances.noise
        places = np.arange(len(gradient))[-len(noise) - 1 : -1]
        gradient[places] += self._beyond[1] * noise
        information[places, places] += self._beyond[2] * np.square(noise)
        gradient, information = gradient @ self.chain, self.chain.T @ information @ self.chain
        return gradient - self.precision @ self.distance, information + self.precision


def fit_factors(margins: Sequence[Margin], kinship: FloatArray, factors: int) -> tuple[FactorSolution, bool]:
    """Return the solution at the most probable variances, and whether the search for them converged."""
    count, own = len(margins), float(kinship.diagonal().mean()) or 1.0
    noise = np.array([each.noise_unit for each in margins])
    genetic = np.array([each.genetic_unit(own) for each in margins])
    centre, precision = prior(count, factors)

    def evaluate(position: FloatArray) -> FactorPoint:
        shares = np.exp(position[count * factors :])
        # The prior is on whole loadings. Else it could be met by moving variance to the unmarked part.
        marked = 1 / (1 + shares[-1])
        units = genetic * np.sqrt(marked)
        loadings = position[: count * factors].reshape(count, -1) * units[:, None]
        variances = FactorVariances(
            loadings, shares[:count] * genetic**2, shares[count:-1] * noise**2, shares[-1] * own
        )
        chain = np.diag(np.concatenate([np.repeat(units, factors), np.ones(2 * count + 1)]))
        chain[: count * factors, -1] = (marked - 1) * loadings.ravel() / 2
        return FactorPoint(FactorSolution(margins, kinship, variances), position - centre, precision, chain)

    start = centre.copy()
    start[: count * factors] = _first_loadings(margins, len(kinship), factors).ravel()
    top, converged = ascend(evaluate, start, tolerance=TOLERANCE)
    return top.solution, converged


def _first_loadings(margins: Sequence[Margin], lines: int, factors: int) -> FloatArray:
    # The constant breaks ties between environments that share no lines.
    values, axes = linalg.eigh(response_correlations(margins, lines) + 0.05)
    loadings = (axes * np.sqrt(np.maximum(values - 0.7, 0.05)))[:, ::-1][:, :factors]
    return loadings * np.where(loadings.sum(axis=0) < 0, -1, 1)
