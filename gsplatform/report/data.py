"""Run the named queries of sql/ on a warehouse, for one cycle."""

import re
from functools import cache
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gsplatform.store.query import layout

SIGNIFICANT_DIGITS = 6
Row = dict[str, Any]
# What a query may join with. They are written into each query, since the warehouse is open for reading only.
COMMON = """WITH shown AS (SELECT * FROM cycles WHERE cycle = $cycle),
so_far AS (SELECT * FROM cycles WHERE cycle_number <= (SELECT cycle_number FROM shown)),
forward AS (
    -- Results that were published without an interval get Fisher's.
    SELECT *, atanh(predictive_ability * 0.999999) AS z, 1.96 / sqrt(greatest(n_lines - 3, 1)) AS margin,
        coalesce(ability_low, tanh(z - margin)) AS low, coalesce(ability_high, tanh(z + margin)) AS high
    FROM validation JOIN so_far USING (cycle) WHERE scheme = 'forward' AND isfinite(predictive_ability)
),
findings_so_far AS (
    SELECT f.* FROM findings f LEFT JOIN so_far s USING (cycle)
    WHERE f.cycle IS NULL OR if(kind IN ('line', 'trait'), f.cycle = $cycle, s.cycle IS NOT NULL)
)
"""


@cache
def queries() -> dict[str, str]:
    """Return each query by the name in the comment above it."""
    parts = re.split(r"^-- name: (\w+)$", "\n".join(layout("report/sql", ".sql")), flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


class Results:
    """One cycle's results as they were `then`, and its decisions as they are `today`."""

    def __init__(self, then: duckdb.DuckDBPyConnection, today: duckdb.DuckDBPyConnection, **parameters: object) -> None:
        self._then, self._today, self.parameters = then, today, parameters

    def _table(self, name: str) -> pa.Table:
        statement = f"{COMMON} FROM ({queries()[name]}\n)"
        named = {key: value for key, value in self.parameters.items() if f"${key}" in statement}
        connection = self._today if name.startswith("decision") else self._then
        return connection.sql(statement, params=named).to_arrow_table()

    def rows(self, name: str) -> list[Row]:
        """Return a small result, for the template."""
        return self._table(name).to_pylist()

    def packed(self, name: str) -> dict[str, Any]:
        """Return a result by column, for the page's script: each text once, and numbers rounded."""
        table = self._table(name)
        return {column: _pack(table[column].combine_chunks()) for column in table.column_names}


def _pack(column: pa.Array) -> Any:
    if pa.types.is_string(column.type):
        coded = column.dictionary_encode()
        return {"levels": coded.dictionary.to_pylist(), "codes": _listed(coded.indices)}
    if pa.types.is_floating(column.type):
        values = column.to_numpy(zero_copy_only=False)
        with np.errstate(all="ignore"):
            scale = 10 ** np.clip(SIGNIFICANT_DIGITS - 1 - np.floor(np.log10(np.abs(values))), 0, 20)
            rounded = np.round(values * scale) / scale
        listed = rounded.astype(object)
        listed[~np.isfinite(rounded)] = None
        return listed.tolist()
    return _listed(pc.cast(column, pa.int64()))


def _listed(column: pa.Array) -> list[int | None]:
    """NumPy makes a long list many times faster than Arrow does, but has no null integer."""
    return column.to_pylist() if column.null_count else column.to_numpy().tolist()
