"""Kernel models against the formulas written out in full."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, linalg, optimize, special, stats
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge

import gsplatform as gs
from gsplatform.mixed import components
from gsplatform.mixed.sparse_effects import SIZES, single_effects
from gsplatform.models import mixture
from gsplatform.models.fitting import model_named
from gsplatform.simulate.programme import Scheme, simulate
from support import dense_projection, dense_reml, observe, random_genotypes, random_values, small_simulation

TRAINED = 90
OPTIONS = {
    "auto": {},
    "gaussian": {},
    "exponential": {},
    "rkhs": {},
    "egblup": {},
    "dominance": {},
    "major-genes": {"major_genes": ["M003"], "hits": 2},
}


@pytest.fixture(scope="module")
def data():
    genotypes = random_genotypes(1, 110, 12)
    x, rng = genotypes.to_frame().to_numpy(float), np.random.default_rng(1)
    z = x - x.mean(axis=0)
    values = z @ rng.normal(size=12) + 2 * z[:, 0] * z[:, 1] + 2 * z[:, 2] * z[:, 4] + (x == 1) @ rng.normal(0.5, 1, 12)
    return genotypes, pd.Series(values + rng.normal(0, 1.5, 110), genotypes.lines)[:TRAINED]


def kernels_in_full(genotypes, name, bandwidth):
    x = genotypes.to_frame().to_numpy(float)
    z, heterozygous = x - x[:TRAINED].mean(axis=0), (x == 1) - (x == 1)[:TRAINED].mean(axis=0)
    distance = np.square(z[:, None] - z).sum(axis=2)
    distance /= distance[:TRAINED, :TRAINED].mean()
    return {
        "gaussian": [np.exp(-bandwidth * distance)],
        "exponential": [np.exp(-bandwidth * np.sqrt(distance))],
        "rkhs": [np.exp(-each * distance) for each in (0.2, 1, 5)],
        "egblup": [z @ z.T, np.square(z @ z.T)],
        "dominance": [z @ z.T, heterozygous @ heterozygous.T, np.outer(*[heterozygous.sum(axis=1)] * 2)],
    }[name]


def under_the_prior(values, fixed, kernels):
    """Maximise the likelihood times the prior on the shares of the variance. The last kernel is the noise."""
    contrasts = linalg.null_space(fixed.T)
    spreads = np.array([each.diagonal().mean() - each.mean() for each in kernels])
    reduced, errors = np.array([contrasts.T @ each @ contrasts for each in kernels]), contrasts.T @ values

    def deviance(logs):
        covariance, shares = np.tensordot(np.exp(logs) / [*spreads[:-1], 1], reduced, 1), special.log_softmax(logs)
        fit = np.linalg.slogdet(covariance)[1] + errors @ np.linalg.solve(covariance, errors)
        return fit - 2 * (0.5 * shares[:-1].mean() + 2 * shares[-1])

    return np.exp(optimize.minimize(deviance, np.full(len(kernels), np.log(errors.var() / 2))).x) / [*spreads[:-1], 1]


def blup_in_full(kernels, values, fixed, estimate=dense_reml):
    """Return the BLUPs of all lines as deviations from the training mean, and their prior and error covariances."""
    own = [each[:TRAINED, :TRAINED] for each in kernels]
    *variances, noise = estimate(values, fixed, [*(each / each.trace() * TRAINED for each in own), np.eye(TRAINED)])
    prior = sum(v * k / each.trace() * TRAINED for v, k, each in zip(variances, kernels, own, strict=True))
    projection = dense_projection(prior[:TRAINED, :TRAINED] + noise * np.eye(TRAINED), fixed)
    centring = np.eye(len(prior)) - (np.arange(len(prior)) < TRAINED) / TRAINED
    across, prior = centring @ prior[:, :TRAINED], centring @ prior @ centring.T
    return across @ projection @ values, prior, prior - across @ projection @ across.T


@pytest.mark.parametrize("name", ["gaussian", "exponential", "rkhs", "egblup", "dominance"])
def test_predictions_and_reliabilities_are_those_of_the_dense_formulas(data, name):
    genotypes, values = data
    model = gs.fit(genotypes, values, model=name)
    kernels = kernels_in_full(genotypes, name, model.parameters.get("bandwidth", 1))
    blups, prior, errors = blup_in_full(kernels, values.to_numpy(), np.ones((TRAINED, 1)), under_the_prior)
    families = pd.Series(np.arange(110) % 10, genotypes.lines)
    found = model.predict(genotypes, families)
    np.testing.assert_allclose(found["gebv"], blups, atol=0.02)
    np.testing.assert_allclose(found["pev"], errors.diagonal(), rtol=0.02, atol=1e-4)
    np.testing.assert_allclose(found["reliability"], 1 - errors.diagonal() / prior.diagonal(), atol=0.005)
    contrasts = np.eye(110) - (families.to_numpy()[:, None] == families.to_numpy()) / 11
    within = 1 - np.diag(contrasts @ errors @ contrasts) / np.diag(contrasts @ prior @ contrasts)
    np.testing.assert_allclose(found["reliability_in_family"], within, atol=0.005)
    assert found["predicted"][:TRAINED].mean() == pytest.approx(values.mean())


def test_an_additive_models_reliability_in_family_is_that_of_the_contrast(data):
    genotypes, values = data
    _, prior, errors = blup_in_full(
        kernels_in_full(genotypes, "egblup", 1)[:1], values.to_numpy(), np.ones((TRAINED, 1))
    )
    families = pd.Series(["a"] * 9 + ["alone"], genotypes.lines[100:])
    found = gs.fit(genotypes, values, model="gblup").reliability_in_family(genotypes, families)
    contrasts = np.eye(110)[100:109] - np.eye(110)[100:109].mean(axis=0)
    within = 1 - np.diag(contrasts @ errors @ contrasts.T) / np.diag(contrasts @ prior @ contrasts.T)
    np.testing.assert_allclose(found[100:109], within, atol=1e-4)
    assert found.isna().sum() == 101


@pytest.mark.parametrize("name", ["gaussian", "exponential", "rkhs", "egblup"])
def test_noise_in_a_small_set_is_taken_neither_all_for_genes_nor_as_certain(name):
    genotypes = random_genotypes(2, 50, 200)
    for seed in range(4):
        found = gs.fit(genotypes, random_values(seed, genotypes, heritability=0.3), model=name).predict(genotypes)
        assert found["reliability"].between(0.05, 0.8).all()


def test_the_bandwidth_maximises_the_likelihood(data):
    genotypes, values = data
    ones, y = np.ones((TRAINED, 1)), values.to_numpy()

    def deviance(bandwidth):
        kernel = kernels_in_full(genotypes, "gaussian", bandwidth)[0][:TRAINED, :TRAINED]
        genetic, noise = under_the_prior(y, ones, [kernel, np.eye(TRAINED)])
        covariance = genetic * kernel + noise * np.eye(TRAINED)
        fixed = np.log(np.linalg.inv(covariance).sum())
        return np.linalg.slogdet(covariance)[1] + fixed + y @ dense_projection(covariance, ones) @ y

    best = gs.fit(genotypes, values, model="gaussian").parameters["bandwidth"]
    assert deviance(best) < min(deviance(best * 1.5), deviance(best / 1.5))


@pytest.mark.parametrize("name", ["gaussian", "egblup", "auto"])
def test_marker_effects_are_the_average_slope_over_the_training_lines(name):
    simulation = simulate(Scheme(cycles=1, lines_per_cycle=60, candidates=0, markers=40, missing_calls=0), seed=2)
    genotypes, frame = simulation.genotypes, simulation.genotypes.to_frame()
    model = gs.fit(genotypes, (simulation.true_values["yield"] / 400) ** 2, model=name)
    for marker in frame.columns[:3]:
        up, down = (
            model.values(gs.Genotypes.from_frame(frame.assign(**{marker: frame[marker] + step})))["gebv"].mean()
            for step in (0.125, -0.125)
        )
        assert model.marker_effects[marker] == pytest.approx((up - down) * 4, rel=0.01, abs=1e-6)
    additive = (frame - frame.mean()) @ model.marker_effects
    np.testing.assert_allclose(model.values(genotypes)["gebv_additive"], additive, atol=1e-5)


def test_major_genes_are_fixed_effects(data):
    genotypes, values = data
    model = gs.fit(genotypes, values, model="major-genes", major_genes=["M003", "M007"])
    z = (genotypes.to_frame() - genotypes.to_frame()[:TRAINED].mean()).to_numpy(float)
    fixed, kinship, y = np.column_stack([np.ones(110), z[:, [3, 7]]]), z @ z.T, values.to_numpy()
    genetic, noise = dense_reml(y, fixed[:TRAINED], [kinship[:TRAINED, :TRAINED], np.eye(TRAINED)])
    inverse = np.linalg.inv(genetic * kinship[:TRAINED, :TRAINED] + noise * np.eye(TRAINED))
    errors = np.linalg.inv(fixed[:TRAINED].T @ inverse @ fixed[:TRAINED])
    effects = errors @ fixed[:TRAINED].T @ inverse @ y
    expected = fixed @ effects + genetic * kinship[:, :TRAINED] @ inverse @ (y - fixed[:TRAINED] @ effects)
    np.testing.assert_allclose(model.values(genotypes)["predicted"], expected, atol=2e-3)
    assert model.parameters["effect of M007"] == pytest.approx(effects[2], abs=1e-3)
    assert model.parameters["standard error of M007"] == pytest.approx(np.sqrt(errors[2, 2]), rel=1e-3)


def test_hits_come_from_the_trait_that_is_named():
    genotypes = random_genotypes(3, 150, 200)
    frame, noise = genotypes.to_frame().astype(float), random_values(3, genotypes)
    values, heading = noise + 3 * frame["M010"], random_values(4, genotypes) + 3 * frame["M020"]
    own = gs.fit(genotypes, values, model="major-genes", hits=1)
    other = gs.fit(genotypes, values, model="major-genes", hits=1, hits_of="heading", secondary={"heading": heading})
    assert own.parameters["effect of M010"] == pytest.approx(3, abs=0.5)
    assert "effect of M020" in other.parameters
    for wrong, message in [({}, "needs the option"), ({"major_genes": ["Rht1"]}, "Rht1"), ({"hit": 1}, "takes seed")]:
        with pytest.raises(gs.InputError, match=message):
            gs.fit(genotypes, values, model="major-genes", **wrong)


def test_a_marker_of_one_outlying_line_is_no_hit():
    frame = random_genotypes(3, 60, 40).to_frame().assign(private=[2] + [0] * 59)
    genotypes = gs.Genotypes.from_frame(frame)
    values = random_values(3, genotypes) + 6 * frame["private"]
    assert "effect of private" not in gs.fit(genotypes, values, model="major-genes", hits=1).parameters


def test_one_large_effect_has_the_posterior_that_integration_gives(monkeypatch):
    monkeypatch.setattr("gsplatform.mixed.sparse_effects.SINGLE_EFFECTS", 1)
    information, scores = np.array([[40.0, 12], [12, 30]]), np.array([22.0, 15])

    def moment(at, power):
        def density(effect):
            prior = stats.norm.pdf(effect, scale=np.sqrt(2 * SIZES)).mean() / 10
            return effect**power * prior * np.exp(effect * scores[at] - effect**2 * information[at, at] / 2)

        return integrate.quad(density, -3, 3)[0]

    total = 1 + moment(0, 0) + moment(1, 0)
    means, covariance = single_effects(information, scores, 2.0, 10)
    np.testing.assert_allclose(means, [moment(0, 1) / total, moment(1, 1) / total], rtol=1e-6)
    assert covariance[0, 0] + means[0] ** 2 == pytest.approx(moment(0, 2) / total)


def test_auto_finds_a_large_gene_but_not_in_one_outlying_line():
    genotypes = random_genotypes(5, 300, 600)
    frame = genotypes.to_frame().astype(float).assign(private=[2] + [0] * 299)
    genotypes, values = gs.Genotypes.from_frame(frame), random_values(5, genotypes) + 1.5 * frame["M100"]
    values.iloc[0] += 12
    auto, gblup = (gs.fit(genotypes, values, model=name).marker_effects for name in ("auto", "gblup"))
    assert auto["M100"] > 1.1 > 3 * gblup["M100"]
    assert abs(auto["private"]) < 0.1


def test_auto_does_not_pass_one_years_marker_effects_on():
    genotypes, rng = random_genotypes(6, 400, 60), np.random.default_rng(6)
    z = genotypes.to_frame().astype(float) - 1
    main = z @ rng.normal(size=60)
    years = [main[lines] + z[lines] @ rng.normal(size=60) for lines in np.s_[:240, 240:270, 270:300, 300:330]]
    plots = pd.concat([pd.DataFrame({"cycle": str(at), "value": each, "se": 2.0}) for at, each in enumerate(years)])
    observations = observe(plots.reset_index().assign(trial="T", location=""))
    auto, gblup = (gs.fit(genotypes, observations, model=name).predict(genotypes)[330:] for name in ("auto", "gblup"))
    truth = main.to_numpy()[330:]
    assert np.corrcoef(auto["gebv"], truth)[0, 1] > np.corrcoef(gblup["gebv"], truth)[0, 1]
    assert auto["reliability"].mean() < gblup["reliability"].mean() - 0.1


def test_blocks_of_rows_change_nothing(monkeypatch):
    simulation = small_simulation()
    plots = simulation.plots.rename(columns={"yield": "value"}).assign(cycle=simulation.plots["year"].astype(str))
    observations = observe(plots[["cycle", "trial", "location", "line", "rep", "value"]])
    options = {"major_genes": [simulation.genotypes.markers[5]]}
    whole = gs.fit(simulation.genotypes, observations, **options).predict(simulation.genotypes)

    def small_blocks(count, breadth):
        return (slice(start, min(start + 17, count)) for start in range(0, count, 17))

    for module in (components, mixture):
        monkeypatch.setattr(module, "blocks", small_blocks)
    monkeypatch.setattr(mixture, "BLOCK_CELLS", 0)
    pd.testing.assert_frame_equal(
        gs.fit(simulation.genotypes, observations, **options).predict(simulation.genotypes), whole
    )


@settings(max_examples=14)
@given(
    name=st.sampled_from(list(OPTIONS)),
    seed=st.integers(0, 1000),
    ploidy=st.sampled_from([2, 4]),
    missing=st.sampled_from([0, 0.2]),
    unit=st.sampled_from([1e-6, 1e6]),
)
def test_a_model_restores_and_depends_on_neither_order_nor_unit(name, seed, ploidy, missing, unit):
    genotypes = random_genotypes(seed, 40, 30, ploidy=ploidy, missing=missing)
    values = random_values(seed, genotypes)[:30]
    model = gs.fit(genotypes, values, model=name, **OPTIONS[name])
    found = model.predict(genotypes)
    assert found["reliability"].between(0, 1).all() and found.notna().all(axis=None)
    arrays = {key: each if each.dtype.kind == "U" else each.astype(float) for key, each in model.arrays().items()}
    restored = model_named(name).restore(model.training_lines, model.relationship, arrays)
    pd.testing.assert_frame_equal(restored.predict(genotypes), found)
    shuffled = gs.Genotypes.from_frame(genotypes.to_frame().iloc[::-1, ::-1], ploidy=ploidy)
    again = gs.fit(shuffled, values[::-1] * unit, model=name, **OPTIONS[name]).predict(genotypes)
    np.testing.assert_allclose(again["gebv"] / unit, found["gebv"], atol=1e-4)


@pytest.mark.parametrize("name", ["auto", "gaussian", "dominance"])
def test_values_or_lines_that_are_all_alike_give_no_differences(name):
    genotypes = random_genotypes(1, 20, 10)
    clones = gs.Genotypes.from_frame(genotypes.to_frame() * 0 + 2)
    for typed, values in [(genotypes, pd.Series(3.0, genotypes.lines)), (clones, random_values(1, genotypes))]:
        found = gs.fit(typed, values, model=name).predict(typed)
        np.testing.assert_allclose(found[["gebv", "reliability"]], 0, atol=1e-9)
        np.testing.assert_allclose(found["predicted"], values.mean())


def test_a_regressor_is_a_model(data):
    genotypes, values = data
    frame = genotypes.to_frame().astype(float)
    rival = Ridge(alpha=5)
    found = gs.fit(genotypes, values, model=rival)
    expected = Ridge(alpha=5).fit(frame[:TRAINED], values).predict(frame)
    np.testing.assert_allclose(found.predict(genotypes)["predicted"], expected, atol=1e-4)
    assert found.reliability_from == "gblup" and not hasattr(rival, "coef_")
    first, second = (gs.fit(genotypes, values, model=RandomForestRegressor(5)).values(genotypes) for _ in range(2))
    pd.testing.assert_frame_equal(first, second)
    with pytest.raises(gs.InputError, match="neither"):
        gs.fit(genotypes, values, model=LogisticRegression())


def test_probes_in_place_of_the_inverse_hardly_move_predictions(monkeypatch):
    genotypes = simulate(Scheme(cycles=1, lines_per_cycle=300, candidates=0, markers=200), seed=1).genotypes
    values, options = random_values(1, genotypes), {"major_genes": [genotypes.markers[3]]}
    exact = gs.fit(genotypes, values, **options).predict(genotypes)
    monkeypatch.setattr(components, "LARGEST_INVERSE", 0)
    monkeypatch.delattr(components._Point, "_inverse")
    probed = gs.fit(genotypes, values, **options).predict(genotypes)
    assert probed["gebv"].corr(exact["gebv"]) > 0.9999
    np.testing.assert_allclose(probed["reliability"], exact["reliability"], atol=0.01)
