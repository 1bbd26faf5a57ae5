"""Diploid calls at two bits each, a row for each marker, as in a PLINK bed file.

From the low bits up, 0 is a dosage of two, 1 is missing, 2 is one, and 3 is none.
"""

import numpy as np

from gsplatform.arrays import AnyArray
from gsplatform.markers.genotypes import transposed

LOW_BITS, HIGH_BITS = 0b01010101, 0b10101010
SIGN = 0b10000000


def packed_width(samples: int) -> int:
    """Return the bytes that one marker takes."""
    return -(-samples // 4)


def unpack(packed: AnyArray, calls: AnyArray) -> None:
    """Fill int8 calls, samples by markers. Transposing is the slow part, so it is done on the packed bytes."""
    packed = transposed(packed)
    low, high = packed & LOW_BITS, (packed >> 1) & LOW_BITS
    dosages, missing = HIGH_BITS - low - high, low & ~high
    has_gaps = missing.any()
    for place in range(4):
        rows = calls[place::4].view(np.uint8)
        found = (dosages[: len(rows)] >> 2 * place) & 3
        if has_gaps:
            # A missing call has come out as 1, and MISSING is 1 with the sign set.
            found |= (missing[: len(rows)] * (SIGN >> 2 * place)) & SIGN
        rows[:] = found
