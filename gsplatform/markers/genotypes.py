"""The genotype matrix."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from gsplatform.arrays import AnyArray, BoolArray, IntArray, blocks
from gsplatform.errors import InputError, some_of

MISSING = -127
"""A missing call among whole dosages. Among fractional ones it is NaN."""
COMPILED_CELLS = 10_000_000


def is_missing(calls: AnyArray) -> BoolArray:
    """Return where calls are missing."""
    return calls == MISSING if calls.dtype == np.int8 else np.isnan(calls)


def for_compiled(calls: AnyArray) -> AnyArray:
    """Return calls in the one layout that the kernels are compiled for."""
    view = np.ascontiguousarray(calls).view()
    view.flags.writeable = False
    return view


def worth_compiling(calls: AnyArray) -> bool:
    """Tell whether these are whole dosages, and enough of them to repay loading a compiled kernel."""
    return bool(calls.dtype == np.int8 and calls.size >= COMPILED_CELLS)


def missing_value(calls: AnyArray) -> float:
    """Return what stands for a missing call in this array."""
    return MISSING if calls.dtype == np.int8 else np.nan


def as_dosages(calls: AnyArray, dtype: type[np.floating] = np.float32) -> AnyArray:
    """Return a floating-point copy of a block of calls, NaN where missing."""
    dosages = calls.astype(dtype)
    if calls.dtype == np.int8:
        np.copyto(dosages, np.nan, where=calls == MISSING)
    return dosages


def compact(dosages: AnyArray) -> AnyArray:
    """Return dosages as one byte each if all are whole, and otherwise as float32."""
    missing = np.isnan(dosages)
    if (missing | ((dosages == np.rint(dosages)) & (np.abs(dosages) < -MISSING))).all():
        return np.where(missing, MISSING, dosages).astype(np.int8)
    return dosages.astype(np.float32)


def stack(parts: list[AnyArray], axis: int = 0) -> AnyArray:
    """Join blocks of calls, as float32 if any is fractional."""
    whole = all(part.dtype == np.int8 for part in parts)
    return np.concatenate(parts if whole else [as_dosages(part) for part in parts], axis=axis)


def transposed(calls: AnyArray) -> AnyArray:
    """Return a row-major copy of the transpose, made in strips that fit the cache."""
    result = np.empty(calls.shape[::-1], calls.dtype)
    for rows in blocks(len(calls), 1, 64):
        result[:, rows] = calls[rows].T
    return result


def marker_panel(names: Iterable[str], **known: object) -> pd.DataFrame:
    """Describe markers: `chromosome`, `position`, and the `counted` and `other` allele, each if known."""
    columns = {"chromosome": "", "position": np.nan, "counted": "", "other": ""} | known
    panel = pd.DataFrame(columns, index=pd.Index(names, dtype="str", name="marker"))
    return panel.astype({"chromosome": "str", "position": "float64", "counted": "str", "other": "str"})


@dataclass(frozen=True, eq=False, repr=False)
class Genotypes:
    """Dosages of lines (rows) at markers (columns), counting one allele from 0 to the ploidy."""

    lines: pd.Index
    panel: pd.DataFrame
    """One row a marker, as `marker_panel` makes it."""
    calls: AnyArray
    """int8 with MISSING, or float32 with NaN if any dosage is fractional."""
    ploidy: int = 2

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, *, ploidy: int = 2) -> Self:
        """Take dosages from a frame of lines by markers, with NaN for missing calls."""
        lines, markers = frame.index.astype("str").rename("line"), frame.columns.astype("str")
        for kind, names in (("lines", lines), ("markers", markers)):
            if names.has_duplicates:
                raise InputError(f"These {kind} occur twice: {some_of(names[names.duplicated()].unique())}.")
        parts = (frame.iloc[rows].to_numpy(np.float32, na_value=np.nan) for rows in blocks(*frame.shape))
        calls = np.ascontiguousarray(stack([compact(part) for part in parts]))
        return cls(lines, marker_panel(markers), calls, ploidy)

    @property
    def markers(self) -> pd.Index:
        """The markers' names."""
        return self.panel.index

    def to_frame(self) -> pd.DataFrame:
        """Return lines by markers as float32, NaN where missing."""
        return pd.DataFrame(as_dosages(self.calls), index=self.lines, columns=self.markers, copy=False)

    def select(self, lines: Iterable[str] | None = None, markers: Iterable[str] | None = None) -> Self:
        """Return the named lines and markers, in the order given."""
        rows = None if lines is None else _positions(self.lines, lines, "lines")
        return self.take(rows, None if markers is None else _positions(self.markers, markers, "markers"))

    def take(self, rows: AnyArray | slice | None = None, columns: AnyArray | None = None) -> Self:
        """Return the lines and markers at the given positions."""
        taken = self if rows is None else replace(self, lines=self.lines[rows], calls=self.calls[rows])
        if columns is None or np.array_equal(columns, np.arange(len(self.markers))):
            return taken
        return replace(taken, panel=self.panel.iloc[columns], calls=taken.calls.take(columns, axis=1))

    def __repr__(self) -> str:
        return f"Genotypes({len(self.lines):,} lines, {len(self.markers):,} markers, ploidy {self.ploidy})"


def _positions(index: pd.Index, names: Iterable[str], kind: str) -> IntArray:
    wanted = pd.Index(names if isinstance(names, pd.Index) else list(names), dtype="str")
    positions = index.get_indexer(wanted)
    if (positions < 0).any():
        raise InputError(f"The genotypes lack these {kind}: {some_of(wanted[positions < 0])}.")
    return positions
