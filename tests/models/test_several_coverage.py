"""Stated errors against the truth, over many simulated programmes."""

import numpy as np
import pytest
from several import alike, families, simulate_traits, with_gaps

import gsplatform as gs

pytestmark = pytest.mark.slow
SIGNS = np.array([1, 1, 1, 1, 1, -1])


def scores(predictions, truth):
    inside = np.abs(predictions["gebv"] - truth) < 1.645 * np.sqrt(predictions["pev"])
    return inside.mean(), predictions["reliability"].mean(), predictions["gebv"].corr(truth) ** 2


def check(label, found):
    coverage, stated, realised = np.mean(found, axis=0)
    print(f"{label}: coverage {coverage:.3f}, reliability {stated:.2f}, squared accuracy {realised:.2f}")
    assert 0.85 < coverage < 0.95
    assert stated == pytest.approx(realised, abs=0.1)


@pytest.mark.parametrize("name", ["multi-trait", "trait-covariates"])
@pytest.mark.parametrize("measured", [False, True])
@pytest.mark.parametrize(("genetic", "residual"), [(0.7, 0.2), (0, 0.6)])
def test_traits(name, measured, genetic, residual):
    genotypes, found = families(300), []
    new = genotypes.take(slice(200, None))
    for seed in range(40):
        records, truth = simulate_traits(seed, genotypes, alike(3, genetic), alike(3, residual), [0.35, 0.7, 0.5])
        records = with_gaps(seed, records, 0.1)
        records.loc[new.lines, ["a"] if measured else list(records)] = np.nan
        model = gs.fit(genotypes, records["a"], model=name, secondary=records[["b", "c"]])
        truth = truth["a"] - truth["a"][model.tested_lines].mean()
        found.append(scores(model.predict(new).set_index("line"), truth[new.lines]))
    check(f"{name} {measured=} {genetic=}", found)


@pytest.mark.parametrize("name", ["multi-environment", "environment-covariates"])
def test_environments(name):
    genotypes, found, in_each = families(260), {"grown": [], "new": []}, []
    for seed in range(40):
        genetic = alike(6, 0.6) * np.outer(SIGNS, SIGNS)
        records, truth = simulate_traits(seed, genotypes, genetic, np.eye(6), [0.5] * 6, unmarked=0.1 * (seed % 2))
        model = gs.fit(genotypes, with_gaps(seed, records, 0.5)[:200], model=name)
        truth -= truth.loc[model.training_lines].mean()
        predictions = model.predict(genotypes).set_index("line")
        for case, rows in (("grown", slice(200)), ("new", slice(200, None))):
            found[case].append(scores(predictions[rows], truth.mean(axis=1)[rows]))
        table = model.by_environment(genotypes).pivot(index="line", columns="environment")
        in_each.append([table["reliability"].mean(axis=None), np.square(table["gebv"].corrwith(truth)).mean()])
    stated, realised = np.mean(in_each, axis=0)
    print(f"{name} in each: reliability {stated:.2f}, squared accuracy {realised:.2f}")
    assert stated == pytest.approx(realised, abs=0.1)
    for case, each in found.items():
        check(f"{name} {case}", each)
