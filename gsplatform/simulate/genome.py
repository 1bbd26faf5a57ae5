"""Chromosomes, meiosis and trait architecture for a diploid crop."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from gsplatform.arrays import AnyArray, FloatArray, IntArray

ANCESTORS = 6
ANCESTRAL_MEIOSES = 4


@dataclass(frozen=True)
class Genome:
    """Loci in map order. Haplotypes are rows of 0 and 1 over them; a plant has two."""

    chromosomes: IntArray
    centimorgans: FloatArray

    @classmethod
    def random(cls, rng: Generator, loci: int, chromosomes: int, length: float = 150.0) -> "Genome":
        """Scatter loci over chromosomes of equal length."""
        places = np.sort(rng.uniform(0, chromosomes, loci))
        return cls(places.astype(np.intp) + 1, places % 1 * length)

    def gametes(self, rng: Generator, plants: AnyArray) -> AnyArray:
        """Return one gamete of each plant, with crossovers by Haldane's map function."""
        crossover = 0.5 * (1 - np.exp(-2 * np.abs(np.diff(self.centimorgans, prepend=0)) / 100))
        crossover[np.diff(self.chromosomes, prepend=0) != 0] = 0.5
        second = np.logical_xor.accumulate(rng.random((len(plants), len(crossover)), np.float32) < crossover, axis=1)
        return np.where(second, plants[:, 1], plants[:, 0])

    def cross(self, rng: Generator, mothers: AnyArray, fathers: AnyArray) -> AnyArray:
        """Return one offspring of each pair."""
        return np.stack([self.gametes(rng, mothers), self.gametes(rng, fathers)], axis=1)

    def inbreed(self, rng: Generator, plants: AnyArray, generations: int) -> AnyArray:
        """Self each plant by single-seed descent."""
        for _ in range(generations):
            plants = self.cross(rng, plants, plants)
        return plants

    def founders(self, rng: Generator, count: int) -> AnyArray:
        """Return inbred mosaics of a few ancestors, so that neighbouring loci are in linkage disequilibrium."""
        frequencies = rng.beta(1.5, 1.5, len(self.chromosomes))
        ancestors = (rng.random((ANCESTORS, len(frequencies))) < frequencies).astype(np.int8)
        plants = ancestors[rng.integers(ANCESTORS, size=(count, 2))]
        for _ in range(ANCESTRAL_MEIOSES):
            plants = self.cross(rng, plants, plants[rng.permutation(count)])
        return np.repeat(self.gametes(rng, plants)[:, None], 2, axis=1)


def correlated_effects(rng: Generator, loci: int, traits: int, correlation: float) -> FloatArray:
    """Draw the effects of causal loci. Each trait correlates with the first, in alternating directions."""
    effects = rng.standard_normal((loci, traits))
    signs = (-1.0) ** np.arange(traits - 1)
    effects[:, 1:] = correlation * signs * effects[:, :1] + np.sqrt(1 - correlation**2) * effects[:, 1:]
    return effects
