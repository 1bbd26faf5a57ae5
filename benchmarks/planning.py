"""Time training-set design and cross scoring beside the obvious ways, on one thread, and check their results.

Usage: python benchmarks/planning.py [--small]
"""

import secrets
import sys
import time

import numpy as np
import pandas as pd
from scipy import linalg
from threadpoolctl import threadpool_limits

import gsplatform as gs
from gsplatform.selection.crosses import score_crosses
from gsplatform.simulate.genome import Genome

LEAD = 20
SIMULATED_CROSSES, PROGENY = 200, 200


def timed(work):
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def population(rng, lines, markers):
    """Doubled haploids from random crosses among 45 parents."""
    genome = Genome.random(rng, markers, 21)
    parents = genome.founders(rng, 45)[:, 0]
    haplotypes = genome.gametes(rng, parents[rng.integers(45, size=(lines // 25 + 1, 2))].repeat(25, axis=0)[:lines])
    return genome, gs.Genotypes.from_frame(pd.DataFrame(2 * haplotypes).rename("L{:04}".format))


def cdmean(rng, small):
    """The peer is the cheapest refit: only the chosen lines' equations, on a kinship that it is given for free.

    It tries random swaps until it matches our criterion, or has had twenty times our time.
    """
    lines, size = (700, 60) if small else (2700, 200)
    genotypes = population(rng, lines, 7000)[1]
    gs.choose_training_set(genotypes, 2)
    ours, names = timed(lambda: gs.choose_training_set(genotypes, size, method="cdmean"))
    kinship = gs.kinship(genotypes).to_numpy()
    kinship = kinship / kinship.diagonal().mean()

    def criterion(chosen):
        factor = linalg.cholesky(kinship[np.ix_(chosen, chosen)] + np.eye(size), lower=True, check_finite=False)
        inverse = linalg.lapack.dtrtri(factor, lower=True)[0]
        half, level = linalg.blas.dtrmm(1.0, inverse, kinship[chosen].T, side=1, lower=1, trans_a=1), inverse.sum(1)
        explained = np.einsum("ij,ij->i", half, half) - np.square(half @ level) / (level @ level)
        return np.mean(explained / kinship.diagonal())

    reached, order = criterion(genotypes.lines.get_indexer(names)), rng.permutation(lines)
    start, best, swaps = time.process_time(), criterion(order[:size]), 0
    while best < reached and time.process_time() - start < LEAD * ours:
        swapped, pair = order.copy(), [rng.integers(size), rng.integers(size, lines)]
        swapped[pair], swaps = order[pair[::-1]], swaps + 1
        if (found := criterion(swapped[:size])) > best:
            order, best = swapped, found
    theirs = time.process_time() - start
    print(f"CDmean, {size} of {lines:,}: {reached:.4f} in {ours:.2f} s")
    print(f"  refitting: {best:.4f} in {theirs:.1f} s ({theirs / ours:.0f} times) and {swaps:,} swaps")


def crosses(rng, small):
    """The peer simulates progeny for a sample of the crosses, and its time is scaled up to all."""
    genome, genotypes = population(rng, 100 if small else 500, 7000)
    truth = genotypes.calls @ rng.normal(size=7000)
    values = pd.Series(truth + rng.normal(0, truth.std(), len(truth)), genotypes.lines)
    model = gs.fit(genotypes, values, model="gblup")
    places = {"chromosome": genome.chromosomes.astype(str), "centimorgans": genome.centimorgans}
    marker_map, effects = pd.DataFrame({"marker": genotypes.markers, **places}), model.marker_effects.to_numpy()
    ours, scored = timed(lambda: score_crosses(genotypes, model, better="higher", marker_map=marker_map))
    sample = scored[scored["progeny_variance"] > 1e-9].sample(SIMULATED_CROSSES, random_state=rng)
    hybrids = (genotypes.select(pair).calls[None].repeat(PROGENY, 0) for pair in sample[["parent1", "parent2"]].values)
    theirs, variances = timed(lambda: [np.var(genome.gametes(rng, each) @ effects, ddof=1) for each in hybrids])
    ratios, theirs = variances / sample["progeny_variance"], theirs / SIMULATED_CROSSES * len(scored)
    assert abs(ratios.mean() - 1) < 4 * ratios.sem()
    print(f"{len(scored):,} crosses on 7,000 markers: {ours:.2f} s")
    print(f"  simulating: {theirs:,.0f} s ({theirs / ours:,.0f} times)")
    print(f"  simulated over closed-form variance: {ratios.mean():.3f}, standard error {ratios.sem():.3f}")


if __name__ == "__main__":
    seed = secrets.randbits(32)
    print(f"Seed {seed}")
    with threadpool_limits(1):
        for job in (crosses, cdmean):
            job(np.random.default_rng(seed), "--small" in sys.argv)
