"""A version is one step's output: Parquet files and a manifest, written once under an id of its inputs."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property, lru_cache
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from gsplatform import tables as registry
from gsplatform.arrays import AnyArray, IntArray
from gsplatform.markers.genotypes import Genotypes
from gsplatform.store.calls import read_calls, read_lines, write_calls
from gsplatform.store.digests import array_digest, frame_digest, genotypes_digest
from gsplatform.store.files import commit, file_hash, identify, now, read_json, scratch, write_json
from gsplatform.store.journal import entry_hash
from gsplatform.store.store import CycleResult, Store

LARGEST_CACHED_FILE = 50_000_000


@dataclass(frozen=True)
class Check:
    """The result of one expectation. Its subjects get their files and rows from the inputs of the day."""

    name: str
    severity: Literal["error", "warning"]
    passed: bool
    message: str
    remedy: str = ""
    failures: int = 0
    subjects: list[Any] = field(default_factory=list)


@dataclass(frozen=True)
class Output:
    """What a step computed."""

    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    arrays: Mapping[str, AnyArray] = field(default_factory=dict)
    genotypes: Genotypes | None = None
    facts: Mapping[str, Any] = field(default_factory=dict)
    checks: Sequence[Check] = ()


class Version:
    """A stored version, read on demand."""

    def __init__(self, store: Store, version_id: str) -> None:
        self.id, self._store = version_id, store
        self.folder = store.root / "versions" / version_id

    @cached_property
    def manifest(self) -> dict[str, Any]:
        """How it was made, and the hashes of its files."""
        return read_json(self.folder / "manifest.json")

    @property
    def digest(self) -> str:
        """A hash of its values, on which later steps depend."""
        return self.manifest["digest"]

    @property
    def facts(self) -> dict[str, Any]:
        """What does not fit a table."""
        return self.manifest["facts"]

    @property
    def checks(self) -> list[Check]:
        """The results of its suite."""
        return [Check(**check) for check in self.manifest["checks"]]

    @property
    def passed(self) -> bool:
        """Whether no error check failed."""
        return all(check.passed or check.severity != "error" for check in self.checks)

    def has(self, table: str) -> bool:
        """Tell whether it holds a table."""
        return f"{table}.parquet" in self.manifest["files"]

    def arrow(self, table: str) -> pa.Table:
        """Read a table for DuckDB."""
        return pq.ParquetFile(self.folder / f"{table}.parquet").read()

    def table(self, table: str) -> pd.DataFrame:
        """Read a table. Whole numbers stay whole where some are null."""
        return self.arrow(table).to_pandas()

    def arrays(self) -> dict[str, AnyArray]:
        """Read the arrays."""
        table = self.arrow("arrays")
        rows = zip(table["array"].to_pylist(), table["shape"].to_pylist(), table["values"], strict=True)
        return {name: values.values.to_numpy().reshape(shape) for name, shape, values in rows}

    def panel(self) -> pd.DataFrame:
        """Read the markers of its genotypes."""
        return self.table("panel").set_index("marker")

    def lines(self) -> pd.Index:
        """Read the lines of its genotypes, without their calls."""
        return read_lines(self.folder / "calls.parquet")

    def genotypes(self, lines: Iterable[str] | None = None) -> Genotypes:
        """Read the genotype matrix, or just the named lines in the order given."""
        calls = self.folder / "calls.parquet"
        if calls.stat().st_size > LARGEST_CACHED_FILE:
            return self._read_genotypes(lines)
        kept = _cached_genotypes(self._store.programme, self.id, calls.stat().st_mtime_ns)
        kept = kept.select(lines)
        return replace(kept, panel=kept.panel.copy(), calls=kept.calls.copy())

    def genotypes_among(self, lines: Collection[str]) -> Genotypes:
        """Read those of some lines that it has, in its own order."""
        stored = self.lines()
        return self.genotypes(stored[stored.isin(lines)])

    def genotype_blocks(self, rows: IntArray) -> Iterator[tuple[IntArray, Genotypes]]:
        """Yield the genotypes in some rows, a block at a time, each with its positions among those rows."""
        lines, panel, facts = self.lines(), self.panel(), self.manifest["genotypes"]
        for which, calls in read_calls(self.folder / "calls.parquet", rows, facts["dtype"]):
            yield which, Genotypes(lines[rows[which]], panel, calls, facts["ploidy"])

    def _read_genotypes(self, lines: Iterable[str] | None = None) -> Genotypes:
        stored, panel, facts = self.lines(), self.panel(), self.manifest["genotypes"]
        # Row numbers stand in for the calls, so that unknown lines are refused as anywhere else.
        numbered = Genotypes(stored, panel[:0], np.arange(len(stored))).select(lines)
        calls = np.empty((len(numbered.lines), len(panel)), facts["dtype"])
        for which, block in read_calls(self.folder / "calls.parquet", numbered.calls, facts["dtype"]):
            calls[which] = block
        return Genotypes(numbered.lines, panel, calls, facts["ploidy"])


@lru_cache(maxsize=2)
def _cached_genotypes(programme: Path, version_id: str, _written: int) -> Genotypes:
    """Each step reads this cycle's genotypes, and some the last one's, once for each trait."""
    return Version(Store(programme), version_id)._read_genotypes()


def versions_by_cycle(
    store: Store, results: Sequence[CycleResult], asset: str, trait: str | None
) -> dict[str, Version]:
    """Return an asset's version in each of the results that has one."""
    ids = {result.cycle: result.find(asset, trait) for result in results}
    return {cycle: Version(store, each) for cycle, each in ids.items() if each}


def make_version(
    store: Store,
    step: str,
    code_version: str,
    compute: Callable[[], Output],
    *,
    settings: object = None,
    values: object = None,
    inputs: Sequence[Version] = (),
) -> Version:
    """Return the version for these settings and digests of `values`, computing it only if it is not stored.

    `inputs` are recorded as its lineage. Without `values`, their digests stand in.
    """
    values = [each.digest for each in inputs] if values is None else values
    version = Version(store, identify(step, code_version, settings, values))
    if version.folder.exists():
        return version
    output = compute()
    with scratch(version.folder.parent) as folder:
        folder.mkdir()
        digests = _write_values(output, folder)
        manifest = {
            "step": step,
            "code_version": code_version,
            "settings": settings,
            "inputs": [{"step": each.manifest["step"], "id": each.id} for each in inputs],
            "digest": identify(digests, output.facts),
            "files": {path.name: file_hash(path) for path in sorted(folder.iterdir())},
            "rows": {name: len(table) for name, table in output.tables.items()},
            "facts": output.facts,
            "checks": [asdict(check) for check in output.checks],
            "made_at": now(),
            "software": _software(),
        }
        if output.genotypes is not None:
            manifest["genotypes"] = {"dtype": output.genotypes.calls.dtype.name, "ploidy": output.genotypes.ploidy}
        manifest["hash"] = entry_hash(json.loads(json.dumps(manifest)))
        write_json(folder / "manifest.json", manifest)
        try:
            commit(folder, version.folder)
        except OSError:
            # Another run can finish the same version first.
            if not version.folder.exists():
                raise
    return version


def _write_values(output: Output, folder: Path) -> dict[str, str]:
    digests = {name: frame_digest(table) for name, table in output.tables.items()}
    tables = {name: _conform(name, table) for name, table in output.tables.items()}
    if output.arrays:
        digests["arrays"] = identify({name: array_digest(array) for name, array in output.arrays.items()})
        flat = [np.asarray(array, np.float64).ravel() for array in output.arrays.values()]
        values = pa.LargeListArray.from_arrays(np.cumsum([0, *map(len, flat)]), np.concatenate(flat))
        shapes = pa.array([array.shape for array in output.arrays.values()], pa.list_(pa.int64()))
        tables["arrays"] = pa.table({"array": list(output.arrays), "shape": shapes, "values": values})
    if output.genotypes is not None:
        digests["genotypes"] = genotypes_digest(output.genotypes)
        tables["panel"] = _conform("panel", output.genotypes.panel.reset_index())
        write_calls(output.genotypes, folder / "calls.parquet")
    for name, table in tables.items():
        pq.write_table(table, folder / f"{name}.parquet", compression="zstd")
    return digests


def _conform(name: str, frame: pd.DataFrame) -> pa.Table:
    """Give declared columns their types, and refuse a table whose declared key is not one."""
    key = [column for column in registry.tables()[name].key if column in frame] if name in registry.tables() else []
    if key and (frame.duplicated(key).any() or frame[key].isna().any(axis=None)):
        raise ValueError(f"{key} is not a key of {name}")
    table = pa.Table.from_pandas(frame, preserve_index=False)
    declared = registry.columns()
    fields = [
        each.with_type(declared[each.name].arrow_type) if each.name in declared else each for each in table.schema
    ]
    return table.cast(pa.schema(fields, table.schema.metadata))


@cache
def _software() -> dict[str, str]:
    return {name: metadata.version(name) for name in ("gsplatform", "numpy", "scipy", "pandas", "great-expectations")}
