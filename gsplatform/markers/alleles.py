"""Whether two descriptions of a marker count the same allele."""

import numpy as np
import pandas as pd

from gsplatform.arrays import AnyArray, BoolArray
from gsplatform.markers.genotypes import is_missing, missing_value

SAME, SWAPPED, UNRESOLVED = 1, -1, 0
COMPLEMENTS = {"A": "T", "T": "A", "C": "G", "G": "C"}


def orientation(reference: pd.DataFrame, panel: pd.DataFrame) -> AnyArray:
    """Compare two panels of the same markers: SAME, SWAPPED or UNRESOLVED for each.

    A marker whose alleles are not named on both sides counts as SAME. If any marker is on the other
    strand, A/T and C/G markers are UNRESOLVED, since for them a change of strand looks like a swap.
    """
    if all(reference[allele].array.equals(panel[allele].array) for allele in ("counted", "other")):
        return np.full(len(panel), SAME, np.int8)
    ours, theirs = reference[["counted", "other"]].to_numpy(), panel[["counted", "other"]].to_numpy()
    opposite = panel[["counted", "other"]].replace(COMPLEMENTS).to_numpy()
    as_written, on_other_strand = (
        np.select([_agree(ours, pairs), _agree(ours, pairs[:, ::-1])], [SAME, SWAPPED], UNRESOLVED)
        for pairs in (theirs, opposite)
    )
    signs = np.where(as_written == UNRESOLVED, on_other_strand, as_written)
    if (signs != as_written).any():
        signs[as_written * on_other_strand < 0] = UNRESOLVED
    unnamed = (ours == "").all(axis=1) | (theirs == "").all(axis=1)
    return np.where(unnamed, SAME, signs).astype(np.int8)


def _agree(ours: AnyArray, theirs: AnyArray) -> BoolArray:
    """Tell where two pairs of alleles can be one pair. A batch in which a marker is fixed names one allele."""
    compatible = ((ours == theirs) | (ours == "") | (theirs == "")).all(axis=1)
    crossed = ((ours == theirs[:, ::-1]) & (ours != "")).any(axis=1)
    return compatible & ~crossed


def reorient(calls: AnyArray, signs: AnyArray, ploidy: int) -> AnyArray:
    """Return calls that count the other allele where SWAPPED, and are missing where UNRESOLVED."""
    if (signs == SAME).all():
        return calls
    turned = calls * signs.astype(calls.dtype)
    turned += ((signs == SWAPPED) * ploidy).astype(calls.dtype)
    np.copyto(turned, calls.dtype.type(missing_value(calls)), where=is_missing(calls) | (signs == UNRESOLVED))
    return turned
