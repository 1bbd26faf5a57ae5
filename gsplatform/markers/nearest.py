"""The compiled inner loop of LD-kNNi."""

# mypy: disable-error-code="untyped-decorator"
import numpy as np
from numba import njit, prange

from gsplatform.arrays import AnyArray

NEAREST_LINES = 7
CLOSEST = 0.02
"""Added to every distance, so that an identical line does not get an infinite vote."""
LEAST_EVIDENCE = 0.3
"""The share of the linked markers' weight at which two lines must both have calls to be compared."""


@njit(cache=True, fastmath=True)
def _distances(calls: AnyArray, weights: AnyArray, donors: AnyArray, distances: AnyArray, shared: AnyArray) -> None:
    distances[:], shared[:] = 0, 0
    for marker in range(len(calls)):
        if calls[marker] >= 0:
            call, weight, row = np.float32(calls[marker]), weights[marker], donors[marker]
            for donor in range(len(distances)):
                counted = weight if row[donor] >= 0 else np.float32(0)
                distances[donor] += counted * abs(np.float32(row[donor]) - call)
                shared[donor] += counted


@njit(cache=True)
def _vote(distances: AnyArray, shared: AnyArray, least: float, calls: AnyArray, ploidy: int) -> int:
    """Return the call with most inverse-distance weight among the nearest donors, ties included; -1 if none."""
    nearest = np.full(NEAREST_LINES, np.float32(1e9))
    for donor in range(len(calls)):
        usable = calls[donor] >= 0 and shared[donor] >= least
        distances[donor] = distance = distances[donor] / shared[donor] if usable else np.float32(2e9)
        at = NEAREST_LINES - 1
        if distance < nearest[at]:
            while at > 0 and nearest[at - 1] > distance:
                nearest[at], at = nearest[at - 1], at - 1
            nearest[at] = distance
    votes = np.zeros(ploidy + 1)
    for donor in range(len(calls)):
        if distances[donor] <= nearest[-1]:
            votes[calls[donor]] += 1 / (CLOSEST + distances[donor])
    return int(votes.argmax()) if votes.any() else -1


@njit(cache=True)
def _fill_marker(
    marker: int, targets: AnyArray, donors: AnyArray, linked: AnyArray, weights: AnyArray, ploidy: int, filled: AnyArray
) -> None:
    gaps = np.flatnonzero(targets[marker] < 0)
    if len(gaps):
        context, least = donors[linked], LEAST_EVIDENCE * weights.sum()
        distances, shared = np.empty(donors.shape[1], np.float32), np.empty(donors.shape[1], np.float32)
        for line in gaps:
            _distances(targets[:, line][linked], weights, context, distances, shared)
            call = _vote(distances, shared, least, donors[marker], ploidy)
            if call >= 0:
                filled[line] = call


@njit(cache=True, parallel=True)
def fill(targets: AnyArray, donors: AnyArray, linked: AnyArray, weights: AnyArray, ploidy: int) -> AnyArray:
    """Fill the negative calls of the targets where donors allow. Markers are rows in both."""
    filled = targets.copy()
    for marker in prange(len(targets)):
        _fill_marker(marker, targets, donors, linked[marker], weights[marker], ploidy, filled[marker])
    return filled
