"""The rules that every feature keeps, on a real Dagster instance, store and warehouse."""

import shutil
import subprocess
import sys
import time

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import gsplatform as gs
from gsplatform.steps import plan
from gsplatform.store import journal
from support import (
    add_settings,
    edit_csv,
    model_versions,
    set_cell,
    small_simulation,
    stored_versions,
    write_calls,
    write_inputs,
)

pytestmark = pytest.mark.whole

PLOTS, CALLS = "inputs/trials/plots.csv", "inputs/genotypes/calls.csv"
PREDICTIONS = "SELECT * FROM predictions ORDER BY ALL"


def add_2022(programme, *, appended=False):
    plots = small_simulation().plots.query("year == 2022")
    if appended:
        plots.to_csv(programme.folder / PLOTS, mode="a", header=False, index=False)
    else:
        plots.to_csv(programme.folder / "inputs/trials/2022.csv", index=False)


def retyped_checks():
    """The checks again, with a few other calls and a new marker, beside one new line."""
    calls = small_simulation().genotypes.to_frame()
    batch = calls.loc[["F01", "F02", "F03", "F09"]].rename({"F09": "newcomer"}).assign(extra=[0, 2, 2, 0])
    batch.iloc[:, :4] = 2 - batch.iloc[:, :4]
    return batch


@pytest.mark.parametrize("appended", [False, True])
def test_a_new_year_changes_no_earlier_model(programme, appended):
    models, predictions = model_versions(programme), programme.sql(PREDICTIONS)
    add_2022(programme, appended=appended)
    assert programme.run().remade == {"2022": "it is new"}
    assert model_versions(programme).items() > models.items()
    assert_frame_equal(programme.sql(PREDICTIONS).query("cycle < '2022'"), predictions)


@pytest.mark.parametrize("appended", [False, True])
def test_nor_does_a_batch_that_retypes_the_checks(programme, appended):
    models, predictions = model_versions(programme), programme.sql(PREDICTIONS)
    add_2022(programme)
    if appended:
        batch = retyped_checks().drop(columns="extra")
        batch.to_csv(programme.folder / CALLS, mode="a", header=False, float_format="%g")
    else:
        write_calls(retyped_checks(), programme.folder / "inputs/genotypes/second.csv")
    assert list(programme.run().remade) == ["2022"]
    assert model_versions(programme).items() > models.items()
    assert_frame_equal(programme.sql(PREDICTIONS).query("cycle < '2022'"), predictions)
    assert programme.sql("SELECT cycle FROM predictions WHERE line = 'newcomer'")["cycle"].tolist() == ["2022"]
    arrival = journal.entries(programme.store, "batch arrived")[-1]
    assert (arrival["counts_from"], arrival["samples"]) == ("2022", 4)


def test_new_candidates_are_predicted_without_retraining(programme):
    models = model_versions(programme)
    write_calls(retyped_checks().loc[["newcomer"]], programme.folder / "inputs/genotypes/spring.csv")
    assert programme.run().remade == {"2021": "its genotypes changed"}
    assert model_versions(programme) == models
    assert programme.sql("SELECT cohort, genotyped FROM lines WHERE line = 'newcomer'").values.tolist() == [
        ["2021", True]
    ]


def test_a_second_run_recomputes_nothing(programme):
    def files():
        found = (path for path in programme.folder.rglob("*") if path.is_file() and path.name != ".lock")
        return {path: path.stat().st_mtime_ns for path in found}

    before = files()
    assert programme.run().remade == {}
    assert files() == before


def test_a_corrected_plot_remakes_its_cycle_and_later_ones_and_the_old_predictions_stay(programme):
    add_2022(programme)
    programme.run()
    models, old = model_versions(programme), programme.sql(PREDICTIONS)
    row = programme.sql("SELECT min(source_row) FROM phenotypes WHERE cycle = '2021'").iloc[0, 0]
    set_cell(programme.folder / PLOTS, row, "yield", "6543")
    assert [(each.cycle, each.state) for each in programme.status().cycles] == [
        ("2020", "current"),
        ("2021", "stale"),
        ("2022", "stale"),
    ]
    assert programme.run().remade == {"2021": "its plots of yield changed", "2022": "an earlier cycle changed"}
    assert [model_versions(programme)[cycle] == models[cycle] for cycle in sorted(models)] == [True, False, False]
    superseded = programme.sql(f"SELECT {', '.join(old)} FROM prediction_history WHERE NOT is_current ORDER BY ALL")
    assert_frame_equal(superseded, old.query("cycle > '2020'").reset_index(drop=True))


def test_shuffled_rows_columns_and_files_give_the_same_numbers_and_versions(two_years, tmp_path):
    simulation = small_simulation()
    plots = simulation.plots.query("year < 2022").sample(frac=1, random_state=1).iloc[:, ::-1]
    (tmp_path / "trials").mkdir()
    for name, rows in zip("zab", [plots[:50], plots[50:60], plots[60:]], strict=True):
        rows.to_csv(tmp_path / "trials" / f"{name}.csv", index=False)
    calls = simulation.genotypes.to_frame().sample(frac=1, random_state=1).sample(frac=1, axis=1, random_state=2)
    calls.T.to_csv(tmp_path / "transposed.csv", float_format="%g")
    other = gs.Programme.init(tmp_path / "other", trials=tmp_path / "trials", genotypes=tmp_path / "transposed.csv")
    other.run()
    for table in ("predictions", "blues", "trial_blues", "validation"):
        query = f"SELECT * FROM {table} ORDER BY ALL"
        assert_frame_equal(other.sql(query), two_years.sql(query), check_exact=True)


def test_moving_rows_remakes_nothing_but_moves_their_provenance(programme):
    before = stored_versions(programme)
    edit_csv(programme.folder / PLOTS, lambda plots: plots[::-1])
    (programme.folder / PLOTS).rename(programme.folder / "inputs/trials/renamed.csv")
    assert programme.run().remade == {}
    assert len(stored_versions(programme) - before) == 1
    plots = pd.read_csv(programme.folder / "inputs/trials/renamed.csv")
    found = programme.sql(
        "SELECT * FROM phenotypes WHERE source_file = 'inputs/trials/renamed.csv' ORDER BY source_row"
    )
    assert found[["line", "value"]].values.tolist() == plots[["line", "yield"]].values.tolist()


def test_names_stay_as_typed_and_a_difference_in_case_is_not_guessed_away(tmp_path):
    simulation, odd = (
        small_simulation(),
        ["0012", "12", "1E5", "12.10", "12.1", "33-16", "NA-7", "NA", "TRUE", 'Ö\'Neil, "x"'],
    )
    plots = simulation.plots.query("year == 2020")
    names = dict(zip(plots["line"].unique(), odd, strict=False))
    calls = simulation.genotypes.to_frame().rename(names).rename({"F02": "f02"})
    files = write_inputs(tmp_path, plots.replace({"line": names}), gs.Genotypes.from_frame(calls))
    programme = gs.Programme.init(tmp_path / "programme", **files)
    programme.run()
    trained = set(programme.sql("SELECT line FROM predictions WHERE in_training")["line"])
    assert trained >= set(odd)
    assert not trained & {"f02", "F02"}

    (programme.folder / "inputs/aliases.csv").write_text("alias,line\nf02,F02\n")
    assert programme.run().remade == {"2020": "its genotypes changed"}
    assert "F02" in set(programme.sql("SELECT line FROM predictions WHERE in_training")["line"])


def test_everything_read_is_used_or_listed_with_its_file_and_row(programme):
    for row, column, text in [(90, "yield", "-19822"), (91, "yield", ""), (92, "line", "")]:
        set_cell(programme.folder / PLOTS, row, column, text)
    write_calls(
        retyped_checks().loc[["newcomer"]].mask(lambda calls: calls >= 0),
        programme.folder / "inputs/genotypes/failed.csv",
    )
    summary = str(programme.run(accept_removal="two cells were emptied"))

    excluded = programme.sql("SELECT topic, source_file, source_row FROM findings WHERE severity = 'excluded'")
    assert sorted(excluded.values.tolist()) == [
        ["gross value", PLOTS, 90],
        ["it has no line name", PLOTS, 92],
        ["no value", PLOTS, 91],
        ["too few calls", "inputs/genotypes/failed.csv", 2],
    ]
    plots = len(pd.read_csv(programme.folder / PLOTS))
    assert programme.sql("SELECT sum(n_plots) FROM trial_blues").iloc[0, 0] == plots - 3
    assert f"{plots - 1} values of 1 trait in 2 trials: {plots - 3} used, 2 set aside" in summary
    assert f"{PLOTS}, row 90" in summary
    markers = programme.sql("SELECT effect, excluded_reason FROM marker_effects WHERE cycle = '2021'")
    assert len(markers) == 121
    assert (markers["effect"].isna() == markers["excluded_reason"].notna()).all()


@pytest.mark.parametrize(
    ("file", "change", "named"),
    [
        (PLOTS, lambda plots: plots[:-2], "2 values of yield"),
        (CALLS, lambda calls: calls[:-1], "1 sample"),
        (CALLS, lambda calls: calls.drop(columns="M007"), "M007"),
    ],
)
def test_vanished_records_stop_the_run(programme, file, change, named):
    before = programme.sql(PREDICTIONS)
    edit_csv(programme.folder / file, change)
    with pytest.raises(gs.InputError, match=rf"(?s){named}.*--accept-removal"):
        programme.run()
    assert named in programme.status().problem
    assert_frame_equal(programme.sql(PREDICTIONS), before)


def test_an_accepted_removal_is_recorded_and_covers_no_other(programme):
    edit_csv(programme.folder / PLOTS, lambda plots: plots[:-2])
    assert list(programme.run(accept_removal="flooded").remade) == ["2021"]
    assert journal.entries(programme.store, "removal accepted")[0]["reason"] == "flooded"
    edit_csv(programme.folder / PLOTS, lambda plots: plots[:-1])
    with pytest.raises(gs.InputError, match="no longer in the inputs"):
        programme.run()


def test_new_code_remakes_only_the_newest_cycle_unless_asked_to_rebuild(programme, monkeypatch):
    models = model_versions(programme)
    monkeypatch.setitem(vars(plan.STEPS["models"]), "code_version", "next")
    assert programme.run().remade == {"2021": "gsplatform was upgraded"}
    assert model_versions(programme)["2020"] == models["2020"]
    assert model_versions(programme)["2021"] != models["2021"]
    assert list(programme.run(rebuild=True).remade) == ["2020", "2021"]
    assert model_versions(programme)["2020"] != models["2020"]
    assert set(models.values()) < set(programme.sql("SELECT model_version FROM prediction_history")["model_version"])


def test_a_setting_remakes_only_the_steps_that_read_it(programme):
    def versions():
        return dict(programme.sql("SELECT DISTINCT asset, version FROM lineage WHERE cycle = '2021'").to_numpy())

    before = versions()
    add_settings(programme, "min_maf = 0.2", under="[markers]")
    assert set(programme.run().remade.values()) == {"the settings changed"}
    changed = {asset for asset, version in versions().items() if version != before[asset]}
    assert changed == {"gate", "models", "promotion", "predictions", "reliability", "validation", "population"}


@pytest.mark.parametrize("read_only", [True, False])
def test_a_run_succeeds_while_another_process_holds_the_warehouse(programme, read_only):
    hold = f"import duckdb, sys; c = duckdb.connect(sys.argv[1], read_only={read_only}); print(flush=True); input()"
    arguments = [sys.executable, "-c", hold, programme.folder / "warehouse.duckdb"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        assert len(model_versions(programme)) == 2
        add_2022(programme)
        programme.run()
        assert len(model_versions(programme)) == 3
        holder.communicate(b"\n")


def test_the_store_is_all_that_matters_and_holds_no_absolute_path(programme, two_years):
    for path in programme.folder.rglob("*"):
        assert not path.is_file() or str(two_years.folder.parent).encode() not in path.read_bytes(), path
    shutil.rmtree(programme.folder / ".dagster")
    (programme.folder / "warehouse.duckdb").unlink()
    assert_frame_equal(programme.sql(PREDICTIONS), two_years.sql(PREDICTIONS))
    assert programme.run().remade == {}
    assert (programme.folder / "warehouse.duckdb").exists()


@pytest.mark.slow
def test_a_killed_run_leaves_the_last_results_and_two_runs_at_once_finish_it(programme):
    before, versions = programme.sql(PREDICTIONS), stored_versions(programme)
    add_2022(programme)
    arguments = [sys.executable, "-m", "gsplatform", "-C", programme.folder, "run"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(arguments, **quiet) as killed:
        while len(stored_versions(programme) - versions) < 4 and killed.poll() is None:
            time.sleep(0.01)
        killed.kill()
    assert_frame_equal(programme.sql(PREDICTIONS), before)
    with subprocess.Popen(arguments, **quiet) as first, subprocess.Popen(arguments, **quiet) as second:
        assert (first.wait(), second.wait()) == (0, 0)
    assert len(model_versions(programme)) == 3
    assert len(programme.sql("FROM snapshots")) == 2
