"""Missing calls by LD-kNNi (Money et al. 2015), and how well that or the mean does on masked calls.

A call is taken from the lines that are most alike at the markers in strongest LD with its own.
"""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from natsort import index_natsorted

from gsplatform.arrays import AnyArray, BoolArray, IntArray, blocks
from gsplatform.errors import InputError
from gsplatform.markers.genotypes import Genotypes, as_dosages, compact, is_missing, missing_value, stack, transposed
from gsplatform.markers.quality import call_statistics

Method = Literal["mean", "ld-knni"]
LINKED_MARKERS = 30
WINDOW = 8000
"""On larger panels, LD is sought among this many markers that are nearest in the natural order of names."""
MASKED_CALLS = 20_000
MASKED_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class Imputer:
    """Donor lines, and for each marker those in strongest LD with it among the donors, weighted by r squared."""

    donors: AnyArray
    linked: AnyArray
    weights: AnyArray
    ploidy: int

    @classmethod
    def learn(cls, donors: Genotypes, only: IntArray | None = None) -> Self:
        """Find the linked markers, of all markers or `only` of those at some positions."""
        statistics, count = call_statistics(donors, "markers"), len(donors.markers)
        means = statistics["mean"].to_numpy(np.float32)
        lengths = np.sqrt(statistics["variance"] * statistics["call_rate"] * len(donors.lines)).to_numpy(np.float32)
        order, width = np.array(index_natsorted(donors.markers)), max(1, min(LINKED_MARKERS, count - 1))
        linked, weights = np.zeros((count, width), np.intp), np.zeros((count, width), np.float32)
        wanted = np.isin(order, order if only is None else only)
        standard, end = np.empty((0, len(donors.lines)), np.float32), 0
        for part in blocks(count, 1, WINDOW // 8):
            start = max(0, min((part.start + part.stop - WINDOW) // 2, count - WINDOW))
            window, own = order[start : start + WINDOW], part.start - start + np.flatnonzero(wanted[part])
            # Most of a window is in the one before.
            new, end = order[end : start + WINDOW], start + len(window)
            centred = np.nan_to_num(as_dosages(donors.calls[:, new]) - means[new], copy=False)
            standard = np.concatenate([standard, (centred / np.maximum(lengths[new], 1e-6)).T])[-len(window) :]
            squares = standard[own] @ standard.T
            # Rounded, so that the last bit of a sum breaks no tie.
            np.square(squares, out=squares).round(4, out=squares)
            squares[np.arange(len(own)), own] = -1
            best = np.argpartition(np.negative(squares, out=squares), width - 1, axis=1)[:, :width]
            linked[window[own]], weights[window[own]] = window[best], -np.take_along_axis(squares, best, axis=1)
        return cls(donors.calls, linked, np.maximum(weights, np.float32(1e-4)), donors.ploidy)

    def fill(self, calls: AnyArray, only: BoolArray | None = None) -> AnyArray:
        """Return the calls with all gaps filled, or `only` some, unless a line has too few calls at linked markers."""
        from gsplatform.markers import nearest

        if not (wanted := is_missing(calls) if only is None else only).any():
            return calls
        targets, donors = (transposed(_whole(each, self.ploidy)) for each in (calls, self.donors))
        guesses = transposed(nearest.guess(transposed(wanted), targets, donors, self.linked, self.weights, self.ploidy))
        return np.where(guesses >= 0, guesses, calls)


def _whole(calls: AnyArray, ploidy: int) -> AnyArray:
    whole = calls if calls.dtype == np.int8 else compact(np.rint(calls))
    return np.minimum(whole, ploidy)


def _refuse_unknown(method: str) -> None:
    if method not in ("mean", "ld-knni"):
        raise InputError(f'There is no imputation called {method!r}. Choose "mean" or "ld-knni".')


def impute(genotypes: Genotypes, *, method: Method = "ld-knni") -> Genotypes:
    """Fill in missing calls. Those that LD-kNNi has no evidence for, and all with "mean", get the marker's mean."""
    _refuse_unknown(method)
    calls = Imputer.learn(genotypes).fill(genotypes.calls) if method == "ld-knni" else genotypes.calls
    means = call_statistics(genotypes, "markers")["mean"].to_numpy(np.float32)
    means = np.rint(means) if method == "ld-knni" else means
    parts = [compact(np.where(is_missing(calls[rows]), means, calls[rows])) for rows in blocks(*calls.shape)]
    return replace(genotypes, calls=stack(parts))


@dataclass(frozen=True)
class ImputationAccuracy:
    """How masked calls came back."""

    masked: int
    rmse: float
    error: float
    """The share that were wrong. NaN for the mean, which is no call."""
    commonest_call_error: float
    """What filling in each marker's commonest call would do."""
    unexplained: float
    """The squared error, as a share of that of the marker's mean."""


def _guess_hidden(genotypes: Genotypes, rows: IntArray, columns: IntArray, fallback: AnyArray) -> AnyArray:
    """Hide some calls, and return what `impute` would give for them, without filling any other gap."""
    masked, hidden = replace(genotypes, calls=genotypes.calls.copy()), np.zeros(genotypes.calls.shape, bool)
    masked.calls[rows, columns], hidden[rows, columns] = missing_value(masked.calls), True
    guesses = Imputer.learn(masked, columns).fill(masked.calls, hidden)[rows, columns]
    return np.where(is_missing(guesses), fallback, guesses)


def imputation_accuracy(genotypes: Genotypes, *, method: Method = "ld-knni", seed: int = 1) -> ImputationAccuracy:
    """Mask some known calls at random, impute them, and count the errors."""
    _refuse_unknown(method)
    calls = genotypes.calls
    drawn = np.random.default_rng(seed).choice(calls.size, min(MASKED_CALLS, int(MASKED_SHARE * calls.size) + 1), False)
    rows, columns = np.unravel_index(drawn, calls.shape)
    known = ~is_missing(calls[rows, columns])
    rows, columns = rows[known], columns[known]
    if not len(rows):
        return ImputationAccuracy(0, np.nan, np.nan, np.nan, 1.0)
    truth, (touched, at) = calls[rows, columns].astype(float), np.unique(columns, return_inverse=True)
    masked = replace(genotypes, panel=genotypes.panel.iloc[touched], calls=calls.take(touched, axis=1))
    masked.calls[rows, at] = missing_value(calls)
    means = call_statistics(masked, "markers")["mean"].to_numpy()[at]
    guesses = means if method == "mean" else _guess_hidden(genotypes, rows, columns, np.rint(means.astype(np.float32)))
    counts = sum(
        np.array([(whole == dosage).sum(axis=0, dtype=np.int32) for dosage in range(genotypes.ploidy + 1)])
        for whole in (_whole(masked.calls[part], genotypes.ploidy) for part in blocks(*masked.calls.shape))
    )
    commonest = np.argmax(counts, axis=0)[at]
    wrong = [float(np.mean(np.rint(each) != np.rint(truth))) for each in (guesses, commonest)]
    unexplained = np.square(guesses - truth).sum() / max(np.square(means - truth).sum(), 1e-12)
    rmse = float(np.sqrt(np.square(guesses - truth).mean()))
    return ImputationAccuracy(
        len(rows), rmse, np.nan if method == "mean" else wrong[0], wrong[1], min(1.0, float(unexplained))
    )
