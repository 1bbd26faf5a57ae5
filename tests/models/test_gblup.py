from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gsplatform as gs
from gsplatform.mixed import ridge
from support import DATA, dense_projection, dense_reml, random_genotypes, random_values

COLUMNS = ["gebv", "predicted", "pev", "reliability", "u_bound"]


def gblup(genotypes, values):
    return gs.fit(genotypes, values, model="gblup")


def dense_gblup(genotypes, values):
    frame = genotypes.to_frame().astype(float)
    training = frame.index.isin(values.index)
    frequency = frame[training].mean() / genotypes.ploidy
    centred = (frame - genotypes.ploidy * frequency).to_numpy()
    kinship = centred @ centred.T / (genotypes.ploidy * frequency * (1 - frequency)).sum()
    within, across, ones = kinship[training][:, training], kinship[:, training], np.ones((training.sum(), 1))
    response = values[frame.index[training]].to_numpy()
    genetic, error = dense_reml(response, ones, [within, np.eye(len(within))])
    covariance = genetic * within + error * np.eye(len(within))
    projection = dense_projection(covariance, ones)
    gebv = genetic * across @ projection @ response
    pev = genetic * kinship.diagonal() - genetic**2 * np.einsum("ij,ij->i", across @ projection, across)
    spanned = np.einsum("ij,ij->i", across @ np.linalg.pinv(within, rcond=1e-10, hermitian=True), across)
    mean = np.average(response, weights=np.linalg.solve(covariance, ones[:, 0]))
    columns = [gebv, gebv + mean, pev, 1 - pev / genetic / kinship.diagonal(), spanned / kinship.diagonal()]
    return np.column_stack(columns)


@pytest.mark.parametrize("markers", [15, 59, 60, 61, 150])
@pytest.mark.parametrize("ploidy", [2, 4])
def test_matches_the_dense_formulas_in_either_space(markers, ploidy):
    genotypes = random_genotypes(markers, 80, markers, ploidy=ploidy)
    genotypes.calls[1] = genotypes.calls[0]
    genotypes.calls[:60, 3] = 0
    values = random_values(2, genotypes)[:60]
    predictions = gblup(genotypes, values).predict(genotypes)
    assert predictions[COLUMNS].to_numpy() == pytest.approx(dense_gblup(genotypes, values), abs=1e-4)


def test_the_line_search_for_large_problems_finds_the_same_variances(monkeypatch):
    genotypes = random_genotypes(1, 80, 120)
    values = random_values(1, genotypes)
    exact = gblup(genotypes, values)
    monkeypatch.setattr(ridge, "LARGEST_EIGEN_ORDER", 0)
    assert gblup(genotypes, values).genetic_variance == pytest.approx(exact.genetic_variance, rel=1e-3)


def test_matches_rrblup():
    genotypes, peer = gs.read_genotypes(DATA / "calls.csv"), pd.read_csv(DATA / "rrblup.csv", index_col="line")
    model = gblup(genotypes, peer["value"])
    predictions = model.predict(genotypes).set_index("line")
    assert predictions[COLUMNS].to_numpy() == pytest.approx(peer[COLUMNS].to_numpy(), abs=1e-3)
    effects = pd.read_csv(DATA / "rrblup_effects.csv", index_col="marker")["effect"]
    assert model.marker_effects.to_numpy() == pytest.approx(effects.to_numpy(), abs=1e-5)


@given(st.integers(0, 999), st.integers(5, 30), st.integers(1, 50), st.sampled_from([0, 0.3]), st.floats(0.01, 1))
def test_reliability_never_exceeds_the_bound(seed, lines, markers, missing, heritability):
    genotypes = random_genotypes(seed, 40, markers, missing=missing)
    genotypes.calls[:5, 0] = [0, 2, 0, 2, 0]
    predictions = gblup(genotypes, random_values(seed, genotypes, heritability)[:lines]).predict(genotypes)
    assert np.isfinite(predictions[COLUMNS]).all(axis=None)
    assert ((predictions["reliability"] >= 0) & (predictions["reliability"] <= predictions["u_bound"])).all()
    assert (predictions["u_bound"] <= 1).all()


def test_the_bound_is_one_for_everyone_once_the_training_lines_span_the_markers():
    genotypes = random_genotypes(1, 90, 20)
    assert (gblup(genotypes, random_values(1, genotypes)[:60]).predict(genotypes)["u_bound"] == 1).all()


@given(st.integers(0, 999))
def test_order_units_and_counted_alleles_change_nothing(seed):
    rng, genotypes = np.random.default_rng(seed), random_genotypes(seed, 40, 60, missing=0.05)
    values = random_values(seed, genotypes)[:30]
    frame = genotypes.to_frame().sample(frac=1, random_state=rng).sample(frac=1, axis=1, random_state=rng)
    frame.iloc[:, ::2] = 2 - frame.iloc[:, ::2]
    other = gblup(gs.Genotypes.from_frame(frame), 1e6 + 1000 * values.sample(frac=1, random_state=rng))
    found = other.predict(gs.Genotypes.from_frame(frame.iloc[:, ::-1])).set_index("line").loc[genotypes.lines]
    expected = gblup(genotypes, values).predict(genotypes)
    assert found["gebv"].to_numpy() / 1000 == pytest.approx(expected["gebv"].to_numpy(), abs=1e-4)
    assert found["reliability"].to_numpy() == pytest.approx(expected["reliability"].to_numpy(), abs=1e-4)


@pytest.mark.parametrize("markers", [10, 100])
def test_zero_heritability_is_a_result(markers):
    half = random_genotypes(1, 20, markers)
    twins = replace(half, lines=pd.Index([f"T{n}" for n in range(40)]), calls=np.vstack([half.calls] * 2))
    for values in (np.repeat([4.0, 6.0], 20), np.full(40, 5.0)):
        model = gblup(twins, pd.Series(values, twins.lines))
        predictions = model.predict(twins)
        assert model.heritability == 0
        assert (predictions[["gebv", "reliability", "pev"]] == 0).all(axis=None)
        assert predictions["predicted"].to_numpy() == pytest.approx(5)


def test_fit_uses_every_marker_it_is_given():
    genotypes = random_genotypes(1, 200, 30)
    genotypes.calls[:, 0] = np.arange(200) == 0
    model = gblup(genotypes, random_values(1, genotypes))
    assert list(model.marker_effects.index) == list(genotypes.markers)
    assert model.marker_effects.iloc[0] != 0


def test_a_line_typed_on_part_of_the_panel_is_less_reliable():
    genotypes = random_genotypes(1, 150, 40)
    model = gblup(genotypes, random_values(1, genotypes)[:120])
    candidates = genotypes.take(slice(120, None))
    partly = model.predict(candidates.select(markers=candidates.markers[:20]))
    assert (partly["reliability"] < model.predict(candidates)["reliability"]).all()


def test_mistakes_are_named():
    genotypes = random_genotypes(1, 20, 30)
    values = random_values(1, genotypes)
    with pytest.raises(gs.InputError, match=r"Only 0 lines .* 0, 1, 2 .* L000"):
        gs.fit(genotypes, values.reset_index(drop=True))
    with pytest.raises(gs.InputError, match="not finite numbers: L003"):
        gs.fit(genotypes, values.mask(values.index == "L003", np.inf))
    with pytest.raises(gs.InputError, match=r"no model called 'blup'.*gblup"):
        gs.fit(genotypes, values, model="blup")
    with pytest.warns(UserWarning, match="no genotype: l000"):
        gs.fit(genotypes, values.rename({"L000": "l000"}))
