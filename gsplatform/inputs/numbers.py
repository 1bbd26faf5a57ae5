"""Numbers as people type them. Only `1,234` and `1.234` need the rest of the file to be understood."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

MISSING_WORDS = {
    "", ".", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "?", "*", "na", "n/a", "n.a.", "<na>", "nan", "null", "none",
    "missing", "#value!", "#n/a", "#div/0!", "#ref!", "#num!", "#name?", "#null!",
}  # fmt: skip
NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
EITHER = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
GROUPED_BY_COMMAS = r"[+-]?[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]*)?"
GROUPED_BY_POINTS = r"[+-]?[1-9][0-9]{0,2}(?:\.[0-9]{3})+(?:,[0-9]*)?"
GROUPED_BY_SPACES = r"[+-]?[1-9][0-9]{0,2}(?:[ '][0-9]{3})+(?:[.,][0-9]*)?"
TIMESTAMP = r",[0-9]{4}-[0-9]{2}-[0-9]{2}.*$"
"""Breedbase's collection sheets hold `value,timestamp`."""


def is_blank(cells: pd.Series, declared: Iterable[str] = ()) -> pd.Series:
    """Tell which cells hold no value. A declared code such as -999 also matches -999.0."""
    codes = {code.strip().casefold() for code in declared}
    lower = cells.str.casefold()
    blank = lower.isin(MISSING_WORDS | codes)
    return blank | lower.str.replace(r"[.,]0+$", "", regex=True).isin(codes) if codes else blank


def _tidy(cells: pd.Series) -> pd.Series:
    cells = cells.str.replace(TIMESTAMP, "", regex=True).str.replace("\N{MINUS SIGN}", "-")
    cells = cells.str.replace("[\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]", " ", regex=True)
    return cells.mask(cells.str.fullmatch(GROUPED_BY_SPACES), cells.str.replace("[ ']", "", regex=True))


def decimal_mark(cells: pd.Series) -> str | None:
    """Return the mark that the cells prove, if they prove just one."""
    cells = _tidy(cells.drop_duplicates())
    cells = cells[~cells.str.fullmatch(EITHER)]
    point = cells.str.fullmatch(rf"[+-]?[0-9]*\.[0-9]+|{GROUPED_BY_COMMAS}") & cells.str.contains("[.,]")
    comma = cells.str.fullmatch(rf"[+-]?[0-9]*,[0-9]+|{GROUPED_BY_POINTS}") & cells.str.contains("[.,]")
    return None if point.any() == comma.any() else "." if point.any() else ","


def is_ambiguous(cells: pd.Series, *, points_too: bool) -> pd.Series:
    """Tell which cells could be thousands or thousandths."""
    cells = _tidy(cells)
    return cells.str.fullmatch(EITHER) & (cells.str.contains(",") | points_too)


def to_numbers(cells: pd.Series, decimal: str = ".") -> pd.Series:
    """Return the cells' values, and NaN for whatever is not a finite number."""
    if decimal == "," or not cells.str.fullmatch(NUMBER).all():
        cells = _tidy(cells)
        either = cells.str.fullmatch(EITHER)
        by_commas = cells.str.fullmatch(GROUPED_BY_COMMAS) & (~either | (decimal == "."))
        by_points = cells.str.fullmatch(GROUPED_BY_POINTS) & (~either | (decimal == ","))
        cells = cells.mask(by_commas, cells.str.replace(",", "")).mask(by_points, cells.str.replace(".", ""))
        cells = cells.str.replace(",", ".")
    numbers = cells.where(cells.str.fullmatch(NUMBER)).astype("float64")
    return numbers.where(np.isfinite(numbers))
