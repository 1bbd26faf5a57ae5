"""Hashes of values, which no library's file format or memory layout can change."""

import hashlib
import json

import numpy as np
import pandas as pd

from gsplatform.arrays import AnyArray
from gsplatform.markers.genotypes import Genotypes, compact
from gsplatform.store.files import ID_LENGTH, identify


def array_digest(array: AnyArray) -> str:
    """Hash an array of numbers."""
    if array.dtype.kind == "f":
        # One zero and one NaN.
        array = np.where(np.isnan(array), np.nan, array + 0)
    digest = hashlib.sha256(f"{array.dtype.name}{array.shape}".encode())
    digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()[:ID_LENGTH]


def frame_digest(frame: pd.DataFrame) -> str:
    """Hash a table's column names and values, in the order of its rows."""

    def column_digest(column: pd.Series) -> str:
        if column.dtype.kind in "fiub":
            return array_digest(column.to_numpy(np.float64, na_value=np.nan))
        text = json.dumps(column.to_numpy(object, na_value=None).tolist(), default=list)
        return hashlib.sha256(text.encode()).hexdigest()

    return identify({str(name): column_digest(column) for name, column in frame.items()})


def panel_digest(genotypes: Genotypes) -> str:
    """Hash what dosages mean. Map positions are no part of that."""
    return identify(frame_digest(genotypes.panel[["counted", "other"]].reset_index()), genotypes.ploidy)


def line_digests(genotypes: Genotypes) -> list[str]:
    """Hash each line's calls. Whole dosages hash alike whether or not another line has fractional ones."""
    panel, whole = panel_digest(genotypes), genotypes.calls.dtype == np.int8
    return [identify(panel, array_digest(calls if whole else compact(calls))) for calls in genotypes.calls]


def genotypes_digest(genotypes: Genotypes) -> str:
    """Hash lines, markers and calls."""
    return identify(genotypes.lines.tolist(), line_digests(genotypes))
