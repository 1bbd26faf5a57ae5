"""Build warehouse.duckdb from the store, and swap it in whole."""

import json
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from gsplatform.inputs.settings import SETTINGS_FILE, read_settings
from gsplatform.inputs.text import Source
from gsplatform.store import journal
from gsplatform.store.files import commit, identify, scratch
from gsplatform.store.filling import Labelled, needed_by, statements
from gsplatform.store.located import Locator
from gsplatform.store.query import OFFLINE, STATE_MACRO, Moment, is_up_to_date, warehouse_path, warehouse_state
from gsplatform.store.store import Snapshot, Store, VersionRef
from gsplatform.store.versions import Version
from gsplatform.tables import TableSchema, tables, views

# Without this, DuckDB 2 writes files that 1.x clients refuse.
OLDEST_CLIENT = {"storage_compatibility_version": "v1.0.0"}
ACROSS_DECISIONS = ("decisions", "decision_outcomes")
"""The tables that are worked out again whenever a decision is added."""
Rows = Mapping[str, Iterable[dict[str, Any]]]


def refresh_warehouse(store: Store) -> bool:
    """Replace the warehouse. Return False if a reader prevents that, as on Windows."""
    target = warehouse_path(store)
    with scratch(store.programme) as temporary:
        if not _extend(store, temporary):
            build_warehouse(store, temporary)
        try:
            # A log left by a client that wrote to the old file must not be replayed on the new one.
            target.with_name(target.name + ".wal").unlink(missing_ok=True)
            commit(temporary, target)
        except PermissionError:
            return False
    return True


def build_warehouse(store: Store, path: Path, moment: Moment | None = None, for_sql: str | None = None) -> None:
    """Write the warehouse to a new file, for the store as it is or as it was, whole or just what some SQL reads."""
    state, (wanted, script) = "past", needed_by(for_sql)
    if moment is None:
        pointer = store.pointer()
        # Taken first, so that an entry which the journal gains meanwhile leaves this warehouse out of date.
        state = warehouse_state(store, pointer)
        moment = Moment(list(store.history(pointer["snapshot"])), journal.entries(store), pointer["failure"])
    with _writing(path, state) as connection:
        for table in tables().values():
            if table.name in wanted:
                _create(connection, table)
        by_asset = _asked(connection, store, moment.entries, wanted)
        if moment.history:
            by_asset |= _published(connection, store, moment.history, wanted)
            for statement in script:
                statement.run(connection, by_asset)
            for name in views().keys() & wanted:
                connection.execute(views()[name].comments)
        if moment.failure:
            _insert(connection, {"checks": moment.failure["checks"]}, wanted)


def _extend(store: Store, path: Path) -> bool:
    """Write a copy of the warehouse with one more decision or analysis, if that is all that it lacks."""
    state, last = warehouse_state(store, store.pointer()), journal.entries(store)[-1:]
    if not (last and "analysis" in last[0] and is_up_to_date(store, but_for=1)):
        return False
    shutil.copyfile(warehouse_path(store), path)
    try:
        with _writing(path, state) as connection:
            listed = connection.execute("DELETE FROM analyses WHERE version = ?", [last[0]["version"]]).fetchall()
            by_asset = _asked(connection, store, last, tables())
            if listed != [(0,)]:
                del by_asset[last[0]["analysis"]]
            for statement in statements():
                if statement.stored or statement.target in ACROSS_DECISIONS:
                    statement.run(connection, by_asset)
    except duckdb.Error:
        # A client may have changed the file that was copied.
        path.unlink()
        return False
    return True


@contextmanager
def _writing(path: Path, state: str) -> Iterator[duckdb.DuckDBPyConnection]:
    with duckdb.connect(path, config={**OFFLINE, **OLDEST_CLIENT}) as connection:
        connection.begin()
        yield connection
        connection.execute(f"CREATE OR REPLACE MACRO {STATE_MACRO}() AS '{state}'")
        connection.commit()


def _create(connection: duckdb.DuckDBPyConnection, table: TableSchema) -> None:
    definitions = [f'"{each.name}" {each.sql_type}' + " NOT NULL" * (each.name in table.key) for each in table.columns]
    connection.execute(f"CREATE TABLE {table.name} ({', '.join(definitions)})")
    connection.execute(table.comments)


def _insert(connection: duckdb.DuckDBPyConnection, by_table: Rows, wanted: Collection[str]) -> None:
    for table in by_table.keys() & wanted:
        if rows := list(by_table[table]):
            connection.register("new_rows", pa.Table.from_pylist(rows))
            connection.execute(f"INSERT INTO {table} BY NAME SELECT * FROM new_rows")


def _published(
    connection: duckdb.DuckDBPyConnection, store: Store, history: list[Snapshot], wanted: Collection[str]
) -> dict[str, list[Labelled]]:
    """Describe the snapshot in use, and return its versions."""
    current = history[0]
    intake = Version(store, current.intake)
    used = [(result.cycle, ref, Version(store, ref.id)) for result in current.results for ref in result.versions]
    locator, files = Locator(intake), intake.facts["files"]
    traits = read_settings(Source(store.raw(files[SETTINGS_FILE]), SETTINGS_FILE)).traits
    rows: Rows = {
        "checks": (row for each in used for row in locator.rows(*each)),
        "cycles": ({"cycle": each.cycle, "cycle_number": at} for at, each in enumerate(current.results, 1)),
        "files": ({"source_file": name, "sha256": sha} for name, sha in files.items()),
        "snapshots": (_publication(each) | {"is_current": each is current} for each in history),
        "traits": ({"trait": name, **each.model_dump(include={"unit", "better"})} for name, each in traits.items()),
        "lineage": (row for each in used for row in _edges(*each)),
    }
    _insert(connection, rows, wanted)
    by_asset: dict[str, list[Labelled]] = {"intake": [({}, intake)], **_issued(store, history)}
    by_asset |= {step: [({}, Version(store, version))] for step, version in current.overall.items()}
    for cycle, ref, version in used:
        by_asset.setdefault(ref.asset, []).append(({"cycle": cycle, "trait": ref.trait, "version": ref.id}, version))
    return by_asset


def _asked(
    connection: duckdb.DuckDBPyConnection, store: Store, entries: list[dict[str, Any]], wanted: Collection[str]
) -> dict[str, list[Labelled]]:
    """List the journal's decisions and analyses, and return their versions."""
    decided = [entry for entry in entries if entry["event"] == journal.DECISION_EVENT]
    asked = {entry["version"]: entry for entry in entries if entry.get("analysis", "select") != "select"}
    rows: Rows = {
        "journal": map(_journal_row, entries),
        "decisions": map(_decision, decided),
        "analyses": (_request(store, entry) for entry in asked.values()),
    }
    _insert(connection, rows, wanted)
    by_asset: dict[str, list[Labelled]] = {"decision": []}
    for entry in decided:
        labels = {"decision": entry["decision"]}
        by_asset["decision"] += [(labels, Version(store, entry[key])) for key in ("version", "basis")]
    for entry in asked.values():
        labels = {"cycle": entry["cycle"], "version": entry["version"]}
        by_asset.setdefault(entry["analysis"], []).append((labels, Version(store, entry["version"])))
    return by_asset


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
