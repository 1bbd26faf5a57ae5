"""Parents of lines or of families, in two columns or as Purdy strings."""

import re
from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter

import pandas as pd

from gsplatform.errors import InputError
from gsplatform.inputs.headers import USUAL, find_column
from gsplatform.inputs.names import Names
from gsplatform.inputs.numbers import MISSING_WORDS
from gsplatform.inputs.table import Table, filled, find_header, table_under
from gsplatform.inputs.text import Source, read_sheets

FIRST = ["parent1", "par1", "p1", "femaleparent", "female", "mother", "dam", "seedparent"]
SECOND = ["parent2", "par2", "p2", "maleparent", "male", "father", "sire", "pollenparent"]
PURDY = ["pedigree", "purdy", "parentage", "cross"]
UNKNOWN = MISSING_WORDS | {"0", "unknown"}
LONGEST_STRING = 1000
MOST_BACKCROSSES = 20
Cross = tuple[str, str | None, str | None]
_CROSSING = re.compile(r"/([3-9]|1[0-9])/|/+|[()\[\]]")


def read_pedigree(source: Source | None, names: Names, families: Mapping[str, str | None]) -> pd.DataFrame:
    """Return line, parent1 and parent2. `families` has every line of the programme, with its family if stated."""
    parents: dict[str, tuple[str | None, str | None]] = {}
    if source is not None:
        table = _table(source)
        for row, (line, *pair) in _crosses(table):
            line, (first, second) = names.line(line or ""), (each and names.line(each) for each in pair)
            stated = parents.get(line, (None, None))
            if any(stated) and (first or second) and {*stated} != {first, second}:
                raise InputError(f"{table.place(row)}: {line} has other parents further up. Keep one of the rows.")
            parents[line] = stated if any(stated) else (first, second)
        _inherit_from_families(parents, families)
        try:
            TopologicalSorter({line: filter(None, pair) for line, pair in parents.items()}).prepare()
        except CycleError as error:
            raise InputError(
                f"{source.name}: {' -> '.join(error.args[1])} makes a line its own ancestor. Correct it."
            ) from None
    rows = [(line, *pair) for line, pair in sorted(parents.items())]
    return pd.DataFrame(rows, columns=["line", "parent1", "parent2"], dtype="str")


def _table(source: Source) -> Table:
    sheet = read_sheets(source)[0]
    at = find_header(sheet, lambda row: filled(row) > 1 and find_column(row, FIRST + PURDY) is not None)
    if at is not None:
        return table_under(sheet, at)
    layouts = {2: ["line", "pedigree"], 3: ["line", "parent1", "parent2"]}
    width = max(
        (len(row) - next(at for at, cell in enumerate(row[::-1]) if cell) for row in sheet.rows if any(row)), default=0
    )
    if width not in layouts:
        raise InputError(f"{source.name} needs the columns line, parent1 and parent2, or line and pedigree.")
    return table_under(sheet, -1, layouts[width])


def _crosses(table: Table) -> Iterator[tuple[int, Cross]]:
    def column(headers: list[str]) -> pd.Series:
        at = find_column(table.headers, headers)
        return pd.Series("", table.cells.index) if at is None else table.cells[at]

    lines = table.cells[find_column(table.headers, [*USUAL["line"], "family", "individual", "progeny"]) or 0]
    table.refuse(lines == "", "the line has no name. Fill it in, or delete the row.")
    for row, line, *pair, purdy in zip(lines.index, lines, column(FIRST), column(SECOND), column(PURDY), strict=True):
        first, second = (None if each.casefold() in UNKNOWN else each for each in pair)
        if first or second or "/" not in purdy or purdy.casefold() in UNKNOWN:
            yield row, (line, first, second)
            continue
        try:
            yield from ((row, cross) for cross in parse_purdy(line, purdy))
        except ValueError as error:
            raise InputError(
                f'{table.place(row)}: the pedigree "{purdy[:80]}" {error}. Write it as in A/B//C/3/D.'
            ) from None


def parse_purdy(line: str, text: str) -> Iterator[Cross]:
    """Yield a line's parents, and theirs in turn. A cross with no name of its own is called by its string."""
    if len(text) > LONGEST_STRING:
        raise ValueError(f"is longer than {LONGEST_STRING:,} characters")
    if (halves := _last_cross(text)) is None:
        return
    left, right = halves
    # In A*3/B and in B/3*A, A was a parent three times: the line is a backcross to it.
    if dose := re.fullmatch(r"(.+)\*([0-9]+)", left):
        left = dose[1]
        right = _one_dose_less(f"{left}*{{}}/{{}}", f"{left}/{{}}", int(dose[2]), right)
    elif dose := re.fullmatch(r"([0-9]+)\*(.+)", right):
        right = dose[2]
        left = _one_dose_less(f"{{1}}/{{0}}*{right}", f"{{}}/{right}", int(dose[1]), left)
    pair = [None if each.casefold() in UNKNOWN else _unbracketed(each) for each in (left, right)]
    yield line, pair[0], pair[1]
    for parent in filter(None, pair):
        yield from parse_purdy(parent, parent)


def _one_dose_less(several: str, once: str, doses: int, donor: str) -> str:
    if not 1 <= doses <= MOST_BACKCROSSES:
        raise ValueError(f"has {doses} doses of one parent")
    bracketed = f"({donor})" if _last_cross(donor) else donor
    return donor if doses == 1 else once.format(bracketed) if doses == 2 else several.format(doses - 1, bracketed)


def _unbracketed(text: str) -> str:
    inner = text[1:-1]
    whole = text[0] in "([" and text[-1] in ")]" and not re.match(r"[^(\[]*[)\]]", inner)
    return inner.strip() if whole else text


def _last_cross(text: str) -> tuple[str, str] | None:
    """Split at the highest-numbered cross outside brackets: /, then //, then /3/."""
    depth, crosses = 0, []
    for mark in _CROSSING.finditer(text):
        depth += (mark[0] in "([") - (mark[0] in ")]")
        if mark[0][0] == "/" and depth == 0:
            crosses.append((int(mark[1] or len(mark[0])), mark.start(), mark.end()))
    if depth:
        raise ValueError("has a bracket that is not closed")
    if not crosses:
        return None
    order, start, end = max(crosses)
    left, right = text[:start].strip(), text[end:].strip()
    if [cross[0] for cross in crosses].count(order) > 1 or not left or not right:
        raise ValueError("does not show which two parents were crossed last")
    return left, right


def _inherit_from_families(
    parents: dict[str, tuple[str | None, str | None]], families: Mapping[str, str | None]
) -> None:
    """Give a line its family's parents. With no stated family, X12-007 is of the family X12, unless that is a line."""
    for line, stated in families.items():
        prefix = re.sub(r"[-_][^-_]+$", "", line)
        family = stated or (prefix if prefix not in families else None)
        if family in parents and not any(parents.get(line, ())):
            parents[line] = parents[family]
