"""Excel workbooks in which text stays text: never a formula, a date, a number or a link."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from xlsxwriter import Workbook

from gsplatform.errors import InputError
from gsplatform.store.files import commit, scratch

MOST_ROWS, MOST_COLUMNS, LONGEST_TEXT = 1_048_575, 16_384, 32_767
NARROWEST, WIDEST = 9, 60


@dataclass(frozen=True)
class Sheet:
    """A header row, which is frozen and filters, and the rows under it."""

    headers: Sequence[str]
    rows: Iterable[Sequence[object]]
    choices: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """A drop-down list for some columns, by header."""
    frozen_columns: int = 0


def write_workbook(path: Path, sheets: Mapping[str, Sheet]) -> None:
    """Write or replace a workbook, whole or not at all."""
    with scratch(path.parent) as temporary:
        with Workbook(temporary, {"constant_memory": True, "remove_timezone": True}) as book:
            styles = {
                "header": book.add_format({"bold": True, "bottom": 1, "num_format": "@"}),
                # In a cell of any other format, Excel would read the text afresh once it is edited.
                "text": book.add_format({"num_format": "@"}),
                "time": book.add_format({"num_format": "yyyy-mm-dd hh:mm"}),
            }
            for name, sheet in sheets.items():
                _write_sheet(book.add_worksheet(name), sheet, styles)
        commit(temporary, path)


def _write_sheet(page: Any, sheet: Sheet, styles: dict[str, Any]) -> None:
    if len(sheet.headers) > MOST_COLUMNS:
        raise InputError(f"An Excel sheet holds {MOST_COLUMNS:,} columns. Ask for fewer, or for CSV or Parquet.")
    widths = [len(header) + 2 for header in sheet.headers]
    for column, header in enumerate(sheet.headers):
        page.write_string(0, column, header, styles["header"])
    row = 0
    for row, values in enumerate(sheet.rows, 1):
        if row > MOST_ROWS:
            raise InputError(f"An Excel sheet holds {MOST_ROWS:,} rows. Ask for fewer, or for CSV or Parquet.")
        for column, value in enumerate(values):
            widths[column] = max(widths[column], _write_cell(page, row, column, value, styles))
    for column, (header, width) in enumerate(zip(sheet.headers, widths, strict=True)):
        page.set_column(column, column, min(max(width + 2, NARROWEST), WIDEST))
        if header in sheet.choices:
            rule = {"validate": "list", "source": list(sheet.choices[header])}
            page.data_validation(1, column, max(row, 1), column, rule)
    page.freeze_panes(1, sheet.frozen_columns)
    page.autofilter(0, 0, row, len(sheet.headers) - 1)


def _write_cell(page: Any, row: int, column: int, value: object, styles: dict[str, Any]) -> int:
    """Write a value as its own type, and return the width that it needs."""
    if value is None or value is pd.NA or value is pd.NaT:
        return 0
    if isinstance(value, bool | np.bool_):
        page.write_boolean(row, column, bool(value))
    elif isinstance(value, Real | Decimal):
        if math.isfinite(value):
            page.write_number(row, column, float(value))
    elif isinstance(value, date):
        page.write_datetime(row, column, value, styles["time"])
        return 16
    else:
        if len(text := str(value)) > LONGEST_TEXT:
            raise InputError(f"An Excel cell holds {LONGEST_TEXT:,} characters, and row {row + 1} has a longer text.")
        page.write_string(row, column, text, styles["text"])
        return len(text)
    return 0
