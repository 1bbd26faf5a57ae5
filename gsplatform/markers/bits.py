"""Exact cross-products of diploid dosages, by counting bits.

A dosage less one is -1, 0 or 1: one bit says homozygous, and one gives the sign.
"""

# mypy: disable-error-code="untyped-decorator, no-untyped-def, call-arg, arg-type, call-overload"
import numpy as np
from numba import njit, prange, types
from numba.extending import intrinsic

from gsplatform.arrays import AnyArray, BoolArray, FloatArray

TILE_LINES = 32
TILE_WORDS = 512


def centred_products(left: AnyArray, right: AnyArray, means: FloatArray, used: BoolArray) -> FloatArray:
    """Return (left - means)(right - means)' over the `used` markers, whose calls are all 0, 1 or 2."""
    offsets = np.where(used, means - 1, 0.0)
    mask = _words(used[None, :])
    left_planes, left_shift = _planes(left, mask), _shifts(left, offsets)
    same = right is left
    right_planes, right_shift = (left_planes, left_shift) if same else (_planes(right, mask), _shifts(right, offsets))
    products = _count(*left_planes, *right_planes, same)
    products -= left_shift[:, None]
    products -= right_shift - offsets @ offsets
    return products


def _words(flags: BoolArray) -> AnyArray:
    packed = np.packbits(np.ascontiguousarray(flags), axis=1)
    return np.pad(packed, ((0, 0), (0, -packed.shape[1] % 8))).view(np.uint64)


def _planes(calls: AnyArray, mask: AnyArray) -> tuple[AnyArray, AnyArray]:
    homozygous, positive = np.empty((2, len(calls), mask.shape[1]), np.uint64)
    for start in range(0, len(calls), TILE_LINES):
        rows = slice(start, start + TILE_LINES)
        homozygous[rows], positive[rows] = _words(calls[rows] != 1) & mask, _words(calls[rows] == 2)
    return homozygous, positive


@intrinsic
def _ones(typing_context, word):
    return types.int64(types.uint64), lambda context, builder, signature, words: builder.ctpop(words[0])


@njit(cache=True, parallel=True, fastmath=True)
def _shifts(calls: AnyArray, offsets: FloatArray) -> FloatArray:
    shifts = np.zeros(len(calls))
    for line in prange(len(calls)):
        total = 0.0
        for marker in range(len(offsets)):
            total += (calls[line, marker] - 1.0) * offsets[marker]
        shifts[line] = total
    return shifts


@njit(cache=True)
def _dot(homozygous_a: AnyArray, sign_a: AnyArray, homozygous_b: AnyArray, sign_b: AnyArray) -> int:
    total = 0
    for word in range(len(homozygous_a)):
        both = homozygous_a[word] & homozygous_b[word]
        total += _ones(both) - 2 * _ones(both & (sign_a[word] ^ sign_b[word]))
    return total


@njit(cache=True, parallel=True)
def _count(
    homozygous_a: AnyArray, sign_a: AnyArray, homozygous_b: AnyArray, sign_b: AnyArray, same: bool
) -> FloatArray:
    rows, columns = len(homozygous_a), len(homozygous_b)
    products = np.zeros((rows, columns))
    tiles = (rows + TILE_LINES - 1) // TILE_LINES
    for turn in prange(tiles):
        # Short and long rows of the triangle alternate, so that threads get equal work.
        tile = np.int64(turn) // 2 if turn % 2 == 0 else tiles - 1 - np.int64(turn) // 2
        first, last = tile * TILE_LINES, min(rows, (tile + 1) * TILE_LINES)
        for start in range(0, homozygous_a.shape[1], TILE_WORDS):
            words = slice(start, start + TILE_WORDS)
            for b in range(last if same else columns):
                for a in range(max(first, b) if same else first, last):
                    products[a, b] += _dot(
                        homozygous_a[a, words], sign_a[a, words], homozygous_b[b, words], sign_b[b, words]
                    )
    if same:
        for a in range(rows):
            products[:a, a] = products[a, :a]
    return products
