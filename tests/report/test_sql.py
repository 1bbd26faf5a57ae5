"""The views against pandas, and the files that `sql` writes."""

import json
import shutil

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import gsplatform as gs
from gsplatform.cli.main import app
from gsplatform.report import workbook
from gsplatform.report.workbook import Sheet, write_workbook
from gsplatform.tables import tables, views

NAMES = ["0012", "1E5", "12.10", "3-16", "=1+1", "+cmd", "@a", "TRUE", "mailto:x", "<r>x&</r>", "{=A1}", "Søren 小"]


def sql(programme, *words):
    return (
        CliRunner().invoke(app, ["-C", str(programme.folder), "sql", *map(str, words)], catch_exceptions=False).stdout
    )


@pytest.mark.parametrize("view", views().values(), ids=views())
def test_a_view_is_as_declared(two_years, view):
    described = two_years.sql(f"DESCRIBE {view.name}")[["column_name", "column_type"]]
    assert described.to_numpy().tolist() == [[column.name, column.sql_type] for column in view.columns]
    rows = two_years.sql(f"FROM {view.name}")
    assert len(rows)
    assert not rows.duplicated(view.key).any()


def test_lines_against_checks(two_years):
    blues = two_years.sql("FROM trial_blues")
    wide = blues.pivot(index="line", columns="trial", values="blue")
    checks = wide.loc[blues["line"][blues["is_check"]].unique()]
    history = two_years.sql("FROM line_history")
    for column, expected in [("percent_of_checks", 100 * wide / checks.mean()), ("rank_from_highest", (-wide).rank())]:
        pd.testing.assert_frame_equal(history.pivot(index="line", columns="trial", values=column), expected)
    pairs = two_years.sql("FROM against_checks WHERE check_line = 'F02'").set_index("line").sort_index()
    leads = (wide - wide.loc["F02"]).drop("F02")
    assert pairs["lead_over_check"].to_numpy() == pytest.approx(leads.mean(axis=1).to_numpy())
    assert pairs["n_trials_higher"].tolist() == (leads > 0).sum(axis=1).tolist()


def test_changes_are_free_of_the_shift_in_zero(two_years):
    wide = two_years.sql("FROM predictions").pivot(index="line", columns="cycle", values="gebv")
    found = two_years.sql("FROM prediction_changes").set_index("line").loc[wide.index]
    assert found["gebv_change"].to_numpy() == pytest.approx((wide - wide.mean()).diff(axis=1)["2021"].to_numpy())
    assert found["previous_rank_from_highest"].tolist() == (-wide["2020"]).rank(method="min").tolist()
    assert set(found.index[found["newly_tested"]].str[:2]) == {"21"}


def test_predicted_and_observed_give_the_forward_score(two_years):
    pairs = two_years.sql("FROM predicted_and_observed")
    (ability,) = two_years.sql("FROM validation WHERE scheme = 'forward'")["predictive_ability"]
    assert pairs["gebv_deviation"].corr(pairs["blue_deviation"]) == pytest.approx(ability)


def test_top_candidates_assume_no_direction(two_years, tmp_path):
    assert two_years.sql("FROM top_candidates")["rank_from_best"].isna().all()
    with duckdb.connect(shutil.copy(two_years.folder / "warehouse.duckdb", tmp_path)) as warehouse:
        warehouse.execute("UPDATE traits SET better = 'lower'; UPDATE lines SET active = line <> 'F05'")
        found = warehouse.sql("FROM top_candidates").df()
    assert found["gebv"].is_monotonic_increasing
    assert found["rank_from_best"].is_monotonic_increasing
    assert not {"F01", "F05"} & set(found["line"])


def test_sql_lists_tables_and_describes_columns(two_years):
    listed = {row["name"]: row["meaning"] for row in json.loads(sql(two_years, "--format", "json"))}
    assert listed == {name: each.meaning for name, each in (tables() | views()).items()}
    described = json.loads(sql(two_years, "Line_History", "--format", "json"))
    assert [row["meaning"] for row in described] == [each.description for each in views()["line_history"].columns]
    with pytest.raises(gs.InputError, match='Did you mean "predictions"'):
        sql(two_years, "predictons")


def test_files_keep_text_as_text(two_years, tmp_path):
    query = f"SELECT unnest({NAMES}) AS line, 1.5 AS x, 'nan'::DOUBLE AS x, true AS b, DATE '2024-03-01' AS day"
    for name in ("out.xlsx", "out.parquet", "out.json", "OUT.CSV"):
        assert sql(two_years, query, "-o", tmp_path / name) == ""
    _, *rows = openpyxl.load_workbook(tmp_path / "out.xlsx").active.rows
    assert [(row[0].value, row[0].data_type, row[0].number_format) for row in rows] == [(n, "s", "@") for n in NAMES]
    assert [cell.value for cell in rows[0][1:]] == [1.5, None, True, pd.Timestamp("2024-03-01")]
    parquet = pd.read_parquet(tmp_path / "out.parquet")
    assert (parquet["line"].tolist(), list(parquet)) == (NAMES, ["line", "x", "x_1", "b", "day"])
    assert [row["line"] for row in json.loads((tmp_path / "out.json").read_bytes())] == NAMES
    assert (tmp_path / "OUT.CSV").read_text(encoding="utf-8") == sql(two_years, query, "--format", "csv")


def test_a_refused_export_leaves_the_old_file(two_years, tmp_path, monkeypatch):
    (path := tmp_path / "out.xlsx").write_text("old")
    monkeypatch.setattr(workbook, "MOST_ROWS", 5)
    with pytest.raises(gs.InputError, match="CSV or Parquet"):
        sql(two_years, "FROM lines", "-o", path)
    with pytest.raises(gs.InputError, match="must end with"):
        sql(two_years, "FROM lines", "-o", tmp_path / "out.xls")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


@given(st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), min_size=1), st.floats(-1e12, 1e12))
def test_any_text_and_number_come_back_from_excel(tmp_path, text, number):
    write_workbook(tmp_path / "any.xlsx", {"One": Sheet(["a", "b"], [(text, np.float64(number))])})
    _, found = openpyxl.load_workbook(tmp_path / "any.xlsx").active.values
    assert found == (text, pytest.approx(number))
