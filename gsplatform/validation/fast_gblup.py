"""GBLUP on many splits of the same line means, with REML refitted in each, from one decomposition.

Let P be the REML projection of all lines at some variance ratio, and H its block of held-out lines. Their prediction
errors are H^-1 (P y)_h. The training lines' sum of squares is y'P y less (P y)_h' H^-1 (P y)_h, and their
log determinant is that of all lines plus log |H|. The held-out values cancel from all three.
"""

from collections.abc import Sequence

import numpy as np
from scipy import linalg
from scipy.linalg.blas import dtrsv
from scipy.linalg.lapack import dpotrf

from gsplatform.arrays import BoolArray, FloatArray, IntArray, blocks
from gsplatform.mixed.ridge import LOG_RATIO_LIMIT

GRID = np.linspace(-LOG_RATIO_LIMIT, LOG_RATIO_LIMIT, 61)
"""Log variance ratios. Likelihood and predictions are cubics through the four nearest."""
STENCIL = np.arange(4)
PLAUSIBLE_DEVIANCE = 6.0
"""Every fold searches the ratios at which the deviance of all lines is within this of its least."""
MOST_LINES = 6000
MOST_HELD_OUT = 500_000
"""Predictions in one batch of splits. Each is kept for every grid point that some split tried."""
FEWEST_SPLITS = 20


def is_faster(lines: int, markers: int, held_out: Sequence[int]) -> bool:
    """Tell whether this beats fitting each split, by rough counts of multiplications."""
    sizes = np.array(held_out, float)
    order = np.minimum(lines - sizes, markers)
    each = (lines - sizes) * markers * order + 10 * order**3 + 2e8
    shared = lines**2 * (markers + 20 * lines) + 2 * np.sum(sizes**3)
    return len(sizes) >= FEWEST_SPLITS and lines <= MOST_LINES and bool(shared < each.sum())


def held_out_predictions(
    kinship: FloatArray, values: FloatArray, held_out: Sequence[IntArray]
) -> list[tuple[FloatArray, float]]:
    """Return, for each set of held-out lines, their gebv from a GBLUP of the others, and how widely that spreads."""
    centred = kinship - kinship.mean(axis=0)
    centred -= centred.mean(axis=1)[:, None]
    eigenvalues, vectors = linalg.eigh(centred, driver="evd", overwrite_a=True, check_finite=False)
    eigenvalues = np.maximum(eigenvalues, 0)
    shrinkage = 1 / (1 + np.exp(GRID)[:, None] * eigenvalues / (eigenvalues.mean() or 1))
    batches = (held_out[part] for part in blocks(len(held_out), max(map(len, held_out)), MOST_HELD_OUT))
    return [gebv for each in batches for gebv in _search(_Folds(vectors, shrinkage, values - values.mean(), each))]


def _search(folds: "_Folds") -> list[tuple[FloatArray, float]]:
    """Walk each fold down its deviance until the four points around its least are known."""
    held_out = folds.held_out
    wanted = np.tile(folds.plausible_points(), (len(held_out), 1)) & ~folds.constant[:, None]
    rows = np.arange(len(held_out))[:, None]
    while True:
        folds.evaluate(wanted)
        best = folds.deviances.argmin(axis=1)
        below, above = folds.deviances[rows, np.clip(best[:, None] + [-1, 1], 0, len(GRID) - 1)].T
        points = np.clip(best - 1 - (below < above), 0, len(GRID) - len(STENCIL))[:, None] + STENCIL
        wanted = np.zeros_like(wanted)
        wanted[rows, points] = np.isinf(folds.deviances[rows, points]) & ~folds.constant[:, None]
        if not wanted.any():
            break
    deviances = np.where(folds.constant[:, None], 0, folds.deviances[rows, points])
    weights = _weights_at_minimum(deviances)
    has_signal = ~folds.constant & ((weights * deviances).sum(axis=1) < folds.null_deviances - 1e-9)
    gebv = folds.values[folds.lines] - np.repeat(folds.means, folds.sizes)
    for point, errors in folds.errors.items():
        gebv -= np.repeat((weights * (points == point)).sum(axis=1), folds.sizes) * errors
    spreads = np.sqrt(np.square((1 - folds.shrinkage) * folds.rotated).mean(axis=1))
    gebvs = np.split(np.where(np.repeat(has_signal, folds.sizes), gebv, 0), folds.starts[1:])
    return list(zip(gebvs, has_signal * (weights * spreads[points]).sum(axis=1), strict=True))


def _weights_at_minimum(deviances: FloatArray) -> FloatArray:
    """Return the weights of four points that interpolate where each row's cubic is least."""
    to_cubic = np.linalg.inv(np.vander(STENCIL, increasing=True).astype(float))
    _, linear, square, cube = to_cubic @ deviances.T
    with np.errstate(all="ignore"):
        turn = -linear / (square + np.sqrt(square**2 - 3 * cube * linear))
    best = deviances.argmin(axis=1)
    at = np.clip(np.where(np.abs(turn - best) <= 1, turn, best), STENCIL[0], STENCIL[-1])
    return np.vander(at, len(STENCIL), increasing=True) @ to_cubic


class _Folds:
    """Each fold's training deviance and held-out errors, at the grid points where they have been worked out."""

    def __init__(
        self, vectors: FloatArray, shrinkage: FloatArray, values: FloatArray, held_out: Sequence[IntArray]
    ) -> None:
        self.vectors, self.shrinkage, self.values, self.held_out = vectors, shrinkage, values, held_out
        count = len(values)
        self.rotated = values @ self.vectors
        self.lines, self.sizes = np.concatenate(held_out), np.array([len(lines) for lines in held_out])
        self.starts, self.training = np.cumsum(self.sizes) - self.sizes, count - self.sizes
        self.means = -self._sums(values[self.lines]) / self.training
        total = values @ values
        squares = total - self._sums(np.square(values[self.lines]))
        squares -= self.training * np.square(self.means)
        self.constant = squares <= 1e-13 * total
        squares = np.where(self.constant, 1, squares)
        self.null_deviances = np.log(self.training / count) + (self.training - 1) * np.log(squares)
        self.deviances = np.full((len(held_out), len(GRID)), np.inf)
        self.errors: dict[int, FloatArray] = {}

    def _sums(self, held: FloatArray) -> FloatArray:
        return np.add.reduceat(held, self.starts)

    def plausible_points(self) -> BoolArray:
        """Return where to look first. A flat likelihood can have two peaks, so then that is a wide range."""
        squares = np.maximum(self.shrinkage @ np.square(self.rotated), np.finfo(float).tiny)
        deviances = (len(self.values) - 1) * np.log(squares) - np.log(self.shrinkage).sum(axis=1)
        plausible = deviances < deviances.min() + PLAUSIBLE_DEVIANCE
        return plausible & ((np.arange(len(GRID)) - deviances.argmin()) % 2 == 0)

    def evaluate(self, wanted: BoolArray) -> None:
        """Work out the marked folds by grid points, with one projection in memory at a time."""
        for point in np.flatnonzero(wanted.any(axis=0)).tolist():
            shrinkage, folds = self.shrinkage[point], np.flatnonzero(wanted[:, point])
            root = self.vectors * np.sqrt(shrinkage)
            projection = root @ root.T
            projection -= 1 / len(self.values)
            projected, total = self.vectors @ (shrinkage * self.rotated), shrinkage @ np.square(self.rotated)
            held, diagonals = projected[self.lines], np.ones(len(self.lines))
            errors = self.errors.setdefault(point, np.zeros(len(self.lines)))
            for fold, start in zip(folds.tolist(), self.starts[folds].tolist(), strict=True):
                lines = self.held_out[fold]
                part, block = slice(start, start + len(lines)), projection.take(lines, 0).take(lines, 1, mode="clip")
                factor, failed = dpotrf(block.T, lower=True, clean=False, overwrite_a=True)
                if failed:
                    raise np.linalg.LinAlgError("The held-out block of the projection is not positive definite.")
                diagonals[part] = factor.diagonal()
                errors[part] = dtrsv(factor, dtrsv(factor, held[part], lower=True), lower=True, trans=True)
            squares = np.maximum(total - self._sums(held * errors), 1e-14 * total)
            log_determinants = 2 * self._sums(np.log(diagonals)) - np.log(shrinkage).sum()
            self.deviances[folds, point] = (log_determinants + (self.training - 1) * np.log(squares))[folds]
