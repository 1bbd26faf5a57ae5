"""The compiled sweep of a Gibbs sampler over the effects of a regression, where nearly all of its time goes.

Memory and conversions limit its speed, so a feature takes 16 bits for each observation, two to a 32-bit word.
The word as it is gives the value in the first half of the row, and shifted left, the value in the second half.
"""

# mypy: disable-error-code="untyped-decorator"
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.random import Generator
from scipy import linalg

from gsplatform.arrays import AnyArray, FloatArray, blocks

VECTOR = 64
"""Rows are padded to a multiple of this, so that the loops have no scalar tail."""
LARGEST_CODE = 32_000


class Data(NamedTuple):
    """A regression whose features are rows of words times their units."""

    words: AnyArray
    units: FloatArray
    squares: FloatArray
    response: AnyArray
    other_squares: float
    freedom: float


def pack(features: AnyArray, response: FloatArray, other_squares: float, freedom: int) -> Data:
    """Take features as rows. Where observations far outnumber them, an equivalent triangle takes their place."""
    if features.shape[1] > 2 * len(features) + VECTOR:
        both = linalg.qr(np.vstack([features, response]).T, mode="raw", overwrite_a=True, check_finite=False)[1].T
        features, response = both[:-1], both[-1]
    padding = 0, -len(response) % VECTOR
    target = np.pad(response, padding).astype(np.float32)
    words, (units, squares) = np.zeros((len(features), len(target) // 2), np.int32), np.zeros((2, len(features)))
    for part in blocks(len(features), len(target), 100_000):
        steps = np.maximum(np.abs(features[part]).max(axis=1), 1e-30).astype(float) / LARGEST_CODE
        first, second = np.hsplit(np.pad(features[part] / steps[:, None], ((0, 0), padding)), 2)
        low = np.rint(second) / 2**16
        high = np.rint(first - low) + low
        words[part], units[part] = high * 2**16, steps / 2**16
        squares[part] = (np.square(high) + np.square(low * 2**16)).sum(axis=1) * np.square(steps)
    return Data(words, units, squares, target, float(other_squares), float(freedom))


@njit(cache=True, fastmath=True)
def _product(words: AnyArray, first: AnyArray, second: AnyArray) -> float:
    left = right = np.float32(0)
    for at in range(len(words)):
        left += np.float32(words[at]) * first[at]
        right += np.float32(np.int32(words[at] << 16)) * second[at]
    return np.float64(left + right)


@njit(cache=True, fastmath=True)
def _subtract(words: AnyArray, times: float, first: AnyArray, second: AnyArray) -> None:
    step = np.float32(times)
    for at in range(len(words)):
        word = words[at]
        first[at] -= step * np.float32(word)
        second[at] -= step * np.float32(np.int32(word << 16))


@njit(cache=True)
def residuals_of(data: Data, effects: FloatArray) -> AnyArray:
    """Return the response less the features times their effects."""
    residuals, half = data.response.copy(), data.words.shape[1]
    for at in range(len(effects)):
        if effects[at]:
            _subtract(data.words[at], data.units[at] * effects[at], residuals[:half], residuals[half:])
    return residuals


@njit(cache=True, fastmath=True, error_model="numpy")
def sweep(
    rng: Generator,
    data: Data,
    variances: FloatArray,
    noise: float,
    share: float,
    effects: FloatArray,
    residuals: AnyArray,
) -> None:
    """Draw in turn whether each effect is zero, with the effect integrated out, and then the effect."""
    words, units, squares, count = data.words, data.units, data.squares, len(effects)
    first, second = residuals[: words.shape[1]], residuals[words.shape[1] :]
    gains, spreads, thresholds = np.empty(count), np.empty(count), np.full(count, -1.0)
    for at in range(count):
        gains[at] = variances[at] / (noise + squares[at] * variances[at])
        spreads[at] = np.sqrt(gains[at] * noise)
    if share < 1:
        # Each draw becomes a threshold for the squared score, so that no logarithm has to wait for a score.
        for at in range(count):
            uniform = rng.random()
            odds = (1 + squares[at] * variances[at] / noise) * ((1 / share - 1) * uniform / (1 - uniform)) ** 2
            thresholds[at] = noise * np.log(odds + 1e-300) / gains[at]
    normal = rng.standard_normal()
    for at in range(count):
        old, new = effects[at], 0.0
        score = units[at] * _product(words[at], first, second) + squares[at] * old
        if score * score > thresholds[at]:
            new, normal = gains[at] * score + spreads[at] * normal, rng.standard_normal()
        if new != old:
            _subtract(words[at], units[at] * (new - old), first, second)
            effects[at] = new
