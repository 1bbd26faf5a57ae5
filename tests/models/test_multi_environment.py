import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from several import alike, families, kinship_of, restored, simulate_traits, stacked, with_gaps

import gsplatform as gs
from gsplatform.errors import InputError
from gsplatform.mixed.factors import FactorSolution, FactorVariances, factor_cells
from gsplatform.trials.scales import Scale
from support import leave_memory, observe, small_simulation

MODELS = ["multi-environment", "environment-covariates"]
SIGNS = np.array([1, 1, 1, -1])
OPPOSED = alike(4, 0.75) * np.outer(SIGNS, SIGNS)


def sparse_trials(seed, lines=60, missing=0.35):
    genotypes = families(lines)
    records, truth = simulate_traits(seed, genotypes, OPPOSED, np.eye(4), [0.6] * 4, unmarked=0.2)
    return genotypes, with_gaps(seed, records, missing), truth


def wide(model, genotypes, column):
    return model.by_environment(genotypes).pivot(index="line", columns="environment", values=column)


def test_predictions_and_their_errors_are_those_of_the_dense_formula():
    genotypes, records, _ = sparse_trials(1)
    records = (records * [1, 3, 0.5, 2]).assign(e=sparse_trials(2)[1]["a"])
    records.iloc[-8:] = np.nan
    model = gs.fit(genotypes, records, model="multi-environment")
    assert model.variances.loadings.shape == (5, 2)
    dense = stacked(model, records, kinship_of(model, genotypes), model.variances)
    for each in (model, restored(model)):
        overall = each.predict(genotypes)
        assert np.allclose(overall[["gebv", "pev", "reliability"]].T, dense.predict(np.full(5, 0.2)), atol=1e-5)
        for name, weights in zip(records, np.eye(5), strict=True):
            gebv, _, reliability = dense.predict(weights)
            assert np.allclose(wide(each, genotypes, "gebv")[name], gebv, atol=1e-5)
            assert np.allclose(wide(each, genotypes, "reliability")[name], reliability, atol=1e-5)
    assert np.allclose(overall["gebv"][-8:], overall["gebv_additive"][-8:])


def test_the_likelihood_and_its_slopes_are_those_of_the_dense_formula():
    genotypes, records, _ = sparse_trials(2, 30)
    model = gs.fit(genotypes, records, model="multi-environment")
    records, kinship = records.loc[model.training_lines], model.relationship.within

    def variances(at):
        return FactorVariances(at[:8].reshape(4, 2), np.exp(at[8:12]), np.exp(at[12:16]), np.exp(at[16]))

    def dense(at):
        each = variances(at)
        # The row that an environment's mean uses up is counted as noise, and taken off again by the caller.
        used = np.log(each.noise).sum() / 2
        return stacked(model, records, kinship, each).log_likelihood() - used

    here, there = np.random.default_rng(2).normal(0, 0.5, (2, 17))
    first, second = (FactorSolution(model.margins, kinship, variances(at)) for at in (here, there))
    assert first.log_likelihood - second.log_likelihood == pytest.approx(dense(here) - dense(there))
    slopes = [(dense(here + step) - dense(here - step)) / 2e-5 for step in 1e-5 * np.eye(17)]
    assert np.allclose(first.slopes()[0], slopes, atol=1e-4)


@pytest.mark.parametrize("name", MODELS)
def test_an_opposed_environment_helps_where_pooling_would_mislead(name):
    genotypes, records, truth = sparse_trials(3, 200)
    model, untested = gs.fit(genotypes, records, model=name), records["d"].isna()
    alone = gs.fit(genotypes, records["d"], model="gblup").values(genotypes).set_index("line")["gebv"]
    accuracy = wide(model, genotypes, "gebv")["d"][untested].corr(truth["d"])
    assert accuracy > alone[untested].corr(truth["d"]) + 0.05
    links = {key: value for key, value in model.parameters.items() if key.startswith("genetic") and " d" in key}
    assert links and np.mean(list(links.values())) < -0.3
    assert np.allclose(wide(model, genotypes, "predicted").where(records.notna()).mean(), records.mean())


@pytest.mark.parametrize("name", MODELS)
def test_values_are_the_mean_over_environments_and_survive_storing(name):
    genotypes, records, _ = sparse_trials(4, 100)
    model = gs.fit(genotypes, records + np.array([0, 5, 10, 20]), model=name)
    again, some = restored(model), genotypes.take(np.arange(99, 0, -7))
    assert np.allclose(model.values(genotypes)["predicted"], wide(model, genotypes, "predicted").mean(axis=1))
    assert again.parameters == model.parameters
    pd.testing.assert_frame_equal(again.by_environment(some), model.by_environment(some))
    expected = model.predict(genotypes).set_index("line").loc[some.lines]
    pd.testing.assert_frame_equal(again.predict(some).set_index("line"), expected)
    logged = wide(replace(model, scale=Scale("log")), some, "predicted")
    assert np.allclose(np.log(logged), wide(model, some, "predicted"))
    assert model.by_environment(genotypes.take(slice(0))).empty


def test_mega_environments_are_means_of_those_that_agree():
    genotypes, records, _ = sparse_trials(5, 120)
    single, mega = (
        gs.fit(genotypes, records, model="multi-environment", by=by) for by in ("environment", "mega-environment")
    )
    grouped = wide(restored(mega), genotypes, "gebv")
    assert list(grouped) == ["a + b + c", "d"]
    assert np.allclose(grouped["a + b + c"], wide(single, genotypes, "gebv")[["a", "b", "c"]].mean(axis=1))
    dense = stacked(mega, records, kinship_of(mega, genotypes), mega.variances)
    expected = dense.predict(np.array([1, 1, 1, 0]) / 3)[2]
    assert np.allclose(wide(mega, genotypes, "reliability")["a + b + c"], expected, atol=1e-5)


@pytest.mark.whole
@pytest.mark.parametrize("name", MODELS)
def test_thirty_sparse_environments(name):
    genotypes, signs = families(100), np.where(np.arange(30) < 24, 1, -1)
    records, truth = simulate_traits(6, genotypes, alike(30, 0.7) * np.outer(signs, signs), np.eye(30), [0.6] * 30)
    records = with_gaps(6, records, 0.7)
    model = gs.fit(genotypes, records, model=name)
    accuracy = wide(model, genotypes, "gebv").where(records.isna()).corrwith(truth)
    assert model.parameters.get("converged", 1) and accuracy[:24].mean() > 0.6 and accuracy[24:].mean() > 0.5


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("last", ["2020", "2022"])
def test_trials_of_one_year_or_of_several_with_few_lines_in_common(name, last):
    simulation = small_simulation()
    plots = simulation.plots.rename(columns={"year": "cycle", "yield": "value"}).astype({"cycle": "str"})
    observations, genotypes = observe(plots[plots["cycle"] <= last]), simulation.genotypes
    model, plain = (gs.fit(genotypes, observations, model=each) for each in (name, "gblup"))
    assert len(model.environments) == int(last) - 2019
    assert model.values(genotypes)["gebv"].corr(plain.values(genotypes)["gebv"]) > 0.8


@pytest.mark.parametrize("name", MODELS)
def test_what_cannot_be_fitted_is_named(name, monkeypatch):
    genotypes, records, _ = sparse_trials(7)
    with pytest.warns(UserWarning, match="Environments left out.*tiny"):
        model = gs.fit(genotypes, records.assign(tiny=records["a"].dropna()[:3]), model=name)
    assert model.environments == list("abcd")
    leave_memory(monkeypatch, 1e4)
    with pytest.raises(InputError, match="would fit"):
        gs.fit(genotypes, records, model=name)
    scattered = pd.DataFrame({n: records["a"].dropna()[3 * n : 3 * n + 3] for n in range(4)})
    with pytest.raises(InputError, match="No environment has 5"), pytest.warns(UserWarning, match="left out"):
        gs.fit(genotypes, scattered, model=name)


@pytest.mark.whole
def test_the_memory_foreseen_is_about_what_a_fit_takes():
    genotypes = families(300, 20)
    records = with_gaps(8, simulate_traits(8, genotypes, alike(5, 0.5), np.eye(5), [0.5] * 5)[0], 0.5)
    tracemalloc.start()
    model = gs.fit(genotypes, records, model="multi-environment")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0.7 < peak / (8 * factor_cells(model.margins, len(model.training_lines), 2)) < 1.15
