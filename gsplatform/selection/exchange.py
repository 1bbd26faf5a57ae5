"""Search for the set S that maximises trace((C[S, S] + noise I)^-1 Q[S, S]), by rank-one updates.

Adding or removing a line changes the inverse by r r' / s. What every other line would then add follows from
three products of a vector with the set's rows, so each step weighs all lines at once and nothing is refitted.
"""

import numpy as np

from gsplatform.arrays import BoolArray, FloatArray, IntArray, single_threaded

MOST_PASSES = 10
MOST_WORK = 2e10
"""Passes times lines times the set's size squared."""
SETTLED = 1e-4
"""The search stops when a pass improves the criterion by a smaller share."""


def first_best(scores: FloatArray) -> int:
    """Return the first position that ties with the highest, so that rounding does not choose among twins."""
    best = scores.max()
    return int(np.argmax(scores >= best - 1e-7 * abs(best)))


class _Set:
    """Slots for lines. An empty slot's row and column of the inverse are zero."""

    def __init__(self, among: FloatArray, products: FloatArray, noise: float, size: int) -> None:
        self.among, self.products, self.noise = among, products, noise
        self.lines, self.inverse = np.zeros(size, np.intp), np.zeros((size, size))
        self._among_rows, self._product_rows = np.zeros((2, size, len(among)))
        self.variances, self.explained = among.diagonal() + noise, products.diagonal().copy()
        """A line's gain is what it would explain over the variance of its mean, both given the set."""

    def _after(self, change: FloatArray, pivot: float) -> tuple[FloatArray, FloatArray]:
        covariance, shared = change @ self._among_rows, change @ self._product_rows
        own = change @ shared[self.lines]
        shared -= (self.inverse @ shared[self.lines]) @ self._among_rows
        slope = covariance / pivot
        return self.variances - slope * covariance, self.explained - slope * (2 * shared - slope * own)

    def add(self, slot: int, line: int) -> None:
        self.lines[slot], self._among_rows[slot], self._product_rows[slot] = line, self.among[line], self.products[line]
        change, pivot = -self.inverse @ self.among[line, self.lines], self.variances[line]
        change[slot] = 1
        self.variances, self.explained = self._after(change, pivot)
        self.inverse += np.outer(change, change / pivot)

    def improve(self, slot: int, free: BoolArray) -> float:
        """Put the best free line in a slot, if it beats the one there. Return the gain."""
        change, old = self.inverse[slot].copy(), self.lines[slot]
        variances, explained = self._after(change, -change[slot])
        gains = explained / variances
        new = first_best(np.where(free, gains, -1.0))
        if not free[new] or gains[new] <= gains[old] * (1 + 1e-6):
            return 0.0
        self.variances, self.explained = variances, explained
        self.inverse -= np.outer(change, change / change[slot])
        self.inverse[slot] = self.inverse[:, slot] = 0
        self.add(slot, new)
        free[old], free[new] = True, False
        return gains[new] - gains[old]


@single_threaded
def search(
    among: FloatArray, products: FloatArray, noise: float, size: int, fixed: int, *, exchange: bool = True
) -> IntArray:
    """Return `size` lines, of which the first `fixed` are given. Add the best in turn, then exchange."""
    chosen, free, criterion = _Set(among, products, noise, size), np.ones(len(among), bool), 0.0
    for slot in range(size):
        gains = chosen.explained / chosen.variances
        line = slot if slot < fixed else first_best(np.where(free, gains, -1.0))
        chosen.add(slot, line)
        free[line], criterion = False, criterion + gains[line]
    for _ in range(exchange * int(np.clip(MOST_WORK / (size * size * len(among)), 1, MOST_PASSES))):
        if sum(chosen.improve(slot, free) for slot in range(fixed, size)) <= SETTLED * criterion:
            break
    return chosen.lines
