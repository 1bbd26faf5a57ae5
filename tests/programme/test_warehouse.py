import json
import subprocess
import sys

import duckdb
import numpy as np
import pytest

import gsplatform as gs
from gsplatform.store import journal
from gsplatform.store.files import file_hash
from gsplatform.tables import columns, tables
from support import command, small_simulation


def test_every_table_and_column_is_declared_and_has_a_comment(two_years):
    with duckdb.connect(two_years.folder / "warehouse.duckdb", read_only=True) as connection:
        found = dict(connection.sql("SELECT table_name, comment FROM duckdb_tables()").fetchall())
        described = connection.sql("SELECT column_name, comment FROM duckdb_columns() WHERE NOT internal").fetchall()
        ((tags,),) = connection.sql("SELECT tags FROM duckdb_databases() WHERE NOT internal").fetchall()
    assert found.keys() == tables().keys()
    assert all(found.values())
    assert all(comment for _, comment in described)
    assert {name for name, _ in described} == columns().keys()
    assert "ceiling" in dict(described)["u_bound"]
    assert tags["storage_version"] == "v1.0.0+"


def test_keys_are_unique(two_years):
    for table in tables().values():
        if table.key:
            assert not two_years.sql(f"SELECT {', '.join(table.key)} FROM {table.name}").duplicated().any()


def test_every_genotyped_line_is_predicted_in_every_cycle_and_the_truth_agrees(two_years):
    simulation, predictions = small_simulation(), two_years.sql("SELECT * FROM predictions")
    assert predictions.groupby("cycle").size().tolist() == [len(simulation.genotypes.lines)] * 2
    assert predictions.drop(columns="reliability_in_family").notna().all(axis=None)
    newest = predictions.query("cycle == '2021'").set_index("line")
    assert set(newest.index[newest["in_training"]]) == set(simulation.plots.query("year < 2022")["line"])
    assert newest["gebv"].corr(simulation.true_values["yield"]) > 0.6
    level = simulation.plots.query("year < 2022")["yield"].mean()
    assert newest["predicted"][newest["in_training"]].mean() == pytest.approx(level, rel=0.01)


def test_forward_validation_is_last_cycles_model_on_the_new_lines(two_years):
    pairs = two_years.sql(
        """SELECT gebv, blue FROM trial_blues b JOIN predictions p USING (line, trait)
           WHERE b.cycle = '2021' AND p.cycle = '2020' AND NOT in_training AND NOT is_check"""
    )
    (found,) = two_years.sql("SELECT * FROM validation JOIN trials USING (cycle, trait)").itertuples()
    assert (found.cycle, found.scheme, found.n_lines) == ("2021", "forward", 30)
    assert found.predictive_ability == pytest.approx(pairs["gebv"].corr(pairs["blue"]))
    assert found.accuracy == pytest.approx(found.predictive_ability / np.sqrt(found.heritability))


def test_lineage_leads_from_a_prediction_to_the_archived_files(two_years):
    files = two_years.sql(
        """WITH RECURSIVE behind(version) AS (
               SELECT model_version FROM models WHERE cycle = '2021'
               UNION SELECT input_version FROM lineage JOIN behind USING (version))
           SELECT DISTINCT source_file, input_version FROM lineage JOIN behind USING (version)
           WHERE input_asset = 'file'"""
    )
    assert sorted(files["source_file"]) == ["inputs/genotypes/calls.csv", "inputs/trials/plots.csv"]
    for name, sha256 in files.to_numpy():
        assert file_hash(two_years.folder / name) == file_hash(two_years.store.raw(sha256)) == sha256


def test_the_journal_is_a_hash_chain(two_years):
    entries = journal.entries(two_years.store)
    assert [entry["event"] for entry in entries] == ["settings changed", "batch arrived", "published"]
    assert [entry["previous"] for entry in entries] == [None, *(entry["hash"] for entry in entries[:-1])]
    assert all(
        journal.entry_hash(entry) == entry["hash"] != journal.entry_hash(entry | {"time": ""}) for entry in entries
    )


def test_a_store_of_a_newer_format_is_refused(programme):
    (programme.folder / "store/format.json").write_text('{"format": 99}')
    with pytest.raises(gs.InputError, match=r"format 99.*Upgrade"):
        gs.Programme(programme.folder)


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM predictions",
        "CREATE TEMP TABLE t AS SELECT 1",
        "COPY lines TO '{file}'",
        "SELECT 1; COPY lines TO '{file}'",
        "ATTACH '{file}' AS other",
        "SET enable_external_access = true",
        "SELECT * FROM read_text('{settings}')",
    ],
)
def test_sql_only_reads(two_years, tmp_path, statement):
    with pytest.raises(gs.InputError, match=r"only reads|disabled"):
        two_years.sql(statement.format(file=tmp_path / "out.csv", settings=two_years.folder / "gsplatform.toml"))
    assert not list(tmp_path.iterdir())


def test_sql_takes_parameters_and_describes(two_years):
    assert two_years.sql("SELECT line FROM lines WHERE line = ?", ["F01"])["line"].tolist() == ["F01"]
    assert "gebv" in set(two_years.sql("DESCRIBE predictions")["column_name"])


def test_sql_starts_without_the_heavy_libraries(two_years):
    arguments = [sys.executable, "-X", "importtime", "-m", "gsplatform", "-C", two_years.folder, "sql", "FROM cycles"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "duckdb" in imported
    assert not imported & {"dagster", "great_expectations", "numba", "scipy", "pandas"}


def test_formats_keep_text_as_text(two_years):
    query = "SELECT '0012' AS line, '=1+1' AS name, -1.5 AS value, 'nan'::DOUBLE AS odd, NULL AS nothing"

    def output(name):
        return command("-C", two_years.folder, "sql", query, "--format", name).stdout

    assert json.loads(output("json")) == [{"line": "0012", "name": "=1+1", "value": -1.5, "odd": None, "nothing": None}]
    assert output("csv").splitlines() == ["line,name,value,odd,nothing", "0012,'=1+1,-1.5,nan,"]
    assert output("table").splitlines()[2].split() == ["0012", "=1+1", "-1.5", "nan"]


def test_compare_gives_differences_with_the_errors_that_lines_share_taken_out(two_years):
    blues = two_years.sql("SELECT line, blue, se FROM blues WHERE cycle = '2021'").set_index("line")
    done = command(
        "-C", two_years.folder, "compare", "21X01-01", "21X01-02", "20X01-01", "--trait", "yield", "--format", "json"
    )
    sib, older = json.loads(done.stdout)
    assert sib["difference"] == pytest.approx(blues["blue"]["21X01-01"] - blues["blue"]["21X01-02"])
    assert older["other_line"] == "20X01-01"
    assert sib["se"] < np.hypot(*blues["se"][["21X01-01", "21X01-02"]])
    with pytest.raises(gs.InputError, match="no BLUE of yield for 21X01-01"):
        two_years.compare("yield", ["F01", "21X01-01"], cycle="2020")
