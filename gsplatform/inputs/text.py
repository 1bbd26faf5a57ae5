"""From a user's file to text, or to rows of cells."""

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self, cast

from isal import igzip, isal_zlib

from gsplatform.errors import InputError

MEGABYTE = 1_000_000
LARGEST_TABLE = 250 * MEGABYTE
MOST_SHEET_CELLS = 30_000_000
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
SEPARATORS = [",", ";", "\t", "|", " "]


@dataclass(frozen=True)
class Source:
    """A file's content, and the name by which its owner knows it."""

    path: Path
    name: str

    @classmethod
    def at(cls, path: str | Path) -> Self:
        """Return a file that is read where it lies."""
        return cls(Path(path), str(path))

    @property
    def suffix(self) -> str:
        """The extension in lower case, less any `.gz`."""
        return Path(self.name.lower().removesuffix(".gz")).suffix

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Open the content, unzipped."""
        try:
            with self.path.open("rb") as file:
                zipped = file.peek(2)[:2] == b"\x1f\x8b"
                yield cast(IO[bytes], igzip.open(file)) if zipped else file  # type: ignore[no-untyped-call]
        except (EOFError, isal_zlib.error, igzip.BadGzipFile):  # type: ignore[misc]
            raise InputError(f"{self.name} is cut short or damaged. Copy or download it again.") from None
        except OSError as error:
            raise InputError(f"{self.name} cannot be read: {error.strerror}.") from None


@dataclass(frozen=True)
class Sheet:
    """Rows of cells, as typed. Row numbers are those that a spreadsheet shows."""

    file: str
    title: str | None
    rows: list[list[str]]
    separator: str = ""


def place(file: str, sheet: str | None = None, row: int | None = None) -> str:
    """Say where something is, for a message."""
    return file + (f", sheet {sheet}" if isinstance(sheet, str) else "") + (f", row {row}" if row else "")


def read_bytes(source: Source, limit: int) -> bytes:
    """Return the unzipped content, unless it is larger than the limit."""
    with source.open() as file:
        chunks, size = [], 0
        while source.path.stat().st_size <= limit and size <= limit:
            chunks.append(file.read(16 * MEGABYTE))
            size += len(chunks[-1])
            if not chunks[-1]:
                return b"".join(chunks)
    raise InputError(
        f"{source.name} holds more than the limit of {limit // MEGABYTE:,} MB. Split it into several files."
    )


def decode(content: bytes, name: str) -> str:
    """Decode text saved as UTF-8, UTF-16 or Windows-1252."""
    from charset_normalizer import from_bytes

    match = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if match is None or "\0" in (text := str(match)):
        raise InputError(f"{name} is not a text file. Save it as CSV, in UTF-8.")
    return text


def read_text(source: Source, limit: int = LARGEST_TABLE) -> str:
    """Return a file's text."""
    return decode(read_bytes(source, limit), source.name)


def find_separator(lines: list[str]) -> str:
    """Return what separates the cells, judged by the starts of the first lines."""
    from clevercsv import Detector

    sample = "\n".join(line[:400].replace('"', "") for line in [line for line in lines[:200] if line.strip()][:40])
    dialect = Detector().detect(sample, delimiters=SEPARATORS) if sample else None
    return (dialect and dialect.delimiter) or ","


def read_sheets(source: Source) -> list[Sheet]:
    """Read a workbook's sheets, or a text file as one sheet."""
    if source.suffix in WORKBOOK_SUFFIXES:
        return _read_workbook(source)
    lines = io.StringIO(read_text(source), newline=None).readlines()
    separator = find_separator([line.rstrip("\n") for line in lines[:200]])
    if separator == " ":
        lines = [line.strip(" \n") + "\n" for line in lines]
    rows: list[list[str]] = []
    try:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        rows.extend([cell.strip() for cell in row] for row in reader)
    except csv.Error:
        where = place(source.name, row=len(rows) + 1)
        raise InputError(f"{where}: a quotation mark is not closed, or text follows it. Correct the cell.") from None
    return [Sheet(source.name, None, rows, separator)]


def _read_workbook(source: Source) -> list[Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook

    sheets = []
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(source, LARGEST_TABLE)))
        for title in book.sheet_names:
            sheet = book.get_sheet_by_name(title, load_merged_cells=False)
            if (sheet.total_height + 1) * (sheet.total_width + 1) > MOST_SHEET_CELLS:
                where = place(source.name, title)
                raise InputError(f"{where} spans more than the limit of {MOST_SHEET_CELLS:,} cells. Save it as CSV.")
            rows = [[_as_typed(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
            sheets.append(Sheet(source.name, title, rows))
    except CalamineError as error:
        raise InputError(f"{source.name} cannot be opened as a workbook ({error}). Save it again as .xlsx.") from None
    return sheets


def _as_typed(cell: object) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell).strip()
