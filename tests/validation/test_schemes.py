"""What each scheme hides, on trials; and that no model learns from what is hidden."""

from dataclasses import replace
from functools import cache
from typing import get_args

import numpy as np
import pandas as pd
import pytest

import gsplatform as gs
from gsplatform.models.fitting import MODELS
from gsplatform.simulate import programme
from gsplatform.validation.hiding import is_among, permuted, secondary_known
from gsplatform.validation.rivals import policy_from
from gsplatform.validation.schemes import Scheme, SchemeName
from gsplatform.validation.splits import sharing
from gsplatform.validation.study import Rival, Study
from support import SMALL, observe

OPTIONS = {"sets": {"test": {"cycle": "2021"}}, "trial": {"keep_lines": True}, "cycle": {"keep_lines": False}}
SCHEMES = {name: Scheme(name, folds=3, holdout=0.3, **OPTIONS.get(name, {})) for name in get_args(SchemeName)}


@cache
def simulation():
    return programme.simulate(replace(SMALL, traits=2, locations=2, parents=4, trait_correlation=0.8), seed=5)


def analysed(trait="yield", change=lambda plots: 0, years=3):
    plots = simulation().plots.query(f"year < {2020 + years}").rename(columns={trait: "value", "check": "is_check"})
    plots = plots.assign(cycle=plots["year"].astype(str), is_check=plots["is_check"] > 0)
    plots = plots.assign(value=plots["value"] + change(plots)).drop(columns=["row", "col"])
    observations = observe(plots, spatial=False, outlier_limit=99)
    records = observations.records.join(simulation().lines[["family", "cohort"]], on="line")
    return replace(observations, records=records)


@cache
def study():
    pedigree = simulation().lines[["parent1", "parent2"]].dropna().reset_index()
    return Study(simulation().genotypes, analysed(), pedigree)


@cache
def height():
    return analysed("height")


@pytest.mark.parametrize("name", SCHEMES)
def test_what_is_scored_is_never_trained_on(name):
    records = study().records
    splits = SCHEMES[name].splits(records)
    for split in splits:
        train, test = records.table[split.train], records.table[split.test]
        assert not (split.train & split.test).any() and not test["is_check"].any() and train["is_check"].any()
        known = test["line"].isin(train["line"])
        assert known.all() if name in ("cv2", "trial") else not known.any()
        if name in ("family", "cycle"):
            assert (test[name] == split.fold).all() and split.fold not in {*train[name]}
        if name in ("forward", "progeny"):
            time = "cycle" if name == "forward" else "cohort"
            assert (test[time] == split.fold).all() and train[~train["is_check"]][time].max() < split.fold
    if name in ("folds", "cv1", "cv2", "family", "trial", "cycle"):
        assert (np.sum([split.test for split in splits], axis=0) == records.scorable).all()
    one_way = name in ("holdout", "forward", "progeny", "sets")
    assert sharing(records, splits) == pytest.approx(1 if one_way else 2, abs=0.15)


@pytest.mark.parametrize("name", ["family", "forward", "progeny", "cv2"])
def test_held_out_plots_change_no_prediction(name):
    split = SCHEMES[name].splits(study().records)[0]
    hidden = study().records.table[~split.train]

    def change(plots):
        held = is_among(plots, hidden, ["line", "cycle", "trial"])
        return 5000 * held * np.sin(plots.groupby("line").ngroup())

    changed = replace(study(), observations=analysed(change=change))
    before, after = (each.predict(Rival("gblup"), split, 0) for each in (study(), changed))
    assert before.gebv.std() > 1 and after.predicted == pytest.approx(before.predicted, abs=0.01)


def test_held_out_values_change_no_prediction_where_errors_are_borrowed():
    frame = study().records.table.query("cycle == '2020'").pivot(index="line", columns="trial", values="value")
    folds = pd.Series(np.arange(len(frame)) % 2, frame.index)
    changed = frame.mul(np.where(folds == 0, 9, 1), axis=0)
    before, after = (
        gs.cross_validate(study().genotypes, each, model="gblup", folds=folds).predictions.query("fold == 0")
        for each in (frame, changed)
    )
    assert before["gebv"].std() > 1 and after["predicted"].to_numpy() == pytest.approx(before["predicted"].to_numpy())


@pytest.mark.parametrize("name", ["folds", "forward", "progeny", "cv2"])
def test_secondary_traits_of_held_out_lines_are_seen_only_if_measured(name):
    records = study().records
    split = SCHEMES[name].splits(records)[0]
    tested, keys = records.table[split.test], ["line", "cycle", "trial"]
    unmeasured, measured = (secondary_known(height(), records, split, measured=each).records for each in (False, True))
    assert is_among(tested, measured, keys).all() and not is_among(tested, unmeasured, keys).any()
    assert tested["line"].isin(unmeasured["line"]).any() == (name == "cv2")
    assert is_among(records.table[split.train], unmeasured, keys).all()
    if name == "progeny":
        assert "2022" not in {*measured["cohort"]}
    if name == "forward":
        assert (unmeasured["cycle"].max(), measured["cycle"].max()) == ("2020", "2021")


def test_measuring_candidates_for_a_correlated_trait_helps():
    rng, genotypes = np.random.default_rng(1), study().genotypes
    truth = simulation().true_values["yield"] / 400
    values, other = (truth + rng.normal(0, spread, len(truth)) for spread in (0.7, 0.2))
    rivals = {"new": {"model": "multi-trait"}, "measured": {"model": "multi-trait", "measured": True}}
    result = gs.cross_validate(genotypes, values, model=rivals, folds=3, secondary=other.to_frame("other"))
    assert result.comparisons["rival"][0] == "measured" and result.comparisons["p_value"][0] < 0.05


def test_sparse_testing_is_scored_on_each_environments_own_predictions():
    rng, truth = np.random.default_rng(2), simulation().true_values["yield"] / 400
    frame = pd.DataFrame({name: sign * truth + rng.normal(0, 0.3, len(truth)) for name, sign in (("A", 1), ("B", -1))})
    result = gs.cross_validate(study().genotypes, frame, model=["gblup", "multi-environment"], scheme="cv2", folds=3)
    assert result.predictive_ability["multi-environment"] > 0.8 > 0.1 > result.predictive_ability["gblup"]


@pytest.mark.parametrize(
    ("text", "cycles", "parents"),
    [
        ("all", ["2020", "2021"], 8),
        ("base", ["2020"], 4),
        ("last 1 + without parents", ["2021"], 0),
        ("base + with parents", ["2020", "2021"], 8),
        ("trials North-2020, South 2020", ["2020"], 4),
    ],
)
def test_policies_choose_among_the_earlier_records(text, cycles, parents):
    split = SCHEMES["forward"].splits(study().records)[-1]
    training = study().training(Rival(policy=policy_from(text)), split, 0).records
    assert sorted({*training["cycle"]}) == cycles
    grown = simulation().lines.query("cohort in ['2021', '2022']")
    assert len({*training["line"]} & {*grown["parent1"], *grown["parent2"]}) == parents


def test_a_policy_counts_cohorts_where_progeny_are_predicted():
    split = SCHEMES["progeny"].splits(study().records)[-1]
    for text, cohort in (("base", "2020"), ("last 1", "2021")):
        training = study().training(Rival(policy=policy_from(text)), split, 0).records
        assert {*training["cohort"]} == {"founders", cohort}


def test_permuting_keeps_each_trials_values_and_the_checks():
    before, after = study().observations.records, permuted(study().observations, 1).records
    assert after.groupby("trial")["value"].agg(sorted).equals(before.groupby("trial")["value"].agg(sorted))
    moved = after["value"] != before["value"]
    assert not moved[before["is_check"]].any() and moved[~before["is_check"]].mean() > 0.9


def rival_named(name):
    if name == "elastic net":
        from sklearn.linear_model import ElasticNet

        return {"model": ElasticNet(alpha=20)}
    if name == "major-genes":
        return {"model": name, "hits": 2}
    if name.startswith("bayes"):
        return {"model": name, "iterations": 300, "burn_in": 100, "chains": 1}
    return {"model": name} | ({"secondary": {"height": height()}, "measured": True} if "trait" in name else {})


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The chains of", "ignore:Environments left out")
@pytest.mark.parametrize("model", [*(name for name in MODELS if name != "rr-blup"), "elastic net"])
def test_permuted_values_score_zero_in_every_scheme(model):
    """One honest score in twenty lies beyond two standard errors, so a score that does gets two more draws."""

    def distance(scheme, seed):
        options = {name: each for name, each in vars(replace(scheme, seed=seed)).items() if name != "name"}
        options |= {"model": {model: rival_named(model)}, "pedigree": study().pedigree, "permute": True}
        found = gs.cross_validate(study().genotypes, study().observations, scheme=scheme.name, **options)
        return found.predictive_ability / found.abilities[model].se

    for name, scheme in SCHEMES.items():
        if name != "cv1" and abs(first := distance(scheme, 1)) > 2:
            assert abs(distance(scheme, 2) + distance(scheme, 3)) / np.sqrt(2) < 2, (name, first)
