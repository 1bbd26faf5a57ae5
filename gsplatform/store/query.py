"""Read-only SQL. Imports DuckDB and nothing else heavy, unless the warehouse has to be rebuilt."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

import duckdb

from gsplatform.errors import InputError
from gsplatform.store import journal
from gsplatform.store.files import identify
from gsplatform.store.store import Store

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


def warehouse_state(store: Store, pointer: dict[str, Any]) -> str:
    """Name what a warehouse shows, and the code that laid it out."""
    return identify(pointer, journal.length(store), layout("store/sql", ".sql"), layout("schemas", ".toml"))


def _open(path: Path, state: str) -> duckdb.DuckDBPyConnection | None:
    """Open a warehouse if it can be read and shows the given state."""
    try:
        connection = duckdb.connect(path, read_only=True, config=OFFLINE)
    except duckdb.Error:
        return None
    try:
        if connection.execute(f"SELECT {STATE_MACRO}()").fetchone() == (state,):
            return connection
    except duckdb.Error:
        pass
    connection.close()
    return None


def is_up_to_date(store: Store) -> bool:
    """Tell whether the warehouse file shows the store as it is now."""
    connection = _open(warehouse_path(store), warehouse_state(store, store.pointer()))
    if connection is not None:
        connection.close()
    return connection is not None


@contextmanager
def read_only(store: Store) -> Iterator[duckdb.DuckDBPyConnection]:
    """Connect to the current results. A warehouse that is gone, old or locked is rebuilt outside the programme."""
    pointer = store.pointer()
    if not any(pointer.values()):
        raise InputError("There are no results yet. Run `gsplatform run` first.")
    state = warehouse_state(store, pointer)
    with ExitStack() as stack:
        connection = _open(warehouse_path(store), state)
        if connection is None:
            from gsplatform.store.warehouse import build_warehouse

            path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "warehouse.duckdb")
            build_warehouse(store, pointer, path)
            connection = duckdb.connect(path, read_only=True, config=OFFLINE)
        stack.callback(connection.close)
        # A read-only connection could still read and write other files.
        if connection.execute("SELECT current_setting('enable_external_access')").fetchone() == (True,):
            connection.execute(
                "SET temp_directory = ''; SET enable_external_access = false; SET lock_configuration = true"
            )
        yield connection


@contextmanager
def query(store: Store, sql: str, parameters: Sequence[object] = ()) -> Iterator[duckdb.DuckDBPyConnection]:
    """Run one statement that only reads, and lend the connection that holds its result."""
    with read_only(store) as connection:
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
