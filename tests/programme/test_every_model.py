"""Models chosen in the settings, on tetraploids with imputed gaps and a log scale."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import gsplatform as gs
from gsplatform.analyses.analysis import published_work
from gsplatform.inputs.settings import validate_settings
from gsplatform.models.fitting import MODELS, fit
from gsplatform.simulate.programme import simulate
from gsplatform.steps import models, predictions, reliability
from gsplatform.steps.in_use import model_in_use
from support import SMALL, write_calls

pytestmark = pytest.mark.whole
SETTINGS = """
ploidy = 4
markers.imputation = "ld-knni"

[traits.yield]
scale = "log"
model = "major-genes"
options = { major_genes = ["Fhb1"], hits = 1, hits_of = "height" }
secondary = ["height"]

[traits.height]

[traits.protein]
model = "multi-trait"
"""
OPTIONS = {"major-genes": {"major_genes": ["M007"], "hits": 1}, "by-cluster": {"clusters": 2}}
NUMBERS = ["gebv", "gebv_additive", "predicted", "reliability", "pev", "u_bound"]


@pytest.fixture(scope="module")
def breeding(tmp_path_factory):
    """Height and the marker Fhb1 begin in the second year, and protein ends in the first. Two lines have no sample."""
    simulation = simulate(replace(SMALL, cycles=2, traits=3, error_variance=0.3, missing_calls=0.03), seed=3)
    plots, lines = simulation.plots.drop(columns=["row", "col"]), simulation.lines
    calls = simulation.genotypes.to_frame().astype(float).drop(index=["20X01-01", "20X02-01"])
    calls = (calls + np.roll(calls, 1, axis=1)).assign(Fhb1=np.arange(len(calls)) % 5)
    folder, is_early = tmp_path_factory.mktemp("breeding"), lines["cohort"].isin(["founders", "2020"])
    calls["Fhb1"] = calls["Fhb1"].mask(is_early)
    (folder / "inputs" / "trials").mkdir(parents=True)
    (folder / "gsplatform.toml").write_text(SETTINGS)
    programme = gs.Programme(folder)

    def run(year, typed, pedigree, unmeasured):
        write_calls(typed, folder / "inputs" / "genotypes" / f"{year}.csv")
        pedigree[["parent1", "parent2"]].dropna().to_csv(folder / "inputs" / "pedigree.csv")
        rows = plots[plots["year"] == year].assign(**{unmeasured: np.nan})
        rows.to_csv(folder / "inputs" / "trials" / f"{year}.csv", index=False)
        programme.run()
        return programme.sql("SELECT trait, method, model_version FROM models WHERE cycle = '2020' ORDER BY trait")

    first = run(2020, calls[is_early[calls.index]], lines[is_early], "height")
    return programme, calls, first, run(2021, calls[~is_early[calls.index]], lines, "protein")


def with_settings(programme, cycle=None, *, trait=(), **general):
    """Return a published cycle as its steps would see it under other settings, before the gate has passed a model."""
    work = published_work(programme.store, cycle)
    given = work.intake.settings.model_dump(exclude_defaults=True) | general
    given["traits"]["yield"] = {"scale": "log", **dict(trait)}
    vars(work.intake)["settings"] = validate_settings(given, "the test")
    redone = ("models", "promotion", "predictions", "reliability")
    return replace(work, upstream=[ref for ref in work.upstream if ref.asset not in redone])


def made(work, *steps):
    for step in steps:
        work = replace(work, upstream=[*work.upstream, step.STEP.run(work, "yield")])
    return work


def test_a_year_does_without_what_began_later_and_stays_as_it_was(breeding):
    programme, _, first, later = breeding
    pd.testing.assert_frame_equal(first, later)
    assert first["method"].tolist() == ["multi-trait", "gblup"]
    said = programme.sql("SELECT reason FROM findings WHERE topic = 'model settings' AND cycle = '2020'")["reason"]
    assert [said.str.contains(word).sum() for word in ("Fhb1", "height", "no secondary traits")] == [1, 1, 1]
    genes = programme.sql("SELECT parameter FROM model_parameters WHERE cycle = '2021' AND parameter LIKE 'effect of%'")
    assert len(genes) == 2 and "effect of Fhb1" in {*genes["parameter"]}
    assert len(programme.sql("SELECT DISTINCT model_version FROM predictions WHERE trait = 'protein'")) == 1


def test_validation_does_without_the_same(breeding):
    found = breeding[0].validate("yield", models=["major-genes", "gblup"], scheme="forward")
    assert found.scores["predictive_ability"].nunique() == 1
    with pytest.raises(gs.InputError, match="major_genes names Fbh1"):
        breeding[0].validate("yield", models={"misspelt": {"major_genes": ["Fbh1"]}})


def test_predict_gives_the_published_numbers(breeding, tmp_path):
    programme, calls, *_ = breeding
    write_calls(calls, tmp_path / "new.csv")
    scored = programme.predict(tmp_path / "new.csv").set_index(["trait", "line"]).sort_index()
    stored = programme.sql("SELECT * FROM predictions WHERE cycle = '2021'").set_index(["trait", "line"]).sort_index()
    np.testing.assert_allclose(scored[NUMBERS], stored[NUMBERS], rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("name", [name for name in MODELS if name != "rr-blup"])
def test_a_stored_model_predicts_as_it_did_when_fitted(breeding, name, monkeypatch):
    programme, calls, *_ = breeding
    fitted = []
    monkeypatch.setattr(models, "fit", lambda *given, **named: fitted.append(fit(*given, **named)) or fitted[0])
    options = {"search": False} if "covariates" in name else OPTIONS.get(name, {})
    trait = {"model": name, "options": options, "secondary": ["height", "protein"] * ("trait" in name)}
    work = made(with_settings(programme, trait=trait), models, predictions, reliability)
    found = (
        work.get("predictions", "yield")
        .table("predictions")
        .merge(work.get("reliability", "yield").table("reliability"))
    )
    found = found.set_index("line")
    pedigree = work.intake.version.table("pedigree").set_index("line")
    model = replace(fitted[0], scale=model_in_use(work, "yield").load().scale)
    typed = gs.Genotypes.from_frame(calls, ploidy=4).select(found.index)
    expected = model.predict(typed, pedigree["parent1"] + pedigree["parent2"]).set_index("line")
    pd.testing.assert_frame_equal(found[expected.columns], expected, rtol=1e-4, atol=1e-5, check_names=False)
    assert len(found) == len(calls) and found[NUMBERS].notna().all(axis=None) and model.method == name
    means = found.dropna().groupby("in_training")[["reliability", "reliability_in_family"]].mean()
    assert 0 < means["reliability_in_family"][False] < means["reliability_in_family"][True] < means["reliability"][True]


def test_a_policy_holds_for_secondary_traits_and_can_leave_a_year_with_no_model(breeding):
    programme, policy = breeding[0], {"trials": ["North-2021"], "cycles": "base"}
    trait = {"model": "multi-trait", "secondary": ["protein"]}
    early, late = (
        made(with_settings(programme, year, trait=trait, training=policy), models) for year in ("2020", "2021")
    )
    assert early.get("models", "yield").table("findings")["topic"].tolist() == ["no model"]
    grown = programme.sql("SELECT DISTINCT line FROM phenotypes WHERE trial = 'North-2021'")["line"]
    assert {*late.get("models", "yield").table("training")["line"]} == {*grown} & {*breeding[1].index}


def test_a_year_with_too_few_lines_for_its_model_stops_nothing(breeding):
    work = made(with_settings(breeding[0], "2020", trait={"model": "major-genes", "options": {"hits": 20}}), models)
    assert "too many for 31 training lines" in work.get("models", "yield").table("findings")["reason"].item()


@pytest.mark.parametrize(
    ("trait", "message"),
    [
        ({"options": {"major_genes": ["Fbh1"]}}, "for yield: major_genes names Fbh1, which no genotype file has"),
        ({"options": {"hits": 1, "hits_of": "height"}}, r'Add secondary = \["height"\]'),
    ],
)
def test_mistakes_are_explained(breeding, trait, message):
    with pytest.raises(gs.InputError, match=message):
        made(with_settings(breeding[0], trait=trait), models)


@pytest.mark.parametrize("general", [{"model": "single-step"}, {"training": {"parents": "never"}}])
def test_a_missing_pedigree_is_explained(two_years, general):
    with pytest.raises(gs.InputError, match="needs a pedigree"):
        made(with_settings(two_years, **general), models)


def test_a_secondary_trait_that_the_model_ignores_is_noted(breeding):
    work = made(with_settings(breeding[0], trait={"model": "gblup", "secondary": ["height"]}), models)
    assert "learns nothing from height" in work.get("models", "yield").table("findings")["reason"].item()
