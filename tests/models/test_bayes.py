import re
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, special, stats
from structured import genetic_values, structured_genotypes

import gsplatform as gs
from gsplatform.mixed.convergence import Mixing
from gsplatform.mixed.sampler import sample
from gsplatform.mixed.sweep import pack, residuals_of
from gsplatform.models.bayes import NotMixedWarning
from support import DATA, REPOSITORY, add_settings, observe, random_genotypes, random_values, small_simulation

MODELS = ["bayes-ridge", "bayes-a", "bayes-lasso", "bayes-b", "bayes-c-pi"]
SHORT = {"iterations": 1500, "chains": 1}


@pytest.mark.parametrize("model", MODELS)
def test_predictions_are_those_of_bglr(model):
    genotypes, peer = gs.read_genotypes(DATA / "calls.csv"), pd.read_csv(DATA / "bglr.csv", index_col="line")
    fitted = gs.fit(genotypes, peer["value"], model=model)
    predicted, new = fitted.predict(genotypes).set_index("line")["predicted"], peer["value"].isna()
    assert predicted[new].corr(peer[model]) > 0.995
    assert np.sqrt(np.mean((predicted - peer[model]) ** 2)) < 0.06 * peer[model].std()
    assert peer["bayes-ridge"][new].corr(peer["bayes-c-pi"]) < 0.98, "the data must tell the priors apart"
    assert fitted.parameters["r_hat"] < 1.03 and fitted.parameters["effective_sample_size"] > 100


@pytest.mark.parametrize(
    ("slab", "pi"), [("normal", 0), ("student", 0), ("laplace", 0), ("normal", 0.5), ("student", 0.7)]
)
def test_the_posterior_is_that_of_draws_from_the_prior_weighted_by_their_likelihood(slab, pi):
    rng, draws, lines, count = np.random.default_rng(1), 300_000, 6, 3
    features = rng.normal(size=(count, lines))
    response = features[0] + 0.7 * rng.normal(size=lines)
    variance, spread = response @ response / lines, np.square(features).sum() / lines
    noise, mode = 3.5 * variance / rng.chisquare(5, draws), 3.5 * variance / spread / (1 - pi)
    if slab == "normal":
        effects = rng.normal(size=(count, draws)) * np.sqrt(mode / rng.chisquare(5, draws))
    elif slab == "student":
        effects = rng.standard_t(5, (count, draws)) * np.sqrt(rng.gamma(1.1, mode / 0.1, draws) / 5)
    else:
        effects = rng.laplace(size=(count, draws)) * np.sqrt(noise / rng.gamma(1.1, 2 * spread / 0.1, draws))
    zero = rng.beta(4 * pi, 4 * (1 - pi), draws) if pi else np.zeros(draws)
    effects *= rng.random((count, draws)) >= zero
    squares = np.square(response[:, None] - features.T @ effects).sum(axis=0)
    weights = special.softmax(-lines / 2 * np.log(noise) - squares / noise / 2)

    found = sample(features, response, freedom=lines, slab=slab, pi=pi, pi_weight=4, iterations=40_000, chains=1)
    assert found.effects == pytest.approx(effects @ weights, abs=0.015)
    assert found.squared_effects.sum() == pytest.approx(np.square(effects).sum(axis=0) @ weights, rel=0.05)
    assert found.residual_variance == pytest.approx(noise @ weights, rel=0.05)
    assert found.pi == pytest.approx(zero @ weights, abs=0.02)


@given(st.integers(1, 300), st.integers(1, 20), st.integers(-6, 6))
def test_packed_features_give_the_same_sums_of_squares(lines, count, exponent):
    rng = np.random.default_rng(lines)
    features, response = rng.normal(size=(count, lines)) * 10.0**exponent, rng.normal(size=lines)
    effects, data = rng.normal(size=count) / 10.0**exponent, pack(features, response, 0, lines)
    assert data.squares == pytest.approx(np.square(features).sum(axis=1), rel=1e-4)
    expected = np.linalg.norm(response - effects @ features)
    assert np.linalg.norm(residuals_of(data, effects)) == pytest.approx(expected, rel=1e-4, abs=1e-3)


def test_mixing_of_an_autoregression():
    draws = signal.lfilter([1], [1, -0.8], np.random.default_rng(1).normal(size=(4, 2000, 30)), axis=1)
    mixed = Mixing.of(draws)
    assert mixed.r_hat < 1.01 and mixed.effective_sample_size == pytest.approx(8000 * 0.2 / 1.8, rel=0.1)
    apart = draws[..., 0] + np.arange(4)[:, None]
    halves = apart.reshape(8, 1000)
    within = halves.var(axis=1, ddof=1).mean()
    assert Mixing.of(apart).r_hat == pytest.approx(np.sqrt(0.999 + halves.mean(axis=1).var(ddof=1) / within))
    assert Mixing.of(draws[:1, :, 0] + np.linspace(0, 6, 2000)).r_hat > 1.1, "one chain that drifts"


@pytest.mark.whole
def test_chains_that_have_not_mixed_warn_and_by_default_run_longer():
    genotypes = random_genotypes(1, 150, 1500)
    values = random_values(1, genotypes, 0.9)
    with pytest.warns(NotMixedWarning, match="more than 16 iterations"):
        assert gs.fit(genotypes, values, model="bayes-c-pi", iterations=16, chains=4).parameters["r_hat"] > 1.1
    with warnings.catch_warnings(action="error"):
        found = gs.fit(genotypes, values, model="bayes-lasso", chains=1).parameters
    assert found["iterations"] > 4000 and found["effective_sample_size"] > 100


def test_pi_tells_few_genes_from_many():
    rng, genotypes = np.random.default_rng(1), random_genotypes(1, 400, 100)
    found = {}
    for genes in 5, 100:
        values = genetic_values(rng, genotypes, np.arange(genes)) + rng.normal(0, 0.5, 400)
        found[genes] = gs.fit(genotypes, values, model="bayes-c-pi", **SHORT).parameters["pi"]
    assert found[5] > 0.85 and found[100] < 0.3
    fixed = gs.fit(genotypes, values, model="bayes-b", pi=0.6, pi_weight=1e8, **SHORT)
    assert fixed.parameters["pi"] == pytest.approx(0.6, abs=1e-3)


def test_order_alleles_and_units_change_nothing_but_the_seed_does():
    genotypes = random_genotypes(2, 40, 60, missing=0.05)
    values, frame = random_values(2, genotypes), genotypes.to_frame()
    other = gs.Genotypes.from_frame((2 - frame).iloc[::-1, ::-1])
    first = gs.fit(genotypes, values, model="bayes-c-pi", **SHORT).predict(genotypes)
    second = gs.fit(other, 1000 * values[::-1], model="bayes-c-pi", **SHORT).predict(other)[::-1]
    assert second["gebv"].to_numpy() == pytest.approx(1000 * first["gebv"], abs=0.1)
    reseeded = gs.fit(genotypes, values, model="bayes-c-pi", seed=2, **SHORT).values(genotypes)
    assert 1e-3 < (reseeded["gebv"] - first["gebv"]).abs().max() < 0.3


@pytest.mark.parametrize("markers", [10, 120])
def test_the_ridge_is_gblup_across_trials_and_is_restored_from_arrays(markers):
    simulation = small_simulation()
    plots = simulation.plots.assign(cycle=simulation.plots["year"].astype(str), value=simulation.plots["yield"])
    genotypes = simulation.genotypes.take(columns=np.arange(0, 120, 120 // markers))
    observations = observe(plots[["cycle", "trial", "location", "line", "value"]].dropna())
    model = gs.fit(genotypes, observations, model="bayes-ridge")
    found, gblup = model.predict(genotypes), gs.fit(genotypes, observations, model="gblup").predict(genotypes)
    assert found["gebv"].corr(gblup["gebv"]) > 0.97 and found["pev"].corr(gblup["pev"]) > 0.9
    shifts = (found["predicted"] - gblup["predicted"]).set_axis(found["line"])[model.training_lines]
    assert np.average(shifts, weights=model.whitening.weights**2) == pytest.approx(0, abs=1e-6)
    assert (found["reliability"] <= found["u_bound"] + 1e-9).all()
    restored = type(model).restore(model.training_lines, model.relationship, model.arrays())
    pd.testing.assert_frame_equal(restored.predict(genotypes), found)
    assert restored.parameters == model.parameters


def test_nothing_is_predicted_from_no_variation():
    genotypes = random_genotypes(3, 20, 10)
    alike = gs.Genotypes.from_frame(genotypes.to_frame() * 0)
    for calls, values in (genotypes, pd.Series(0.1, genotypes.lines)), (alike, random_values(3, genotypes)):
        found = gs.fit(calls, values, model="bayes-b").predict(genotypes)
        assert (found[["gebv", "reliability"]] == 0).all(axis=None)
        assert found["predicted"].to_numpy() == pytest.approx(values.mean())


@pytest.mark.parametrize(
    "options", [{"iterations": 100, "burn_in": 100}, {"chains": 0}, {"pi": 1}, {"iterations": 1}, {"thin": 5}]
)
def test_bad_options(options):
    genotypes = random_genotypes(3, 20, 10)
    with pytest.raises(gs.InputError, match="takes seed, iterations, burn_in, chains, pi"):
        gs.fit(genotypes, random_values(3, genotypes), model="bayes-c-pi", **options)


@pytest.mark.whole
def test_the_manual(programme):
    page = (REPOSITORY / "docs/bayesian-models.md").read_text(encoding="utf-8")
    shown = dict(re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL))
    genotypes = random_genotypes(1, 40, 60)
    names = {"gs": gs, "genotypes": genotypes, "values": random_values(1, genotypes)}
    exec(shown["python"], names)
    assert 0 < names["model"].parameters["pi"] < 1
    heading, settings = shown["toml"].split("\n", 1)
    add_settings(programme, settings, under=heading)
    programme.run()
    assert {"pi", "r_hat"} <= set(programme.sql(shown["sql"])["parameter"])
    assert programme.sql("SELECT DISTINCT method FROM models").iloc[:, 0].tolist() == ["bayes-c-pi"]


@pytest.mark.slow
@pytest.mark.parametrize("genes", [5, 50, 500])
@pytest.mark.parametrize("model", MODELS)
def test_intervals_cover_the_truth(model, genes, request):
    if (model, genes) == ("bayes-a", 5):
        request.applymarker(pytest.mark.xfail(reason="96% of new lines: its prior gives every marker an effect"))
    covered, stated, realised = [], [], []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        genotypes, new = structured_genotypes(rng, 12, 25, 1000), np.arange(300) % 3 == 0
        truth = genetic_values(rng, genotypes, rng.permutation(1000)[:genes])
        found = gs.fit(genotypes, (truth + rng.normal(size=300))[~new], model=model, iterations=2000, chains=1).predict(
            genotypes
        )
        errors = found["gebv"].to_numpy() - (truth - truth[~new].mean()).to_numpy()
        inside = np.abs(errors) < stats.norm.ppf(0.95) * np.sqrt(found["pev"].to_numpy())
        covered.append([inside[~new].mean(), inside[new].mean()])
        stated.append(found["reliability"][new].mean())
        realised.append(np.corrcoef(found["gebv"][new], truth[new])[0, 1] ** 2)
    print(model, genes, np.mean(covered, axis=0).round(3), np.mean([stated, realised], axis=1).round(2))
    assert np.mean(covered, axis=0) == pytest.approx(0.9, abs=0.05)
    assert np.mean(stated) == pytest.approx(np.mean(realised), abs=0.1)
