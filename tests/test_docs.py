"""What the manual shows, runs."""

import gzip
import io
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
from contextlib import chdir, redirect_stdout
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

import gsplatform as gs
from gsplatform.cli.main import app
from gsplatform.inputs import settings
from gsplatform.simulate.programme import simulate
from support import REPOSITORY, SMALL, add_settings
from writers import write_vcf

PAGES = {
    path.name: path.read_text(encoding="utf-8") for path in [REPOSITORY / "README.md", *REPOSITORY.glob("docs/*.md")]
}


def blocks(language, *pages):
    found = [block for page in pages for block in re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)]
    assert found
    return found


def commands(*pages):
    lines = "".join(blocks("sh", *pages)).replace("\\\n", "").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def type_in(words):
    """Do what a shell would, but in this process, so that the libraries load once."""
    if words[0] == "cp":
        return shutil.copy(*words[1:])
    assert words[0] == "gsplatform"
    words, target = (words[:-2], Path(words[-1])) if ">>" in words else (words, None)
    if target:
        target.touch()
    done = CliRunner().invoke(app, words[1:], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    if target:
        target.write_text(done.stdout, encoding="utf-8")
    return done.stdout or Path(words[words.index("--output") + 1]).stat().st_size


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    """The folder of someone who has followed the tutorial, with one name misspelt in the field."""
    folder = tmp_path_factory.mktemp("tutorial")
    simulation = simulate(replace(SMALL, cycles=2, traits=2, locations=2, lines_per_cycle=36), seed=3)
    calls = simulation.genotypes.to_frame().rename(columns=lambda name: f"S1_{int(name[1:])}00")
    (folder / "calls.vcf.gz").write_bytes(gzip.compress(write_vcf(folder, calls).read_bytes()))
    simulation.plots.query("year == 2020").replace("20X01-01", "20x01-1").to_csv(folder / "plots.csv", index=False)
    simulation.plots.query("year == 2021").to_csv(folder / "next_plots.csv", index=False)
    with chdir(folder):
        for words in commands("tutorial.md"):
            assert type_in(words), words
            if "init" in words:
                (trait,) = blocks("toml", "tutorial.md")
                add_settings(gs.Programme("my-programme"), trait.split("\n", 2)[2], under="[traits.yield]")
    return folder


@pytest.mark.whole
def test_the_manual(tutorial, monkeypatch, subtests):
    """One test, so that processes side by side do not each follow the tutorial."""
    monkeypatch.chdir(tutorial)
    programme = gs.Programme("my-programme")
    with subtests.test("the tutorial"):
        assert programme.sql("SELECT bool_and(genotyped) FROM lines").iloc[0, 0]
        assert len(programme.sql("FROM decision_outcomes WHERE decision = 'advance-1'"))
        reports = {path.stem for path in Path("my-programme/reports").iterdir()}
        assert reports == {"cycle-2020", "cycle-2021", "decision-advance-1"}
    for words in commands("README.md", "yearly-cycle.md", "report.md", "sql.md"):
        if words[0] != "pip" and words[1] != "demo" and words not in commands("tutorial.md"):
            with subtests.test(shlex.join(words)):
                assert type_in(words)
    with subtests.test("Python"):
        names = {}
        for block in blocks("python", "README.md", "from-r.md", "python.md", "sql.md"):
            exec(block, names)
        assert set(names["scores"]["line"]) == set(names["predictions"]["line"]) == set(names["genotypes"].lines)
    shown = re.findall(r"^python (.*)", (REPOSITORY / "examples/README.md").read_text(encoding="utf-8"), re.MULTILINE)
    assert len(shown) == len(list(REPOSITORY.glob("examples/*.py")))
    for script, _, *traits in map(str.split, shown):
        with subtests.test(script):
            assert not re.search(r"gsplatform\.|from gsplatform|\._", (REPOSITORY / script).read_text(encoding="utf-8"))
            monkeypatch.setattr(
                sys, "argv", [script, "my-programme", *(each.replace("protein", "height") for each in traits)]
            )
            with redirect_stdout(io.StringIO()) as printed:
                runpy.run_path(str(REPOSITORY / script))
            assert len(re.findall(r"\d\.\d\d", printed.getvalue())) >= 6


def test_queries(two_years):
    for query in blocks("sql", "sql.md"):
        assert not two_years.sql(query).empty, query


def test_the_warehouse_opens_in_r(two_years, tmp_path):
    rscript = shutil.which("Rscript")
    if not rscript or subprocess.run([rscript, "-e", "library(duckdb)"], capture_output=True).returncode:
        pytest.skip("R with the package duckdb is not on the PATH")
    (tmp_path / "my-programme").mkdir()
    shutil.copy(two_years.folder / "warehouse.duckdb", tmp_path / "my-programme")
    (tmp_path / "shown.R").write_text(blocks("r", "sql.md")[0] + "cat(candidates$line)")
    done = subprocess.run([rscript, "shown.R"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.split() == two_years.sql("FROM top_candidates")["line"].tolist()


def test_the_readme_lists_every_page():
    assert [page for page in PAGES if page != "README.md" and f"](docs/{page}) |" not in PAGES["README.md"]] == []


def test_settings_are_valid_and_all_are_described():
    for block in blocks("toml", "settings.md"):
        settings.validate_settings(tomllib.loads(block), "the manual")
    sections, manual = [settings.Section], "".join(text for page, text in PAGES.items() if page != "tables.md")
    for section in sections:
        sections += section.__subclasses__()
        for key in section.model_fields:
            assert re.search(rf"[`.\[\n]{key}\b", manual), key


def test_the_reference_is_that_of_the_schemas():
    assert PAGES["tables.md"] == runpy.run_path(REPOSITORY / "docs/make_tables.py")["render"]()


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?:docs/)?([\w-]+\.md)(?:#([\w-]+))?\)", text):
            headings = [each.lower().replace(" ", "-") for each in re.findall(r"^#+ (.*)", PAGES[target], re.MULTILINE)]
            assert not anchor or anchor in headings, (page, target, anchor)
