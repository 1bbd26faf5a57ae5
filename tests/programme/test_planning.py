"""`design` and `crosses` in a programme, as the manual shows them."""

import io
import re
import shlex
import shutil
from dataclasses import replace
from functools import partial

import duckdb
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import gsplatform as gs
from gsplatform.analyses.analysis import published_work
from gsplatform.audit.weights import record_weights
from gsplatform.cli.main import app
from gsplatform.inputs.cross_lists import read_crosses
from gsplatform.inputs.text import Source
from gsplatform.simulate.crossing import best_lines, breed, crossing_plan
from gsplatform.simulate.programme import simulate
from gsplatform.store import warehouse
from gsplatform.store.query import read_only
from gsplatform.tables import tables, views
from gsplatform.validation.gradient import along_gradient
from support import REPOSITORY, SMALL, write_inputs

YIELD = {"trait": "yield", "better": "higher"}


def shown(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (REPOSITORY / "docs" / page).read_text("utf-8"), re.DOTALL)


def call(programme, text):
    done = CliRunner().invoke(app, ["-C", str(programme.folder), *shlex.split(text.removeprefix("gsplatform "))])
    assert done.exit_code == 0, (done.exception, done.output)
    return done.stdout


@pytest.fixture(scope="module")
def simulation():
    return simulate(replace(SMALL, cycles=2, first_year=2021, lines_per_cycle=60, candidates=0, traits=2), seed=1)


@pytest.fixture(scope="module")
def first_year(tmp_path_factory, simulation):
    """The lines of 2022 are genotyped, and not yet grown."""
    root, panel = tmp_path_factory.mktemp("planning"), simulation.genotypes.panel
    files = write_inputs(root, simulation.plots.query("year == 2021"), simulation.genotypes)
    panel[["chromosome"]].assign(centimorgans=panel["position"]).rename(columns={"centimorgans": "cM"}).to_csv(
        root / "cm.csv"
    )
    panel[["chromosome"]].assign(centimorgans=panel["position"]).to_csv(root / "map.csv")
    programme = gs.Programme.init(root / "programme", **files, model="gblup")
    (programme.folder / "inputs/maps").mkdir(exist_ok=True)
    shutil.copy(root / "cm.csv", programme.folder / "inputs/maps")
    simulation.lines[["parent1", "parent2"]].to_csv(programme.folder / "inputs/pedigree.csv")
    simulation.lines[["cohort", "family"]].to_csv(programme.folder / "inputs/lines.csv")
    programme.run()
    return programme


@pytest.fixture
def own(first_year, tmp_path):
    return gs.Programme(shutil.copytree(first_year.folder, tmp_path / "programme"))


@pytest.mark.whole
def test_the_manual_from_design_to_validation_and_replay(own, first_year, simulation, monkeypatch):
    planning, validating = shown("training-sets.md", "sh")
    for line in [*planning.splitlines(), *shown("crosses.md", "sh")[0].splitlines()]:
        assert len(call(own, line).splitlines()) > 3
    with pytest.raises(gs.InputError, match="Too few"):
        own.validate_design()
    before = own.sql("FROM cohorts")
    grown = own.sql("SELECT line FROM decision_lines WHERE decision = 'trial-2022' AND selected")["line"]
    plots = simulation.plots[simulation.plots["line"].isin([*grown, "F01", "F02"])].query("year == 2022")
    plots.to_csv(own.folder / "inputs/trials/2022.csv", index=False)
    own.run()
    pd.testing.assert_frame_equal(own.sql("FROM cohorts WHERE cycle = '2021'"), before)

    found = pd.read_csv(io.StringIO(call(own, f"{validating} --format csv"))).query("trait == 'yield'")
    assert found.groupby("line_kind")["n_lines"].max().to_dict() == {"all": 25, "extremes": 10, "random": 15}
    pairs = own.sql(
        "SELECT gebv, blue FROM predictions p JOIN trial_blues b USING (trait, line) WHERE trait = 'yield' "
        "AND p.cycle = '2021' AND b.cycle = '2022' AND NOT in_training ORDER BY u_bound DESC LIMIT 10"
    )
    assert found.query("line_kind == 'all' and n_lines == 10")["high_ability"].item() == pytest.approx(
        pairs["gebv"].corr(pairs["blue"])
    )
    for name in ("trial-2022", "block-2022"):
        call(own, f"audit {name} --replay")
    for first, second in own.sql(
        "SELECT parent1, parent2 FROM crosses JOIN decisions USING (version) WHERE selected"
    ).to_numpy():
        assert f"{first} / {second}" in " ".join(own.sql("SELECT outcome FROM decision_lines")["outcome"])
    monkeypatch.chdir(first_year.folder.parent)
    for block in shown("training-sets.md", "python") + shown("crosses.md", "python"):
        exec(block, {})
    assert own.sql(shown("population.md", "sql")[0])["cohort"].tolist() == ["founders", "2021", "2022"]


@pytest.mark.whole
def test_a_design_counts_the_data_and_keeps_to_the_lists(own, simulation, tmp_path):
    new = simulation.lines.query("cohort == '2022'")
    (tmp_path / "no seed.txt").write_text("\n".join(new.index[:30]))
    design = own.design(12, include=["F24"], exclude=tmp_path / "no seed.txt", add_parents=True)
    roles = design.selected.groupby("role")["line"].agg(set)
    assert (roles["included"], roles["parent"]) == ({"F24"}, set(new["parent1"]))
    assert len(roles["chosen"]) == 5 and roles["chosen"] <= set(new.index[30:])
    assert design.curve["expected_reliability"][0] > 0.05
    stored = own.sql("SELECT line FROM design_lines WHERE selected AND version = ?", [design.version])
    assert set(stored["line"]) == set(design.selected["line"])
    short = own.design(3, method="exploit", trait="yield", better="lower").table.query("upper_half")
    assert set(short.query("selected")["line"]) == set(short.nsmallest(3, "value")["line"])
    for method, goal in (("validation", YIELD), ("stratified", {})):
        assert own.design(16, method=method, add_parents=True, **goal).selected["role"].eq("parent").sum() == 6
    (tmp_path / "none.txt").write_text("line\n")
    assert own.design(6, method="family", exclude=tmp_path / "none.txt").selected["family"].nunique() == 6
    with pytest.raises(gs.InputError, match="have data already"):
        own.design(5, cohort="2021")


@pytest.mark.whole
def test_crosses_follow_the_predictions_and_the_direction(own):
    found = own.crosses(trait="yield", better="lower", parents=12, plan=4, max_uses=1)
    values = own.sql("SELECT line, gebv_additive FROM predictions WHERE trait = 'yield' AND line LIKE '22%'")
    values, table = values.set_index("line")["gebv_additive"], found.table
    assert {*table["parent1"], *table["parent2"]} == set(values.nsmallest(12).index)
    np.testing.assert_allclose(table["progeny_mean"], (table["parent1"].map(values) + table["parent2"].map(values)) / 2)
    np.testing.assert_allclose(table["usefulness"], table["selected yield"])
    assert table["usefulness"].is_monotonic_increasing and not any("map" in note for note in found.notes)
    assert own.sql("SELECT contribution FROM cross_parents")["contribution"].tolist() == [0.125] * 8
    assert values.nunique() == 60
    best = tuple(table.loc[0, ["parent1", "parent2"]])
    without = own.crosses(trait="yield", better="lower", parents=12, forbidden=[best]).table
    assert without["usefulness"].tolist() == table["usefulness"][1:].tolist()
    with pytest.raises(gs.InputError, match="needs crosses to make"):
        own.crosses(name="block", reason="why", **YIELD)


@pytest.mark.slow
def test_a_design_is_not_asked_again_once_grown(own, simulation):
    grown = own.design(20, name="sowing", reason="why").selected["line"]
    assert own.impact(trial="North-2021")["would_change"].tolist() == [False]
    plots = simulation.plots[simulation.plots["line"].isin([*grown, "F01", "F02"])].query("year == 2022")
    plots.assign(year=2021).to_csv(own.folder / "inputs/trials/late.csv", index=False)
    own.run()
    (found,) = own.impact().itertuples()
    assert pd.isna(found.would_change) and "20 of its 20 lines got plots" in found.note


@pytest.mark.whole
def test_the_weights_of_the_training_lines_add_up_to_a_gblup(first_year):
    query = "SELECT line, gebv FROM predictions WHERE trait = 'yield' ORDER BY in_training, abs(gebv) DESC LIMIT 1"
    ((line, gebv),) = first_year.sql(query).to_numpy()
    weights = record_weights(published_work(first_year.store), "yield", line)["weight"]
    assert weights.sum() == pytest.approx(gebv, rel=1e-4) and abs(gebv) > 0.1


@pytest.mark.whole
def test_a_warehouse_that_is_added_to_or_built_in_part_answers_as_a_whole_one(own, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(warehouse, "build_warehouse")
        own.select("a", **YIELD, top=3, reason="why")
        own.design(4, method="random")
        own.design(4, method="random", name="b", reason="why", supersedes="a")
        own.crosses(**YIELD, parents=4)
    assert set(own.sql("FROM decision_trials WHERE decision = 'b'")["trial"]) == {"North-2021"}
    warehouse.build_warehouse(own.store, tmp_path / "whole.duckdb")
    with duckdb.connect(tmp_path / "whole.duckdb") as whole, read_only(own.store) as added:
        for name in [*tables(), *views()]:
            assert added.sql(f"FROM {name} ORDER BY ALL").df().equals(whole.sql(f"FROM {name} ORDER BY ALL").df()), name
        for name in ("lines", "trials", "findings", "top_candidates"):
            statement = f'FROM "{name.upper()}" ORDER BY ALL'
            pd.testing.assert_frame_equal(own.sql(statement, as_of="a"), whole.sql(statement).df())
        assert own.sql("SHOW TABLES", as_of="a").equals(whole.sql("SHOW TABLES").df())


@pytest.mark.whole
def test_no_plan_is_made_on_predictions_that_all_tie(own):
    assert own.sql("SELECT DISTINCT gebv FROM predictions WHERE trait = 'height'")["gebv"].tolist() == [0]
    for ask in (own.crosses, partial(own.design, 5, method="exploit")):
        with pytest.raises(gs.InputError, match="names alone would decide"):
            ask(trait="height", better="lower")


@pytest.mark.whole
def test_the_population_uses_the_map_and_pedigree(first_year):
    cohorts = first_year.sql("FROM cohorts").set_index("cohort")
    assert cohorts["parental_contribution"]["2022"] == pytest.approx(1)
    assert cohorts["phase_persistence"]["2022"] > 0.7
    assert set(first_year.sql("FROM ld_decay")["distance_unit"]) == {"cM"}


def test_a_list_of_crosses_as_typed(tmp_path):
    (tmp_path / "a.csv").write_text("Crossing block;;\nMale;Female;Parent 3\n0012;A/B;\n;;\n1E5;NA-7;C\n")
    assert read_crosses(Source.at(tmp_path / "a.csv")) == [["A/B", "0012"], ["NA-7", "1E5", "C"]]
    (tmp_path / "b.csv").write_text("parent1,parent2\nA,B\nC,\n")
    with pytest.raises(gs.InputError, match="row 3: a parent is missing"):
        read_crosses(Source.at(tmp_path / "b.csv"))


def test_accuracy_along_the_gradient():
    rng, trust = np.random.default_rng(1), pd.Series(np.linspace(0, 1, 400))
    gebv = rng.normal(size=400)
    observed = trust * gebv + np.sqrt(1 - trust**2) * rng.normal(size=400)
    pairs = pd.DataFrame({"line": trust.index, "cycle": "1", "trial": "a", "gebv": gebv, "observed": observed})
    found = along_gradient(pairs, trust).set_index("n_lines")
    assert found.index.tolist() == [40, 80, 120, 160, 200]
    assert found["low_ability"][80] == pytest.approx(np.corrcoef(gebv[:80], observed[:80])[0, 1])
    assert (found["ability_gap"] > 2 * found["ability_gap_se"]).all()


@pytest.mark.slow
def test_over_ten_cycles_the_plan_gains_more_and_keeps_more_variance():
    plan, best = (
        pd.DataFrame(breed(rule, seed=seed).iloc[-1] for seed in range(1, 31)).mean()
        for rule in (crossing_plan, best_lines(10))
    )
    assert plan["gain"] > best["gain"] and plan["variance"] > best["variance"]
