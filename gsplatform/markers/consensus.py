"""From samples to lines: repeat samples vote, unless they cannot be one line."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gsplatform.arrays import AnyArray, BoolArray, FloatArray
from gsplatform.markers.genotypes import Genotypes, as_dosages, compact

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


def consensus(samples: Genotypes) -> Consensus:
    """Merge samples that bear one name. Lines keep the order of their first samples."""
    codes, names = pd.factorize(samples.lines)
    used = np.ones(len(codes), bool)
    columns = ["line", "samples", "samples_used", "disagreement", "largest_disagreement"]
    if len(names) == len(codes):
        return Consensus(samples, used, pd.DataFrame([], columns=columns))
    members = pd.Series(codes).groupby(codes).indices
    calls = samples.calls[[members[code][0] for code in range(len(names))]]
    limit = max(ALWAYS_SAME_LINE, SAME_LINE_SHARE * _typical_distance(calls, samples.ploidy))
    repeats, typed = [], np.ones(len(names), bool)
    for code in np.flatnonzero(np.bincount(codes) > 1):
        copies = as_dosages(samples.calls[members[code]])
        distance, disagreement = _compare(copies, samples.ploidy)
        agreeing = used[members[code]] = _majority(distance, limit)
        typed[code] = agreeing.any()
        if typed[code]:
            calls[code] = _vote(copies[agreeing], whole=calls.dtype == np.int8)
        pairs = pd.Series(disagreement[np.triu_indices(len(copies), 1)])
        repeats.append((names[code], len(copies), int(agreeing.sum()), pairs.mean(), pairs.max()))
    lines = replace(samples, lines=names.rename("line"), calls=calls)
    return Consensus(lines if typed.all() else lines.take(typed), used, pd.DataFrame(repeats, columns=columns))


def _typical_distance(calls: AnyArray, ploidy: int) -> float:
    """Return the median distance between different lines, from pairs spread evenly over them."""
    first = np.unique(np.linspace(0, len(calls) - 1, REFERENCE_PAIRS).astype(int))
    second = (first + len(calls) // 2) % len(calls)
    found = pd.Series(
        [_compare(as_dosages(calls[[a, b]]), ploidy)[0][0, 1] for a, b in zip(first, second, strict=True)]
    )
    return float(np.nan_to_num(found.median()))


def _compare(copies: AnyArray, ploidy: int) -> tuple[FloatArray, FloatArray]:
    """Return, for all pairs, the share of alleles and the share of calls that differ; NaN with no overlap."""
    alleles, calls = np.full((2, len(copies), len(copies)), np.nan)
    for row, copy in enumerate(copies):
        gaps = np.abs(copies - copy)
        shared = (~np.isnan(gaps)).sum(axis=1)
        np.divide(np.nansum(gaps, axis=1, dtype=float) / ploidy, shared, out=alleles[row], where=shared > 0)
        np.divide((gaps >= 0.5).sum(axis=1), shared, out=calls[row], where=shared > 0)
    return alleles, calls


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


def _vote(copies: AnyArray, *, whole: bool) -> AnyArray:
    """Return the commonest call at each marker, missing on a tie; for fractional dosages, the mean."""
    if not whole:
        return pd.DataFrame(copies).mean().to_numpy(np.float32)
    levels = np.unique(copies[~np.isnan(copies)])
    votes = np.array([(copies == level).sum(axis=0) for level in [np.nan, *levels]])
    winner = np.where((votes == votes.max(axis=0)).sum(axis=0) == 1, votes.argmax(axis=0), 0)
    return compact(np.array([np.nan, *levels])[winner])
