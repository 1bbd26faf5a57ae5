"""What the columns of trial files are."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import pandas as pd

from gsplatform.errors import InputError, some_of
from gsplatform.findings import Finding
from gsplatform.inputs.headers import USUAL, find_column, find_roles, is_bookkeeping, plain
from gsplatform.inputs.numbers import is_blank, to_numbers
from gsplatform.inputs.settings import SETTINGS_FILE, Settings
from gsplatform.inputs.table import Table, filled, find_header, table_under
from gsplatform.inputs.text import Sheet, Source, place, read_sheets

FORMATS = "CSV, TSV or Excel tables, wide or long; Breedbase and T3 downloads; Field Book exports; TASSEL trait files"
TASSEL_MISSING = "-999"
FACT_ROLES = ("trial", "environment", "cycle", "location")


@dataclass(frozen=True, eq=False)
class TrialTable:
    """A table of plots or means, and the role of each column that has one."""

    table: Table
    roles: dict[str, int]
    missing: list[str]
    not_traits: frozenset[int] = frozenset()

    def column(self, role: str) -> pd.Series:
        """Return a role's cells, all empty if there is no such column."""
        cells = self.table.cells
        return cells[self.roles[role]] if role in self.roles else pd.Series("", index=cells.index, dtype="str")

    def measurements(self) -> list[tuple[str, pd.Series]]:
        """Return the header and cells of everything that could be a trait."""
        if "trait" in self.roles:
            return [(str(name), cells) for name, cells in self.column("value").groupby(self.column("trait"))]
        headers = self.table.headers
        return [(headers[at], self.table.cells[at]) for at in range(len(headers)) if at not in self.roles.values()]

    def likely_traits(self) -> list[str]:
        """Return the headers of the numeric columns that are not identifiers or the like."""
        found = [
            header
            for header, cells in self.measurements()
            if to_numbers(cells[~is_blank(cells, self.missing)]).notna().mean() > 0.5
            and ("trait" in self.roles or not (is_bookkeeping(header) or cells.name in self.not_traits))
        ]
        # Breedbase marks every trait with its ontology term, and nothing else.
        from_breedbase = find_column(self.table.headers, ["studyDbId"]) is not None and "trait" not in self.roles
        return [header for header in found if "|" in header and from_breedbase] or found


def read_trial_tables(sources: Iterable[Source], settings: Settings) -> tuple[list[TrialTable], list[Finding]]:
    """Read every sheet that has lines, joining to it any table of facts about its trials."""
    tables: list[Table] = []
    others: dict[str, list[Sheet]] = {}
    for source in sources:
        for sheet in _chosen_sheets(source, settings):
            if (table := _plot_table(sheet, settings)) is not None:
                tables.append(table)
            else:
                others.setdefault(source.name, []).append(sheet)
    findings = [finding for table in tables for finding in table.findings]
    for name, sheets in others.items():
        for sheet in sheets:
            joined = [_with_facts(table, sheet, settings) for table in tables]
            if any(new is not old for new, old in zip(joined, tables, strict=True)):
                tables, reason = joined, "its facts were joined to the trials that it names"
            elif any(table.sheet.file == name for table in tables):
                reason = "it has no column of line names, and was not read"
            else:
                raise InputError(_no_line_column(sheet))
            findings.append(Finding("file", place(name, sheet.title), "note", "table", reason, source_file=name))
    return [_with_roles(table, settings) for table in tables], findings


def _chosen_sheets(source: Source, settings: Settings) -> list[Sheet]:
    sheets, wanted = read_sheets(source), settings.for_file(source.name).sheets
    if wanted is not None and (absent := set(wanted) - {sheet.title for sheet in sheets}):
        raise InputError(f"{source.name} has no sheet {some_of(sorted(absent))}. Correct `sheets` in {SETTINGS_FILE}.")
    sheets = [sheet for sheet in sheets if (wanted is None or sheet.title in wanted) and any(map(any, sheet.rows))]
    if not sheets:
        raise InputError(f"{source.name} is empty. Remove it, or copy it again.")
    return sheets


def _plot_table(sheet: Sheet, settings: Settings) -> Table | None:
    names = [*settings.columns.get("line", []), *USUAL["line"]]

    def is_header(row: list[str]) -> bool:
        # TASSEL lists each column's type, starting with `taxa`, in a row above the names.
        types = set(row) - {""} <= {"taxa", "factor", "data", "covariate"}
        return filled(row) > 1 and not types and (find_column(row, names) is not None or row[0] == "<Trait>")

    at = find_header(sheet, is_header)
    if at is None:
        at = find_header(sheet, any)
        if at is None or (table := table_under(sheet, at)).headers[0] or _is_row_numbers(table.cells[0]):
            return None
        return table
    return table_under(sheet, at)


def _is_row_numbers(cells: pd.Series) -> bool:
    return cells.tolist() == [str(number + 1) for number in range(len(cells))]


def _no_line_column(sheet: Sheet) -> str:
    headers = sheet.rows[find_header(sheet, any) or 0]
    return (
        f"{place(sheet.file, sheet.title)} has no column of line names. Its headers are: {some_of(headers, 12)}.\n"
        f'Name the column with --column line=HEADER, or line = "HEADER" under [columns] in {SETTINGS_FILE}. '
        f"Trial files can be: {FORMATS}."
    )


def _with_facts(table: Table, sheet: Sheet, settings: Settings) -> Table:
    """Add the trial, environment, cycle and location of a second table that has one row for each trial."""
    keys = {
        plain(name) for role in ("trial", "environment") for name in [*settings.columns.get(role, []), *USUAL[role]]
    }
    shared = [name for name in table.headers if plain(name) in keys]
    at = find_header(sheet, lambda row: find_column(row, shared) is not None)
    if at is None:
        return table
    facts = table_under(sheet, at)
    for key in shared:
        theirs = find_column(facts.headers, [key])
        if theirs is None or facts.cells[theirs].duplicated().any():
            continue
        ours, by_key = table.cells[table.headers.index(key)], facts.cells.set_index(theirs, drop=False)
        if not ours.isin(by_key.index).any():
            continue
        table.refuse(~ours.isin(by_key.index), f"{sheet.file} has no row for {{cell}}. Add one.", ours)
        added = [
            column
            for role, column in find_roles(facts.headers, settings.columns).items()
            if role in FACT_ROLES and find_column(table.headers, [facts.headers[column]]) is None
        ]
        cells = pd.concat([table.cells, *(ours.map(by_key[column]) for column in added)], axis=1, ignore_index=True)
        return replace(table, headers=table.headers + [facts.headers[column] for column in added], cells=cells)
    return table


def _with_roles(table: Table, settings: Settings) -> TrialTable:
    roles = {"line": 0} | find_roles(table.headers, settings.columns)
    for role, at in roles.items():
        if table.headers[at] and table.headers.count(table.headers[at]) > 1:
            raise InputError(f"{table.place()} has two columns called {table.headers[at]} ({role}). Rename one.")
    first = next(cell for row in table.sheet.rows for cell in row if cell)
    tassel = first in ("<Trait>", "<Phenotype>")
    types = next((row for row in table.sheet.rows[:3] if tassel and row[:1] == ["taxa"]), [])
    found = TrialTable(
        table,
        roles,
        [*settings.missing, *([TASSEL_MISSING] if tassel else [])],
        frozenset(at for at, kind in enumerate(types) if kind != "data"),
    )
    if "cycle" not in settings.columns and _cycle_is_cohort(found):
        del roles["cycle"]
        if (year := find_column(table.headers, USUAL["cycle"][1:])) is not None:
            roles["cycle"] = year
    return found


def _cycle_is_cohort(found: TrialTable) -> bool:
    """Tell whether a column called Cycle varies within one field, and so describes lines rather than time."""
    if "cycle" not in found.roles or plain(found.table.headers[found.roles["cycle"]]) != "cycle":
        return False
    plots = pd.DataFrame({role: found.column(role) for role in (*FACT_ROLES, "line", "plot", "row", "col")})
    field = ["trial", "environment", "location"]
    if plots.groupby(field)["cycle"].nunique().max() < 2:
        return False
    if {"row", "col"} <= found.roles.keys():
        return bool(plots.groupby([*field, "row", "col"])["cycle"].nunique().gt(1).mean() < 0.05)
    years = plots["cycle"].map(lambda label: bool(re.fullmatch(r"(19|20)\d\d", label))).all()
    named = bool({"trial", "environment"} & found.roles.keys())
    return named and not years and bool(plots.groupby("line")["cycle"].nunique().max() == 1)
