import json

import openpyxl
import pandas as pd
import pytest

import gsplatform as gs
from gsplatform.analyses.analysis import published_work
from gsplatform.analyses.naming import as_spelt
from gsplatform.analyses.pools import _newest_cohort
from gsplatform.inputs.line_lists import read_marked_sheet
from gsplatform.inputs.text import Source
from gsplatform.store import journal
from gsplatform.store.query import query
from support import command, set_cell

YIELD = {"trait": "yield", "top": 3}


def best(programme, trait="yield", cohort="2022"):
    statement = """SELECT line, gebv, predicted, reliability FROM predictions JOIN lines USING (line)
        WHERE cycle = '2021' AND trait = ? AND cohort = ? ORDER BY gebv DESC"""
    return programme.sql(statement, [trait, cohort])


@pytest.mark.whole
def test_a_decision_holds_every_candidate_with_who_and_why(decided):
    (decision,) = decided.sql("FROM decisions").itertuples()
    assert (decision.decided_by, decision.reason) == ("the spring meeting", "for the 2022 trial")
    assert (decision.cycle, decision.pool, decision.n_candidates, decision.n_selected) == ("2021", "cohort 2022", 30, 8)
    lines, expected = decided.sql("FROM decision_lines ORDER BY rank"), best(decided)
    assert lines[["line", "value", "reliability"]].values.tolist() == expected.drop(columns="predicted").values.tolist()
    assert lines["selected"].tolist() == [True] * 8 + [False] * 22
    assert lines["family"].nunique() == 6


@pytest.mark.whole
def test_the_command_records_supersedes_and_never_edits(copy):
    words = ["--trait", "height", "--better", "lower", "--top", 2, "--reason", "short", "--format", "json"]
    done = command("-C", copy.folder, "select", "second", *words, "--supersedes", "first")
    assert [row["line"] for row in json.loads(done.stdout)] == best(copy, "height")["line"].tolist()[:-3:-1]
    assert "No height data of 2021 have come in. Its model is carried forward from 2020" in done.stderr
    assert (copy.folder / "reports/decision-second.html").exists() and done.returncode == 0
    assert copy.sql("SELECT superseded_by FROM decisions WHERE decision = 'first'").iloc[0, 0] == "second"
    before = journal.entries(copy.store)
    for name, words, message in [
        ("second", {}, "never edited"),
        ("third", {"supersedes": "first"}, "superseded already, by second"),
        ("third", {"supersedes": "frist"}, "no decision frist"),
        ("third", {"reason": " "}, "Say why"),
        ("third", {"top": None}, "keeps every line"),
        ("third", {"trait": "height"}, "higher or lower height"),
        ("third", {"within": {"height": 2}}, "--check"),
        ("third", {"add": {"nobody": "why"}}, "nobody is no line"),
        ("third", {"tpo": 3}, "tpo"),
    ]:
        with pytest.raises(gs.InputError, match=message):
            copy.select(name, **{"reason": "why", **YIELD, **words})
    assert copy.select("third", **YIELD, dry_run=True).decision is None
    assert journal.entries(copy.store) == before
    with query(copy.store, "SELECT decision, superseded_by FROM decisions", as_of="first") as result:
        assert result.fetchall() == [("first", None)]


@pytest.mark.whole
def test_stale_results_are_refused(copy):
    set_cell(copy.folder / "inputs/trials/2021.csv", 5, "yield", "6000")
    with pytest.raises(gs.InputError, match=r"stale: inputs/trials/2021\.csv changed"):
        copy.select("late", **YIELD, reason="why")


@pytest.mark.whole
def test_pools(copy, plots, tmp_path):
    def pool(**words):
        return set(copy.select(**YIELD, dry_run=True, **words).lines["line"])

    grown = plots.query("year == 2021")
    assert pool(trial="North-2021") == set(grown.query("check == 0")["line"])
    assert pool(trial="North-2021", with_checks=True) == set(grown["line"])
    assert pool(trial="North-2021", cohort="2021") == pool(where="in_training AND cohort = '2021' -- tested")
    (tmp_path / "names.txt").write_text("F01\n0012\n1E5\n")
    assert pool(lines=tmp_path / "names.txt") == {"F01", "0012", "1E5"}
    assert pool(lines=["F01\xa0", "\u200b0012", " 1E5"]) == {"F01", "0012", "1E5"}
    assert pool(cycle="2020") == pool(cycle="2020", cohort="2020")
    assert pool(trial="North-2021\xa0", cycle=2021) == pool(trial="North-2021")
    (tmp_path / "names.txt").write_text("F01\n12\n")
    for words, message in [
        ({"lines": tmp_path / "names.txt"}, "row 2: 12 is no line"),
        ({"cohort": "1999"}, "no cohort 1999"),
        ({"trial": "North-2021", "cycle": "2020"}, "no trial North-2021 up to 2020"),
        ({"where": "true); DELETE FROM lines; SELECT (1"}, "only reads"),
        ({"where": "false"}, "No line is in the pool"),
    ]:
        with pytest.raises(gs.InputError, match=message):
            pool(**words)


def test_a_name_is_found_by_how_it_looks_unless_two_look_alike():
    known = pd.Index(["Red\xa0Fife", "Blue Ox", "A b", "A\xa0b", "Caf\xe9"], dtype="str")
    typed = pd.Series(["Red Fife", "Blue\u202fOx ", "A\xa0b", "A b", "Cafe\u0301", "red fife"], dtype="str")
    assert as_spelt(typed, known).tolist() == ["Red\xa0Fife", "Blue Ox", "A\xa0b", "A b", "Caf\xe9", "red fife"]


@pytest.mark.whole
def test_the_default_pool_has_no_founders_and_a_sheet_follows_new_aliases(copy, tmp_path):
    wanted, inputs = copy.select(**YIELD, sheet=tmp_path / "old.xlsx").selected, copy.folder / "inputs"
    parent, orphan, planned, child = best(copy)["line"][-4:]
    pedigree = pd.read_csv(inputs / "pedigree.csv", dtype=str, index_col="line")
    pedigree.loc[child, "parent1"], pedigree.loc[orphan], pedigree.loc["not sown"] = parent, None, planned
    pedigree.to_csv(inputs / "pedigree.csv")
    (inputs / "lines.csv").unlink()
    (inputs / "aliases.csv").write_text(f"alias,line\n{wanted[0]},Released\n")
    copy.run()
    found = copy.select(**YIELD, dry_run=True)
    cohort = copy.sql("SELECT line FROM lines WHERE cohort = '2021' AND NOT is_check")["line"]
    assert set(cohort) - set(found.lines["line"]) == {parent, orphan}
    assert "untested founders left out" in found.pool and "with 28 untested lines" in found.pool
    again = copy.select(from_sheet=tmp_path / "old.xlsx", sheet=tmp_path / "new.xlsx")
    assert again.selected == ["Released", *wanted[1:]] and not again.lines["by_hand"].any()


@pytest.mark.whole
def test_untested_lines_under_a_label_with_no_order_are_not_passed_over(decided):
    work, lines = published_work(decided.store), decided.sql("FROM lines").set_index("line")
    assert _newest_cohort(work, lines.replace({"cohort": {"2022": "Crossing parents"}})) == "2021"
    with pytest.raises(gs.InputError, match="Say which lines are the candidates"):
        _newest_cohort(work, lines.replace({"cohort": {"2022": "new"}}))


@pytest.mark.whole
def test_bars_use_the_stored_predictions_and_calls(copy):
    heights = copy.sql("SELECT line, predicted FROM predictions WHERE cycle = '2021' AND trait = 'height'")
    heights = heights.set_index("line")["predicted"]
    calls = pd.read_csv(copy.folder / "inputs/genotypes/later.csv", dtype={"line": str}, index_col="line")
    marker = (calls.loc[best(copy)["line"]].mean() - 1).abs().idxmin()
    width = (heights[best(copy)["line"]] - heights["F01"]).abs().median()
    found = copy.select(trait="yield", within={"height": width}, checks=["F01"], alleles={marker: "2"}, dry_run=True)
    near = [line for line in best(copy)["line"] if abs(heights[line] - heights["F01"]) <= width]
    assert found.selected == [line for line in near if calls.loc[line, marker] == 2]
    assert 0 < len(found.selected) < len(near) < 30


def test_ranks_with_a_thousands_point(tmp_path):
    (tmp_path / "a.csv").write_text("line;keep;rank;sheet id\nA;x;1.204;sheet-1\nB;;7;sheet-1\nC;x;;\n")
    assert read_marked_sheet(Source.at(tmp_path / "a.csv")).marks["rank"].dropna().tolist() == [1204, 7]


def mark(path, change, saved):
    book = openpyxl.load_workbook(path)
    change(book.active)
    book.save(saved)
    return saved


@pytest.mark.whole
def test_the_sheet_goes_out_and_comes_back(copy, tmp_path):
    copy.select(**YIELD, sheet=tmp_path / "out.xlsx", markers=["M001"])
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    sheet, expected = pd.DataFrame(list(cells.values)[1:], columns=next(cells.values)), best(copy)
    assert sheet["line"].tolist() == expected["line"].tolist()
    assert {cell.data_type for cell in cells["A"]} == {"s"}
    checks = copy.sql(
        """SELECT avg(predicted) FROM predictions JOIN lines USING (line)
        WHERE is_check AND cycle = '2021' AND trait = 'yield'"""
    )
    assert sheet["yield % of checks"].tolist() == pytest.approx(
        100 * expected["predicted"] / checks.iloc[0, 0], abs=0.06
    )
    assert sheet[["pedigree", "rank in family", "height reliability"]].notna().all(axis=None)
    assert set(sheet["marker M001"].dropna()) <= {"0", "1", "2"}
    assert sheet["yield plots"].tolist() == [0] * 30

    def meet(page):
        page["B2"], page["C2"], page["B31"] = "No", "=lodged", "x"
        page["C2"].data_type = "s"
        page.append(["F02", "yes", "a parent"])

    marked = mark(tmp_path / "out.xlsx", meet, tmp_path / "marked.xlsx")
    wanted = [*expected["line"][[1, 2, 29]], "F02"]
    as_csv = pd.read_excel(marked, engine="openpyxl", dtype=str).sample(frac=1, random_state=1).iloc[:, ::-1]
    as_csv.to_csv(tmp_path / "marked.csv", sep=";", index=False)
    assert copy.select(from_sheet=tmp_path / "marked.csv", dry_run=True).selected == wanted
    found = copy.select("meeting", from_sheet=marked, reason="as agreed")
    assert found.selected == wanted
    assert found.lines["outcome"][0].startswith("struck by hand: =lodged")
    assert list(copy.audit("meeting").facts["papers"]) == ["marked.xlsx"]

    def swap_names(page):
        page["A2"], page["A9"] = (str(page[cell].value) for cell in ("A9", "A2"))

    for change, message in [
        (lambda page: page.delete_rows(5), "no row for 1 candidate"),
        (lambda page: page.cell(4, 2, "maybe"), 'row 4: keep is "maybe"'),
        (lambda page: page.append(["F02 ", "yes"]), "row 33: F02 has a row further up"),
        (lambda page: page.delete_cols(page.max_column), "not a meeting sheet"),
        (swap_names, "sorted without the others"),
    ]:
        with pytest.raises(gs.InputError, match=message):
            copy.select("spoilt", from_sheet=mark(marked, change, tmp_path / "spoilt.xlsx"), reason="why")
    with pytest.raises(gs.InputError, match="may hold a meeting's marks"):
        copy.select(**YIELD, sheet=marked)


@pytest.mark.slow
def test_marks_on_outdated_numbers_are_not_recorded_and_not_lost(copy, tmp_path):
    marked = tmp_path / "marked.xlsx"
    wanted = copy.select(**YIELD, add={"F02": "a parent"}, sheet=marked).selected
    set_cell(copy.folder / "inputs/trials/2021.csv", 5, "yield", "6000")
    copy.run()
    with pytest.raises(gs.InputError, match="predictions have changed since"):
        copy.select("late", from_sheet=marked, reason="why")
    copy.select(from_sheet=marked, sheet=tmp_path / "new.xlsx")
    assert set(copy.select("late", from_sheet=tmp_path / "new.xlsx", reason="why").selected) == set(wanted)


@pytest.mark.whole
def test_on_a_sheet_with_no_cut_the_meeting_chooses(copy, tmp_path):
    assert not copy.select(trait="yield", trial="North-2021", sheet=tmp_path / "out.xlsx").selected
    with pytest.raises(gs.InputError, match="keeps no line"):
        copy.select("none", from_sheet=tmp_path / "out.xlsx", reason="why")
    marked = mark(tmp_path / "out.xlsx", lambda page: page.cell(7, 2, "yes"), tmp_path / "in.xlsx")
    sheet = pd.read_excel(marked, engine="openpyxl", index_col="line")
    blues = copy.sql("SELECT line, blue FROM blues WHERE cycle = '2021' AND trait = 'yield'").set_index("line")["blue"]
    assert set(sheet["yield plots"]) == {2, 4}
    assert sheet["yield BLUE"].tolist() == pytest.approx(blues[sheet.index].tolist(), abs=0.5)
    assert copy.select(from_sheet=marked, dry_run=True).lines.query("selected")["rank"].tolist() == [6]
