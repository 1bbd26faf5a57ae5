"""The file of a version's genotypes: a row for each line, with its calls as one binary value."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from gsplatform.arrays import AnyArray, IntArray, blocks
from gsplatform.markers.genotypes import Genotypes

CALLS_IN_ROW_GROUP = 64_000_000


def write_calls(genotypes: Genotypes, path: Path) -> None:
    """Write the lines and their calls."""
    schema = pa.schema({"line": pa.string(), "calls": pa.large_binary()})
    with pq.ParquetWriter(path, schema, compression="zstd", use_dictionary=False, write_statistics=False) as writer:
        for rows in blocks(len(genotypes.lines), len(genotypes.markers), CALLS_IN_ROW_GROUP):
            calls = [row.tobytes() for row in genotypes.calls[rows]]
            writer.write_table(pa.table([genotypes.lines[rows].tolist(), calls], schema=schema))


def read_lines(path: Path) -> pd.Index:
    """Read the names alone."""
    with pq.ParquetFile(path) as file:
        return pd.Index(file.read(["line"])["line"].to_pandas(), dtype="str", name="line")


def read_calls(path: Path, rows: IntArray, dtype: str) -> Iterator[tuple[IntArray, AnyArray]]:
    """Yield the calls in some rows, from one row group at a time, each with their positions among those rows."""
    with pq.ParquetFile(path) as file:
        end = 0
        for group in range(file.num_row_groups):
            start, end = end, end + file.metadata.row_group(group).num_rows
            if len(which := np.flatnonzero((rows >= start) & (rows < end))):
                values = file.read_row_group(group, ["calls"])["calls"].combine_chunks()
                # The values are equally long, so their buffer is a matrix.
                size = values.total_values_length // np.dtype(dtype).itemsize
                calls = np.frombuffer(values.buffers()[2], dtype, size).reshape(end - start, -1)
                yield which, calls if np.array_equal(rows[which], range(start, end)) else calls[rows[which] - start]
