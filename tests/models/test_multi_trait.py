import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize
from several import Stacked, alike, families, kinship_of, restored, simulate_traits, with_gaps

import gsplatform as gs
from gsplatform.errors import InputError
from gsplatform.mixed.trait_equations import Complete, Dense, is_complete
from gsplatform.mixed.traits import WIDEST_ERROR, trait_cells
from support import DATA, dense_projection, leave_memory, observe, small_simulation

GENETIC = np.array([[1, 0.6, -0.5], [0.6, 1, 0], [-0.5, 0, 1]])
MODELS = ["multi-trait", "trait-covariates"]


def fit(genotypes, records, model="multi-trait", **options):
    return gs.fit(genotypes, records["a"], model=model, secondary=records.drop(columns="a"), **options)


def three_traits(seed, lines=60):
    genotypes = families(lines)
    return genotypes, simulate_traits(seed, genotypes, GENETIC, alike(3, 0.3), [0.4, 0.6, 0.5])[0]


@pytest.mark.parametrize("missing", [0, 0.3])
def test_predictions_and_their_errors_are_those_of_the_dense_formula(missing):
    genotypes, records = three_traits(1)
    records = with_gaps(1, records, missing) * [1, 30, 0.1]
    records.iloc[-8:] = np.nan
    model = fit(genotypes, records)
    assert is_complete(model.margins) == (not missing)
    expected = Stacked(records, kinship_of(model, genotypes), *model.covariances).predict(np.eye(3)[0])
    pd.testing.assert_frame_equal(restored(model).predict(genotypes), model.predict(genotypes))
    taken_as_known = replace(model, doubts=0 * model.doubts).predict(genotypes)
    assert np.allclose(taken_as_known[["gebv", "pev", "reliability"]].T, expected, atol=1e-5)


def test_the_error_from_estimating_covariances_is_that_of_the_delta_method():
    genotypes, records = three_traits(1)
    records = with_gaps(1, records[["a", "b"]], 0.2)
    model = fit(genotypes, records)
    kinship, at = kinship_of(model, genotypes), Stacked(records, kinship_of(model, genotypes), *model.covariances)
    projection, changes, variates = dense_projection(at.covariance, at.means), [], []
    for term, row, column in [(term, *pair) for term in (0, 1) for pair in ((0, 0), (1, 0), (1, 1))]:
        units = [
            each.noise_unit
            if term
            else each.genetic_unit(np.trace(model.relationship.within) / len(model.training_lines))
            for each in model.margins
        ]
        step = np.zeros((2, 2, 2))
        step[term, row, column] = step[term, column, row] = 1e-6 * units[row] * units[column]
        moved = Stacked(records, kinship, *(model.covariances + step))
        changes.append((moved.predict(np.eye(2)[0])[0] - at.predict(np.eye(2)[0])[0]) / 1e-6)
        variates.append((moved.covariance - at.covariance) @ projection @ at.values / 1e-6)
    information = np.array(variates) @ projection @ np.array(variates).T / 2 + np.eye(6) / WIDEST_ERROR**2
    added = 2 * (np.array(changes) * np.linalg.solve(information, changes)).sum(axis=0)
    _, pev, reliability = at.predict(np.eye(2)[0])
    found = model.predict(genotypes)
    assert np.allclose(found["pev"] - pev, added, rtol=1e-3)
    assert np.allclose(found["reliability"], np.maximum(1 - (1 - reliability) * found["pev"] / pev, 0), atol=1e-5)


@pytest.mark.parametrize(("seed", "missing"), [(2, 0), (3, 0.3), (4, 0.3)])
def test_no_covariances_have_a_higher_dense_likelihood(seed, missing):
    genotypes, records = three_traits(seed, 40)
    records = with_gaps(seed, records[["a", "b"]], missing)
    model = fit(genotypes, records)
    kinship = kinship_of(model, genotypes)

    def covariances(entries):
        roots = np.insert(entries.reshape(2, 3), 1, 0, axis=1).reshape(2, 2, 2)
        return roots @ roots.transpose(0, 2, 1)

    best = optimize.minimize(lambda at: -Stacked(records, kinship, *covariances(at)).log_likelihood(), [1, 0, 1] * 2)
    assert Stacked(records, kinship, *model.covariances).log_likelihood() == pytest.approx(-best.fun, abs=2e-3)
    assert np.allclose(model.covariances, covariances(best.x), atol=0.02)


@settings(max_examples=5)
@given(st.integers(0, 1000))
def test_the_fast_path_has_the_likelihood_and_slopes_of_the_general_one(seed):
    model, rng = fit(*three_traits(seed, 20)), np.random.default_rng(seed)
    roots = rng.normal(size=(2, 3, 5))
    fast, dense = (kind(model.margins, model.relationship.within).at(roots @ roots.mT) for kind in (Complete, Dense))
    assert fast.log_likelihood == pytest.approx(dense.log_likelihood)
    assert np.allclose(fast.line_weights, dense.line_weights)
    for name in ("gradient", "information", "weight_changes"):
        assert np.allclose(getattr(fast, name)(), getattr(dense, name)())


def test_correlations_are_those_of_gemma():
    genotypes = families(300)
    records = pd.read_csv(DATA / "traits.csv", index_col="line")
    found, peer = fit(genotypes, records).parameters, pd.read_csv(DATA / "gemma_correlations.csv", index_col=0)
    assert len(peer) == 6
    assert np.allclose([found[name] for name in peer.index], peer["estimate"], atol=0.005)


@pytest.mark.parametrize("name", MODELS)
def test_with_no_other_trait_it_is_gblup_on_weighted_trials(name):
    simulation = small_simulation()
    plots = simulation.plots.rename(columns={"year": "cycle", "yield": "value"}).astype({"cycle": "str"})
    observations, genotypes = observe(plots.query("cycle < '2022'")), simulation.genotypes
    with pytest.warns(UserWarning, match="no secondary traits"):
        alone = gs.fit(genotypes, observations, model=name)
    plain = gs.fit(genotypes, observations, model="gblup")
    alone = replace(alone, doubts=0 * alone.doubts)
    pd.testing.assert_frame_equal(alone.predict(genotypes), plain.predict(genotypes), rtol=0.002, atol=0.1)
    assert alone.heritability == pytest.approx(plain.heritability, abs=1e-3)


@pytest.mark.parametrize("name", MODELS)
def test_measured_candidates_are_predicted_better_and_are_said_to_be(name):
    genotypes = families(240)
    records, truth = simulate_traits(5, genotypes, alike(2, 0.85), np.eye(2), [0.4, 0.8])
    new = genotypes.take(slice(100, None))
    records.loc[new.lines, "a"] = np.nan
    model, unmeasured = fit(genotypes, records, name), fit(genotypes, records[:100], name).predict(new)
    measured = model.predict(new)
    accuracy = [np.corrcoef(each["gebv"], truth["a"][new.lines])[0, 1] for each in (measured, unmeasured)]
    assert accuracy[0] > accuracy[1] + 0.1
    assert measured["reliability"].mean() > unmeasured["reliability"].mean() + 0.1
    assert model.training_lines.equals(genotypes.lines) and model.tested_lines.equals(genotypes.lines[:100])
    again = restored(model)
    pd.testing.assert_frame_equal(again.predict(new), measured)
    assert again.parameters == model.parameters


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=2)
@given(seed=st.integers(0, 1000))
def test_order_units_and_signs_of_secondary_traits_change_nothing(name, seed):
    genotypes, records = three_traits(seed)
    records = with_gaps(seed, records, 0.2)
    changed = records.assign(b=5 - 300 * records["b"]).sample(frac=1, random_state=seed)[["c", "a", "b"]]
    first, second = (fit(genotypes, each, name).predict(genotypes) for each in (records, changed))
    pd.testing.assert_frame_equal(first, second, atol=1e-4)


@pytest.mark.parametrize("name", MODELS)
def test_awkward_secondary_traits_give_sound_predictions(name):
    genotypes, records = three_traits(6)
    records.iloc[40:, 0] = np.nan
    apart = records["c"].where(records["a"].isna())
    records = records.assign(copy=records["a"], sum=records["b"] + records["c"], apart=apart, flat=3.0, none=np.nan)
    with pytest.warns(UserWarning, match="left out.*flat, none"):
        model = fit(genotypes, records, name)
    predictions = model.predict(genotypes).set_index("line")
    assert np.isfinite(predictions).all(axis=None) and predictions["reliability"].between(0, 1).all()
    assert predictions["gebv"].corr(records["a"]) > 0.5
    assert "residual correlation with apart" not in model.parameters


@pytest.mark.parametrize("name", MODELS)
def test_a_problem_too_large_is_refused_with_a_size_that_fits(name, monkeypatch):
    leave_memory(monkeypatch, 2e5)
    genotypes, records = three_traits(7, 100)
    records = with_gaps(7, records, 0.1)
    with pytest.raises(InputError, match=r"About \d+ lines would fit") as refusal:
        fit(genotypes, records, name)
    fitting = int(str(refusal.value).split("About ")[1].split()[0])
    assert 10 < fitting < 100
    fit(genotypes, records[: int(0.9 * fitting)], name)


@pytest.mark.parametrize("missing", [0, 0.2])
def test_the_memory_foreseen_is_about_what_a_fit_takes(missing):
    genotypes = families(400, 20)
    records = with_gaps(8, simulate_traits(8, genotypes, alike(2, 0.5), np.eye(2), [0.5, 0.5])[0], missing)
    tracemalloc.start()
    model = fit(genotypes, records)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0.7 < peak / (8 * trait_cells(model.margins, len(model.training_lines))) < 1.15


@pytest.mark.whole
@pytest.mark.parametrize("name", MODELS)
def test_missing_calls_are_imputed_from_the_lines_that_a_stored_model_has(name):
    genotypes, records = three_traits(10)
    genotypes = gs.Genotypes.from_frame(with_gaps(10, genotypes.to_frame(), 0.1))
    records.iloc[40:, 0] = np.nan
    model = fit(genotypes, records, name, imputation="ld-knni")
    assert np.array_equal(model.recipe.imputer.donors, genotypes.select(model.training_lines).calls)
    assert model.predict(genotypes)["predicted"][:40].mean() == pytest.approx(records["a"].mean())


def test_bad_input_is_explained():
    genotypes, records = three_traits(9)
    with pytest.raises(InputError, match="values differ"):
        fit(genotypes, records.assign(a=1.0))
    many = records.assign(**{f"band {n}": records["b"] + n for n in range(20)})
    with pytest.raises(InputError, match="up to 15 secondary traits, not 22"):
        fit(genotypes, many)
    with pytest.raises(InputError, match="60 lines can bear 6 covariates"):
        fit(genotypes, many, "trait-covariates", search=False)
