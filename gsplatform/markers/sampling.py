"""Samples of lines or markers that depend on their names alone, and change little as more are added."""

import numpy as np
import pandas as pd

from gsplatform.arrays import IntArray
from gsplatform.markers.genotypes import Genotypes

LINES_FOR_FREQUENCIES = 10_000


def shuffled(names: pd.Index) -> IntArray:
    """Return positions in the order of the names' hashes."""
    return np.argsort(pd.util.hash_array(names.to_numpy(object), categorize=False), kind="stable")


def at_most(names: pd.Index, count: int, among: IntArray | None = None) -> IntArray:
    """Return the positions of a sample of the names, or of those at some positions."""
    return shuffled(names)[:count] if among is None else among[shuffled(names[among])[:count]]


def sample_of(genotypes: Genotypes, lines: pd.Index) -> Genotypes:
    """Return the genotypes of some lines or, if there are very many, of enough to know their allele frequencies."""
    return genotypes.select(lines[at_most(lines, LINES_FOR_FREQUENCIES)])
