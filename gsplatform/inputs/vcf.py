"""VCF, read as a stream. A dosage counts the ALT allele: DS where a sample has it, and otherwise GT."""

import re
from collections.abc import Iterator
from functools import cache
from typing import IO

import numpy as np
import pandas as pd

from gsplatform.arrays import AnyArray
from gsplatform.errors import InputError
from gsplatform.findings import Finding
from gsplatform.inputs.batch import Batch, Hints, refuse_too_many_calls
from gsplatform.inputs.numbers import to_numbers
from gsplatform.inputs.text import MEGABYTE, Source, decode
from gsplatform.markers.genotypes import Genotypes, as_dosages, compact, marker_panel, stack, transposed

CHUNK = 16 * MEGABYTE
LONGEST_ROW = 200 * MEGABYTE
FIXED_COLUMNS = 9
_FIXED = re.compile(rb"([^\t\n]*)\t([^\t\n]*)\t([^\t\n]*)\t([^\t\n]*)\t([^\t\n]*)\t(?:[^\t\n]*\t){3}([^\t\n]*)\t")
_CALL = re.compile(rb"(?:^|\t)[/|]?([0-9](?:[/|][0-9])+)(?![^\t:])")
Site = tuple[int, bytes, bytes, bytes, bytes, bytes]
"""Row, CHROM, POS, ID, REF and ALT."""


def is_vcf(source: Source) -> bool:
    """Tell by the content, whatever the file is called."""
    with source.open() as file:
        return file.read(20).removeprefix(b"\xef\xbb\xbf").startswith((b"##fileformat=VCF", b"#CHROM\t"))


def read_vcf(source: Source, hints: Hints) -> Batch:
    """Read the sites with two alleles, and list the others."""
    with source.open() as file:
        reader = _Reader(source.name, file, hints)
        parts = [part for chunk in _chunks(source.name, file) if (part := reader.read(chunk)) is not None]
    samples = pd.Index(reader.samples, dtype="str", name="line")
    calls = transposed(stack(parts)) if parts else np.zeros((len(samples), 0), np.int8)
    ploidy = reader.ploidy or (2 if np.nanmax(calls, initial=0) <= 2 else 4)
    genotypes = Genotypes(samples, _panel(source.name, reader.sites), calls, ploidy)
    others = zip(_panel(source.name, reader.multi_allelic).index, reader.multi_allelic, strict=True)
    findings = [
        Finding(
            "marker", name, "excluded", "marker not read", "it has more than two alleles", None, source.name, site[0]
        )
        for name, site in others
    ]
    description = f"VCF, dosage of ALT from {'DS, or else GT' if reader.has_dosages else 'GT'}"
    return Batch(source.name, genotypes, description, marker_rows=[site[0] for site in reader.sites], findings=findings)


def _chunks(name: str, file: IO[bytes]) -> Iterator[bytes]:
    """Yield whole rows, many at a time."""
    while chunk := file.read(CHUNK):
        yield chunk + _row(name, file)


def _row(name: str, file: IO[bytes]) -> bytes:
    if len(row := file.readline(LONGEST_ROW)) == LONGEST_ROW:
        raise InputError(f"{name} has a row longer than the limit of {LONGEST_ROW // MEGABYTE} MB. Is it a VCF?")
    return row


class _Reader:
    def __init__(self, name: str, file: IO[bytes], hints: Hints) -> None:
        self.name, self.ploidy, self.field = name, hints.ploidy, hints.options.field
        self.sites: list[Site] = []
        self.multi_allelic: list[Site] = []
        self.has_dosages, self.row = False, 1
        while (row := _row(name, file).removeprefix(b"\xef\xbb\xbf")).startswith(b"##") or row.isspace():
            self.row += 1
        header = decode(row, name).rstrip("\r\n\t ").split("\t")
        if header[0] != "#CHROM" or len(header) <= FIXED_COLUMNS:
            raise InputError(f"{name}, row {self.row}: a #CHROM header with samples, separated by tabs, belongs here.")
        self.samples = [sample.strip() for sample in header[FIXED_COLUMNS:]]

    def read(self, chunk: bytes) -> AnyArray | None:
        """Return the chunk's calls, sites by samples."""
        from gsplatform.inputs import vcf_calls

        spans = list(self._spans(chunk))
        refuse_too_many_calls(self.name, len(self.samples), len(self.sites))
        if not spans:
            return None
        if self.ploidy is None:
            found = (call for start, end, *_ in spans if (call := _CALL.search(chunk[start:end])))
            self.ploidy = next(((len(call[1]) + 1) // 2 for call in found), None)
        sites = np.array(spans)
        calls, fractional = np.empty((len(sites), len(self.samples)), np.int8), bool((sites[:, 3] >= 0).any())
        dosages = np.full((len(sites), len(self.samples) * fractional), np.nan, np.float32)
        faults = vcf_calls.read_sites(np.frombuffer(chunk, np.uint8), sites, self.ploidy or 2, calls, dosages)
        for site in np.flatnonzero(faults[:, 0])[:1]:
            fault, sample = faults[site]
            cells = chunk[sites[site, 0] : sites[site, 1]].decode(errors="replace").split("\t")
            where = f"{self.name}, row {self.sites[site - len(sites)][0]}"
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
        return compact(np.where(np.isnan(dosages), as_dosages(calls), dosages)) if fractional else calls

    def _spans(self, chunk: bytes) -> Iterator[tuple[int, int, int, int]]:
        """Note each site, and yield where its samples start and end and where GT and DS are in a cell."""
        start = 0
        while start < len(chunk):
            self.row += 1
            end = following = found if (found := chunk.find(b"\n", start)) >= 0 else len(chunk)
            while end > start and chunk[end - 1] in b"\r\t ":
                end -= 1
            if end > start:
                if (fixed := _FIXED.match(chunk, start, end)) is None:
                    raise InputError(f"{self.name}, row {self.row} has no sample columns. Was the file cut short?")
                site = (self.row, fixed[1], fixed[2], fixed[3], fixed[4], fixed[5])
                if b"," in fixed[5]:
                    self.multi_allelic.append(site)
                elif max(places := _places(fixed[6], self.field)) < 0:
                    raise InputError(
                        f"{self.name}, row {self.row}: FORMAT has no {self.field or 'GT or DS'}. Call genotypes first."
                    )
                else:
                    self.sites.append(site)
                    yield fixed.end(), end, *places
            start = following + 1


@cache
def _places(layout: bytes, only: str | None) -> tuple[int, int]:
    keys = layout.decode(errors="replace").split(":")
    genotype, dosage = (keys.index(key) if key in keys and only in (None, key) else -1 for key in ("GT", "DS"))
    return genotype, dosage


def _panel(name: str, sites: list[Site]) -> pd.DataFrame:
    if not sites:
        return marker_panel([])
    chromosome, position, given, reference, alternative = (
        pd.Series(decode(b"\n".join(column), name).split("\n"), dtype="str")
        for column in list(zip(*sites, strict=True))[1:]
    )
    names = given.mask(given.isin([".", ""]), chromosome + "_" + position)
    # A site that was split by allele is two markers.
    names = names.mask(names.duplicated(keep=False), names + "_" + reference + "_" + alternative)
    return marker_panel(
        names,
        chromosome=chromosome.to_numpy(),
        position=to_numbers(position).to_numpy(),
        counted=alternative.str.upper().replace(".", "").to_numpy(),
        other=reference.str.upper().to_numpy(),
    )
