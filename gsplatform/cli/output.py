"""Query results for a terminal, a spreadsheet or a program."""

import csv
import json
import math
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from decimal import Decimal
from itertools import count
from pathlib import Path
from typing import Any, TextIO

import duckdb

from gsplatform.errors import InputError
from gsplatform.store.files import commit, scratch
from gsplatform.store.query import OFFLINE

ROWS_AT_A_TIME = 10_000
FORMULA = re.compile(r"[=@\t\r]|[+-](?![0-9.]*$)")
"""Text that a spreadsheet would take for a formula."""


def _rows(result: duckdb.DuckDBPyConnection) -> Iterator[tuple[Any, ...]]:
    while rows := result.fetchmany(ROWS_AT_A_TIME):
        yield from rows


def _headers(result: duckdb.DuckDBPyConnection) -> list[str]:
    return [column[0] for column in result.description]


def _distinct_headers(result: duckdb.DuckDBPyConnection) -> list[str]:
    """Number the repeats of a name, for formats that find columns by it."""
    headers: list[str] = []
    for name in _headers(result):
        headers.append(next(each for n in count() if (each := f"{name}_{n}" if n else name) not in headers))
    return headers


def printable(text: str) -> str:
    """Escape control characters, so that text from a file cannot steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def write_csv(result: duckdb.DuckDBPyConnection, file: TextIO | None = None) -> None:
    """Write CSV. An apostrophe goes before text that a spreadsheet would take for a formula."""

    def cell(value: object) -> object:
        if isinstance(value, bool):
            return str(value).lower()
        return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value

    writer = csv.writer(file or sys.stdout, lineterminator="\n")
    writer.writerow(map(cell, _headers(result)))
    writer.writerows(map(cell, row) for row in _rows(result))


def write_json(result: duckdb.DuckDBPyConnection, file: TextIO | None = None) -> None:
    """Write a list of objects. JSON has no NaN or infinity, so those are null."""

    def cell(value: object) -> object:
        value = float(value) if isinstance(value, Decimal) else value
        return None if isinstance(value, float) and not math.isfinite(value) else value

    headers, file = _distinct_headers(result), file or sys.stdout
    file.write("[")
    for at, row in enumerate(_rows(result)):
        file.write(",\n" * (at > 0) + json.dumps(dict(zip(headers, map(cell, row), strict=True)), default=str))
    file.write("]\n")


def write_table(result: duckdb.DuckDBPyConnection) -> None:
    """Write aligned columns, with numbers to six significant digits."""

    def cell(value: object) -> str:
        return "" if value is None else f"{value:.6g}" if isinstance(value, float) else printable(str(value))

    headers, rows = _headers(result), result.fetchall()
    numeric = [any(type(row[at]) in (int, float, Decimal) for row in rows) for at in range(len(headers))]
    texts = [headers, *([cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    texts.insert(1, ["-" * width for width in widths])
    for row in texts:
        cells = (
            text.rjust(width) if right else text.ljust(width)
            for text, width, right in zip(row, widths, numeric, strict=True)
        )
        print("  ".join(cells).rstrip())


WRITERS: dict[str, Callable[[duckdb.DuckDBPyConnection], None]] = {
    "table": write_table,
    "csv": write_csv,
    "json": write_json,
}


def write_frame(frame: object, output_format: str) -> None:
    """Write a pandas frame as a query's result would be."""
    with duckdb.connect(config=OFFLINE) as connection:
        connection.register("frame", frame)
        WRITERS[output_format](connection.execute("FROM frame"))


def write_file(result: duckdb.DuckDBPyConnection, path: Path) -> None:
    """Write or replace a file, whole or not at all, in the format that its name ends with."""
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".json", ".parquet", ".xlsx"):
        raise InputError(f"{path} must end with .csv, .json, .parquet or .xlsx, which says what to write.")
    if suffix == ".xlsx":
        from gsplatform.report.workbook import Sheet, write_workbook

        write_workbook(path, {"Results": Sheet(_headers(result), _rows(result))})
        return
    with scratch(path.parent) as temporary:
        if suffix == ".parquet":
            _write_parquet(result, temporary)
        else:
            with temporary.open("w", encoding="utf-8", newline="") as file:
                (write_csv if suffix == ".csv" else write_json)(result, file)
        commit(temporary, path)


def _write_parquet(result: duckdb.DuckDBPyConnection, path: Path) -> None:
    import pyarrow.parquet as pq

    headers = _distinct_headers(result)
    # DuckDB advises another route, which is one copy quicker.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        table: Any = result.to_arrow_table()
    pq.write_table(table.rename_columns(headers), path, compression="zstd")
