import json
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gsplatform as gs
from gsplatform.analyses.analysis import published_work
from gsplatform.audit.weights import record_weights
from gsplatform.steps.in_use import model_in_use
from gsplatform.store import journal
from gsplatform.store.files import file_hash
from gsplatform.store.query import query
from support import command, edit_csv


@pytest.mark.whole
def test_the_chain_ends_in_the_hashes_of_the_files_that_were_read(decided):
    audit = decided.audit("first")
    facts = json.loads(audit.to_json())
    inputs = [path for path in (decided.folder / "inputs").rglob("*") if path.is_file()]
    expected = {path.relative_to(decided.folder).as_posix(): file_hash(path) for path in inputs}
    expected["gsplatform.toml"] = file_hash(decided.folder / "gsplatform.toml")
    assert {row["source_file"]: row["sha256"] for row in facts["files"]} == expected
    in_sql = decided.sql(
        "SELECT source_file, input_version FROM lineage WHERE decision = 'first' AND input_asset = 'file'"
    )
    assert dict(in_sql.to_numpy()) == expected
    behind_a_model = decided.sql(
        """WITH RECURSIVE behind(version) AS (
            SELECT model_version FROM models WHERE cycle = '2021' AND trait = 'yield'
            UNION SELECT input_version FROM lineage JOIN behind USING (version))
        SELECT DISTINCT source_file, input_version FROM lineage JOIN behind USING (version)
        WHERE input_asset = 'file'"""
    )
    data = {name: sha256 for name, sha256 in expected.items() if name.count("/") == 2}
    assert dict(behind_a_model.to_numpy()) == data
    assert {row["asset"] for row in facts["versions"]} >= {"predictions", "models", "blues", "phenotypes", "genotypes"}
    assert {row["trait"] for row in facts["versions"]} == {"yield", None}
    assert [row["trial"] for row in facts["trials"]] == ["North-2020", "North-2021"]
    assert facts["seeds"] == {"model of yield": 1}
    assert facts["software"]["numpy"] == np.__version__
    assert facts["checks"] and facts["settings"] == (decided.folder / "gsplatform.toml").read_text()
    assert all(text in str(audit) for text in [*expected.values(), "the spring meeting"])


@pytest.mark.whole
def test_why_a_line_was_kept_or_dropped(decided):
    lines = decided.sql("FROM decision_lines ORDER BY rank")
    kept, dropped = (decided.audit("first", line=lines["line"][at]) for at in (0, 20))
    assert kept.facts["line"]["margin"] == pytest.approx(lines["value"][0] - lines["value"][8])
    assert dropped.facts["line"]["margin"] == pytest.approx(lines["value"][20] - lines["value"][7])
    assert "was dropped: not among the best 8\n  Rank: 21 of 30" in str(dropped)
    calls = pd.concat(gs.read_genotypes(path).to_frame() for path in (decided.folder / "inputs/genotypes").iterdir())
    of_model = "cycle = '2021' AND trait = 'yield'"
    calls = calls[decided.sql(f"SELECT marker FROM marker_effects WHERE {of_model} AND effect IS NOT NULL")["marker"]]
    training = decided.sql(f"SELECT line FROM predictions WHERE {of_model} AND in_training")["line"]
    means = calls.loc[training].mean()
    centred = (calls - means).fillna(0)
    kinship = centred.loc[training] @ centred.loc[lines["line"][0]] / (means * (1 - means / 2)).sum()
    found = {row["line"]: row["kinship"] for row in kept.facts["line"]["relatives"]}
    assert found == pytest.approx(kinship[list(found)].to_dict(), abs=1e-4)
    work = published_work(decided.store)
    weights, model = record_weights(work, "yield", lines["line"][0])["weight"], model_in_use(work, "yield").load()
    own = model.recipe.aligned(work.get("genotypes").genotypes().select([lines["line"][0]]))
    of_genes = model.recipe.centre(own, model.genes.markers) @ model.genes.effects
    assert weights.sum() + of_genes[0] == pytest.approx(lines["value"][0], rel=1e-4)
    assert list(found) == weights.abs().nlargest(8).index.tolist() != kinship.nlargest(8).index.tolist()
    tested = decided.audit("first", line="21X01-01").facts["line"]
    assert (tested["outcome"], len(tested["plots"])) == ("it was not in the pool", 2)
    for plot in tested["plots"]:
        row = pd.read_csv(decided.folder / plot["source_file"]).iloc[plot["source_row"] - 2]
        assert (row["line"], row["yield"]) == ("21X01-01", plot["value"])


@pytest.mark.whole
def test_it_replays_after_corrections_and_a_later_year_with_its_inputs_gone(copy, plots, tmp_path):
    before = copy.sql("FROM predictions ORDER BY ALL")
    copy.select("short", trait="height", better="lower", top=5, reason="why")
    chosen = copy.sql("SELECT line FROM decision_lines WHERE decision = 'first' AND selected")["line"]
    parents = copy.sql("SELECT DISTINCT parent1 FROM pedigree WHERE line IN ?", [chosen.tolist()])["parent1"]
    assert copy.impact()["would_change"].tolist() == [False, False]
    edit_csv(copy.folder / "inputs/trials/2021.csv", lambda frame: frame[~frame["line"].isin(parents)])
    plots.query("year == 2022").to_csv(copy.folder / "inputs/trials/2022.csv", index=False)
    (copy.folder / "inputs/aliases.csv").write_text(f"alias,line\n{chosen[0]},Released\n")
    assert copy.impact(trial="North-2021")["note"].str.contains("stale").tolist() == [True]
    copy.run(accept_removal="wrong seed was sown")

    (today,) = copy.impact(file="2021.csv").itertuples()
    now = set(copy.select(trait="yield", top=8, cycle="2021", cohort="2022", dry_run=True).selected)
    then = {"Released", *chosen[1:]}
    assert (today.decision, today.would_change) == ("first", True)
    assert (set(today.lines_in), set(today.lines_out)) == (now - then, then - now)
    assert copy.impact(file=copy.folder / "inputs/trials/2020.csv")["decision"].tolist() == ["first", "short"]
    assert copy.impact(trial="North-2022").empty
    with pytest.raises(gs.InputError, match="No input is or was called"):
        copy.impact(file="2019.csv")

    blues = copy.sql(
        "SELECT line, blue FROM trial_blues JOIN lines USING (line) WHERE cohort = '2022' AND trait = 'yield'"
    )
    selected, rest = (blues["blue"][blues["line"].isin(then) == each] for each in (True, False))
    (later,) = (row for row in copy.audit("first").facts["later_trials"] if row["trait"] == "yield")
    assert (later["n_selected"], later["n_rest"]) == (8, 22)
    assert later["lead_over_rest"] == pytest.approx(selected.mean() - rest.mean())
    assert later["lead_over_rest"] / later["lead_se"] == pytest.approx(stats.ttest_ind(selected, rest).statistic)

    for moment in ("first", journal.decision_entry(copy.store, "short")["time"]):
        with query(copy.store, "FROM predictions ORDER BY ALL", as_of=moment) as result:
            pd.testing.assert_frame_equal(result.df(), before)
    for moment, message in (("2001-01-01", "Nothing was published by"), ("frist", "neither")):
        with pytest.raises(gs.InputError, match=message), query(copy.store, "FROM lines", as_of=moment):
            pass

    shutil.rmtree(copy.folder / "inputs")
    moved = gs.Programme(copy.folder.rename(tmp_path / "elsewhere"))
    replay = moved.audit("first", replay=True).facts["replay"]
    assert (replay["same"], replay["largest_difference"], replay["code_changed"]) == (True, 0, False)
    assert moved.verify().ok


@pytest.mark.slow
def test_a_replay_keeps_when_batches_arrived_and_notices_other_code(copy, monkeypatch):
    from gsplatform.steps.plan import STEPS

    # Were the later batch counted from the first cycle, these lines would have predictions.
    found = copy.select("early", trait="yield", top=3, cycle="2020", cohort=["2020", "2021"], reason="why")
    assert found.lines["value"].isna().sum() == 30
    step = STEPS["predictions"]

    def reversed_values(work, trait):
        recipe = step.recipe(work, trait)
        output = recipe.compute()
        output.tables["predictions"]["gebv"] *= -1
        return replace(recipe, compute=lambda: output)

    original, step = step, replace(step)
    monkeypatch.setitem(original.__dict__, "recipe", reversed_values)
    monkeypatch.setitem(original.__dict__, "code_version", "new")
    audit = copy.audit("early", replay=True)
    replay = audit.facts["replay"]
    assert (replay["same_values"], replay["lines_out"]) == (False, sorted(found.selected))
    assert replay["largest_difference"] == pytest.approx(2)
    assert replay["code_changes"] == [f"step predictions {step.code_version} -> new", "the pipeline that made 2020"]
    assert "DIFFERENT" in str(audit)


@pytest.mark.slow
def test_a_replay_keeps_what_people_had_overruled_by_then(copy):
    unruled = copy.select(trait="yield", top=8, dry_run=True).selected
    copy.rollback("yield", reason="the scales were off")
    found = copy.select("careful", trait="yield", top=8, reason="why")
    assert found.selected != unruled
    assert "The newest model of yield is held, so an earlier one predicts." in found.notes
    copy.promote("yield", reason="they were right after all")
    facts = copy.audit("careful", replay=True).facts
    assert facts["replay"]["same"]
    assert [(row["cycle"], row["status"]) for row in facts["models"]] == [("2020", "promoted"), ("2021", "held")]
    assert [entry["reason"] for entry in facts["rulings"]] == ["the scales were off"]


@pytest.fixture(scope="module")
def archive(decided, tmp_path_factory):
    path = tmp_path_factory.mktemp("archive") / "first.zip"
    decided.export_decision("first", path)
    return path


@pytest.mark.slow
def test_an_archive_replays_where_there_is_no_programme(archive, tmp_path):
    done = command("audit", "--archive", archive, "--replay", "--line", "0012", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "Replay from the archived raw files: the same" in done.stdout
    assert "The training lines that weighed most" in done.stdout
    assert not list(tmp_path.iterdir())


def repacked(archive, path, change):
    with zipfile.ZipFile(archive) as old, zipfile.ZipFile(path, "w") as new:
        for name, content in change({name: old.read(name) for name in old.namelist()}).items():
            new.writestr(name, content)
    return path


@pytest.mark.whole
def test_an_archive_is_checked_before_it_is_used(archive, tmp_path):
    def last(members, part):
        return [name for name in members if part in name][-1]

    def entry_with(**changes):
        def change(members):
            entry = json.loads(members[name := last(members, "journal/")]) | changes
            return members | {name: json.dumps(entry | {"hash": journal.entry_hash(entry)}, indent=1) + "\n"}

        return change

    for change, message in [
        (lambda members: members | {last(members, "raw/"): b"line,yield\n"}, r"store/raw/\w+ was changed"),
        (lambda members: {k: v for k, v in members.items() if k != last(members, ".parquet")}, "parquet is missing"),
        (
            lambda members: {k: v.replace(b"spring", b"autumn") for k, v in members.items()},
            r"journal/\d+.json was changed",
        ),
        (lambda members: {"notes.txt": b""}, "not the archive of a decision"),
        (entry_with(version="../../elsewhere"), "names no stored file"),
        (entry_with(papers=None), "is damaged"),
    ]:
        with pytest.raises(gs.InputError, match=message):
            gs.Programme.audit_archive(repacked(archive, tmp_path / "bad.zip", change), replay=True)
    (tmp_path / "short.zip").write_bytes(archive.read_bytes()[:5000])
    with pytest.raises(gs.InputError, match="is damaged"):
        gs.Programme.audit_archive(tmp_path / "short.zip")
    strays = {str(tmp_path / "stray"): b"", "../" * 9 + str(tmp_path / "stray")[1:]: b""}
    again = repacked(archive, tmp_path / "again.zip", lambda old: {f"first/{k}": v for k, v in old.items()} | strays)
    assert gs.Programme.audit_archive(again).facts["n_selected"] == 8
    assert not (tmp_path / "stray").exists()


@pytest.mark.slow
def test_a_decision_on_rice_replays_with_its_inputs_deleted_and_its_folder_moved(shared, tmp_path):
    data = shared / "data/rice-lsu-pyt"
    programme = gs.Programme.init(tmp_path / "a", genotypes=data / "PYT_Numeric_wright.csv.gz", trials=data / "trials")
    programme.run()
    assert len(programme.select("advance", trait="yield", better="higher", top=50, reason="why").selected) == 50
    shutil.rmtree(programme.folder / "inputs")
    done = command("-C", programme.folder.rename(tmp_path / "b"), "audit", "advance", "--replay", "--format", "json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["replay"]["largest_difference"] < 1e-9
