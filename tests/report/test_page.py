"""The report's words and data, and the page itself in a browser with no network."""

import csv
import json
import re
import shutil

import duckdb
import numpy as np
import pytest

import gsplatform as gs
from gsplatform.report import page as report
from gsplatform.report.overview import verdict
from gsplatform.tables import tables

HOSTILE = "=</script><img src=x onerror=\"document.title='run'\"><!-- {{7*7}} &amp; ' \u2028"
ROWS = "table[data-name=candidates] tbody tr"


def alter(programme, statements):
    """Change the warehouse itself, which is all that the report reads."""
    with duckdb.connect(programme.folder / "warehouse.duckdb") as warehouse:
        warehouse.execute(statements)


def embedded(path, name):
    text = re.search(r'id="data">(.*?)</script>', path.read_text(encoding="utf-8"))[1]
    columns = {
        key: [None if code is None else each["levels"][code] for code in each["codes"]] if "codes" in each else each
        for key, each in json.loads(text)["tables"][name].items()
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser):
    """Open reports offline. Any error, refused content or request fails the test."""
    problems = []
    with browser.new_context(offline=True, viewport={"width": 1280, "height": 800}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda request: request.is_navigation_request() or problems.append(request.url))

        def open_page(path):
            page.goto(path.as_uri())
            assert not re.search(r"\b(NaN|undefined|null|Infinity)\b", page.inner_html("main"))
            return page

        yield open_page
    assert problems == []


def downloaded(page, section):
    with page.expect_download() as download:
        page.locator(f"#{section}").get_by_text("Download CSV").first.click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    ("scores", "light"),
    [
        ((0.45, 0.6, 0.3, 0.6), "good"),
        ((0.25, 0.55, 0.1, 0.4), "good"),
        ((0.2, None, 0.05, 0.35), "fair"),
        ((0.02, 0.03, -0.1, 0.15), "bad"),
        ((-0.4, None, -0.6, -0.2), "bad"),
        ((0.5, 0.7, -0.2, 0.9), "unknown"),
    ],
)
def test_verdicts(scores, light):
    assert verdict(*scores)[0] == light


def test_the_first_screen_needs_no_script_and_an_old_cycle_sees_nothing_later(programme):
    (ability,) = programme.sql("FROM validation WHERE scheme = 'forward'")["predictive_ability"]
    screen = programme.report().read_text(encoding="utf-8").split("<noscript>")[0]
    assert f"correlated {ability:.2f}" in screen
    assert "30 had no plots before" in screen
    assert "Is higher or lower better?" in screen
    old = programme.report(cycle="2020")
    assert old == programme.folder / "reports/cycle-2020.html"
    assert "Not yet tested" in old.read_text(encoding="utf-8")
    assert {row["cycle"] for name in ("trials", "plots", "models") for row in embedded(old, name)} == {"2020"}
    then = programme.sql("FROM predictions WHERE cycle = '2020'").set_index("line")["predicted"].to_dict()
    assert {row["line"]: row["predicted"] for row in embedded(old, "candidates")} == pytest.approx(then, rel=1e-5)
    with pytest.raises(gs.InputError, match="Choose one of 2020, 2021"):
        programme.report(cycle="1999")
    with pytest.raises(gs.InputError, match="no decision"):
        programme.report(decision="none")


def test_past_its_limits_a_page_keeps_the_best_lines_and_whole_trials(programme, monkeypatch):
    alter(programme, "UPDATE traits SET better = 'lower'")
    monkeypatch.setitem(report.LIMITS, "most_predictions", 13)
    monkeypatch.setitem(report.LIMITS, "most_plots", 100)
    path = programme.report()
    best = programme.sql("FROM top_candidates LIMIT 10")["line"].tolist()
    assert [row["line"] for row in embedded(path, "candidates") if row["status"] != "check"] == best
    assert len(embedded(path, "plots")) == len(programme.sql("FROM phenotypes WHERE cycle = '2021'"))


@pytest.mark.whole
def test_twenty_thousand_candidates_sort_filter_and_download(programme, show):
    alter(
        programme,
        """INSERT INTO lines (line, cohort, is_check, active) SELECT 'N' || range, 'new', false, true FROM range(20000);
        INSERT INTO predictions (cycle, trait, line, gebv, predicted, reliability, in_training)
        SELECT '2021', 'yield', 'N' || range, range, 6000 + range, range % 97 / 100, false FROM range(20000);
        UPDATE predictions SET gebv = 30000, predicted = 36000, reliability = 0.5 WHERE line = 'N7'""",
    )
    page = show(programme.report())
    assert page.locator(ROWS).count() == 20
    assert page.locator(ROWS).first.locator("td").all_inner_texts()[:2] == ["1", "N7"]
    box = page.locator("#candidates figure > svg").bounding_box()
    page.locator("#candidates figure > svg").hover(position={"x": box["width"] * 0.955, "y": box["height"] * 0.43})
    assert page.inner_text("#tip").startswith("N7\nRank 1")
    page.get_by_role("button", name="Predicted yield").click()
    lowest = programme.sql("FROM predictions WHERE cycle = '2021' ORDER BY gebv")["line"][0]
    assert page.locator(f"{ROWS} td").nth(1).inner_text() == lowest
    page.locator("#candidates").get_by_label("Cohort").select_option("new")
    page.locator("#candidates").get_by_label("Least Reliability").fill("0.9")
    page.locator("#candidates").get_by_label("Search").fill("n19")
    expected = [f"N{n}" for n in range(20000) if n % 97 >= 90 and str(n).startswith("19")]
    assert [row["Line"] for row in downloaded(page, "candidates")] == expected


@pytest.mark.whole
def test_text_from_files_stays_text(programme, show):
    programme.select("first", trait="yield", better="higher", top=5, reason="the best")
    typed = {"line", "other_line", "name", "trait", "trial", "cycle", "previous_cycle", "cohort", "family", "location"}
    typed |= {"unit", "reason", "message", "source_file", "decision", "decided_by", "rule", "subject"}
    with duckdb.connect(programme.folder / "warehouse.duckdb") as warehouse:
        for table in tables().values():
            if changes := [f"{each.name} = $1 || {each.name}" for each in table.columns if each.name in typed]:
                warehouse.execute(f"UPDATE {table.name} SET {', '.join(changes)}", [HOSTILE])
    path = programme.report()
    assert path.parent == programme.folder / "reports"
    page = show(path)
    assert page.title() != "run"
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    assert HOSTILE + "yield" in page.text_content("#trust")
    assert page.locator(f"{ROWS} td").nth(1).text_content().startswith(HOSTILE)
    lines = programme.sql("SELECT DISTINCT line FROM predictions")["line"]
    assert {row["Line"] for row in downloaded(page, "candidates")} == set("'" + lines)


@pytest.mark.whole
def test_a_decision_its_fields_and_printing(programme, show):
    programme.select("Stage 2", trait="yield", better="lower", top=4, reason="short straw")
    page = show(programme.report(decision="Stage 2"))
    assert "Kept 4 of" in page.inner_text("#decided")
    kept = programme.sql("FROM decision_lines WHERE selected ORDER BY rank")["line"].tolist()
    assert [row["Line"] for row in downloaded(page, "decision") if row["Choice"] == "kept"] == kept
    for question in ("trust", "changes", "attention"):
        assert page.evaluate(f"document.querySelector('#{question} li').getBoundingClientRect().bottom + scrollY") < 800
    page.locator("#trials td").get_by_text("North-2020").click()
    assert page.locator("#fields h3").all_inner_texts()[:3] == [
        f"{what}: North-2020" for what in ("Raw values", "Trend", "Residuals")
    ]
    assert 3 <= len(re.findall(rb"/Type /Page\b", page.pdf())) <= 8


def test_what_the_gate_stopped_comes_first(programme):
    alter(
        programme,
        """UPDATE gate SET verdict = 'fail', quarantined = true, reason = 'it looks shuffled' WHERE cycle = '2020';
        UPDATE promotions SET status = 'held', reason = 'No chain mixed.', trained_in = '2020' WHERE cycle = '2021'""",
    )
    trust, _, attention = programme.report().read_text(encoding="utf-8").split("<noscript>")[0].split("<article")[1:]
    assert "held back" in trust
    held, quarantined, *_ = attention.split("<li>")[1:]
    assert "No chain mixed. Predictions are still from the model of 2020." in held
    assert re.search(r"light bad.*North-2020 of 2020.*it looks shuffled", quarantined, re.DOTALL)


@pytest.mark.whole
def test_every_section_is_drawn_and_a_large_scan_is_thinned(programme, show):
    scores = programme.validate("yield", models=["gblup", "gaussian"]).scores
    programme.associate("yield")
    alter(
        programme,
        """INSERT INTO associations SELECT a.* REPLACE (marker || '_' || range AS marker,
            (range % 7)::TEXT AS chromosome,
            hash(marker, range) % 1000 AS position, (hash(range, marker) % 99999 + 1) / 1e5 AS p_value, false AS is_hit)
        FROM associations a, range(500);
        UPDATE associations SET p_value = 1e-9, is_hit = true WHERE marker = (SELECT max(marker) FROM associations)""",
    )
    path = programme.report()
    drawn = embedded(path, "scans")
    assert len(drawn) < 10_000 < drawn[0]["n_tested"]
    assert (drawn[0]["strength"], drawn[0]["expected"]) == pytest.approx((9, np.log10(2 * drawn[0]["n_tested"])), 1e-5)
    page = show(path)
    charts = page.locator("article:has(svg) h3").all_inner_texts()
    wanted = [
        "Accuracy over",
        "Predicted against",
        "Models compared",
        "Population",
        "Kinship",
        "Genetic trend",
        "Drift",
    ]
    assert [start for start in [*wanted, "Manhattan", "QQ"] if not any(t.startswith(start) for t in charts)] == []
    assert all(f"{row.rival} ({row.lsd_group})" in page.text_content("#accuracy") for row in scores.itertuples())
    assert downloaded(page, "association")[0]["Marker"] == drawn[0]["marker"]


@pytest.mark.whole
@pytest.mark.parametrize(
    "oddity",
    [
        "DELETE FROM predictions; DELETE FROM models; DELETE FROM samples; DELETE FROM validation; DELETE FROM cohorts",
        "UPDATE phenotypes SET row = NULL, col = NULL, trend = NULL, residual = NULL",
        "UPDATE phenotypes SET value = 0, row = row * 1000000; UPDATE predictions SET gebv = 0, predicted = 0",
        "UPDATE predictions SET reliability = 'nan', gebv = NULL; UPDATE validation SET predictive_ability = 1",
        "UPDATE phenotypes SET excluded_reason = 'flooded'; UPDATE trials SET excluded_reason = 'flooded', mean = NULL",
        "INSERT INTO trials SELECT t.* REPLACE (trial || range AS trial) FROM trials t, range(300)",
        "; ".join(f"DELETE FROM {name}" for name in tables() if name not in ("cycles", "snapshots")),
    ],
    ids=["no model", "no layout", "constant", "not finite", "all set aside", "600 trials", "nothing"],
)
def test_odd_results_still_make_a_page(programme, show, oddity):
    alter(programme, oddity)
    assert show(programme.report()).locator("#quality h2").is_visible()
