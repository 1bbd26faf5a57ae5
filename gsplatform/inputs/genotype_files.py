"""Genotype files of any format."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from gsplatform.arrays import AnyArray, blocks
from gsplatform.errors import InputError, some_of
from gsplatform.inputs.batch import FORMATS, Batch, Hints
from gsplatform.inputs.genotype_table import read_table
from gsplatform.inputs.maps import placed_by_name
from gsplatform.inputs.plink import companion_names, read_plink
from gsplatform.inputs.settings import FileOptions
from gsplatform.inputs.text import Source, place
from gsplatform.inputs.vcf import is_vcf, read_vcf
from gsplatform.markers.consensus import consensus
from gsplatform.markers.genotypes import Genotypes, is_missing

UNREAD_SUFFIXES = {".bcf", ".pgen", ".bgen", ".ped", ".bim", ".fam", ".h5", ".rds", ".rdata", ".zip", ".parquet"}


def read_batch(source: Source, hints: Hints) -> Batch:
    """Read one file. Dosages are not yet checked against the ploidy."""
    if source.suffix in UNREAD_SUFFIXES:
        raise InputError(f"{source.name} is in a format that is not read. Genotype files can be: {FORMATS}.")
    reader = read_plink if source.suffix == ".bed" else read_vcf if is_vcf(source) else read_table
    batch = reader(source, hints).checked()
    return replace(batch, samples=replace(batch.samples, panel=placed_by_name(batch.samples.panel)))


def companions_on_disk(path: Path) -> dict[str, Source]:
    """Return the files that belong with a bed file."""
    found = {
        suffix: [name for name in names if Path(name).exists()] for suffix, names in companion_names(str(path)).items()
    }
    return {suffix: Source.at(names[0]) for suffix, names in found.items() if names}


def read_where_it_lies(path: Path, hints: Hints) -> Batch:
    """Read a file from outside any programme, and refuse dosages that the ploidy rules out."""
    batch = read_batch(Source.at(path), replace(hints, companions=companions_on_disk(path)))
    samples = batch.samples
    for sample, dosage, marker in stray_dosages(samples).dropna().itertuples():
        row = batch.sample_rows[sample] if batch.sample_rows else batch.marker_rows and batch.marker_rows[marker]
        raise InputError(
            f"{place(batch.file, row=row or None)}: the call of {samples.lines[sample]} at {samples.markers[marker]} "
            f"is {dosage:g}, outside 0 to {samples.ploidy}. Correct it, list it under `missing`, or give the `ploidy`."
        )
    return batch


def stray_dosages(samples: Genotypes) -> pd.DataFrame:
    """Return, for each sample, its first dosage outside 0 to the ploidy and the marker's position, if any."""
    strays = pd.DataFrame({"dosage": np.nan, "marker": -1}, index=range(len(samples.lines)))
    for rows in blocks(*samples.calls.shape):
        calls = samples.calls[rows]
        if _all_within(calls, samples.ploidy):
            continue
        outside = ((calls < 0) | (calls > samples.ploidy)) & ~is_missing(calls)
        found = np.flatnonzero(outside.any(axis=1))
        columns = outside[found].argmax(axis=1)
        strays.loc[found + rows.start, "dosage"] = calls[found, columns].astype(float)
        strays.loc[found + rows.start, "marker"] = columns
    return strays


def _all_within(calls: AnyArray, ploidy: int) -> bool:
    if calls.dtype != np.int8:
        return not ((calls < 0).any() or (calls > ploidy).any())
    # Without their sign, negative calls are above any ploidy.
    outside = np.count_nonzero(calls.view(np.uint8) > ploidy)
    return not outside or outside == np.count_nonzero(is_missing(calls))


def read_genotypes(
    path: str | Path,
    *,
    ploidy: int | None = None,
    missing: str | Iterable[str] = (),
    lines: Literal["rows", "columns"] | None = None,
    coding: Literal["dosage", "-1/0/1", "0/1"] | None = None,
    field: Literal["GT", "DS"] | None = None,
) -> Genotypes:
    """Read a genotype file, plain or gzipped. Samples that bear one name become their consensus.

    Ploidy, layout and coding are proved from the file unless given. `missing` lists further codes for no call.
    `field` keeps a VCF to one of GT and DS.
    """
    codes = [
        str(code) for code in (missing if isinstance(missing, Iterable) and not isinstance(missing, str) else [missing])
    ]
    batch = read_where_it_lies(Path(path), Hints(FileOptions(lines=lines, coding=coding, field=field), ploidy, codes))
    samples = batch.samples
    merged = consensus(samples, overwrite=True)
    left_out = [finding.subject for finding in batch.findings if finding.severity == "excluded"]
    if left_out:
        reasons = dict.fromkeys(finding.reason for finding in batch.findings if finding.severity == "excluded")
        warnings.warn(f"{batch.file}: left out the markers {some_of(left_out)}: {some_of(reasons)}.", stacklevel=2)
    if len(lost := samples.lines.difference(merged.genotypes.lines)):
        warnings.warn(f"{batch.file}: left out {some_of(lost)}, whose repeat samples cannot be one line.", stacklevel=2)
    return merged.genotypes
