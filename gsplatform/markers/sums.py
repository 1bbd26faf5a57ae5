"""Sums over a large matrix of whole dosages, each in one pass and with no copy."""

# mypy: disable-error-code="untyped-decorator, no-untyped-call"
import numpy as np

from gsplatform.arrays import AnyArray, FloatArray
from gsplatform.compiled import njit, prange
from gsplatform.markers.genotypes import MISSING

STRIP = 2048
"""Markers whose running sums fit the fastest cache."""


@njit(cache=True, parallel=True)
def by_marker(calls: AnyArray, ploidy: int) -> AnyArray:
    """Return each marker's number of calls and of heterozygous ones, and their sum and sum of squares."""
    totals = np.zeros((4, calls.shape[1]), np.int32)
    for strip in prange(-(-calls.shape[1] // STRIP)):
        part = slice(np.int64(strip) * STRIP, (np.int64(strip) + 1) * STRIP)
        called, mixed, total, squares = totals[0, part], totals[1, part], totals[2, part], totals[3, part]
        for line in range(len(calls)):
            row = calls[line, part]
            for at in range(len(row)):
                call = np.int32(0 if row[at] == MISSING else row[at])
                called[at] += row[at] != MISSING
                mixed[at] += (call > 0) & (call < np.int32(ploidy))
                total[at] += call
                squares[at] += call * call
    return totals


@njit(cache=True, parallel=True)
def by_line(calls: AnyArray, ploidy: int) -> AnyArray:
    """Return the same for each line."""
    totals = np.zeros((4, len(calls)), np.int32)
    for line in prange(len(calls)):
        row, called, mixed, total, squares = calls[line], np.int32(0), np.int32(0), np.int32(0), np.int32(0)
        for at in range(len(row)):
            call = np.int32(0 if row[at] == MISSING else row[at])
            called = np.int32(called + (row[at] != MISSING))
            mixed = np.int32(mixed + ((call > 0) & (call < np.int32(ploidy))))
            total, squares = np.int32(total + call), np.int32(squares + call * call)
        totals[0, line], totals[1, line], totals[2, line], totals[3, line] = called, mixed, total, squares
    return totals


@njit(cache=True, parallel=True)
def call_range(calls: AnyArray) -> tuple[int, int]:
    """Return bounds on the calls that are not missing, which hold zero."""
    lows, highs = np.zeros(len(calls), np.int8), np.zeros(len(calls), np.int8)
    for line in prange(len(calls)):
        row, low, high = calls[line], np.int8(0), np.int8(0)
        for at in range(len(row)):
            call = np.int8(0 if row[at] == MISSING else row[at])
            low, high = min(low, call), max(high, call)
        lows[line], highs[line] = low, high
    return int(lows.min()), int(highs.max())


@njit(cache=True, parallel=True, fastmath=True)
def combined(calls: AnyArray, means: FloatArray, effects: FloatArray) -> FloatArray:
    """Return each line's centred calls times the effects."""
    totals = np.zeros(len(calls))
    for line in prange(len(calls)):
        row, total = calls[line], 0.0
        for at in range(len(row)):
            total += (np.int32(row[at]) - means[at]) * effects[at] * (row[at] != MISSING)
        totals[line] = total
    return totals


@njit(cache=True, parallel=True, fastmath=True)
def squares_and_gaps(calls: AnyArray, means: FloatArray, variances: FloatArray) -> FloatArray:
    """Return each line's sum of squared centred calls, and of the variances of its missing ones."""
    totals = np.zeros((2, len(calls)))
    for line in prange(len(calls)):
        row, seen, unseen = calls[line], 0.0, 0.0
        for at in range(len(row)):
            centred = np.int32(row[at]) - means[at]
            seen += centred * centred * (row[at] != MISSING)
            unseen += variances[at] * (row[at] == MISSING)
        totals[0, line], totals[1, line] = seen, unseen
    return totals


@njit(cache=True, parallel=True, fastmath=True)
def spread(calls: AnyArray, means: FloatArray, weights: FloatArray) -> FloatArray:
    """Return each marker's centred calls times the lines' weights."""
    totals = np.zeros(calls.shape[1])
    for strip in prange(-(-calls.shape[1] // STRIP)):
        part = slice(np.int64(strip) * STRIP, (np.int64(strip) + 1) * STRIP)
        total, centre = totals[part], means[part]
        for line in range(len(calls)):
            row, weight = calls[line, part], weights[line]
            for at in range(len(row)):
                total[at] += (np.int32(row[at]) - centre[at]) * weight * (row[at] != MISSING)
    return totals
