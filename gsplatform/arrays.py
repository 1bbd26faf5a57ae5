"""Names for the array types used throughout."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import cache, wraps
from typing import Any, ParamSpec, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

FloatArray: TypeAlias = NDArray[np.float64]
IntArray: TypeAlias = NDArray[np.intp]
BoolArray: TypeAlias = NDArray[np.bool_]
AnyArray: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any
"""A NumPy array or a SciPy sparse array."""
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

BLOCK_CELLS = 4_000_000
THREADED_WORK = 2e9


def blocks(count: int, breadth: int, cells: int = BLOCK_CELLS) -> Iterator[slice]:
    """Cut `count` rows or columns of `breadth` cells each into slices of about `cells` cells."""
    step = max(1, cells // max(1, breadth))
    for start in range(0, count, step):
        yield slice(start, min(count, start + step))


def mirror_upper(matrix: AnyArray) -> None:
    """Copy the upper triangle of a square matrix onto the lower, in strips that fit the cache."""
    for rows in blocks(len(matrix), 1, 64):
        matrix[rows, : rows.start] = matrix[: rows.start, rows].T
        matrix[rows, rows] = np.triu(matrix[rows, rows]) + np.triu(matrix[rows, rows], 1).T


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401

    return ThreadpoolController()


def blas_threads(work: float = 0) -> AbstractContextManager[Any]:
    """Keep to one thread unless there are many multiplications to do.

    NumPy and SciPy each bring a pool of spinning threads. On small matrices they slow each other tenfold.
    """
    return _libraries().limit(limits=1 if work < THREADED_WORK else None, user_api="blas")


def single_threaded(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Mark a function whose matrices are all small."""

    @wraps(function)
    def limited(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        with blas_threads():
            return function(*arguments, **options)

    return limited
