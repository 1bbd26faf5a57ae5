"""The statements of store/sql, which turn stored versions into tables, and which of them a query needs."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import duckdb
import pyarrow as pa

from gsplatform.store.query import layout
from gsplatform.store.versions import Version
from gsplatform.tables import columns, tables, views

STORED = re.compile(r'"(\w+)\.(\w+)"')
TARGET = re.compile(r"(?:INSERT INTO|UPDATE|DELETE FROM|CREATE (?:OR REPLACE )?(?:TEMP TABLE|VIEW))\s+(\w+)")
Labelled = tuple[dict[str, Any], Version]


@dataclass(frozen=True)
class Statement:
    """One statement, and the table or view that it writes."""

    text: str
    target: str

    @property
    def stored(self) -> list[tuple[str, str]]:
        """The asset and name of each stored table that it reads."""
        return STORED.findall(self.text)

    def run(self, connection: duckdb.DuckDBPyConnection, by_asset: Mapping[str, list[Labelled]]) -> None:
        """Run it, unless it has nothing to read: a programme with no genotypes has no models."""
        parts = {f"{asset}.{table}": _gather(by_asset.get(asset, []), table) for asset, table in self.stored}
        if all(part is not None for part in parts.values()):
            for name, part in parts.items():
                connection.register(name, part)
            connection.execute(self.text)


@cache
def statements() -> list[Statement]:
    """Return them all, in order."""
    texts = map(str.strip, re.sub(r"--.*", "", "\n".join(layout("store/sql", ".sql"))).split(";\n"))
    return [Statement(text, TARGET.findall(text)[0]) for text in texts if text]


def needed_by(query: str | None) -> tuple[set[str], list[Statement]]:
    """Return the tables and views that it takes to answer some SQL, and the statements that fill them.

    SQL that names none, such as SHOW TABLES, needs them all.
    """
    declared = {*tables(), *views()}
    if not (wanted := _words(query or "") & declared):
        return declared, statements()
    kept = []
    for statement in reversed(statements()):
        if statement.target in wanted:
            kept.append(statement)
            wanted |= _words(STORED.sub("", statement.text))
    return wanted & declared, kept[::-1]


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def _gather(versions: Iterable[Labelled], table: str) -> pa.Table | None:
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
