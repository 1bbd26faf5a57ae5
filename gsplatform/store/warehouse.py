"""Build warehouse.duckdb from the store, and swap it in whole."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from gsplatform.inputs.settings import SETTINGS_FILE, read_settings
from gsplatform.inputs.text import Source
from gsplatform.store import journal
from gsplatform.store.files import commit, identify, scratch
from gsplatform.store.located import Locator
from gsplatform.store.query import OFFLINE, STATE_MACRO, Moment, layout, warehouse_path, warehouse_state
from gsplatform.store.store import Snapshot, Store, VersionRef
from gsplatform.store.versions import Version
from gsplatform.tables import TableSchema, columns, tables, views

# Without this, DuckDB 2 writes files that 1.x clients refuse.
OLDEST_CLIENT = {"storage_compatibility_version": "v1.0.0"}
Labelled = tuple[dict[str, Any], Version]


def refresh_warehouse(store: Store) -> bool:
    """Replace the warehouse. Return False if a reader prevents that, as on Windows."""
    target = warehouse_path(store)
    with scratch(store.programme) as temporary:
        build_warehouse(store, temporary)
        try:
            # A log left by a client that wrote to the old file must not be replayed on the new one.
            target.with_name(target.name + ".wal").unlink(missing_ok=True)
            commit(temporary, target)
        except PermissionError:
            return False
    return True


def build_warehouse(store: Store, path: Path, moment: Moment | None = None) -> None:
    """Write the warehouse to a new file, for the store as it is or as it was."""
    state = "past"
    if moment is None:
        pointer = store.pointer()
        # Taken first, so that an entry which the journal gains meanwhile leaves this warehouse out of date.
        state = warehouse_state(store, pointer)
        moment = Moment(list(store.history(pointer["snapshot"])), journal.entries(store), pointer["failure"])
    with duckdb.connect(path, config={**OFFLINE, **OLDEST_CLIENT}) as connection:
        connection.begin()
        for table in tables().values():
            _create(connection, table)
        _insert(connection, "journal", [_journal_row(entry) for entry in moment.entries])
        if moment.history:
            _fill(connection, store, moment)
            for view in views().values():
                connection.execute(view.comments)
        if moment.failure:
            _insert(connection, "checks", moment.failure["checks"])
        connection.execute(f"CREATE MACRO {STATE_MACRO}() AS '{state}'")
        connection.commit()


def _create(connection: duckdb.DuckDBPyConnection, table: TableSchema) -> None:
    definitions = [f'"{each.name}" {each.sql_type}' + " NOT NULL" * (each.name in table.key) for each in table.columns]
    connection.execute(f"CREATE TABLE {table.name} ({', '.join(definitions)})")
    connection.execute(table.comments)


def _insert(connection: duckdb.DuckDBPyConnection, table: str, rows: list[dict[str, Any]]) -> None:
    if rows:
        connection.register("new_rows", pa.Table.from_pylist(rows))
        connection.execute(f"INSERT INTO {table} BY NAME SELECT * FROM new_rows")


def _fill(connection: duckdb.DuckDBPyConnection, store: Store, moment: Moment) -> None:
    history, current = moment.history, moment.history[0]
    intake = Version(store, current.intake)
    used = [(result.cycle, ref, Version(store, ref.id)) for result in current.results for ref in result.versions]
    locator = Locator(intake)
    _insert(connection, "checks", [row for each in used for row in locator.rows(*each)])
    _insert(
        connection, "cycles", [{"cycle": each.cycle, "cycle_number": at} for at, each in enumerate(current.results, 1)]
    )
    _insert(connection, "files", [{"source_file": name, "sha256": sha} for name, sha in intake.facts["files"].items()])
    _insert(connection, "snapshots", [_publication(each) | {"is_current": each is current} for each in history])
    settings = read_settings(Source(store.raw(intake.facts["files"][SETTINGS_FILE]), SETTINGS_FILE))
    traits = [{"trait": name, **each.model_dump(include={"unit", "better"})} for name, each in settings.traits.items()]
    _insert(connection, "traits", traits)
    _insert(connection, "lineage", [row for each in used for row in _edges(*each)])

    by_asset: dict[str, list[Labelled]] = {"intake": [({}, intake)], **_issued(store, history)}
    by_asset |= {step: [({}, Version(store, version))] for step, version in current.overall.items()}
    for cycle, ref, version in used:
        by_asset.setdefault(ref.asset, []).append(({"cycle": cycle, "trait": ref.trait, "version": ref.id}, version))
    decided = [entry for entry in moment.entries if entry["event"] == journal.DECISION_EVENT]
    _insert(connection, "decisions", [_decision(entry) for entry in decided])
    for entry in decided:
        stored = [({"decision": entry["decision"]}, Version(store, entry[key])) for key in ("version", "basis")]
        by_asset.setdefault("decision", []).extend(stored)
    asked = {entry["version"]: entry for entry in moment.entries if entry.get("analysis", "select") != "select"}
    _insert(connection, "analyses", [_request(store, entry) for entry in asked.values()])
    for entry in asked.values():
        labels = {"cycle": entry["cycle"], "version": entry["version"]}
        by_asset.setdefault(entry["analysis"], []).append((labels, Version(store, entry["version"])))
    script = "\n".join(layout("store/sql", ".sql"))
    for statement in re.sub(r"--.*", "", script).split(";\n"):
        parts = {
            f"{asset}.{table}": _gather(by_asset.get(asset, []), table)
            for asset, table in re.findall(r'"(\w+)\.(\w+)"', statement)
        }
        # A programme with no genotypes has no models, so some statements have nothing to read.
        if statement.strip() and all(part is not None for part in parts.values()):
            for name, part in parts.items():
                connection.register(name, part)
            connection.execute(statement)


def _publication(snapshot: Snapshot) -> dict[str, Any]:
    return {"snapshot": snapshot.id, "published_at": snapshot.published_at.removesuffix("+00:00")}


def _journal_row(entry: dict[str, Any]) -> dict[str, Any]:
    named = {"entry_number": entry["number"], "event": entry["event"], "login": entry["user"]}
    return named | {"recorded_at": entry["time"].removesuffix("+00:00"), "entry": json.dumps(entry)}


def _decision(entry: dict[str, Any]) -> dict[str, Any]:
    names = {column.name for column in tables()["decisions"].columns}
    return {name: entry[name] for name in names & entry.keys()} | {"decided_at": entry["time"].removesuffix("+00:00")}


def _request(store: Store, entry: dict[str, Any]) -> dict[str, Any]:
    request = json.dumps(Version(store, entry["version"]).manifest["settings"])
    named = {key: entry[key] for key in ("version", "analysis", "cycle", "snapshot")}
    return named | {"request": request, "asked_at": entry["time"].removesuffix("+00:00")}


def _issued(store: Store, history: list[Snapshot]) -> dict[str, list[Labelled]]:
    """Return every pair of predictions and reliabilities that was published, once for each cycle and trait."""
    issued: dict[tuple[str, str | None, str, str], dict[str, Any]] = {}
    for snapshot in reversed(history):
        for result in snapshot.results:
            for ref in result.versions:
                if ref.asset == "predictions" and (reliability := result.find("reliability", ref.trait)):
                    first = {"cycle": result.cycle, "trait": ref.trait, "version": identify(ref.id, reliability)}
                    labels = issued.setdefault(
                        (result.cycle, ref.trait, ref.id, reliability), first | _publication(snapshot)
                    )
                    labels["is_current"] = snapshot is history[0]
    return {
        "issued_predictions": [(labels, Version(store, key[2])) for key, labels in issued.items()],
        "issued_reliability": [(labels, Version(store, key[3])) for key, labels in issued.items()],
    }


def _edges(cycle: str, ref: VersionRef, version: Version) -> Iterable[dict[str, Any]]:
    labels = {"cycle": cycle, "trait": ref.trait, "asset": ref.asset, "version": ref.id}
    labels["code_version"] = version.manifest["code_version"]
    edges = [{"input_asset": each["step"], "input_version": each["id"]} for each in version.manifest["inputs"]]
    # The rows that name no input yet are replaced by one for each file, in sql/40_record.sql.
    reads_files = ref.asset in ("genotypes", "phenotypes")
    return [labels | edge for edge in [*edges, *[{"input_asset": "file", "input_version": None}] * reads_files]]


def _gather(versions: list[Labelled], table: str) -> pa.Table | None:
    """Stack one table of several versions, with each one's labels as columns."""
    parts = []
    for labels, version in versions:
        if version.has(table):
            part = version.arrow(table)
            for name, label in labels.items():
                kind = pa.string() if isinstance(label, str) else columns()[name].arrow_type
                part = part.append_column(name, pa.repeat(pa.scalar(label, kind), len(part)))
            parts.append(part)
    return pa.concat_tables(parts, promote_options="permissive") if parts else None
