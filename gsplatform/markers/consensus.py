"""From samples to lines: repeat samples vote, unless they cannot be one line."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gsplatform.arrays import AnyArray, BoolArray, FloatArray, IntArray
from gsplatform.markers.genotypes import MISSING, Genotypes, is_missing
from gsplatform.markers.in_place import keep_lines

SAME_LINE_SHARE = 0.5
"""Copies of one line differ by less than this share of the distance between two different lines.

Full sibs differ by about half of it, and residual heterozygosity in a line by far less.
"""
ALWAYS_SAME_LINE = 0.05
REFERENCE_PAIRS = 200


@dataclass(frozen=True)
class Consensus:
    """One row for each line, and what became of repeat samples."""

    genotypes: Genotypes
    used: BoolArray
    """For each sample, whether it counts towards its line."""
    repeats: pd.DataFrame
    """line, samples, samples_used, disagreement, largest_disagreement"""


def consensus(samples: Genotypes, *, overwrite: bool = False) -> Consensus:
    """Merge samples that bear one name. Lines keep the order of their first samples.

    With `overwrite`, the lines take over the samples' memory.
    """
    codes, names = pd.factorize(samples.lines)
    used = np.ones(len(codes), bool)
    columns = ["line", "samples", "samples_used", "disagreement", "largest_disagreement"]
    if len(names) == len(codes):
        return Consensus(samples, used, pd.DataFrame([], columns=columns))
    members, kept = pd.Series(codes).groupby(codes).indices, ~samples.lines.duplicated()
    calls = samples.calls if overwrite else samples.calls.copy()
    limit = max(ALWAYS_SAME_LINE, SAME_LINE_SHARE * _typical_distance(calls, np.flatnonzero(kept), samples.ploidy))
    repeats = []
    for code in np.flatnonzero(np.bincount(codes) > 1):
        copies, first = calls[members[code]], members[code][0]
        distance, disagreement = _compare(copies, samples.ploidy)
        agreeing = used[members[code]] = _majority(distance, limit)
        kept[first] = agreeing.any()
        if kept[first]:
            calls[first] = _vote(copies[agreeing])
        pairs = pd.Series(disagreement[np.triu_indices(len(copies), 1)])
        repeats.append((names[code], len(copies), int(agreeing.sum()), pairs.mean(), pairs.max()))
    lines = keep_lines(replace(samples, lines=samples.lines.rename("line"), calls=calls), kept)
    return Consensus(lines, used, pd.DataFrame(repeats, columns=columns))


def call_gaps(first: AnyArray, second: AnyArray) -> tuple[AnyArray, BoolArray]:
    """Return how far apart calls are, which is zero where either is missing, and where neither is."""
    shared = ~(is_missing(first) | is_missing(second))
    if first.dtype != np.int8:
        return np.where(shared, np.abs(first - second), 0), shared
    return (np.maximum(first, second) - np.minimum(first, second)).view(np.uint8) * shared.view(np.uint8), shared


def _typical_distance(calls: AnyArray, rows: IntArray, ploidy: int) -> float:
    """Return the median distance between different lines, from pairs spread evenly over their rows."""
    first = np.unique(np.linspace(0, len(rows) - 1, REFERENCE_PAIRS).astype(int))
    pairs = zip(rows[first], rows[(first + len(rows) // 2) % len(rows)], strict=True)
    return float(np.nan_to_num(pd.Series([_differences(calls[a], calls[b], ploidy)[0] for a, b in pairs]).median()))


def _differences(first: AnyArray, second: AnyArray, ploidy: int) -> tuple[float, float]:
    """Return the share of alleles and the share of calls that differ; NaN with no overlap."""
    gaps, shared = call_gaps(first, second)
    count = np.count_nonzero(shared) or np.nan
    differing = np.count_nonzero(gaps if first.dtype == np.int8 else gaps >= 0.5)
    return gaps.sum(dtype=float) / ploidy / count, differing / count


def _compare(copies: AnyArray, ploidy: int) -> FloatArray:
    """Return both kinds of difference for all pairs."""
    found = np.empty((2, len(copies), len(copies)))
    for a, b in zip(*np.triu_indices(len(copies)), strict=True):
        found[:, a, b] = found[:, b, a] = _differences(copies[a], copies[b], ploidy)
    return found


def _majority(distance: FloatArray, limit: float) -> BoolArray:
    """Return the copies close to the most central ones, if they are more than half; otherwise none."""
    close = ~(distance > limit)
    support = close.sum(axis=1)
    # A copy on another panel is close to all, and must not vouch for copies that contradict each other.
    agreeing = close[support == support.max()].all(axis=0)
    contradicted = ~close[np.ix_(agreeing, agreeing)].all(axis=1)
    if np.isnan(distance).any():
        agreeing[np.flatnonzero(agreeing)[contradicted]] = False
    return agreeing & (2 * agreeing.sum() > len(distance))


def _vote(copies: AnyArray) -> AnyArray:
    """Return the commonest call at each marker, missing on a tie; for fractional dosages, the mean."""
    if copies.dtype != np.int8:
        return pd.DataFrame(copies).mean().to_numpy(np.float32)
    winner, open_markers = copies[0].copy(), (copies != copies[0]).any(axis=0)
    copies = copies[:, open_markers]
    levels = np.union1d(copies, [MISSING])
    votes = np.array([(copies == level).sum(axis=0) * (level != MISSING) for level in levels])
    winner[open_markers] = np.where(
        (votes == votes.max(axis=0)).sum(axis=0) == 1, levels[votes.argmax(axis=0)], MISSING
    )
    return winner
