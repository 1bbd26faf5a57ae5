"""Read-only SQL. Imports DuckDB and nothing else heavy, unless the warehouse has to be rebuilt."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, time
from importlib.resources import files
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import Any

import duckdb

from gsplatform.errors import InputError
from gsplatform.store import journal
from gsplatform.store.files import identify
from gsplatform.store.store import Snapshot, Store

OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
STATE_MACRO = "warehouse_state"


def warehouse_path(store: Store) -> Path:
    """Return where the warehouse is."""
    return store.programme / "warehouse.duckdb"


def layout(folder: str, suffix: str) -> list[str]:
    """Return the texts of some files that ship with gsplatform, in the order of their names."""
    package, _, inner = folder.partition("/")
    found = sorted((files(f"gsplatform.{package}") / inner).iterdir(), key=lambda file: file.name)
    return [file.read_text("utf-8") for file in found if file.name.endswith(suffix)]


def warehouse_state(store: Store, pointer: dict[str, Any], but_for: int = 0) -> str:
    """Name what a warehouse shows, and the code that laid it out."""
    return identify(pointer, journal.length(store) - but_for, layout("store/sql", ".sql"), layout("schemas", ".toml"))


def _open(path: Path, state: str) -> duckdb.DuckDBPyConnection | None:
    """Open a warehouse if it can be read and shows the given state."""
    try:
        connection = duckdb.connect(path, read_only=True, config=OFFLINE)
    except duckdb.Error:
        return None
    try:
        if connection.execute(f"SELECT {STATE_MACRO}()").fetchall() == [(state,)]:
            return connection
    except duckdb.Error:
        pass
    connection.close()
    return None


def is_up_to_date(store: Store, but_for: int = 0) -> bool:
    """Tell whether the warehouse file shows the store as it is now, or did before the journal's last few entries."""
    connection = _open(warehouse_path(store), warehouse_state(store, store.pointer(), but_for))
    if connection is not None:
        connection.close()
    return connection is not None


@dataclass(frozen=True)
class Moment:
    """What was known at some time."""

    history: list[Snapshot]
    """The snapshot in use, and then those before it."""
    entries: list[dict[str, Any]]
    failure: dict[str, Any] | None = None


def moment_of(store: Store, as_of: str) -> Moment:
    """Return what was known when a decision was recorded, at a time, or at the end of a day. Times are in UTC."""
    entries = journal.entries(store)
    if decision := journal.decision_entry(store, as_of):
        known = [entry for entry in entries if entry["number"] <= decision["number"]]
        return Moment(list(store.history(decision["snapshot"])), known)
    try:
        when = datetime.fromisoformat(as_of)
    except ValueError:
        raise InputError(
            f'"{as_of}" is neither the name of a decision nor a date such as 2024-03-01 or 2024-03-01T14:00.'
        ) from None
    when = datetime.combine(when, time.max) if len(as_of) <= len("2024-03-01") else when
    when = when.replace(tzinfo=when.tzinfo or UTC)
    history = store.history(store.pointer()["snapshot"])
    if not (published := list(dropwhile(lambda each: datetime.fromisoformat(each.published_at) > when, history))):
        raise InputError(f"Nothing was published by {as_of}. The table snapshots has the dates.")
    return Moment(published, list(takewhile(lambda entry: datetime.fromisoformat(entry["time"]) <= when, entries)))


def _is_now(store: Store, pointer: dict[str, Any], moment: Moment) -> bool:
    same_results = moment.history[0].id == pointer["snapshot"] and not pointer["failure"]
    return same_results and len(moment.entries) == journal.length(store)


@contextmanager
def read_only(
    store: Store, as_of: str | Moment | None = None, for_sql: str | None = None
) -> Iterator[duckdb.DuckDBPyConnection]:
    """Connect to the current results, or to those of a date or a decision.

    A warehouse that is gone, old or locked is rebuilt outside the programme. Given `for_sql`, it has only the tables
    which that text names.
    """
    pointer = store.pointer()
    if not (as_of or any(pointer.values())):
        raise InputError("There are no results yet. Run `gsplatform run` first.")
    state = warehouse_state(store, pointer)
    moment = moment_of(store, as_of) if isinstance(as_of, str) else as_of
    is_now = isinstance(as_of, str) and moment is not None and _is_now(store, pointer, moment)
    with ExitStack() as stack:
        connection = _open(warehouse_path(store), state) if moment is None or is_now else None
        if connection is None:
            from gsplatform.store.warehouse import build_warehouse

            path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "warehouse.duckdb")
            build_warehouse(store, path, moment, for_sql)
            connection = duckdb.connect(path, read_only=True, config=OFFLINE)
        stack.callback(connection.close)
        # A read-only connection could still read and write other files.
        if connection.execute("SELECT current_setting('enable_external_access')").fetchall() == [(True,)]:
            connection.execute(
                "SET temp_directory = ''; SET enable_external_access = false; SET lock_configuration = true"
            )
        yield connection


@contextmanager
def query(
    store: Store, sql: str, parameters: Sequence[object] = (), as_of: str | None = None
) -> Iterator[duckdb.DuckDBPyConnection]:
    """Run one statement that only reads, and lend the connection that holds its result."""
    with read_only(store, as_of, sql) as connection:
        try:
            statements = connection.extract_statements(sql)
            if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
                raise InputError(
                    "sql only reads: give one SELECT, DESCRIBE, SUMMARIZE or SHOW. "
                    "A PIVOT must list its columns, as in ON trait IN ('yield', 'height')."
                )
            yield connection.execute(sql, parameters)
        except duckdb.Error as error:
            raise InputError(str(error)) from None
