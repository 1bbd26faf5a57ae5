"""PLINK's bed, bim and fam. A dosage counts the first allele of the bim file, which PLINK 2 takes from ALT."""

import shutil
import tempfile
from pathlib import Path

import pandas as pd

from gsplatform.errors import InputError
from gsplatform.inputs.batch import Batch, Hints, refuse_too_many_calls
from gsplatform.inputs.numbers import to_numbers
from gsplatform.inputs.text import Source, read_text
from gsplatform.markers.genotypes import Genotypes, marker_panel

COMPANIONS = (".bim", ".fam")
MAGIC = b"\x6c\x1b\x01"
COLUMNS = 6


def companion_names(name: str) -> dict[str, list[str]]:
    """Return what the bim and fam of a bed file can be called; nothing for any other file."""
    plain = name.removesuffix(".gz")
    return {
        each: [plain[:-4] + each, f"{plain[:-4]}{each}.gz"] for each in COMPANIONS if plain.lower().endswith(".bed")
    }


def read_plink(source: Source, hints: Hints) -> Batch:
    """Read a bed file with its companions."""
    from bed_reader import open_bed

    if absent := [suffix for suffix in COMPANIONS if suffix not in hints.companions]:
        raise InputError(f"{source.name} needs its {' and '.join(absent)} file beside it, under the same name.")
    if hints.ploidy not in (None, 2):
        raise InputError(f"{source.name} is diploid, as all PLINK files are, but the ploidy is {hints.ploidy}.")
    markers, samples = (_columns(hints.companions[suffix]) for suffix in COMPANIONS)
    refuse_too_many_calls(source.name, len(samples), len(markers))
    with source.open() as file, tempfile.TemporaryDirectory() as folder:
        if (magic := file.read(len(MAGIC))) != MAGIC:
            raise InputError(f"{source.name} is not a PLINK bed file. Write it again with plink2 --make-bed.")
        path = source.path
        if source.name.endswith(".gz"):
            with (path := Path(folder, "calls.bed")).open("wb") as copy:
                copy.write(magic)
                shutil.copyfileobj(file, copy)
        if path.stat().st_size != len(MAGIC) + len(markers) * -(-len(samples) // 4) or markers.empty or samples.empty:
            raise InputError(
                f"{source.name} does not hold the {len(samples):,} samples and {len(markers):,} markers of its fam "
                "and bim. One of the three is cut short, or from another set."
            )
        calls = open_bed(path, len(samples), len(markers)).read(dtype="int8", order="C")
    alleles = markers[[4, 5]].replace(["0", "."], "")
    # Labels such as 1 and 2, or A and B, say nothing about the bases that another file names.
    if alleles.isin(["1", "2", "B"]).any(axis=None):
        alleles[:] = ""
    panel = marker_panel(
        markers[1].mask(markers[1] == ".", markers[0] + "_" + markers[3]),
        chromosome=markers[0].replace("0", "").to_numpy(),
        position=to_numbers(markers[3]).to_numpy(),
        counted=alleles[4].to_numpy(),
        other=alleles[5].to_numpy(),
    )
    lines = pd.Index(samples[1], name="line")
    return Batch(source.name, Genotypes(lines, panel, calls), "PLINK, dosage of the first allele")


def _columns(source: Source) -> pd.DataFrame:
    rows = {number: line.split() for number, line in enumerate(read_text(source).splitlines(), 1) if line.strip()}
    for number, row in rows.items():
        if len(row) != COLUMNS:
            raise InputError(
                f"{source.name}, row {number} has {len(row)} cells, not {COLUMNS}. No name can hold a space."
            )
    return pd.DataFrame(rows.values(), columns=range(COLUMNS), dtype="str")
