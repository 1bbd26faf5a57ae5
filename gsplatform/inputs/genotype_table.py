"""Tables of dosages or letters, with lines as rows or as columns. HapMap and most lab reports are such tables."""

import csv
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gsplatform.arrays import AnyArray
from gsplatform.errors import InputError, some_of
from gsplatform.inputs import call_codes
from gsplatform.inputs.batch import FORMATS, Batch, Hints
from gsplatform.inputs.call_codes import Vocabulary
from gsplatform.inputs.call_grid import UNIT, CallGrid, cells_of, described_first, read_grid, unify
from gsplatform.inputs.headers import CENTIMORGANS, CHROMOSOME, MARKER, POSITION, USUAL, find_column, plain
from gsplatform.inputs.numbers import is_blank, to_numbers
from gsplatform.inputs.settings import SETTINGS_FILE, file_setting
from gsplatform.inputs.table import MOST_TITLE_ROWS, filled
from gsplatform.inputs.text import MEGABYTE, WORKBOOK_SUFFIXES, Source, find_separator, read_sheets, read_text
from gsplatform.markers.genotypes import Genotypes, marker_panel, transposed

LARGEST_TEXT = 2_000 * MEGABYTE
SAMPLE = [*USUAL["line"], "sample", "sampleid", "samplename", "samplenamelabid", "accessionmarker", "individual"]
ALLELES = ["alleles", "allele"]
MARKER_FACTS = {
    *CHROMOSOME, *POSITION, *CENTIMORGANS, *ALLELES, "ref", "alt", "strand", "assembly", "center", "protlsid",
    "assaylsid", "panel", "panellsid", "qccode", "avgcountref", "avgcountsnp",
}  # fmt: skip
SAMPLE_FACTS = {"plate", "platename", "well", "batch", "status", "family", "cohort", "pedigree"}
ROW_NUMBERS = {"", "x", "no", "number", "index", "unnamed0"}
NOTES = {"note", "notes", "comment", "comments", "remark", "remarks"}
OTHER_REPORTS = {
    "DArTseq or SilicoDArT report": "AlleleSequence",
    "KASP report in long form": "KBiosciences",
    "GenomeStudio report in long form": "Allele1 - ",
}


class UnknownLayoutError(InputError):
    """Nothing shows whether lines are rows or columns. The names in other files still might."""


@dataclass(frozen=True, eq=False)
class _Table:
    file: str
    leading_headers: list[str]
    column_names: pd.Index
    row_names: pd.Index
    row_numbers: list[int]
    grid: CallGrid

    def fact(self, headers: list[str]) -> pd.Series:
        at = find_column(self.leading_headers, headers)
        return pd.Series(["" if at is None else row[at] for row in self.grid.leading], dtype="str")

    def refuse(self, bad_texts: AnyArray, problem: str) -> None:
        if bad_texts.any():
            row, column = np.unravel_index(bad_texts[self.grid.codes].argmax(), self.grid.codes.shape)
            raise InputError(
                f"{self.file}, row {self.row_numbers[row]}: the call of {self.row_names[row]} at "
                f'{self.column_names[column]} is "{self.grid.texts[self.grid.codes[row, column]][:40]}", {problem}'
            )


def read_table(source: Source, hints: Hints) -> Batch:
    """Read a table, proving its coding and layout from the whole of it."""
    table = _split(source.name, _rows(source))
    vocabulary = Vocabulary.of(table.grid.texts, table.grid.codes, hints.missing)
    unknown = (
        f"which is not a genotype.\nCorrect it, or list it under `missing` in {SETTINGS_FILE}. "
        f"Genotype files can be: {FORMATS}."
    )
    if vocabulary.is_numeric:
        table.refuse(np.isnan(vocabulary.numbers) & ~vocabulary.blank, unknown)
        coding = hints.options.coding or call_codes.prove_coding(vocabulary)
        ploidy = hints.ploidy or call_codes.prove_ploidy(vocabulary, coding)
        dosages = call_codes.dosage_of_texts(vocabulary, coding, ploidy)
        in_rows = _lines_in_rows(table, hints, None, np.where(vocabulary.blank, np.nan, np.clip(dosages, 0, ploidy)))
        calls = dosages[table.grid.codes if in_rows else transposed(table.grid.codes)]
        # Which of the declared alleles a number counts differs between programs, so none is assumed.
        markers = pd.DataFrame({"counted": "", "other": "", "problem": None}, index=range(calls.shape[1]))
    else:
        parsed = call_codes.alleles_of_texts(vocabulary)
        table.refuse(np.array([held is None for held in parsed]), unknown)
        alleles, coding = [held or () for held in parsed], "letters"
        lengths = np.array([len(held) for held in alleles])
        ploidy = hints.ploidy or max(2, int(np.bincount(lengths, vocabulary.counts * (lengths > 1)).argmax()))
        table.refuse((lengths > 1) & (lengths != ploidy), f"but the ploidy is {ploidy}. Correct the call or `ploidy`.")
        in_rows = _lines_in_rows(table, hints, alleles, None)
        codes = table.grid.codes if in_rows else transposed(table.grid.codes)
        declared = [""] * codes.shape[1] if in_rows else table.fact(ALLELES).tolist()
        calls, markers = call_codes.letter_dosages(codes, alleles, declared, ploidy)
    known = {name: markers[name].to_numpy() for name in ("counted", "other")}
    if not in_rows:
        chromosome = table.fact(CHROMOSOME)
        known["chromosome"] = chromosome.mask(is_blank(chromosome), "").to_numpy()
        known["position"] = to_numbers(table.fact(POSITION + CENTIMORGANS)).to_numpy()
    lines, names = (table.row_names, table.column_names) if in_rows else (table.column_names, table.row_names)
    description = f"{'dosages' if coding == 'dosage' else coding}, lines as {'rows' if in_rows else 'columns'}"
    if len(table.leading_headers) > 1:
        description += f" (no calls in {some_of(filter(None, table.leading_headers), 12)})"
    return Batch(
        source.name,
        Genotypes(lines.rename("line"), marker_panel(names, **known), calls, ploidy),
        description,
        sample_rows=table.row_numbers if in_rows else None,
        marker_rows=None if in_rows else table.row_numbers,
        coding=coding,
    ).without_markers(markers["problem"])


def _rows(source: Source) -> dict[int, str]:
    """Return the rows that are neither empty nor comments, unified, by their numbers."""
    if source.suffix in WORKBOOK_SUFFIXES:
        sheets = [sheet for sheet in read_sheets(source) if any(map(any, sheet.rows))]
        if len(sheets) > 1:
            raise InputError(f"{source.name} has {len(sheets)} sheets. Save the calls alone, as CSV.")
        lines, separator = [UNIT.join(row) for sheet in sheets for row in sheet.rows], UNIT
    else:
        text = read_text(source, LARGEST_TEXT)
        for kind, sign in OTHER_REPORTS.items():
            if sign in text[:MEGABYTE]:
                raise InputError(f"{source.name} is a {kind}, which is not read. Genotype files can be: {FORMATS}.")
        lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n") if "\r" in text else text.split("\n")
        separator = find_separator(lines)
    try:
        rows = {number: unify(line, separator) for number, line in enumerate(lines, 1)}
    except csv.Error:
        raise InputError(f"{source.name} has a quotation mark that is not closed. Correct it.") from None
    return {number: row for number, row in rows.items() if row.strip(UNIT + " ") and not row.startswith("# ")}


def _split(file: str, rows: dict[int, str]) -> _Table:
    numbers = list(rows)
    top = [cells_of(rows[number]) for number in numbers[:MOST_TITLE_ROWS]]
    breadth = max(map(filled, top), default=0)
    start = next((at + 1 for at, row in enumerate(top) if row[0] == "[Data]"), 0)
    broad = (
        at for at, row in enumerate(top) if at >= start and filled(row) >= breadth - 2 and filled(row) > breadth / 2
    )
    at = next((at for at in broad if top[at][0] != "*"), len(top))
    if breadth < 2 or at + 1 >= len(top):
        raise InputError(f"{file} has no table of calls under a header. Genotype files can be: {FORMATS}.")
    header, first = top[at], top[at + 1]
    if at and top[at - 1][0] == "*":
        # DArT heads its columns with lab numbers, and gives the customer's names in the row above.
        header = [own if above == "*" else above for own, above in zip(header, top[at - 1], strict=False)]
    # R writes row names with no header cell above them.
    if (
        len(first) == len(header) + 1
        and all(len(row) == len(first) for row in top[at + 1 :])
        and any(row[-1] for row in top[at + 1 :])
    ):
        header = ["", *header]
    while not header[-1]:
        header = header[:-1]
    described = _described_columns(header)
    leading = len(described)
    if leading == len(header):
        raise InputError(f"{file} has no columns of calls. Genotype files can be: {FORMATS}.")
    header_row, numbers = numbers[at], numbers[at + 1 :]
    grid = read_grid(file, [rows[number] for number in numbers], numbers, described=described, width=len(header))
    header = described_first(header, described)
    columns = pd.Index(header[leading:], dtype="str")
    if columns.isin(grid.texts).mean() > 0.5 and columns.has_duplicates:
        raise InputError(
            f"{file}, row {header_row} holds calls, and no header above it fits. Name the markers or lines."
        )
    name_at = find_column(header[:leading], [*MARKER, *SAMPLE]) or 0
    names = [row[name_at] for row in grid.leading]
    if plain(header[name_at]) == "samplenamelabid":
        names = [re.sub(r"\.[^.]*$", "", name) for name in names]
    return _Table(file, header[:leading], columns, pd.Index(names, dtype="str"), numbers, grid)


def _described_columns(header: list[str]) -> list[int]:
    """Return the columns that hold no calls. They come first, unless the column of names itself does not."""
    names, plain_header = {*SAMPLE, *MARKER}, [plain(each) for each in header]
    described = names | MARKER_FACTS | SAMPLE_FACTS | NOTES
    leading = next((at for at, each in enumerate(plain_header) if at and each not in described), len(header))
    if plain_header[0] not in ROW_NUMBERS | names and not names.isdisjoint(plain_header):
        return [at for at, each in enumerate(plain_header) if each in described]
    return [at for at, each in enumerate(plain_header) if at < leading or each in NOTES]


def _lines_in_rows(
    table: _Table, hints: Hints, alleles: list[tuple[str, ...]] | None, dosages: AnyArray | None
) -> bool:
    """Take the first evidence that decides, from the strongest down."""
    if hints.options.lines:
        return hints.options.lines == "rows"
    headers = set(map(plain, table.leading_headers))
    if headers & MARKER_FACTS:
        return False
    in_rows = table.row_names.isin(hints.lines).sum() + table.column_names.isin(hints.markers).sum()
    in_columns = table.column_names.isin(hints.lines).sum() + table.row_names.isin(hints.markers).sum()
    if max(in_rows, in_columns) > 10 * min(in_rows, in_columns):
        return bool(in_rows > in_columns)
    if alleles is not None:
        names = sorted({allele for held in alleles for allele in held})
        by_column, by_row = (
            (call_codes.allele_presence(codes, alleles, names).sum(axis=1) > 2).mean()
            for codes in (table.grid.codes, table.grid.codes.T)
        )
        if abs(by_row - by_column) > 0.5:
            return bool(by_row > by_column)
        dosages = np.array([held.count(names[-1]) / len(held) if held else np.nan for held in alleles])
    if headers & (set(SAMPLE) - {"id", "name"}):
        return True
    assert dosages is not None
    columns, rows = _spread_of_means(table.grid.codes, dosages)
    # Markers differ in allele frequency far more than lines differ in mean dosage.
    if max(columns, rows) > max(0.15, 5 * min(columns, rows)) and min(table.grid.codes.shape) >= 20:
        return columns > rows
    if headers & set(MARKER):
        return False
    remedy = file_setting(table.file, 'lines = "rows" or lines = "columns"')
    raise UnknownLayoutError(
        f"{table.file}: nothing shows whether its rows ({table.row_names[0]}, ...) or its columns "
        f"({table.column_names[0]}, ...) are the lines. Head the first column `line` or `marker`, or {remedy}."
    )


def _spread_of_means(codes: AnyArray, dosages: AnyArray) -> tuple[float, float]:
    """Return the shares of the calls' variance that lie between columns, and between rows."""
    steps = [max(1, size // 1000) for size in codes.shape]
    sample = pd.DataFrame(dosages[codes[:: steps[0], :: steps[1]]].astype(float))
    total = float(np.nan_to_num(sample.stack().var())) or 1.0
    return sample.mean(axis=0).var() / total, sample.mean(axis=1).var() / total
