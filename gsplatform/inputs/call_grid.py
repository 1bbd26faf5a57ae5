"""A large table of calls, held as small numbers that point into the few distinct texts it has."""

import csv
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gsplatform.arrays import AnyArray, blocks
from gsplatform.errors import InputError

UNIT = "\x1f"


@dataclass(frozen=True, eq=False)
class CallGrid:
    """The calls, and the cells before them in each row."""

    codes: AnyArray
    texts: list[str]
    leading: list[list[str]]


def unify(line: str, separator: str) -> str:
    """Return a row with its quotes resolved and its cells separated by UNIT."""
    if separator == " ":
        line = line.strip()
    # Only the part up to the last quote needs the slow parser, and that is mostly the name.
    quoted = line.rfind('"') + 1
    head = UNIT.join(next(csv.reader([line[:quoted]], delimiter=separator, skipinitialspace=True))) if quoted else ""
    if separator == " ":
        return UNIT.join(([head] if quoted else []) + line[quoted:].split())
    return head + line[quoted:].replace(separator, UNIT)


def cells_of(row: str) -> list[str]:
    """Return the cells of a unified row."""
    return [cell.strip() for cell in row.split(UNIT)]


def described_first(cells: list[str], described: list[int]) -> list[str]:
    """Move some of a row's cells to its front."""
    rest = cells.copy()
    return [rest.pop(at) for at in reversed(described)][::-1] + rest


def read_grid(file: str, rows: list[str], numbers: list[int], *, described: list[int], width: int) -> CallGrid:
    """Read unified rows of `width` cells, of which the `described` ones are not calls."""
    leading, in_order = len(described), described == list(range(len(described)))
    vocabulary: dict[str, int] = {}
    heads, parts = [], []
    for block in blocks(len(rows), width):
        tails = []
        for row, number in zip(rows[block], numbers[block], strict=True):
            row = _fitted(row, width, f"{file}, row {number}")
            *head, tail = (row if in_order else UNIT.join(described_first(row.split(UNIT), described))).split(
                UNIT, leading
            )
            heads.append([cell.strip() for cell in head])
            tails.append(tail)
        cells = pc.split_pattern(pa.array(tails, pa.large_string()), UNIT).flatten().dictionary_encode()
        codes = _codes(cells.dictionary.to_pylist(), vocabulary)
        parts.append(codes[cells.indices.to_numpy()].reshape(len(tails), -1))
    return CallGrid(np.concatenate(parts), list(vocabulary), heads)


def _fitted(row: str, width: int, where: str) -> str:
    extra = row.count(UNIT) + 1 - width
    if extra > 0 and not row.split(UNIT, width)[-1].strip(UNIT + " "):
        return row.rsplit(UNIT, extra)[0]
    if extra:
        raise InputError(
            f"{where} has {width + extra:,} cells, but the header has {width:,}. "
            "Look for a separator too many or too few, or a file that was cut short."
        )
    return row


def _codes(texts: Iterable[str], vocabulary: dict[str, int]) -> AnyArray:
    codes = [vocabulary.setdefault(text.strip(), len(vocabulary)) for text in texts]
    return np.array(codes, np.min_scalar_type(len(vocabulary)))
