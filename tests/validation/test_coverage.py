"""How often cross-validation's intervals hold the mean ability of many samples from one population."""

import numpy as np
import pytest

import gsplatform as gs
from gsplatform.simulate.programme import Scheme, simulate


@pytest.mark.slow
@pytest.mark.parametrize(("lines", "heritability"), [(150, 0), (150, 0.1), (150, 0.2), (150, 0.6), (60, 0.3)])
def test_intervals_cover(lines, heritability):
    scheme = Scheme(cycles=1, lines_per_cycle=2000, candidates=0, markers=600, traits=1, locations=1, reps=1)
    simulation, rng, found = simulate(scheme, seed=2), np.random.default_rng(lines), []
    truth = simulation.true_values["yield"][simulation.lines.dropna(subset="family").index]
    for _ in range(200):
        values = truth.sample(lines, random_state=rng) / truth.std() * np.sqrt(heritability)
        values += rng.normal(0, np.sqrt(1 - heritability), lines)
        result = gs.cross_validate(simulation.genotypes.select(values.index), values, model="gblup", repeats=5)
        found.append([result.predictive_ability, *result.abilities["gblup"].interval])
    value, low, high = np.transpose(found)
    covered = np.mean((low < value.mean()) & (value.mean() < high))
    print(f"{lines} lines, heritability {heritability}: {covered:.0%}")
    assert covered >= 0.9
