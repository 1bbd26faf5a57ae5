"""Bayesian regression on arrays: priors from the data's variance, several chains, and runs until they have mixed.

The priors are those of Perez and de los Campos (2014): at their modes, features explain half of the variance.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numba import config

from gsplatform.arrays import AnyArray, FloatArray, blocks
from gsplatform.mixed.convergence import Mixing
from gsplatform.mixed.gibbs import LAPLACE, NORMAL, PRIOR_FREEDOM, STUDENT, Prior, run_chain
from gsplatform.mixed.sweep import pack

Slab: TypeAlias = Literal["normal", "student", "laplace"]
SLABS = {"normal": NORMAL, "student": STUDENT, "laplace": LAPLACE}
FIRST_ITERATIONS = 4000
EXTENSIONS = 4
WELL_MIXED = Mixing(r_hat=1.03, effective_sample_size=100)
TRACED_DRAWS = 1000
STRIDE = 64
"""Iterations in one compiled call. Each computes its single-precision residuals afresh, and Ctrl+C acts between."""


@dataclass(frozen=True)
class Posterior:
    """Posterior means, over all chains."""

    effects: FloatArray
    squared_effects: FloatArray
    fitted_variance: float
    """The fitted values' sum of squares, over the degrees of freedom."""
    residual_variance: float
    pi: float
    """The probability that an effect is zero."""
    pi_mixing: Mixing
    mixing: Mixing
    """The worst of the fitted values and the two variances."""
    iterations: int


def sample(
    features: AnyArray,
    response: FloatArray,
    *,
    freedom: int,
    other_squares: float = 0.0,
    slab: Slab = "normal",
    pi: float = 0.0,
    pi_weight: float = 2.0,
    iterations: int | None = None,
    burn_in: int | None = None,
    chains: int = 2,
    seed: int = 1,
) -> Posterior:
    """Sample the effects in response = effects @ features + white noise. Each feature is a row, and must vary.

    `pi` is the prior mean of the probability that an effect is zero, worth `pi_weight` observed effects.
    `iterations` includes the burn-in, by default a quarter. Without it, chains go on until they have mixed.
    """
    unit = np.sqrt((response @ response + other_squares) / freedom)
    data = pack(features, response / unit, other_squares / unit**2, freedom)
    spread, count = float(data.squares.sum()) / freedom, len(features)
    half = (PRIOR_FREEDOM + 2) / 2
    scale = 2 * spread if slab == "laplace" else half / spread / (1 - pi)
    prior = Prior(SLABS[slab], scale, half, float((1 - pi) * pi_weight), float(pi * pi_weight))
    generators = np.random.default_rng(seed).spawn(chains)
    walkers = [(rng, _start(rng, prior, spread, count, (at + 0.5) / chains)) for at, rng in enumerate(generators)]

    def advance(steps: int) -> tuple[FloatArray, FloatArray, AnyArray]:
        """Return the effects' two moments, and each chain's states and thinned fitted values."""
        thinning, sums, states, fits = -(-steps // TRACED_DRAWS), np.zeros((2, count)), [], []
        with ThreadPoolExecutor(min(chains, config.NUMBA_NUM_THREADS)) as pool:  # type: ignore[attr-defined]
            for part in blocks(steps, 1, STRIDE):
                jobs = [
                    pool.submit(run_chain, rng, prior, data, *start, part.stop - part.start) for rng, start in walkers
                ]
                added, walked, fitted = zip(*(job.result() for job in jobs), strict=True)
                sums += np.sum(added, axis=0)
                states.append(np.array(walked))
                fits.append(np.array([each[-part.start % thinning :: thinning] for each in fitted]))
        return sums / steps / chains, np.concatenate(states, axis=1), np.concatenate(fits, axis=1)

    total = iterations or max(FIRST_ITERATIONS, 2 * (burn_in or 0))
    done = total // 4 if burn_in is None else burn_in
    if done:
        advance(done)
    for _ in range(1 if iterations else 1 + EXTENSIONS):
        (means, squares), states, fits = advance(total - done)
        explained = np.einsum("cdi,cdi->cd", fits, fits).astype(float) / freedom
        mixing = Mixing.worst(fits, explained, states[..., 0])
        done, total = total, 2 * total
        if mixing.r_hat < WELL_MIXED.r_hat and mixing.effective_sample_size > WELL_MIXED.effective_sample_size:
            break
    variances = float(explained.mean() * unit**2), float(states[..., 0].mean() * unit**2)
    shares = states[..., 2]
    return Posterior(
        means * unit, squares * unit**2, *variances, 1 - float(shares.mean()), Mixing.of(shares), mixing, done
    )


def _start(
    rng: np.random.Generator, prior: Prior, spread: float, count: int, place: float
) -> tuple[FloatArray, FloatArray]:
    """Return a state and effects. From `place` 0 to 1, heritability and the share of effects go from low to high."""
    share = 1.0
    if prior.count_out:
        weight = prior.count_in + prior.count_out
        # A chain finds a few large effects far sooner from below than from above.
        share = prior.count_in / weight * min(1.0, 20 / count) ** ((1 - place) * count / (count + weight))
    variance = place / spread / share
    scale = {NORMAL: variance, STUDENT: variance * (PRIOR_FREEDOM - 2), LAPLACE: variance / 2}[prior.slab]
    return np.array([1 - place, scale, share]), rng.normal(0, np.sqrt(variance), count) * (rng.random(count) < share)
