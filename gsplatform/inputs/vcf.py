"""VCF, read as a stream. A dosage counts the ALT allele: DS where a sample has it, and otherwise GT."""

import re
from collections.abc import Iterator
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gsplatform.arrays import AnyArray
from gsplatform.errors import InputError
from gsplatform.findings import Finding
from gsplatform.inputs.batch import Batch, Hints, refuse_too_many_calls
from gsplatform.inputs.numbers import to_numbers
from gsplatform.inputs.packed_calls import packed_width, unpack
from gsplatform.inputs.text import MEGABYTE, Source, decode
from gsplatform.markers.genotypes import Genotypes, as_dosages, compact, marker_panel, transposed

CHUNK = 16 * MEGABYTE
CHUNK_FOR_EACH_SAMPLE = 1024
"""A chunk of a wide file still holds a few hundred sites, or transposing them would be slow."""
LONGEST_ROW = 200 * MEGABYTE
FIXED_COLUMNS = 9
_CALL = re.compile(rb"(?:^|\t)[/|]?([0-9](?:[/|][0-9])+)(?![^\t:])")


def is_vcf(source: Source) -> bool:
    """Tell by the content, whatever the file is called."""
    with source.open() as file:
        return file.read(20).removeprefix(b"\xef\xbb\xbf").startswith((b"##fileformat=VCF", b"#CHROM\t"))


def read_vcf(source: Source, hints: Hints) -> Batch:
    """Read the sites with two alleles, and list the others."""
    with source.open() as file:
        reader = _Reader(source.name, file, hints)
        size = min(max(CHUNK, CHUNK_FOR_EACH_SAMPLE * len(reader.samples)), LONGEST_ROW)
        for chunk in _chunks(source.name, file, size):
            reader.read(chunk)
    calls, samples = reader.calls(), pd.Index(reader.samples, dtype="str", name="line")
    ploidy = reader.ploidy or (2 if np.nanmax(calls, initial=0) <= 2 else 4)
    sites, rows, usable = _sites(source.name, reader.names), np.array(reader.rows, int), np.array(reader.usable, bool)
    findings = [
        Finding("marker", name, "excluded", "marker not read", "it has more than two alleles", None, source.name, row)
        for name, row in zip(_panel(sites[~usable]).index, rows[~usable].tolist(), strict=True)
    ]
    description = f"VCF, dosage of ALT from {'DS, or else GT' if reader.has_dosages else 'GT'}"
    genotypes = Genotypes(samples, _panel(sites[usable]), calls, ploidy)
    return Batch(source.name, genotypes, description, marker_rows=rows[usable].tolist(), findings=findings)


def _chunks(name: str, file: IO[bytes], size: int) -> Iterator[AnyArray]:
    """Yield whole rows, many at a time. Each chunk overwrites the one before."""
    buffer = np.empty(size + LONGEST_ROW, np.uint8)
    while filled := file.readinto(buffer[:size].data):  # type: ignore[attr-defined]
        rest = np.frombuffer(_row(name, file), np.uint8)
        buffer[filled : filled + len(rest)] = rest
        yield buffer[: filled + len(rest)]


def _row(name: str, file: IO[bytes]) -> bytes:
    if len(row := file.readline(LONGEST_ROW)) == LONGEST_ROW:
        raise InputError(f"{name} has a row longer than the limit of {LONGEST_ROW // MEGABYTE} MB. Is it a VCF?")
    return row


class _Reader:
    def __init__(self, name: str, file: IO[bytes], hints: Hints) -> None:
        self.name, self.ploidy, self.field = name, hints.ploidy, hints.options.field
        self.names = bytearray()
        self.rows: list[int] = []
        self.usable: list[bool] = []
        self.parts: list[AnyArray] = []
        """The chunks' calls, a row for each site. Those of unsigned bytes are packed."""
        self.has_dosages, self.row = False, 1
        while (row := _row(name, file).removeprefix(b"\xef\xbb\xbf")).startswith(b"##") or row.isspace():
            self.row += 1
        header = decode(row, name).rstrip("\r\n\t ").split("\t")
        if header[0] != "#CHROM" or len(header) <= FIXED_COLUMNS:
            raise InputError(f"{name}, row {self.row}: a #CHROM header with samples, separated by tabs, belongs here.")
        self.samples = [sample.strip() for sample in header[FIXED_COLUMNS:]]

    def read(self, chunk: AnyArray) -> None:
        """Take in a chunk's sites and calls."""
        from gsplatform.inputs import vcf_calls

        sites, rows = self._split(chunk)
        refuse_too_many_calls(self.name, len(self.samples), len(sites) + sum(map(len, self.parts)))
        if not len(sites):
            return
        if self.ploidy is None:
            found = (call for start, end, *_ in sites if (call := _CALL.search(chunk[start:end].tobytes())))
            self.ploidy = next(((len(call[1]) + 1) // 2 for call in found), None)
        calls, fractional = np.empty((len(sites), len(self.samples)), np.int8), bool((sites[:, 3] >= 0).any())
        dosages = np.full((len(sites), len(self.samples) * fractional), np.nan, np.float32)
        faults = vcf_calls.read_sites(chunk, sites, self.ploidy or 2, calls, dosages)
        for site in np.flatnonzero(faults[:, 0])[:1]:
            fault, sample = faults[site]
            cells = chunk[sites[site, 0] : sites[site, 1]].tobytes().decode(errors="replace").split("\t")
            where = f"{self.name}, row {rows[site]}"
            if fault == vcf_calls.WRONG_COUNT:
                raise InputError(f"{where} has {len(cells):,} samples, not {len(self.samples):,}. Was it cut short?")
            problem = (
                "which is not a call of this site's alleles"
                if fault == vcf_calls.NOT_A_CALL
                else f"but the ploidy is {self.ploidy}"
            )
            raise InputError(
                f'{where}: {self.samples[sample]} has "{cells[sample][:40]}", {problem}. Correct one of them.'
            )
        self.has_dosages |= fractional
        if fractional:
            calls = compact(np.where(np.isnan(dosages), as_dosages(calls), dosages))
        elif self.ploidy == 2:
            calls = vcf_calls.pack(calls, packed_width(len(self.samples)))
        self.parts.append(calls)

    def _split(self, chunk: AnyArray) -> tuple[AnyArray, AnyArray]:
        """Note each site. Return the spans of those with two alleles, as `read_sites` takes them, and their rows."""
        from gsplatform.inputs import vcf_calls

        names = np.empty_like(chunk)
        table, length, count = vcf_calls.split_rows(chunk, names)
        spans, kinds, rows = table[:, :4], table[:, 4], self.row + table[:, 5]
        if self.field:
            spans[:, 3 if self.field == "GT" else 2] = -1
        usable, cut = kinds == vcf_calls.SITE, kinds == vcf_calls.NO_SAMPLES
        for at in np.flatnonzero(cut | (usable & (spans[:, 2:] < 0).all(axis=1))):
            where = f"{self.name}, row {rows[at]}"
            if cut[at]:
                raise InputError(f"{where} has no sample columns. Was the file cut short?")
            raise InputError(f"{where}: FORMAT has no {self.field or 'GT or DS'}. Call genotypes first.")
        self.row += count
        self.names += names[:length].data
        self.rows += rows.tolist()
        self.usable += usable.tolist()
        return spans[usable], rows[usable]

    def calls(self) -> AnyArray:
        """Hand over all calls, samples by sites."""
        whole, end = all(part.dtype != np.float32 for part in self.parts), sum(map(len, self.parts))
        calls = np.empty((len(self.samples), end), np.int8 if whole else np.float32)
        while self.parts:
            part = self.parts.pop()
            target, end = calls[:, end - len(part) : end], end - len(part)
            if part.dtype != np.uint8:
                target[:] = transposed(part if whole else as_dosages(part))
            elif whole:
                unpack(part, target)
            else:
                unpack(part, unpacked := np.empty(target.shape, np.int8))
                target[:] = as_dosages(unpacked)
        return calls


def _sites(name: str, names: bytearray) -> pd.DataFrame:
    columns = ["CHROM", "POS", "ID", "REF", "ALT"]
    cells = pc.split_pattern(pa.array([decode(bytes(names), name)], pa.large_string()), "\t").flatten()[:-1]
    return pd.DataFrame(
        {
            column: pd.Series(cells.take(np.arange(at, len(cells), len(columns))), dtype="str")
            for at, column in enumerate(columns)
        }
    )


def _panel(sites: pd.DataFrame) -> pd.DataFrame:
    names = sites["ID"].mask(sites["ID"].isin([".", ""]), sites["CHROM"] + "_" + sites["POS"])
    # A site that was split by allele is two markers.
    if (split := names.duplicated(keep=False)).any():
        names = names.mask(split, names + "_" + sites["REF"] + "_" + sites["ALT"])
    return marker_panel(
        names,
        chromosome=sites["CHROM"].array,
        position=to_numbers(sites["POS"]).to_numpy(),
        counted=sites["ALT"].str.upper().replace(".", "").array,
        other=sites["REF"].str.upper().array,
    )
