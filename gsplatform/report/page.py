"""One self-contained HTML file. The first screen is plain HTML; the page's script draws the rest from embedded data."""

import base64
import hashlib
import json
import re
from contextlib import ExitStack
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

HELPERS = ["page", "table", "plot", "heat_map"]
SCRIPTS = [*HELPERS, "decisions", "candidates", "trials", "accuracy", "population", "association", "quality", "main"]
LIMITS = {"most_predictions": 100_000, "most_plots": 100_000, "most_points": 20_000, "most_findings": 1_000}
"""Rows of each kind that a page embeds, so that it stays small enough to mail."""


def write_report(store: Store, cycle: str | None = None, decision: str | None = None) -> Path:
    """Write into reports/ the report of a cycle, by default the newest, or of a decision as things stood then."""
    if cycle is not None and decision is not None:
        raise InputError("A decision has its own cycle. Name either a cycle or a decision.")
    with ExitStack() as stack:
        today = then = stack.enter_context(read_only(store))
        if decision is None:
            cycle = _known_cycle(today, cycle)
            name = f"cycle-{_file_name(cycle)}"
        else:
            cycle = _cycle_of(today, decision)
            name = f"decision-{_file_name(decision)}"
            then = stack.enter_context(read_only(store, decision))
        page = render(Results(then, today, cycle=cycle, decision=decision, **LIMITS), store.programme.name)
    path = store.programme / "reports" / f"{name}.html"
    with scratch(path.parent) as temporary:
        temporary.write_text(page, encoding="utf-8", newline="\n")
        commit(temporary, path)
    return path


def render(results: Results, programme: str) -> str:
    """Return the page."""
    cycle, decision = results.parameters["cycle"], results.parameters["decision"]
    data = {name: results.packed(name) for name in queries() if not name.startswith("overview_")}
    style, script = _shipped("report.css"), "\n".join(_shipped(f"{name}.js") for name in SCRIPTS)
    environment = Environment(
        loader=PackageLoader("gsplatform.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    return environment.get_template("report.html").render(
        programme=programme,
        cycle=cycle,
        decision=None if decision is None else results.rows("decisions")[0],
        software=version("gsplatform"),
        facts=results.rows("overview_facts")[0],
        trust=overview.trust(results),
        changes=overview.changes(results),
        attention=overview.attention(results),
        data=_as_script_text({"cycle": cycle, "decision": decision, "tables": data}),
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


def _cycle_of(connection: duckdb.DuckDBPyConnection, name: str) -> str:
    cycles = dict(connection.execute("SELECT decision, cycle FROM decisions ORDER BY decided_at DESC").fetchall())
    if name not in cycles:
        remedy = f"Choose one of {some_of(cycles, 10)}." if cycles else "`gsplatform select` records one."
        raise InputError(f"There is no decision {name}. {remedy}")
    return cycles[name]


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
