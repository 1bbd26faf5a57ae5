"""The compiled inner loop of LD-kNNi."""

# mypy: disable-error-code="untyped-decorator"
import numpy as np

from gsplatform.arrays import AnyArray
from gsplatform.compiled import njit, prange

NEAREST_LINES = 7
CLOSEST = 0.02
"""Added to every distance, so that an identical line does not get an infinite vote."""
LEAST_EVIDENCE = 0.3
"""The share of the linked markers' weight at which two lines must both have calls to be compared."""


@njit(cache=True, fastmath=True)
def _distances(
    calls: AnyArray, linked: AnyArray, weights: AnyArray, donors: AnyArray, distances: AnyArray, shared: AnyArray
) -> None:
    distances[:], shared[:] = 0, 0
    for marker in range(len(linked)):
        if calls[linked[marker]] >= 0:
            call, weight = np.float32(calls[linked[marker]]), weights[marker]
            for donor in range(len(distances)):
                counted = weight if donors[marker, donor] >= 0 else np.float32(0)
                distances[donor] += counted * abs(donors[marker, donor] - call)
                shared[donor] += counted


@njit(cache=True, error_model="numpy")
def _vote(distances: AnyArray, shared: AnyArray, least: float, calls: AnyArray, ploidy: int) -> int:
    """Return the call with most inverse-distance weight among the nearest donors, ties included; -1 if none."""
    for donor in range(len(calls)):
        distances[donor] = distances[donor] / shared[donor] if shared[donor] >= least else np.float32(2e9)
    nearest = np.full(NEAREST_LINES, np.float32(1e9))
    for donor in range(len(calls)):
        distance, at = distances[donor], NEAREST_LINES - 1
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
    marker: int, gaps: AnyArray, targets: AnyArray, donors: AnyArray, linked: AnyArray, weights: AnyArray, ploidy: int
) -> AnyArray:
    voters = np.flatnonzero(donors[marker] >= 0)
    calls, least, found = donors[marker][voters], LEAST_EVIDENCE * weights.sum(), np.empty(len(gaps), np.int8)
    context = np.empty((len(linked), len(voters)), np.float32)
    for at in range(len(linked)):
        for voter in range(len(voters)):
            context[at, voter] = donors[linked[at], voters[voter]]
    distances, shared = np.empty(len(voters), np.float32), np.empty(len(voters), np.float32)
    for gap in range(len(gaps)):
        _distances(targets[:, gaps[gap]], linked, weights, context, distances, shared)
        found[gap] = _vote(distances, shared, least, calls, ploidy)
    return found


@njit(cache=True, parallel=True)
def guess(
    wanted: AnyArray, targets: AnyArray, donors: AnyArray, linked: AnyArray, weights: AnyArray, ploidy: int
) -> AnyArray:
    """Return the targets' wanted calls where donors allow, and -1 elsewhere. Markers are rows in all."""
    guesses = np.empty_like(targets)
    for marker in prange(len(targets)):
        row, gaps = guesses[marker], np.flatnonzero(wanted[marker])
        row.fill(-1)
        if len(gaps):
            found = _fill_marker(marker, gaps, targets, donors, linked[marker], weights[marker], ploidy)
            for gap in range(len(gaps)):
                row[gaps[gap]] = found[gap]
    return guesses
