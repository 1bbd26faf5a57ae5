"""Where markers lie: from map files, or from names such as S1_44528 and Chr1A_1169383."""

from collections.abc import Collection, Iterable

import pandas as pd

from gsplatform.errors import InputError
from gsplatform.findings import Finding
from gsplatform.inputs.headers import CENTIMORGANS, CHROMOSOME, MARKER, POSITION, find_column
from gsplatform.inputs.numbers import is_blank
from gsplatform.inputs.table import Table, filled, find_header, table_under
from gsplatform.inputs.text import Sheet, Source, read_sheets

PLACED_NAME = r"^(?:S(?=[0-9]|UN)|[Cc][Hh][Rr])([0-9]{1,2}[A-Za-z]?|[A-Za-z]{1,2}[0-9]{0,2})[_:]([0-9]+)$"
LONGEST_IN_CENTIMORGANS = 500
COLUMNS = {"marker": "str", "chromosome": "str", "position": "float64", "centimorgans": "float64"}


def placed_by_name(panel: pd.DataFrame) -> pd.DataFrame:
    """Fill in the places that a panel lacks and its markers' names give."""
    unplaced = panel.index[panel["chromosome"] == ""]
    found = unplaced.to_series()[unplaced.str.fullmatch(PLACED_NAME)].str.extract(PLACED_NAME)
    if found.empty:
        return panel
    panel = panel.copy()
    panel.loc[found.index, "chromosome"], panel.loc[found.index, "position"] = found[0], found[1].astype(float)
    return panel


def read_maps(sources: Iterable[Source], markers: Collection[str]) -> tuple[pd.DataFrame, list[Finding]]:
    """Return each marker's chromosome, position and centimorgans. Where files differ, the first by name holds."""
    parts, findings = [pd.DataFrame(columns=list(COLUMNS)).astype(COLUMNS)], []
    for source in sources:
        parts.append(_read_map(read_sheets(source)[0], markers))
        placed = parts[-1].dropna(subset="chromosome")["marker"].drop_duplicates().isin(markers).sum()
        reason = f"it places {placed:,} of the {len(markers):,} genotyped markers"
        findings.append(
            Finding("file", source.name, "note" if placed else "warning", "map", reason, source_file=source.name)
        )
    return pd.concat(parts).groupby("marker").first().reset_index().astype(COLUMNS), findings


def _read_map(sheet: Sheet, markers: Collection[str]) -> pd.DataFrame:
    at = find_header(sheet, lambda row: find_column(row, CHROMOSOME) is not None)
    table = _without_header(sheet) if at is None else table_under(sheet, at)
    # A lab's map can list its own names beside the customer's.
    known = table.cells.apply(lambda cells: cells.isin(markers).sum()) if len(table.cells) else pd.Series([0])
    marker = find_column(table.headers, MARKER)
    if marker is None or (not known[marker] and known.any()):
        marker = int(known.idxmax())
    chromosome = table.cells[find_column(table.headers, CHROMOSOME)]
    places = {
        name: table.numbers(
            table.cells[column],
            "the position",
            decimal="," if sheet.separator == ";" and table.cells[column].str.contains(",").any() else ".",
        )
        for name, headers in (("position", POSITION), ("centimorgans", CENTIMORGANS))
        if (column := find_column(table.headers, headers)) is not None
    }
    # Flapjack's maps are in centimorgans, but are also made from base pairs.
    if at is None and _is_flapjack(sheet) and places["position"].max() <= LONGEST_IN_CENTIMORGANS:
        places.setdefault("centimorgans", places["position"])
    found = pd.DataFrame({"marker": table.cells[marker], "chromosome": chromosome.mask(is_blank(chromosome)), **places})
    return found.reindex(columns=list(COLUMNS))


def _is_flapjack(sheet: Sheet) -> bool:
    return "fjFile" in "".join(sheet.rows[0])


def _without_header(sheet: Sheet) -> Table:
    """Read Flapjack's three columns, or PLINK's four."""
    at = find_header(sheet, lambda row: filled(row) > 2 and not row[0].startswith("#"))
    layouts = {3: ["marker", "chromosome", "position"], 4: ["chromosome", "marker", "cM", "position"]}
    if at is not None and filled(sheet.rows[at]) in layouts:
        table = table_under(sheet, at - 1, layouts[filled(sheet.rows[at])])
        if (
            table.cells[table.headers.index("marker")].nunique()
            >= table.cells[table.headers.index("chromosome")].nunique()
        ):
            return table
    raise InputError(
        f"{sheet.file} is not a map that can be read. Give it the headers marker, chromosome and position."
    )
