import numpy as np
import pytest

from gsplatform.simulate.genome import Genome
from gsplatform.simulate.programme import Scheme, simulate
from support import SMALL


def test_recombination_follows_haldane():
    genome = Genome(np.array([1, 1, 1, 2]), np.array([0.0, 10, 60, 60]))
    gametes = genome.gametes(np.random.default_rng(0), np.tile([[0] * 4, [1] * 4], (40_000, 1, 1)))
    expected = [0.5 * (1 - np.exp(-0.2)), 0.5 * (1 - np.exp(-1.2)), 0.5]
    assert (gametes[:, 1:] != gametes[:, :1]).mean(axis=0) == pytest.approx(expected, abs=0.01)


def test_selection_gains_lines_are_inbred_and_traits_correlate():
    simulation = simulate(Scheme(causal_loci=400, trait_correlation=0.8), seed=2)
    means = simulation.true_values["yield"].groupby(simulation.lines["cohort"]).mean().drop("founders")
    assert means.is_monotonic_increasing
    assert (simulation.genotypes.to_frame() == 1).mean(axis=None) < 0.5**4
    correlations = simulation.true_values.corr()["yield"]
    assert correlations["height"] > 0.5 > -0.5 > correlations["protein"]


def test_a_seed_fixes_everything():
    first, again, other = (simulate(SMALL, seed=seed) for seed in (1, 1, 2))
    assert first.plots.equals(again.plots)
    assert np.array_equal(first.genotypes.calls, again.genotypes.calls)
    assert not first.plots.equals(other.plots)
