"""Summaries of markers and samples, and the filters that use them."""

from typing import Literal

import numpy as np
import pandas as pd

from gsplatform.arrays import AnyArray, FloatArray, blocks
from gsplatform.markers.genotypes import Genotypes, for_compiled, is_missing, worth_compiling

FIXED_VARIANCE = 1e-9


def call_statistics(genotypes: Genotypes, of: Literal["markers", "lines"]) -> pd.DataFrame:
    """Return the call rate, heterozygosity, and mean and variance of dosage, for each marker or line."""
    calls, axis = genotypes.calls, 0 if of == "markers" else 1
    totals = np.zeros((4, calls.shape[1 - axis]))
    if worth_compiling(calls):
        from gsplatform.markers import sums

        totals += (sums.by_line if axis else sums.by_marker)(for_compiled(calls), genotypes.ploidy)
    else:
        for rows in blocks(*calls.shape):
            totals[:, slice(None) if axis == 0 else rows] += _sums(calls[rows], axis, genotypes.ploidy)
    called, heterozygous, total, squares = totals
    counted = np.maximum(called, 1)
    mean = total / counted
    statistics = {
        "call_rate": called / max(calls.shape[axis], 1),
        "heterozygosity": heterozygous / counted,
        "mean": mean,
        "variance": np.maximum(squares / counted - np.square(mean), 0),
    }
    return pd.DataFrame(statistics, index=genotypes.markers if axis == 0 else genotypes.lines)


def _sums(calls: AnyArray, axis: int, ploidy: int) -> FloatArray:
    missing = is_missing(calls)
    whole = calls.dtype == np.int8
    known = np.where(missing, 0, calls) if missing.any() else calls
    heterozygous = (known > 0) & (known < ploidy) if whole else (known >= 0.5) & (known <= ploidy - 0.5)
    wide, wider = (np.int16, np.int32) if whole else (np.float64, np.float64)
    sums = [
        calls.shape[axis] - missing.sum(axis, np.int32),
        heterozygous.sum(axis, np.int32),
        known.sum(axis, wider),
        np.square(known, dtype=wide).sum(axis, wider),
    ]
    return np.array(sums, dtype=float)


def marker_exclusions(
    genotypes: Genotypes, *, min_maf: float, min_call_rate: float, max_heterozygosity: float
) -> pd.Series:
    """Return why each marker fails the filters, or null if it passes."""
    statistics = call_statistics(genotypes, "markers")
    frequency = statistics["mean"] / genotypes.ploidy
    rules = {
        "no calls": statistics["call_rate"] == 0,
        f"call rate below {min_call_rate:g}": statistics["call_rate"] < min_call_rate,
        "does not vary": statistics["variance"] < FIXED_VARIANCE,
        f"minor allele frequency below {min_maf:g}": np.minimum(frequency, 1 - frequency).round(12) < min_maf,
        f"heterozygosity above {max_heterozygosity:g}": statistics["heterozygosity"] > max_heterozygosity,
    }
    first_failed = np.select(list(rules.values()), range(len(rules)), len(rules))
    return pd.Series(np.array([*rules, None])[first_failed], index=genotypes.markers, dtype="str")


def filter_markers(
    genotypes: Genotypes, *, min_maf: float = 0.01, min_call_rate: float = 0.2, max_heterozygosity: float = 1.0
) -> Genotypes:
    """Drop markers that do not vary, or are too rare, too seldom called or too often heterozygous."""
    reasons = marker_exclusions(
        genotypes, min_maf=min_maf, min_call_rate=min_call_rate, max_heterozygosity=max_heterozygosity
    )
    return genotypes.take(columns=np.flatnonzero(reasons.isna()))
