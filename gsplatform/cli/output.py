"""Query results for a terminal, a spreadsheet or a program."""

import csv
import json
import math
import re
import sys
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import duckdb

from gsplatform.store.query import OFFLINE

ROWS_AT_A_TIME = 10_000
FORMULA = re.compile(r"[=@\t\r]|[+-](?![0-9.]*$)")
"""Text that a spreadsheet would take for a formula."""


def _rows(result: duckdb.DuckDBPyConnection) -> Iterator[tuple[Any, ...]]:
    while rows := result.fetchmany(ROWS_AT_A_TIME):
        yield from rows


def _headers(result: duckdb.DuckDBPyConnection) -> list[str]:
    return [column[0] for column in result.description]


def printable(text: str) -> str:
    """Escape control characters, so that text from a file cannot steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def write_csv(result: duckdb.DuckDBPyConnection) -> None:
    """Write CSV. An apostrophe goes before text that a spreadsheet would take for a formula."""

    def cell(value: object) -> object:
        if isinstance(value, bool):
            return str(value).lower()
        return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value

    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(cell, _headers(result)))
    writer.writerows(map(cell, row) for row in _rows(result))


def write_json(result: duckdb.DuckDBPyConnection) -> None:
    """Write a list of objects. JSON has no NaN or infinity, so those are null."""

    def cell(value: object) -> object:
        value = float(value) if isinstance(value, Decimal) else value
        return None if isinstance(value, float) and not math.isfinite(value) else value

    headers = _headers(result)
    if len(set(headers)) < len(headers):
        headers = [
            f"{name}_{headers[:at].count(name)}" if name in headers[:at] else name for at, name in enumerate(headers)
        ]
    sys.stdout.write("[")
    for at, row in enumerate(_rows(result)):
        sys.stdout.write(",\n" * (at > 0) + json.dumps(dict(zip(headers, map(cell, row), strict=True)), default=str))
    sys.stdout.write("]\n")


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


WRITERS = {"table": write_table, "csv": write_csv, "json": write_json}


def write_frame(frame: object, output_format: str) -> None:
    """Write a pandas frame as a query's result would be."""
    with duckdb.connect(config=OFFLINE) as connection:
        connection.register("frame", frame)
        WRITERS[output_format](connection.execute("FROM frame"))
