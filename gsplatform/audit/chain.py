"""The chain from a decision to the raw files, as plain data."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import duckdb

from gsplatform.audit.decisions import Decision
from gsplatform.audit.integrity import Inspection
from gsplatform.inputs.settings import SETTINGS_FILE
from gsplatform.inputs.text import Source, read_text
from gsplatform.steps import overrulings
from gsplatform.store import journal
from gsplatform.store.query import Moment, read_only
from gsplatform.store.versions import Version

RULINGS = ("removal accepted", overrulings.EVENT)
"""The events by which people had a say in the results."""
Rows = list[dict[str, Any]]

VERSIONS = """SELECT input_asset AS asset, cycle, trait, input_version AS version
FROM lineage LEFT JOIN cycles USING (cycle)
WHERE decision IS NOT NULL AND input_asset <> 'file' ORDER BY cycle_number DESC, trait, asset"""
FILES = """SELECT source_file, input_version AS sha256 FROM lineage
WHERE decision IS NOT NULL AND input_asset = 'file' ORDER BY source_file"""
OWN = "(SELECT input_version AS version, input_version AS model_version, cycle FROM lineage WHERE decision IS NOT NULL)"
MODELS = f"""SELECT models.*, reason FROM models LEFT JOIN promotions USING (cycle, trait, model_version)
SEMI JOIN {OWN} USING (model_version, cycle)
WHERE cycle = $1 OR (model_version, cycle) IN (SELECT (model_in_use, trained_in) FROM promotions WHERE cycle = $1)
ORDER BY trait, cycle"""
TRIALS = """SELECT decision_trials.* EXCLUDE (decision), heritability_borrowed, verdict
FROM decision_trials JOIN trials USING (cycle, trait, trial) LEFT JOIN gate USING (cycle, trait, trial)
JOIN cycles USING (cycle) ORDER BY trait, cycle_number, trial"""
CHECKS = f"""SELECT cycle, trait, asset, name, severity, passed, message FROM checks
SEMI JOIN {OWN} USING (version, cycle) ORDER BY ALL"""
EXCLUSIONS = """WITH own AS (FROM lineage WHERE decision IS NOT NULL)
SELECT cycle, trait, kind, subject, topic, reason, value, source_file, source_sheet, source_row FROM findings f
WHERE severity = 'excluded' AND (source_file IS NULL OR source_file IN (SELECT source_file FROM own))
AND (trait IS NULL OR EXISTS (FROM own WHERE own.trait = f.trait AND own.cycle = f.cycle))
ORDER BY topic, cycle, trait, subject, source_file, source_row"""
LINES = "SELECT * EXCLUDE (decision) FROM decision_lines ORDER BY rank, line"
VALUES = "SELECT * EXCLUDE (decision) FROM decision_values ORDER BY trait, line"
TRACE_SQL = "\n".join([VERSIONS, FILES, MODELS, TRIALS, CHECKS, EXCLUSIONS, LINES, VALUES])


def rows(connection: duckdb.DuckDBPyConnection, statement: str, parameters: Sequence[object] = ()) -> Rows:
    """Return a query's rows with their columns' names."""
    result = connection.execute(statement, parameters)
    return [dict(zip((column[0] for column in result.description), row, strict=True)) for row in result.fetchall()]


def rulings(decision: Decision) -> Rows:
    """Return the journal's entries for what people had ruled before a decision."""
    earlier = (entry for entry in journal.entries(decision.store) if entry["number"] < decision.entry["number"])
    return [entry for entry in earlier if entry["event"] in RULINGS]


def intact_files(decision: Decision) -> list[str]:
    """Return the stored files that an audit reads, unless one is not as it was written."""
    inspection = Inspection(decision.store)
    entries = [f"journal/{entry['number']:08d}.json" for entry in (*rulings(decision), decision.entry)]
    needed = inspection.decision(decision.entry) if all([*map(inspection.entry, entries)]) else set()
    inspection.refuse(f"So {decision.name} cannot be audited.")
    return sorted({*entries, *needed})


@contextmanager
def as_decided(decision: Decision, for_sql: str) -> Iterator[duckdb.DuckDBPyConnection]:
    """Connect to the results that a decision used, in a warehouse that has no other decision.

    It is built afresh from checked files, since anyone can write to the programme's own.
    """
    intact_files(decision)
    moment = Moment([decision.store.snapshot(decision.entry["snapshot"])], [decision.entry])
    with read_only(decision.store, moment, for_sql) as connection:
        yield connection


def heading(decision: Decision) -> dict[str, Any]:
    """Return who decided what, when and why."""
    entry = decision.entry
    kept = ["decision", "analysis", "cycle", "decided_by", "reason", "rule", "pool", "n_candidates", "n_selected"]
    return {name: entry[name] for name in (*kept, "supersedes", "snapshot", "version", "papers")} | {
        "decided_at": entry["time"],
        "login": entry["user"],
        "entry_number": entry["number"],
        "entry_hash": entry["hash"],
        "notes": decision.result.facts.get("notes", []),
    }


def trace(decision: Decision, connection: duckdb.DuckDBPyConnection) -> dict[str, Any]:
    """Return the candidates, and every model, trial, exclusion, check, version and file behind them."""
    store, files = decision.store, decision.work.intake.version.facts["files"]
    versions = rows(connection, VERSIONS)
    for row in versions:
        manifest = Version(store, row["version"]).manifest
        row |= {key: manifest[key] for key in ("code_version", "settings", "inputs", "files", "made_at", "software")}
    return {
        "request": {key: value for key, value in decision.result.manifest["settings"].items() if key != "candidates"},
        "coefficients": decision.result.facts.get("coefficients"),
        "lines": rows(connection, LINES),
        "predictions": rows(connection, VALUES),
        "models": rows(connection, MODELS, [decision.work.cycle]),
        "trials": rows(connection, TRIALS),
        "exclusions": rows(connection, EXCLUSIONS),
        "rulings": rulings(decision),
        "checks": rows(connection, CHECKS),
        "versions": versions,
        "files": rows(connection, FILES),
        "settings": read_text(Source(store.raw(files[SETTINGS_FILE]), SETTINGS_FILE)),
        "seeds": decision.basis.facts["seeds"],
        "software": decision.basis.facts["software"],
    }


def since(decision: Decision) -> dict[str, Any]:
    """Return what has happened since: a decision in its place, and later trials of its lines."""
    with read_only(decision.store, for_sql="decisions, decision_outcomes, cycles") as connection:
        (later,) = rows(connection, "SELECT superseded_by FROM decisions WHERE decision = ?", [decision.name])
        outcomes = """SELECT * EXCLUDE (decision, cycle_number) FROM decision_outcomes JOIN cycles USING (cycle)
            WHERE decision = ? ORDER BY trait, cycle_number, trial"""
        return later | {"later_trials": rows(connection, outcomes, [decision.name])}


def as_json(facts: dict[str, Any]) -> str:
    """Write an audit as JSON, which has no NaN or infinity."""
    return json.dumps(json.loads(json.dumps(facts, default=str), parse_constant=lambda _: None), indent=1)
