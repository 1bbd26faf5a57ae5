"""Files that list crosses, or pairs of parents."""

from gsplatform.errors import InputError
from gsplatform.inputs.headers import find_column
from gsplatform.inputs.numbers import is_blank
from gsplatform.inputs.pedigree import FIRST, SECOND
from gsplatform.inputs.table import find_header, table_under
from gsplatform.inputs.text import Source, read_sheets

THIRD = ["parent3", "par3", "p3"]


def read_crosses(source: Source) -> list[list[str]]:
    """Return each row's two parents, and its third if it has one."""
    sheet = read_sheets(source)[0]
    at = find_header(sheet, lambda row: None not in (find_column(row, FIRST), find_column(row, SECOND)))
    if at is None:
        raise InputError(f"{source.name} needs the columns parent1 and parent2. A third, parent3, is optional.")
    table = table_under(sheet, at)
    cells = table.cells[
        [at for names in (FIRST, SECOND, THIRD) if (at := find_column(table.headers, names)) is not None]
    ]
    blank = cells.apply(is_blank).astype(bool)
    table.refuse(
        blank.iloc[:, :2].any(axis=1) & ~blank.all(axis=1), "a parent is missing. Fill it in, or delete the row."
    )
    return [row.dropna().tolist() for _, row in cells.mask(blank).dropna(how="all").iterrows()]
