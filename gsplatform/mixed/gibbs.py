"""The compiled Gibbs sampler of the Bayesian regressions: response = effects @ features + white noise.

Every prior is a normal one given each effect's variance, and those variances are all proportional to one scale.
"""

# mypy: disable-error-code="untyped-decorator"
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.random import Generator

from gsplatform.arrays import AnyArray, FloatArray
from gsplatform.mixed.sweep import Data, residuals_of, sweep

NORMAL, STUDENT, LAPLACE = range(3)
PRIOR_FREEDOM = 5.0
GAMMA_SHAPE = 1.1


class Prior(NamedTuple):
    """The distribution of the effects that are not zero, and a beta prior for their share if it is below 1."""

    slab: int
    scale: float
    """Of the inverse chi-square for a normal slab. Otherwise the mode of the gamma prior of the slab's parameter."""
    residual_scale: float
    count_in: float
    count_out: float


@njit(cache=True, fastmath=True)
def _dot(left: AnyArray, right: AnyArray) -> float:
    total = np.float32(0)
    for at in range(len(left)):
        total += left[at] * right[at]
    return np.float64(total)


@njit(cache=True, fastmath=True)
def _tally(effects: FloatArray) -> tuple[int, float]:
    used, squares = 0, 0.0
    for at in range(len(effects)):
        used += effects[at] != 0
        squares += effects[at] ** 2
    return used, squares


@njit(cache=True)
def _draw_variances(
    rng: Generator, prior: Prior, effects: FloatArray, scale: float, noise: float, variances: FloatArray
) -> float:
    """Draw each effect's variance, and return a new scale."""
    used, squares = _tally(effects)
    if prior.slab == NORMAL:
        scale = (prior.scale + squares) / rng.chisquare(PRIOR_FREEDOM + used)
        variances[:] = scale
        return scale
    rate = (GAMMA_SHAPE - 1) / prior.scale
    if prior.slab == LAPLACE:
        for at in range(len(effects)):
            variances[at] = _laplace_variance(rng, abs(effects[at]), scale)
        return (rate * noise + variances.sum() / 2) / rng.standard_gamma(GAMMA_SHAPE + len(effects))
    for used_at in np.flatnonzero(effects):
        variances[used_at] = (scale + effects[used_at] ** 2) / rng.chisquare(PRIOR_FREEDOM + 1)
        rate += 0.5 / variances[used_at]
    scale = rng.standard_gamma(GAMMA_SHAPE + used * PRIOR_FREEDOM / 2) / rate
    for unused_at in np.flatnonzero(effects == 0):
        variances[unused_at] = scale / rng.chisquare(PRIOR_FREEDOM)
    return scale


@njit(cache=True)
def _laplace_variance(rng: Generator, size: float, scale: float) -> float:
    """Return the reciprocal of an inverse Gaussian draw, in a form that holds as the effect goes to zero."""
    centre, spread = size * np.sqrt(scale), scale * rng.standard_normal() ** 2 / 2
    root = centre + spread + np.sqrt(spread * (spread + 2 * centre))
    return root if rng.random() * (root + centre) <= root else centre**2 / root


@njit(cache=True)
def _draw_noise(rng: Generator, prior: Prior, squares: float, freedom: float, scale: float, noise: float) -> float:
    if prior.slab != LAPLACE:
        return (prior.residual_scale + squares) / rng.chisquare(PRIOR_FREEDOM + freedom)
    # The LASSO's penalty is the noise over the scale, so that its prior has a say in the noise.
    proposed = (prior.residual_scale + squares) / rng.chisquare(PRIOR_FREEDOM + freedom - 2 * GAMMA_SHAPE)
    cost = (GAMMA_SHAPE - 1) / prior.scale * (proposed - noise) / scale
    return proposed if rng.standard_exponential() > cost else noise


@njit(cache=True)
def _draw_stretch(
    rng: Generator, prior: Prior, fitted: AnyArray, response: AnyArray, scale: float, noise: float
) -> float:
    """Return a factor for all effects and their standard deviations at once (Liu and Sabatti 2000).

    Given thousands of effects their scale can hardly move, and without this step it mixes slowly.
    """
    length = _dot(fitted, fitted)
    if length <= 0:
        return 1.0
    factor = _dot(fitted, response) / length + np.sqrt(noise / length) * rng.standard_normal()
    if factor <= 0:
        return 1.0
    rate, log_change = (GAMMA_SHAPE - 1) / prior.scale, 2 * np.log(factor)
    if prior.slab == NORMAL:
        cost = PRIOR_FREEDOM / 2 * log_change + prior.scale / (2 * scale) * (factor**-2 - 1)
    elif prior.slab == STUDENT:
        cost = -GAMMA_SHAPE * log_change + rate * scale * (factor**2 - 1)
    else:
        cost = GAMMA_SHAPE * log_change + rate * noise / scale * (factor**-2 - 1)
    return factor if rng.standard_exponential() > cost + np.log(factor) else 1.0


@njit(cache=True, nogil=True, fastmath=True)
def run_chain(
    rng: Generator, prior: Prior, data: Data, state: FloatArray, effects: FloatArray, iterations: int
) -> tuple[FloatArray, FloatArray, AnyArray]:
    """Go on from `effects` and `state` (noise, scale, share of effects that are not zero), which are updated.

    Return the sums of the effects and of their squares, and each iteration's state and fitted values.
    """
    response, noise, scale, share = data.response, state[0], state[1], state[2]
    variances, residuals, sums = np.empty(len(effects)), residuals_of(data, effects), np.zeros((2, len(effects)))
    states, fits = np.empty((iterations, len(state))), np.empty((iterations, len(response)), np.float32)
    for iteration in range(iterations):
        scale = _draw_variances(rng, prior, effects, scale, noise, variances)
        sweep(rng, data, variances, noise, share, effects, residuals)
        if prior.count_out > 0:
            used = _tally(effects)[0]
            share = rng.beta(prior.count_in + used, prior.count_out + len(effects) - used)
            share = min(max(share, 1e-12), 1 - 1e-12)
        fitted = fits[iteration]
        for at in range(len(fitted)):
            fitted[at] = response[at] - residuals[at]
        factor = _draw_stretch(rng, prior, fitted, response, scale, noise)
        scale *= factor**2
        for at in range(len(fitted)):
            fitted[at] *= factor
            residuals[at] = response[at] - fitted[at]
        for at in range(len(effects)):
            effects[at] *= factor
            sums[0, at] += effects[at]
            sums[1, at] += effects[at] ** 2
        noise = _draw_noise(rng, prior, _dot(residuals, residuals) + data.other_squares, data.freedom, scale, noise)
        states[iteration, 0], states[iteration, 1], states[iteration, 2] = noise, scale, share
        state[0], state[1], state[2] = noise, scale, share
    return sums, states, fits
