"""The registry of tables and columns, read from schemas/. Nothing else declares a type or a meaning."""

import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import pyarrow as pa

SHARED_COLUMNS = "columns.toml"
TYPES = {
    "text": ("VARCHAR", pa.string()),
    "number": ("DOUBLE", pa.float64()),
    "integer": ("BIGINT", pa.int64()),
    "boolean": ("BOOLEAN", pa.bool_()),
    "time": ("TIMESTAMP", pa.timestamp("us")),
}


@dataclass(frozen=True)
class Column:
    """One quantity."""

    name: str
    type: str
    meaning: str
    unit: str = ""

    @property
    def sql_type(self) -> str:
        """Its type in DuckDB."""
        return TYPES[self.type][0]

    @property
    def arrow_type(self) -> pa.DataType:
        """Its type in Parquet."""
        return TYPES[self.type][1]

    @property
    def description(self) -> str:
        """Its meaning with its unit."""
        unit = self.unit.replace("trait", "the trait's unit")
        return f"{self.meaning} ({unit})" if unit else self.meaning


@dataclass(frozen=True)
class TableSchema:
    """One table of the warehouse."""

    name: str
    meaning: str
    key: list[str]
    columns: list[Column]


@cache
def _topics() -> dict[str, dict[str, Any]]:
    found = sorted(files("gsplatform.schemas").iterdir(), key=lambda file: file.name)
    return {file.name: tomllib.loads(file.read_text(encoding="utf-8")) for file in found if file.name.endswith(".toml")}


@cache
def columns() -> dict[str, Column]:
    """Return every declared column by name."""
    declared: dict[str, Column] = {}
    for file, topic in _topics().items():
        for name, facts in (topic if file == SHARED_COLUMNS else topic.get("columns", {})).items():
            if name in declared:
                raise ValueError(f"schemas/{file} declares the column {name} a second time")
            declared[name] = Column(name, **facts)
    return declared


@cache
def tables() -> dict[str, TableSchema]:
    """Return every table of the warehouse by name."""

    def column(name: str, meanings: dict[str, str]) -> Column:
        shared = columns()[name]
        return Column(name, shared.type, meanings[name]) if name in meanings else shared

    return {
        name: TableSchema(
            name,
            facts["meaning"],
            facts.get("key", []),
            [column(each, facts.get("meanings", {})) for each in facts["columns"]],
        )
        for file, topic in _topics().items()
        for name, facts in topic.items()
        if file != SHARED_COLUMNS and name != "columns"
    }
