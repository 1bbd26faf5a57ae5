"""Training sets against Rincent's equations, written out, and against every possible exchange."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gsplatform as gs
from gsplatform.models.by_cluster import ByCluster, ClusterOptions
from gsplatform.models.fitting import prepare
from gsplatform.selection import exchange, training_sets
from gsplatform.selection.training_sets import METHODS, choose_training_set, design_training_set
from support import dense_projection, one_hot, random_genotypes, random_values


def dense_criteria(genotypes, chosen, tested, targets, heritability):
    """Return CDmean and PEVmean of the contrasts with the targets' mean. Old and new trials have a mean each."""
    frame = genotypes.to_frame().astype(float)
    centred = (frame - frame.mean()).to_numpy()
    kinship = centred @ centred.T / np.square(centred).sum() * len(centred)
    records, aimed_at = (genotypes.lines.get_indexer(each) for each in ([*tested, *chosen], targets))
    variance = kinship[np.ix_(records, records)] + (1 / heritability - 1) * np.eye(len(records))
    projection = dense_projection(variance, one_hot(np.arange(len(records)) < len(tested)))
    contrasts = np.eye(len(kinship))[:, aimed_at] - np.isin(np.arange(len(kinship)), aimed_at)[:, None] / len(targets)
    shared, total = kinship[records] @ contrasts, np.diag(contrasts.T @ kinship @ contrasts)
    explained = np.diag(shared.T @ projection @ shared)
    return np.mean(explained / total), np.mean(total - explained)


def three_populations():
    parts = [random_genotypes(seed, size, 150).to_frame() for seed, size in enumerate([50, 30, 20])]
    return gs.Genotypes.from_frame(pd.concat(parts, ignore_index=True).rename("L{:03}".format))


def some_predictions(genotypes, u_bound=None):
    draws = np.random.default_rng(1).random((len(genotypes.lines), 3))
    frame = pd.DataFrame(draws, genotypes.lines, ["gebv", "u_bound", "reliability"]).reset_index()
    return frame if u_bound is None else frame.assign(u_bound=u_bound)


@pytest.mark.parametrize(("with_data", "markers"), [(0, 40), (12, 40), (12, 8)])
def test_expected_reliability_is_rincents_cd(with_data, markers):
    genotypes = random_genotypes(1, 40, markers)
    lines = list(genotypes.lines)
    tested, targets = lines[:with_data] + lines[: with_data // 2], lines[25:]
    design = design_training_set(
        genotypes, 8, candidates=lines[with_data:30], targets=targets, tested=tested, heritability=0.4
    )
    assert design.expected_reliability == pytest.approx(
        dense_criteria(genotypes, design.selected, tested, targets, 0.4)[0], abs=1e-4
    )
    assert design.curve["budget"].tolist() == [0, 1, 2, 4, 6, 8, 12, 16]
    assert design.curve["expected_reliability"].is_monotonic_increasing
    assert design.expected_reliability > design.curve["random_high"][5] > design.random_reliability


@pytest.mark.parametrize(("method", "at", "sign"), [("cdmean", 0, 1), ("pevmean", 1, -1)])
def test_no_exchange_betters_the_set(method, at, sign, monkeypatch):
    monkeypatch.setattr(exchange, "SETTLED", 0)
    genotypes = random_genotypes(2, 30, 12)
    lines = list(genotypes.lines)
    chosen = gs.choose_training_set(genotypes, 7, method=method, tested=lines[:4], include=["L009"])

    def criterion(names):
        return sign * dense_criteria(genotypes, names, lines[:4], lines[4:], 0.5)[at]

    others = [line for line in lines[4:] if line not in chosen]
    swapped = [criterion([*chosen[:slot], line, *chosen[slot + 1 :]]) for slot in range(1, 7) for line in others]
    assert chosen[0] == "L009"
    assert max(swapped) < criterion(chosen) + 1e-5


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=2)
@given(size=st.integers(2, 14), seed=st.integers(0, 5))
def test_every_method_keeps_to_the_budget_and_the_lists_in_any_order_of_rows(method, size, seed):
    genotypes = random_genotypes(seed, 20, 15, missing=0.1, ploidy=2 + 2 * (seed % 2))
    lines = genotypes.lines
    options = {"method": method, "include": lines[:2], "exclude": lines[2:5], "tested": lines[[0, 5, 6, 7]]}
    options |= {"predictions": some_predictions(genotypes), "families": pd.Series(np.arange(20) % 3, lines)}
    chosen = choose_training_set(genotypes, size, **options)
    assert len(set(chosen)) == len(chosen) == size
    assert set(lines[:2]) <= set(chosen) and not set(lines[2:8]) & set(chosen)
    turned = genotypes.take(np.arange(20)[::-1], np.arange(15)[::-1])
    assert set(design_training_set(turned, size, **options).selected) == set(chosen)


def test_clusters_and_families_are_sampled_in_proportion():
    genotypes = three_populations()
    chosen = design_training_set(genotypes, 20, method="stratified", include=["L099", "L098"]).lines.query("selected")
    assert chosen["cluster"].value_counts().to_dict() == {1: 10, 2: 6, 3: 4}
    families = pd.Series(np.repeat(["big", "small", "lone"], [80, 19, 1]), genotypes.lines)
    by_family = choose_training_set(genotypes, 11, method="family", families=families)
    assert families[by_family].value_counts().to_dict() == {"big": 8, "small": 2, "lone": 1}


def test_gmean_takes_the_targets_nearest_kin():
    genotypes = three_populations()
    targets, candidates = genotypes.lines[90:], genotypes.lines[:90]
    expected = gs.kinship(genotypes).loc[candidates, targets].mean(axis=1).nlargest(12).index
    assert choose_training_set(genotypes, 12, method="gmean", candidates=candidates, targets=targets) == list(expected)


@pytest.mark.parametrize(("u_bound", "column"), [(None, "u_bound"), (1.0, "reliability")])
def test_double_selection_and_the_validation_set(u_bound, column):
    genotypes = random_genotypes(1, 100, 10)
    given = some_predictions(genotypes, u_bound)
    values, high = given.set_index("line")["gebv"], (given[column] > given[column].median()).to_numpy()
    for method, half in (("exploit", high), ("explore", ~high)):
        assert choose_training_set(genotypes, 5, method=method, predictions=given) == list(
            values[half].nlargest(5).index
        )
    lines = design_training_set(genotypes, 20, method="validation", predictions=given).lines.query("selected")
    for upper, half in ((True, high), (False, ~high)):
        roles = lines[lines["upper_half"] == upper].groupby("role")["line"].agg(set)
        assert (roles["best"], roles["worst"]) == (
            set(values[half].nlargest(2).index),
            set(values[half].nsmallest(2).index),
        )
        assert len(roles["random"]) == 6


def test_a_large_pool_is_searched_by_sample_and_sampled_whole(monkeypatch):
    monkeypatch.setattr(training_sets, "MOST_LINES", 20)
    monkeypatch.setattr(training_sets, "MOST_TARGETS", 30)
    genotypes = three_populations()
    given = some_predictions(genotypes)
    best = given[given["u_bound"] > given["u_bound"].median()].nlargest(10, "gebv")["line"].tolist()
    assert design_training_set(genotypes, 10, method="exploit", predictions=given).selected == best
    searched = design_training_set(genotypes, 10)
    assert searched.expected_reliability > searched.random_reliability


@pytest.mark.parametrize(
    ("size", "options", "message"),
    [
        (3, {"method": "best"}, "no method best"),
        (0, {}, "whole number"),
        (9, {"tested": ["L000", "L001"]}, "8 to choose from. 2 more have data"),
        (1, {"include": ["L000", "L001"]}, "2 must be included"),
        (3, {"include": "L000", "exclude": "L000"}, "both included and excluded"),
        (3, {"targets": ["nobody"]}, "no genotype: nobody"),
        (3, {"heritability": 1}, "heritability"),
        (3, {"method": "family"}, "No candidate has a family"),
        (3, {"method": "explore"}, "needs predictions"),
    ],
)
def test_a_question_that_cannot_be_answered_is_refused(size, options, message):
    with pytest.raises(gs.InputError, match=message):
        choose_training_set(random_genotypes(1, 10, 10), size, **options)


def test_one_cluster_is_gblup():
    genotypes = random_genotypes(1, 50, 60, missing=0.02)
    values = random_values(1, genotypes)[:40]
    found = ByCluster.fit(prepare(genotypes, values), ClusterOptions())
    expected = gs.fit(genotypes, values, model="gblup").predict(genotypes)
    restored = ByCluster.restore(found.training_lines, found.relationship, found.arrays())
    pd.testing.assert_frame_equal(restored.predict(genotypes), expected, atol=1e-5)


def test_each_cluster_learns_effects_of_its_own():
    parts = [random_genotypes(seed, 130, 60).to_frame().astype(float) for seed in (1, 2)]
    effects = np.random.default_rng(1).normal(size=60)
    truth = pd.concat([sign * (part - part.mean()) @ effects + sign for sign, part in zip((1, -1), parts, strict=True)])
    genotypes = gs.Genotypes.from_frame(pd.concat(parts, ignore_index=True))
    truth, trained = truth.set_axis(genotypes.lines), np.arange(260) % 130 < 100
    values = (truth + np.random.default_rng(2).normal(0, 1, 260))[trained]
    model = ByCluster.fit(prepare(genotypes, values), ClusterOptions())
    found = model.predict(genotypes)[~trained]
    errors = found["predicted"] - truth[~trained].to_numpy()
    assert model.parameters == {"clusters": 2}
    assert errors.std() < 0.4 * truth.std()
    assert 0.5 < np.square(errors).mean() / found["pev"].mean() < 2
