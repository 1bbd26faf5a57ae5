"""Families from diverged populations, for the tests of association and of Bayesian models."""

import numpy as np
import pandas as pd

import gsplatform as gs
from gsplatform.markers.genotypes import marker_panel
from gsplatform.simulate.genome import Genome


def structured_genotypes(rng, families, size, markers):
    """Doubled haploids on ten chromosomes. Each family's parents come from one of three populations."""
    genome, ancestral = Genome.random(rng, markers, 10), rng.uniform(0.1, 0.9, markers)
    frequencies = rng.beta(4 * ancestral, 4 * (1 - ancestral), (3, markers))[np.arange(families) % 3]
    hybrids = (rng.random((families, 2, markers)) < frequencies[:, None]).astype(np.int8)
    calls = 2 * genome.gametes(rng, np.repeat(hybrids, size, axis=0))
    panel = marker_panel(
        [f"M{at:04}" for at in range(markers)], chromosome=genome.chromosomes.astype(str), position=genome.centimorgans
    )
    return gs.Genotypes(pd.Index([f"L{at:04}" for at in range(len(calls))], name="line"), panel, calls)


def genetic_values(rng, genotypes, columns):
    """Normal effects at some markers, scaled to a variance of 1."""
    values = genotypes.calls[:, columns] @ rng.normal(size=len(columns))
    return pd.Series((values - values.mean()) / values.std(), genotypes.lines)
