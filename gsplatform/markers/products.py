"""Cross-products of whole dosages by table look-up (the method of the Four Russians).

Several calls of a line make one byte. For a tile of other lines, a table holds that byte's products with all of
them, so one vector addition does the work of hundreds of multiplications. Missing calls are added apart.
"""

# mypy: disable-error-code="untyped-decorator, no-untyped-def, no-untyped-call, call-arg, arg-type, call-overload"
# mypy: disable-error-code="import-untyped, index, operator"
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from gsplatform.arrays import AnyArray, FloatArray, mirror_upper
from gsplatform.compiled import njit, prange
from gsplatform.markers.genotypes import MISSING, for_compiled, transposed
from gsplatform.markers.sums import call_range

LANES = 64
GROUPS = 8
"""Bytes whose tables are in the cache together. Their products must sum within one signed byte."""
WIDEST_RANGE, MOST_MISSING = 4, 0.12
PASSES_IN_SIXTEEN_BITS = 256
GAP_LANES, GAP_MARKERS = 256, 256


def centred_products(left: AnyArray, right: AnyArray, means: FloatArray) -> FloatArray | None:
    """Return (left - means)(right - means)', with missing calls at the means; or None if BLAS would be quicker."""
    same, left, right, means = right is left, for_compiled(left), for_compiled(right), np.array(means)
    ranges = [call_range(each) for each in ([left] if same else [left, right])]
    low, high = min(low for low, _ in ranges), max(high for _, high in ranges)
    sampled = (each[:: len(each) // 50 + 1] == MISSING for each in (left, right))
    if high - low > WIDEST_RANGE or sum(each.mean() for each in sampled) > 2 * MOST_MISSING:
        return None
    # Tables are made for the side with fewer lines.
    if turned := len(left) < len(right):
        left, right = right, left
    middle, levels = (low + high) // 2, max(high - low + 1, 2)
    width, offsets = (
        min(int(np.log(256.5) / np.log(levels)), 127 // GROUPS // max(high - middle, 1) ** 2),
        means - middle,
    )
    coding = offsets, low, middle, levels, width
    codes, left_shift, left_gaps = _encode(left, *coding)
    right_shift, right_gaps = (left_shift, left_gaps) if same else _encode(right, *coding)[1:]
    products = _look_up(codes, right, low - middle, middle, levels, width, same)
    del codes
    products -= left_shift[:, None]
    products -= right_shift - offsets @ offsets
    if left_gaps:
        added = _gap_products(left, right, means, middle, 0.5 if same else 1.0)
        products += added
        if same:
            products += added.T
    if right_gaps and not same:
        products += _gap_products(right, left, means, middle, 0.0).T
    if same:
        mirror_upper(products.T)
    return transposed(products) if turned else products


def _lanes(context, builder, kind, array, start, bits):
    """Point to LANES elements of an array as one vector."""
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [start])
    return builder.bitcast(first, ir.VectorType(ir.IntType(bits), LANES).as_pointer())


@intrinsic
def _add_row(typing_context, table, target, source, calls, start):
    """table[target:] = table[source:] + calls[start:], over LANES bytes."""

    def generate(context, builder, signature, given):
        places = [(0, 1), (0, 2), (3, 4)]
        result, *terms = (_lanes(context, builder, signature.args[at], given[at], given[by], 8) for at, by in places)
        builder.store(builder.add(*(builder.load(each, align=1) for each in terms)), result, align=1)

    return types.void(table, types.intp, types.intp, calls, types.intp), generate


@intrinsic
def _add_looked_up(typing_context, sums, target, table, codes, start):
    """Add to sums[target:] the rows of the GROUPS tables that codes[start:] name."""

    def generate(context, builder, signature, given):
        bytes_at, total = context.make_array(signature.args[3])(context, builder, given[3]).data, None
        for group in range(GROUPS):
            code = builder.load(builder.gep(bytes_at, [builder.add(given[4], given[4].type(group))]))
            row = builder.add(builder.zext(code, given[4].type), given[4].type(256 * group))
            place = _lanes(context, builder, signature.args[2], given[2], builder.mul(row, row.type(LANES)), 8)
            found = builder.load(place, align=1)
            total = found if total is None else builder.add(total, found)
        place = _lanes(context, builder, signature.args[0], given[0], given[1], 16)
        old = builder.load(place, align=2)
        builder.store(builder.add(old, builder.sext(total, old.type)), place, align=2)

    return types.void(sums, types.intp, table, codes, types.intp), generate


@njit(cache=True, parallel=True, fastmath=True)
def _encode(
    calls: AnyArray, offsets: FloatArray, low: int, middle: int, levels: int, width: int
) -> tuple[AnyArray, FloatArray, int]:
    """Return bytes by pass, line and group; each line's calls times the offsets; and the number of missing calls.

    A byte's calls lie GROUPS markers apart, so that all groups of a pass are made side by side.
    """
    lines, markers = calls.shape
    span = GROUPS * width
    passes = -(-markers // span)
    codes, shifts, gaps = np.empty((passes, lines, GROUPS), np.uint8), np.zeros(lines), 0
    words = codes.view(np.uint64)
    for tile in prange(-(-lines // 8)):
        digits = np.zeros((8, passes * span), np.uint8)
        first = np.int64(tile) * 8
        count = min(8, lines - first)
        for at in range(count):
            row, own, shift, missing = calls[first + at], digits[at], 0.0, 0
            for marker in range(markers):
                call = np.int8(middle) if row[marker] == MISSING else row[marker]
                own[marker] = call - low
                shift += np.int32(call - middle) * offsets[marker]
                missing += row[marker] == MISSING
            shifts[first + at] = shift
            gaps += missing
        packed = digits.view(np.uint64)
        for each in range(passes):
            for at in range(count):
                word = np.uint64(0)
                for place in range(width - 1, -1, -1):
                    word = word * np.uint64(levels) + packed[at, each * width + place]
                words[each, first + at, 0] = word
    return codes, shifts, gaps


@njit(cache=True)
def _aligned(size: int) -> AnyArray:
    space = np.zeros(size + 64, np.int8)
    start = -np.int64(space.ctypes.data) % 64
    return space[start : start + size]


@njit(cache=True)
def _fill_tables(table: AnyArray, tile: AnyArray, start: int, least: int, levels: int, width: int) -> None:
    """Make each row from an earlier one, by one more copy of one marker."""
    for group in range(GROUPS):
        base, size = 256 * group * LANES, 1
        first = table[base : base + LANES]
        first[:] = 0
        for place in range(width):
            at = start + (place * GROUPS + group) * LANES
            for lane in range(LANES):
                first[lane] += least * tile[np.uint64(at + lane)]
        for place in range(width):
            at = start + (place * GROUPS + group) * LANES
            for row in range(size, size * levels):
                _add_row(table, base + row * LANES, base + (row - size) * LANES, tile, at)
            size *= levels


@njit(cache=True, parallel=True)
def _look_up(
    codes: AnyArray, right: AnyArray, least: int, middle: int, levels: int, width: int, same: bool
) -> FloatArray:
    """Return the products of calls less `middle`. If both sides are the `same`, only the lower triangle is sure."""
    (passes, rows, _), (columns, markers) = codes.shape, right.shape
    products, span, tiles = np.zeros((rows, columns)), GROUPS * width, -(-columns // LANES)
    flat = codes.reshape(-1)
    for turn in prange(tiles):
        # Long and short columns of the triangle alternate, so that threads get equal work.
        first = LANES * (np.int64(turn) // 2 if turn % 2 == 0 else tiles - 1 - np.int64(turn) // 2)
        count, top = min(LANES, columns - first), first if same else 0
        table, tile = _aligned(GROUPS * 256 * LANES), _aligned(8 * span * LANES)
        sums = _aligned(2 * rows * LANES).view(np.int16)
        for each in range(passes):
            if each % 8 == 0:
                tile[:] = 0
                for lane in range(count):
                    calls = right[first + lane, each * span : min(markers, (each + 8) * span)]
                    for at in range(len(calls)):
                        tile[np.uint64(at * LANES + lane)] = 0 if calls[at] == MISSING else calls[at] - middle
            _fill_tables(table, tile, each % 8 * span * LANES, least, levels, width)
            for row in range(top, rows):
                _add_looked_up(sums, row * LANES, table, flat, (each * rows + row) * GROUPS)
            if (each + 1) % PASSES_IN_SIXTEEN_BITS == 0 or each == passes - 1:
                for row in range(top, rows):
                    for lane in range(count):
                        products[row, first + lane] += sums[row * LANES + lane]
                sums[:] = 0
    return products


@njit(cache=True, fastmath=True)
def _gap_list(calls: AnyArray, start: int, stop: int) -> tuple[AnyArray, AnyArray]:
    """Return where each line's missing calls end in a list, and that list of their markers from `start`."""
    ends, found, count = np.empty(len(calls), np.int64), np.empty(len(calls) * (stop - start) + 1, np.uint16), 0
    for line in range(len(calls)):
        row = calls[line, start:stop]
        for marker in range(len(row)):
            found[np.uint64(count)] = marker
            count += row[marker] == MISSING
        ends[line] = count
    return ends, found


@njit(cache=True, parallel=True, fastmath=True)
def _gap_products(gappy: AnyArray, other: AnyArray, means: FloatArray, middle: int, moved: float) -> AnyArray:
    """Return what it adds to move the missing calls of `gappy` from `middle` to the means.

    Those of `other` count as `moved` that share of the way.
    """
    added = np.zeros((len(gappy), len(other)), np.float32)
    for start in range(0, len(means), GAP_MARKERS):
        stop = min(start + GAP_MARKERS, len(means))
        ends, found = _gap_list(gappy, start, stop)
        offsets = (means[start:stop] - middle).astype(np.float32)
        for tile in prange(-(-len(other) // GAP_LANES)):
            first = np.int64(tile) * GAP_LANES
            count, terms = min(GAP_LANES, len(other) - first), np.empty((stop - start, GAP_LANES + 16), np.float32)
            for lane in range(count):
                calls = other[first + lane, start:stop]
                for at in range(len(calls)):
                    call = np.float32(moved) * offsets[at] if calls[at] == MISSING else np.float32(calls[at] - middle)
                    terms[at, lane] = (call - offsets[at]) * offsets[at]
            for line in range(len(gappy)):
                target = added[line, first : first + count]
                for gap in range(ends[line - 1] if line else 0, ends[line]):
                    term = terms[found[gap]]
                    for lane in range(count):
                        target[lane] += term[lane]
    return added
