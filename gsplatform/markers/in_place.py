"""Drop or reorder the parts of a genotype matrix within its own memory. What is passed in is spoiled."""

from dataclasses import replace

import numpy as np

from gsplatform.arrays import BoolArray, IntArray, blocks
from gsplatform.markers.genotypes import Genotypes


def keep_lines(genotypes: Genotypes, kept: BoolArray) -> Genotypes:
    """Return the lines that are marked."""
    calls, rows = genotypes.calls, np.flatnonzero(kept)
    for row in np.flatnonzero(rows != np.arange(len(rows))):
        calls[row] = calls[rows[row]]
    return replace(genotypes, lines=genotypes.lines[rows], calls=calls[: len(rows)])


def keep_markers(genotypes: Genotypes, columns: IntArray) -> Genotypes:
    """Return the markers at some distinct positions, in the order given."""
    if np.array_equal(columns, np.arange(len(genotypes.markers))):
        return genotypes
    calls = np.ascontiguousarray(genotypes.calls)
    kept = calls.reshape(-1)[: len(calls) * len(columns)].reshape(len(calls), len(columns))
    for rows in blocks(*calls.shape):
        kept[rows] = calls[rows].take(columns, axis=1)
    return replace(genotypes, panel=genotypes.panel.iloc[columns], calls=kept)
