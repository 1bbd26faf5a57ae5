"""One self-contained HTML file. The first screen is plain HTML; the page's script draws the rest from embedded data."""

import base64
import hashlib
import json
import re
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

import duckdb
from jinja2 import Environment, PackageLoader, StrictUndefined

from gsplatform.errors import InputError, some_of
from gsplatform.report import overview
from gsplatform.report.data import Results, queries
from gsplatform.store.files import commit, identify, scratch
from gsplatform.store.query import read_only
from gsplatform.store.store import Store

SCRIPTS = ["page", "table", "plot", "heat_map", "candidates", "trials", "accuracy", "quality", "main"]
LIMITS = {"most_predictions": 150_000, "most_plots": 100_000, "most_points": 20_000, "most_findings": 1_000}
"""Rows of each kind that a page embeds, so that it stays small enough to mail."""


def write_report(store: Store, cycle: str | None = None, decision: str | None = None) -> Path:
    """Write the report of a cycle, by default the newest, into reports/."""
    with read_only(store) as connection:
        cycle = _known_cycle(connection, cycle)
        page = render(Results(connection, cycle=cycle, **LIMITS), store.programme.name, cycle)
    path = store.programme / "reports" / f"cycle-{_file_name(cycle)}.html"
    with scratch(path.parent) as temporary:
        temporary.write_text(page, encoding="utf-8", newline="\n")
        commit(temporary, path)
    return path


def render(results: Results, programme: str, cycle: str) -> str:
    """Return the page."""
    data = {name: results.packed(name) for name in queries() if not name.startswith("overview_")}
    style, script = _shipped("report.css"), "\n".join(_shipped(f"{name}.js") for name in SCRIPTS)
    environment = Environment(
        loader=PackageLoader("gsplatform.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    return environment.get_template("report.html").render(
        programme=programme,
        cycle=cycle,
        software=version("gsplatform"),
        facts=results.rows("overview_facts")[0],
        trust=overview.trust(results),
        changes=overview.changes(results),
        attention=overview.attention(results),
        data=_as_script_text({"cycle": cycle, "tables": data}),
        style=style,
        script=script,
        # Should a name ever escape into markup, the browser would still run and fetch nothing.
        policy=f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'; img-src data:",
    )


def _known_cycle(connection: duckdb.DuckDBPyConnection, cycle: str | None) -> str:
    cycles = [label for (label,) in connection.execute("SELECT cycle FROM cycles ORDER BY cycle_number").fetchall()]
    if not cycles:
        raise InputError("There are no results to report yet. Run `gsplatform run` first.")
    if cycle is not None and str(cycle) not in cycles:
        raise InputError(f"There is no cycle {cycle}. Choose one of {some_of(cycles, 30)}.")
    return cycles[-1] if cycle is None else str(cycle)


def _file_name(label: str) -> str:
    """Keep a label that is safe on every system; otherwise add a hash, so that two labels never share a file."""
    safe = re.sub(r"[^a-z0-9_.-]+", "-", label.lower())[:60]
    return safe if safe == label else f"{safe}-{identify(label)[:6]}"


def _shipped(name: str) -> str:
    return (files("gsplatform.report") / "templates" / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _as_script_text(value: Any) -> str:
    """Write JSON that cannot close the element that holds it."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
