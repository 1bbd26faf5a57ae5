"""Files that list lines: plain names, or a meeting sheet that was marked up."""

from dataclasses import dataclass

import pandas as pd

from gsplatform.errors import InputError
from gsplatform.inputs.headers import USUAL, find_column
from gsplatform.inputs.table import MOST_TITLE_ROWS, Table, filled, find_header, table_under
from gsplatform.inputs.text import WORKBOOK_SUFFIXES, Sheet, Source, read_sheets, read_text

LINE, KEEP, REASON, RANK, SHEET_ID = "line", "keep", "reason", "rank", "sheet id"
YES = {"yes", "y", "x", "1", "true", "keep", "advance", "\N{CHECK MARK}", "\N{HEAVY CHECK MARK}"}
NO = {"", "no", "n", "0", "false", "drop", "discard"}
LINE_HEADERS = [*USUAL["line"], "lines", "names"]


def read_line_list(source: Source) -> tuple[Table, pd.Series]:
    """Return a file's names by row: from its column of lines, or else one name to a row with no header."""
    sheet = read_sheets(source)[0]
    at = find_header(sheet, lambda row: find_column(row, LINE_HEADERS) is not None)
    if source.suffix not in WORKBOOK_SUFFIXES and (at is None or filled(sheet.rows[at]) == 1 or sheet.separator == " "):
        # With one column there is no separator to find, and a name can hold a space or a comma.
        rows = [[row.strip(" \t,;").strip('"')] for row in read_text(source).splitlines()]
        whole = Sheet(source.name, None, rows)
        header = next((n for n, row in enumerate(rows[:MOST_TITLE_ROWS]) if find_column(row, LINE_HEADERS) == 0), None)
        if header is not None or at != 0:
            sheet, at = whole, header
    if at is None and any(filled(row) > 1 for row in sheet.rows):
        raise InputError(f"{source.name} needs a column called line, or just one name in each row.")
    table = table_under(sheet, -1, [LINE]) if at is None else table_under(sheet, at)
    names = table.cells[find_column(table.headers, LINE_HEADERS)]
    return table, names[names != ""]


@dataclass(frozen=True)
class MarkedSheet:
    """A meeting sheet as it came back. `marks` has name, keep, reason and rank, by row in the file."""

    table: Table
    sheet_id: str
    marks: pd.DataFrame


def read_marked_sheet(source: Source) -> MarkedSheet:
    """Read the marks, in whatever order rows and columns now stand."""
    wanted = [LINE, KEEP, SHEET_ID]
    for sheet in read_sheets(source):
        at = find_header(sheet, lambda row: all(find_column(row, [name]) is not None for name in wanted))
        if at is not None:
            break
    else:
        raise InputError(
            f"{source.name} is not a meeting sheet: it needs the columns {', '.join(wanted)}. "
            "Write one with `gsplatform select --sheet FILE`."
        )
    table = table_under(sheet, at)

    def column(name: str) -> pd.Series:
        found = find_column(table.headers, [name])
        return pd.Series("", table.cells.index, dtype="str") if found is None else table.cells[found]

    keep, ids = column(KEEP).str.casefold(), column(SHEET_ID)[column(SHEET_ID) != ""]
    table.refuse(~keep.isin(YES | NO), f'{KEEP} is "{{cell}}". Write yes or no, or leave it empty.', column(KEEP))
    table.refuse((column(LINE) == "") & keep.isin(YES), "the line's name is missing. Put it back.")
    if ids.nunique() != 1:
        raise InputError(f"{source.name} needs its column {SHEET_ID} as it was written, from one sheet alone.")
    marks = pd.DataFrame({"name": column(LINE), "keep": keep.isin(YES), "reason": column(REASON)})
    # Ranks are whole, so a point before three digits marks thousands.
    ranks = column(RANK).str.replace(r"\.(\d{3})$", r"\1", regex=True)
    marks["rank"] = table.numbers(ranks, RANK, decimal=".")
    return MarkedSheet(table, ids.iloc[0], marks[marks["name"] != ""])
