"""gs.cross_validate on line means, and the shortcut for GBLUP."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gsplatform as gs
from gsplatform.validation import fast_gblup, study
from support import DATA, dense_projection, dense_reml, random_genotypes, random_values

GENOTYPES = random_genotypes(1, 60, 40)
VALUES = random_values(1, GENOTYPES)


def validated(values=VALUES, genotypes=GENOTYPES, **options):
    return gs.cross_validate(genotypes, values, **{"model": "gblup"} | options)


@pytest.fixture
def no_single_fits(monkeypatch):
    monkeypatch.delattr(study, "fit")


def test_each_fold_is_predicted_by_a_fit_to_the_others():
    result = validated(folds=3, repeats=2, heritability=0.64)
    table, abilities = result.predictions, []
    assert (table.groupby(["repeat", "line"]).size() == 1).all() and len(table) == 120
    for _, rows in table.groupby(["repeat", "fold"]):
        expected = gs.fit(GENOTYPES, VALUES.drop(rows["line"]), model="gblup").values(GENOTYPES.select(rows["line"]))
        assert rows["predicted"].to_numpy() == pytest.approx(expected["predicted"].to_numpy())
        abilities.append(np.corrcoef(expected["gebv"], VALUES[rows["line"]])[0, 1])
    (scores,) = result.scores.itertuples()
    assert result.predictive_ability == scores.predictive_ability == pytest.approx(np.mean(abilities))
    assert scores.accuracy == pytest.approx(scores.predictive_ability / 0.8)
    assert scores.bias == pytest.approx((table["predicted"] - table["observed"]).mean())
    assert (scores.n_training, scores.n_markers, scores.n_splits) == (40, 40, 6)


def test_the_shortcut_agrees_with_gaston(no_single_fits):
    genotypes = gs.Genotypes.from_frame(pd.read_csv(DATA / "calls.csv", index_col=0))
    values, peer = (pd.read_csv(DATA / name, index_col="line") for name in ("values.csv", "gaston_folds.csv"))
    found = validated(values["value"], genotypes, folds=peer["fold"]).predictions.set_index("line").loc[peer.index]
    assert found["fold"].tolist() == peer["fold"].tolist()
    assert (found["predicted"] - peer["predicted"]).abs().max() < 2e-3 * values["value"].std()


@settings(max_examples=12)
@given(st.integers(0, 999), st.sampled_from([0.02, 0.5, 0.999]), st.sampled_from([8, 90]), st.sampled_from([1, 9]))
def test_the_shortcut_is_reml_on_the_training_lines(seed, heritability, markers, size):
    genotypes = random_genotypes(seed, 30, markers)
    genotypes.calls[1] = genotypes.calls[0]
    values, kinship = random_values(seed, genotypes, heritability), gs.kinship(genotypes).to_numpy()
    held_out = [np.arange(size), np.arange(30 - size, 30)]
    for held, (gebv, _) in zip(
        held_out, fast_gblup.held_out_predictions(kinship, values.to_numpy(), held_out), strict=True
    ):
        model = gs.fit(genotypes, values.drop(values.index[held]), model="gblup")
        assert gebv == pytest.approx(model.values(genotypes)["gebv"].to_numpy()[held], abs=3e-3 * values.std())


def test_the_shortcut_against_the_dense_formula():
    kinship, values, ones = gs.kinship(GENOTYPES).to_numpy(), VALUES.to_numpy(), np.ones((48, 1))
    genetic, error = dense_reml(values[12:], ones, [kinship[12:, 12:], np.eye(48)])
    projection = dense_projection(genetic * kinship[12:, 12:] + error * np.eye(48), ones)
    effects = genetic * kinship[:, 12:] @ projection @ values[12:]
    ((found, _),) = fast_gblup.held_out_predictions(kinship, values, [np.arange(12)])
    assert found == pytest.approx(effects[:12] - effects[12:].mean(), abs=1e-3)


def test_the_shortcut_learns_nothing_from_held_out_values(no_single_fits):
    folds = pd.Series(np.arange(60) % 20, VALUES.index)
    changed = VALUES.mask(folds == 3, [900.0, -40.0, 7.0] * 20)
    before, after = (
        validated(each, folds=folds).predictions.set_index("fold")["predicted"] for each in (VALUES, changed)
    )
    assert after[3].to_numpy() == pytest.approx(before[3].to_numpy(), abs=1e-7)
    assert not np.allclose(after[4], before[4], atol=0.1)


def test_leaving_one_line_out_is_not_biased_where_there_is_nothing_to_predict():
    found = [validated(folds=60, permute=True, seed=seed).abilities["gblup"] for seed in range(16)]
    assert abs(np.mean([each.value for each in found])) < 0.06
    assert sum(abs(each.value) > 2 * each.se for each in found) <= 2
    real = validated(folds=60)
    assert real.predictive_ability == pytest.approx(
        real.predictions["gebv"].corr(real.predictions["observed"]), abs=0.02
    )


def test_training_values_that_are_all_equal_predict_that_value(no_single_fits):
    values = pd.Series([5.0] + [2.0] * 59, VALUES.index)
    assert validated(values, folds=60).predictions["predicted"][0] == pytest.approx(2)


def test_splits_depend_on_the_seed_and_names_but_not_on_order():
    options = {"folds": 2, "training_sizes": [20], "marker_counts": [15]}
    turned = GENOTYPES.select(GENOTYPES.lines[::-1], GENOTYPES.markers[::-1])
    runs = validated(**options), validated(VALUES[::-1], turned, **options), validated(**options, seed=2)
    first, second, other = (each.predictions.set_index("line").sort_index() for each in runs)
    pd.testing.assert_frame_equal(first, second)
    assert (first["fold"] != other["fold"]).any()


def test_rivals_meet_the_same_splits_and_a_curve_rises():
    genotypes = random_genotypes(2, 200, 40)
    result = validated(random_values(2, genotypes, 0.8), genotypes, folds=3, training_sizes=[12, 500])
    assert result.predictions.groupby("line")["fold"].agg(["size", "nunique"]).eq([2, 1]).all(axis=None)
    assert result.scores[["rival", "n_training", "lsd_group"]].to_numpy().tolist() == [
        ["gblup, 12 lines", 12, "b"],
        ["gblup, 500 lines", 133, "a"],
    ]
    (row,) = result.comparisons.itertuples()
    assert row.ability_difference == pytest.approx(result.predictive_ability.diff().iloc[-1])
    assert row.p_value < 0.001 and row.least_significant_difference < row.ability_difference


def test_named_sets_and_the_reverse():
    one, other = VALUES.index[:20], VALUES.index[30:]
    result = validated(train=one, test=other, reverse=True)
    assert result.by_fold[["fold", "n_training", "n_lines"]].to_numpy().tolist() == [
        ["as named", 20, 30],
        ["reversed", 30, 20],
    ]
    gebv = gs.fit(GENOTYPES, VALUES[other], model="gblup").values(GENOTYPES.select(one))["gebv"]
    assert result.by_fold["predictive_ability"][1] == pytest.approx(np.corrcoef(gebv, VALUES[one])[0, 1])


def test_cohorts_are_predicted_from_earlier_ones_in_natural_or_stated_order():
    cohorts = pd.Series(np.repeat(["C10", "C2", "C1"], [10, 20, 30]), VALUES.index)
    natural = validated(scheme="forward", cohorts=cohorts).by_fold
    assert natural[["fold", "n_training"]].to_numpy().tolist() == [["C2", 30], ["C10", 50]]
    stated = cohorts.astype(pd.CategoricalDtype(["C10", "C2", "C1"], ordered=True))
    assert validated(scheme="progeny", cohorts=stated).by_fold["n_training"].tolist() == [10, 30]


def test_values_that_are_missing_repeated_or_of_no_genotyped_line():
    values = pd.concat([VALUES.mask(VALUES.index == "L001"), pd.Series({"L000": 0.0, "stranger": 1.0})])
    with pytest.warns(UserWarning, match="no genotype: stranger") as caught:
        table = validated(values, folds=2).predictions.set_index("line")
    assert len(caught) == 1 and sorted(table.index) == sorted(VALUES.index.drop("L001"))
    assert table["observed"]["L000"] == pytest.approx(VALUES["L000"] / 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "whole number from 2"),
        ({"folds": 61}, "too few for 61 folds"),
        ({"folds": pd.Series(range(60))}, "Index `folds` by line"),
        ({"folds": pd.Series([1, 2], ["L001", "L001"])}, "two labels: L001"),
        ({"folds": pd.Series(1, VALUES.index)}, "too few lines to train on"),
        ({"repeats": 0}, "`repeats` is a whole number"),
        ({"repeats": 10**8}, "fewer repeats"),
        ({"scheme": "kfold"}, "Choose from: folds"),
        ({"scheme": "family"}, "needs families"),
        ({"scheme": "forward"}, "later cycle"),
        ({"scheme": "progeny"}, "two cohorts"),
        ({"scheme": "cv2"}, "two environments"),
        ({"scheme": "holdout", "holdout": 0.02}, "nothing to score"),
        ({"train": ["L001"]}, "needs a `test` set"),
        ({"test": ["nobody"]}, "No record is of the line nobody"),
        ({"test": {"plot": "1"}}, "not by 'plot'"),
        ({"model": ["gblup", "gblup"]}, "same name"),
        ({"model": ["gblup", "glup"]}, "no model called 'glup'"),
        ({"fold": 3}, "fold: Extra inputs"),
        ({"better": "up"}, "higher or lower"),
        ({"measured": True}, "secondary traits"),
        ({"policies": ["newest"]}, "last N"),
        ({"policies": ["without parents"]}, "needs a pedigree"),
        ({"training_sizes": [0.5]}, "must be whole"),
    ],
)
def test_mistakes_are_explained(options, message):
    with pytest.raises(gs.InputError, match=message):
        validated(**options)


@pytest.mark.parametrize("repeats", [1, 2], ids=["fit by fit", "shortcut"])
def test_the_published_wheat_folds_agree_with_rrblup(shared, repeats):
    def read(name):
        return pd.read_csv(shared / name, dtype={"line": str}).set_index("line")

    calls = pd.read_csv(shared / "data/wheat-bglr/genotypes.csv.gz", index_col=0)
    values, peer = read("data/wheat-bglr/phenotypes.csv")["1"], read("reference/wheat-gblup-folds.csv")
    result = validated(values, gs.Genotypes.from_frame(2 * calls), folds=peer["fold"], repeats=repeats)
    found = result.predictions.query("repeat == 1").set_index("line")["predicted"]
    assert (found - peer["predicted"]).abs().max(skipna=False) < 2e-3
