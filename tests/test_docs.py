"""What the manual shows, runs."""

import gzip
import re
import runpy
import shlex
import tomllib

from gsplatform.inputs import settings
from support import REPOSITORY, command, small_simulation
from writers import write_vcf

PAGES = {
    path.name: path.read_text(encoding="utf-8") for path in [REPOSITORY / "README.md", *REPOSITORY.glob("docs/*.md")]
}


def blocks(language, *pages):
    found = [block for page in pages for block in re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)]
    assert found
    return found


def test_commands_and_python(tmp_path, monkeypatch):

    simulation = small_simulation()
    calls = simulation.genotypes.to_frame().rename(columns=lambda name: f"S1_{int(name[1:])}00")
    (tmp_path / "calls.vcf.gz").write_bytes(gzip.compress(write_vcf(tmp_path, calls).read_bytes()))
    simulation.plots.query("year == 2021").to_csv(tmp_path / "plots.csv", index=False)
    monkeypatch.chdir(tmp_path)
    shown = [
        re.split(r"^gsplatform ", block, flags=re.MULTILINE)[1:]
        for block in blocks("sh", "README.md", "yearly-cycle.md")
    ]
    for words in dict.fromkeys(words for block in shown for words in block if not words.startswith("demo")):
        done = command(*shlex.split(words))
        assert done.returncode == 0, done.stderr
        assert len(done.stdout.splitlines()) > 2 or "status" in words
    names = {}
    for block in blocks("python", "README.md", "python.md", "sql.md"):
        exec(block, names)
    assert len(names["scores"]) == len(names["predictions"]) == len(calls)


def test_queries(two_years):
    for query in blocks("sql", "sql.md"):
        assert not two_years.sql(query).empty, query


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
