"""Whether Markov chains have mixed: split R-hat and effective sample size (Gelman et al. 2013, chapter 11)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import fft

from gsplatform.arrays import AnyArray, blocks


@dataclass(frozen=True)
class Mixing:
    """R-hat, which is 1 for chains that agree, and how many independent draws they are worth."""

    r_hat: float
    effective_sample_size: float

    @classmethod
    def of(cls, draws: AnyArray) -> Self:
        """Judge chains by draws. A third axis holds quantities of one kind, whose variances are added up."""
        length = draws.shape[1] // 2
        halves = np.atleast_3d(draws)[:, -2 * length :].reshape(2 * len(draws), length, -1)
        means = halves.mean(axis=1, dtype=float)
        power = np.zeros(length + 1)
        for part in blocks(halves.shape[2], halves[..., 0].size):
            centred = halves[..., part] - means[:, None, part]
            power += np.square(np.abs(fft.rfft(centred, 2 * length, axis=1))).sum(axis=2).mean(axis=0)
        covariances = fft.irfft(power)[:length] / length
        within, count = covariances[0] * length / (length - 1), len(halves) * length
        total = covariances[0] + means.var(axis=0, ddof=1).sum()
        if within <= 0:
            return cls(np.inf, 1.0) if total > 0 else cls(1.0, count)
        correlations = 1 - (within - covariances) / total
        # Geyer's rule: sums of neighbours are positive and falling, until noise takes over.
        pairs = np.minimum.accumulate(correlations[: length // 2 * 2].reshape(-1, 2).sum(axis=1))
        return cls(float(np.sqrt(total / within)), count / max(1.0, float(2 * pairs[pairs > 0].sum() - 1)))

    @classmethod
    def worst(cls, *quantities: AnyArray) -> Self:
        """Return the largest R-hat and the smallest sample size of several quantities."""
        judged = [cls.of(draws) for draws in quantities]
        return cls(max(each.r_hat for each in judged), min(each.effective_sample_size for each in judged))
