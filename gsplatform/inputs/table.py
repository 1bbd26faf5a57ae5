"""From rows of cells to a table of text under its header."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from gsplatform.errors import InputError
from gsplatform.findings import Finding
from gsplatform.inputs.numbers import decimal_mark, is_ambiguous, is_blank, to_numbers
from gsplatform.inputs.settings import SETTINGS_FILE, file_setting
from gsplatform.inputs.text import Sheet, place

MOST_TITLE_ROWS = 50


@dataclass(frozen=True, eq=False)
class Table:
    """Cells as text. Columns go by position, since headers can repeat; the index is the row in the file."""

    sheet: Sheet
    headers: list[str]
    cells: pd.DataFrame
    findings: list[Finding] = field(default_factory=list)

    def place(self, row: int | None = None) -> str:
        """Say where a row is, for a message."""
        return place(self.sheet.file, self.sheet.title, row)

    def refuse(self, bad: pd.Series, problem: str, cells: pd.Series | None = None) -> None:
        """Stop at the first of the bad rows. Its entry in `cells` takes the place of {cell} in the problem."""
        if bad.any():
            row, others = int(bad.idxmax()), int(bad.sum()) - 1
            problem = problem if cells is None else problem.replace("{cell}", str(cells[row])[:60])
            raise InputError(f"{self.place(row)}{f' (and {others:,} more)' if others else ''}: {problem}")

    @cached_property
    def _decimal_mark(self) -> str | None:
        marks = {decimal_mark(cells) for _, cells in self.cells.items()} - {None}
        return marks.pop() if len(marks) == 1 else None

    def numbers(
        self, cells: pd.Series, name: str, missing: Iterable[str] = (), decimal: str | None = None
    ) -> pd.Series:
        """Read cells as numbers, NaN where blank. Anything else is an error."""
        given = cells[~is_blank(cells, missing)]
        if self.sheet.title is None:
            decimal = decimal or decimal_mark(given) or self._decimal_mark
        if decimal is None:
            remedy = file_setting(self.sheet.file, 'decimal = "," or decimal = "."')
            self.refuse(
                is_ambiguous(given, points_too=self.sheet.separator == ";"),
                f'{name} is "{{cell}}", and nothing in the file shows whether that mark is for decimals or thousands. '
                f"To say which, {remedy}.",
                given,
            )
        numbers = to_numbers(given, decimal or ".")
        remedy = f"Correct the cell, or list it under `missing` in {SETTINGS_FILE}."
        self.refuse(numbers.isna(), f'{name} is "{{cell}}", which is not a number.\n{remedy}', given)
        return numbers.reindex(cells.index)


def filled(row: list[str]) -> int:
    """Count the cells of a row that are not empty."""
    return len(row) - row.count("")


def find_header(sheet: Sheet, is_header: Callable[[list[str]], bool]) -> int | None:
    """Return the position of the first row that is as broad as the table and passes the test."""
    top = sheet.rows[:MOST_TITLE_ROWS]
    breadth = max(map(filled, top), default=0)
    return next((at for at, row in enumerate(top) if 2 * filled(row) >= breadth > 0 and is_header(row)), None)


def table_under(sheet: Sheet, header_at: int, headers: list[str] | None = None) -> Table:
    """Take the rows below a header. With `headers`, the file has none, and `header_at` is the row above the data."""
    headers = list(sheet.rows[header_at]) if headers is None else headers
    rows = {number: row for number, row in enumerate(sheet.rows[header_at + 1 :], header_at + 2) if any(row)}
    findings = []
    for number, row in list(rows.items()):
        if row == headers or (len(row) == 1 and len(headers) > 2):
            reason = "it repeats the header" if row == headers else "it has one cell only, and was taken for a note"
            findings.append(
                Finding("plot", row[0], "excluded", "skipped row", reason, None, sheet.file, number, sheet.title)
            )
            del rows[number]
    # R writes row names with no header cell above them.
    if (
        len(rows) > 1
        and all(len(row) == len(headers) + 1 for row in rows.values())
        and any(row[-1] for row in rows.values())
    ):
        headers.insert(0, "")
    while len(headers) > 1 and not headers[-1] and not any(any(row[len(headers) - 1 :]) for row in rows.values()):
        headers.pop()
    width = len(headers)
    short = [number for number, row in rows.items() if len(row) < width]
    # Some programs leave off every empty cell at the end of a row. One short row among others is a slip.
    habit = len(short) > 1 and all(row[-1] for row in rows.values())
    for number, row in rows.items():
        if any(row[width:]) or (len(row) < width and not habit):
            raise InputError(
                f"{place(sheet.file, sheet.title, number)} has {len(row)} cells, but the header has {width}. "
                "Look for a separator too many or too few, such as a decimal comma, or a file that was cut short."
            )
    cells = [row[:width] + [""] * (width - len(row)) for row in rows.values()]
    return Table(sheet, headers, pd.DataFrame(cells, index=list(rows), columns=range(width), dtype="str"), findings)
