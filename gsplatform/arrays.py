"""Names for the array types used throughout."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

FloatArray: TypeAlias = NDArray[np.float64]
IntArray: TypeAlias = NDArray[np.intp]
BoolArray: TypeAlias = NDArray[np.bool_]
AnyArray: TypeAlias = NDArray[Any]

BLOCK_CELLS = 4_000_000


def blocks(count: int, breadth: int, cells: int = BLOCK_CELLS) -> Iterator[slice]:
    """Cut `count` rows or columns of `breadth` cells each into slices of about `cells` cells."""
    step = max(1, cells // max(1, breadth))
    for start in range(0, count, step):
        yield slice(start, min(count, start + step))
