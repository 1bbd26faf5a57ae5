"""From trial tables to records: one value of one trait on one plot, with its file and row."""

import re
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from gsplatform.errors import InputError, some_of
from gsplatform.findings import Finding
from gsplatform.inputs.cycles import ONLY_CYCLE, cycle_in
from gsplatform.inputs.headers import CHECK_WORDS, trait_key, trait_name
from gsplatform.inputs.numbers import is_blank
from gsplatform.inputs.settings import SETTINGS_FILE, Settings, file_setting
from gsplatform.inputs.trial_tables import TrialTable

LARGEST_VALUE = 1e30


def read_records(tables: list[TrialTable], settings: Settings) -> tuple[pd.DataFrame, list[Finding]]:
    """Return the records of all tables, and what was passed over."""
    findings: list[Finding] = []
    parts = [part for table in tables if (part := _records_of(table, settings, findings)) is not None]
    if not parts:
        raise InputError(
            f"No trial file has values for the traits in {SETTINGS_FILE} ({some_of(settings.traits) or 'none'}). "
            "Put trial files in inputs/trials, and list each trait's headers under [traits.NAME]."
        )
    records = pd.concat(parts, ignore_index=True)
    for column in ("trial_name", "location"):
        records[column] = _one_spelling(records[column], records["cycle"])
    undated = records[records["cycle"] == ""]
    if len(undated) == len(records):
        records["cycle"] = ONLY_CYCLE
    elif len(undated):
        file, trial = undated.iloc[0][["source_file", "trial_name"]]
        remedy = file_setting(file, 'cycle = "YEAR"')
        raise InputError(f"{file}: nothing says which cycle {trial} belongs to. Add a year column, or {remedy}.")
    return records, findings


def _one_spelling(labels: pd.Series, cycles: pd.Series) -> pd.Series:
    """Within a cycle, give North, NORTH and North. their commonest spelling."""
    spellings = pd.DataFrame({"cycle": cycles, "label": labels}).groupby(["cycle", "label"]).size()
    found = spellings.sort_values(ascending=False, kind="stable").index.to_frame()
    same = found["label"].str.normalize("NFKC").str.casefold().str.rstrip(".")
    commonest = found["label"].groupby([found["cycle"], same]).transform("first")
    return pd.Series(commonest.loc[pd.MultiIndex.from_arrays([cycles, labels])].to_numpy(), labels.index, "str")


def _records_of(found: TrialTable, settings: Settings, findings: list[Finding]) -> pd.DataFrame | None:
    table, file = found.table, found.table.sheet.file
    values = _trait_values(found, settings, findings)
    measured = table.cells.index.isin(values.index)
    findings += [
        Finding(
            "plot",
            line,
            "excluded",
            "no value",
            "it has no value for any trait",
            None,
            file,
            int(row),
            table.sheet.title,
        )
        for row, line in found.column("line")[~measured].items()
    ]
    if values.empty:
        return None
    plots = _plot_facts(found, table.cells.index[measured], settings)
    records = values.join(plots)
    sheet = pd.Series(table.sheet.title, index=records.index, dtype="str")
    return records.assign(source_file=file, source_sheet=sheet, source_row=records.index)


def _trait_values(found: TrialTable, settings: Settings, findings: list[Finding]) -> pd.DataFrame:
    """Return trait, value and se, indexed by row."""
    table, file = found.table, found.table.sheet.file
    stated = {
        trait_key(header): (name, {trait_key(key): factor for key, factor in trait.factors.items()})
        for name, trait in settings.traits.items()
        if trait.formula is None
        for header in [name, *trait.columns, *trait.factors]
    }
    decimal = settings.for_file(file).decimal
    if "trait" in found.roles:
        unnamed = (found.column("trait") == "") & ~is_blank(found.column("value"), found.missing)
        table.refuse(unnamed, "there is a value, but no trait. Fill in the cell.")
    parts, headers = [], dict[str, list[tuple[str, pd.Index]]]()
    for header, cells in found.measurements():
        if trait_key(header) not in stated:
            continue
        name, factors = stated[trait_key(header)]
        factor = factors.get(trait_key(header), 1.0)
        values = table.numbers(cells, name, found.missing, decimal).dropna() * factor
        table.refuse(values.abs() > LARGEST_VALUE, f"{name} is absurdly large. Correct the cell.")
        for other, rows in headers.setdefault(name, []):
            if values.index.isin(rows).any():
                raise InputError(f"{table.place()}: both {other} and {header} hold {name}. Rename one of the columns.")
        headers[name].append((header, values.index))
        se = _standard_errors(found, header, decimal).reindex(values.index) * abs(factor)
        parts.append(pd.DataFrame({"trait": name, "value": values, "se": se}))
    if "se" in found.roles and "trait" not in found.roles and len(headers) > 1:
        raise InputError(
            f"{table.place()} has one column of standard errors for several traits. "
            "Head each trait's errors with its name, as in yield_se."
        )
    known = stated.keys() | {key + "se" for key in stated}
    for header in found.likely_traits():
        if trait_key(header) not in known:
            reason = (
                f'it is not a listed trait. To read it, add [traits.{trait_name(header)}] with columns = ["{header}"]'
            )
            findings.append(Finding("column", header, "warning", "column not read", reason, source_file=file))
    return pd.concat(parts) if parts else pd.DataFrame()


def _standard_errors(found: TrialTable, header: str, decimal: str | None) -> pd.Series:
    table = found.table
    own = [at for at, other in enumerate(table.headers) if trait_key(other) == trait_key(header) + "se"]
    if not own and "se" not in found.roles:
        return pd.Series(np.nan, index=table.cells.index)
    se = table.numbers(table.cells[own[0]] if own else found.column("se"), "the standard error", found.missing, decimal)
    table.refuse(se < 0, "the standard error is negative. Correct the cell.")
    return se


def _plot_facts(found: TrialTable, rows: pd.Index, settings: Settings) -> pd.DataFrame:
    table, options = found.table, settings.for_file(found.table.sheet.file)
    path = PurePosixPath(table.sheet.file.removeprefix("inputs/trials/"))

    def text(role: str) -> pd.Series:
        return found.column(role).loc[rows]

    def label(role: str) -> pd.Series:
        """A spreadsheet turns 2021 into 2021.0 when a column has gaps."""
        cells = text(role)
        return cells.mask(is_blank(cells)).str.replace(r"^(\d+)[.,]0$", r"\1", regex=True)

    for role in ("trial", "cycle") if "trial" in found.roles else ("environment", "cycle"):
        if role in found.roles and not getattr(options, role, None):
            empty = is_blank(text(role)) if role == "cycle" else text(role) == ""
            table.refuse(empty, f"the {role} is empty. Fill it in on every row, or delete the row.")
    named_by = next((role for role in ("trial", "environment", "location") if role in found.roles), None)
    stem = re.sub(r"\.\w+(\.gz)?$", "", path.name)
    several_sheets = table.sheet.title and not re.fullmatch(r"Sheet ?1", table.sheet.title)
    own_name = f"{stem} {table.sheet.title}" if several_sheets else stem
    trial = text(named_by or "trial").replace("", own_name)
    names = pd.DataFrame({"trial": trial, "environment": text("environment")})
    if options.cycle or "cycle" not in found.roles:
        around = [table.sheet.title or "", stem, *reversed(path.parent.parts)]
        cycles = {
            key: options.cycle or cycle_in([*key, *around], settings.cycle_pattern)
            for key in set(names.itertuples(index=False))
        }
        cycle = pd.Series([cycles[key] for key in names.itertuples(index=False)], index=rows, dtype="str")
    else:
        cycle = label("cycle")
    return pd.DataFrame(
        {
            "cycle": cycle,
            "trial_name": options.trial or trial,
            "location": text("location" if "location" in found.roles else "environment"),
            "name": text("line"),
            "is_check": label("check").str.casefold().isin(CHECK_WORDS),
            **{role: label(role) for role in ("plot", "rep", "block", "time")},
            **{role: _positions(found, label(role), role) for role in ("row", "col")},
        }
    )


def _positions(found: TrialTable, cells: pd.Series, role: str) -> pd.Series:
    """Read rows or columns of the field, written as 12, R12 or a letter."""
    numbers = cells.str.extract(r"^[A-Za-z_ ]*(-?[0-9]{1,9})$")[0].astype("float64")
    letters = cells.str.upper().map({chr(ord("A") + at): at + 1.0 for at in range(26)})
    positions = numbers.fillna(letters.astype("float64"))
    found.table.refuse(
        positions.isna() & cells.notna(),
        f'the field {role} is "{{cell}}", which is not a whole number. Correct the cell, '
        f"or turn the column off with {role} = [] under [columns] in {SETTINGS_FILE}.",
        cells,
    )
    return positions.astype("Int64")
