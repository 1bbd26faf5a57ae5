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
    """One table or view of the warehouse."""

    name: str
    meaning: str
    key: list[str]
    columns: list[Column]
    is_view: bool = False

    @property
    def comments(self) -> str:
        """The SQL that gives it and its columns their descriptions."""
        described = {f"{'VIEW' if self.is_view else 'TABLE'} {self.name}": self.meaning}
        described |= {f'COLUMN {self.name}."{column.name}"': column.description for column in self.columns}
        texts = {what: text.replace("'", "''") for what, text in described.items()}
        return ";\n".join(f"COMMENT ON {what} IS '{text}'" for what, text in texts.items())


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


def tables() -> dict[str, TableSchema]:
    """Return every table of the warehouse by name."""
    return {name: each for name, each in _declared().items() if not each.is_view}


def views() -> dict[str, TableSchema]:
    """Return every view by name. Their queries are in store/sql/90_views.sql."""
    return {name: each for name, each in _declared().items() if each.is_view}


@cache
def _declared() -> dict[str, TableSchema]:
    def column(name: str, meanings: dict[str, str]) -> Column:
        shared = columns()[name]
        return Column(name, shared.type, meanings[name]) if name in meanings else shared

    return {
        name: TableSchema(
            name,
            facts["meaning"],
            facts.get("key", []),
            [column(each, facts.get("meanings", {})) for each in facts["columns"]],
            facts.get("view", False),
        )
        for file, topic in _topics().items()
        for name, facts in topic.items()
        if file != SHARED_COLUMNS and name != "columns"
    }
