"""PLINK's bed, bim and fam. A dosage counts the first allele of the bim file, which PLINK 2 takes from ALT."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gsplatform.arrays import AnyArray, blocks
from gsplatform.errors import InputError
from gsplatform.inputs.batch import Batch, Hints, refuse_too_many_calls
from gsplatform.inputs.numbers import to_numbers
from gsplatform.inputs.packed_calls import packed_width, unpack
from gsplatform.inputs.text import Source, read_text
from gsplatform.markers.genotypes import Genotypes, marker_panel

COMPANIONS = (".bim", ".fam")
MAGIC = b"\x6c\x1b\x01"
COLUMNS = 6
MARKERS_AT_ONCE = 1024


def companion_names(name: str) -> dict[str, list[str]]:
    """Return what the bim and fam of a bed file can be called; nothing for any other file."""
    plain = name.removesuffix(".gz")
    return {
        each: [plain[:-4] + each, f"{plain[:-4]}{each}.gz"] for each in COMPANIONS if plain.lower().endswith(".bed")
    }


def read_plink(source: Source, hints: Hints) -> Batch:
    """Read a bed file with its companions."""
    if absent := [suffix for suffix in COMPANIONS if suffix not in hints.companions]:
        raise InputError(f"{source.name} needs its {' and '.join(absent)} file beside it, under the same name.")
    if hints.ploidy not in (None, 2):
        raise InputError(f"{source.name} is diploid, as all PLINK files are, but the ploidy is {hints.ploidy}.")
    markers, samples = (_columns(hints.companions[suffix]) for suffix in COMPANIONS)
    refuse_too_many_calls(source.name, len(samples), len(markers))
    calls = _calls(source, len(samples), len(markers))
    alleles = markers[[4, 5]].replace(["0", "."], "")
    # Labels such as 1 and 2, or A and B, say nothing about the bases that another file names.
    if alleles.isin(["1", "2", "B"]).any(axis=None):
        alleles[:] = ""
    unnamed = markers[1] == "."
    panel = marker_panel(
        markers[1].mask(unnamed, markers[0] + "_" + markers[3]) if unnamed.any() else markers[1],
        chromosome=markers[0].replace("0", "").array,
        position=to_numbers(markers[3]).to_numpy(),
        counted=alleles[4].array,
        other=alleles[5].array,
    )
    lines = pd.Index(samples[1], name="line")
    return Batch(source.name, Genotypes(lines, panel, calls), "PLINK, dosage of the first allele")


def _calls(source: Source, samples: int, markers: int) -> AnyArray:
    mismatch = InputError(
        f"{source.name} does not hold the {samples:,} samples and {markers:,} markers of its fam "
        "and bim. One of the three is cut short, or from another set."
    )
    calls, width = np.empty((samples, markers), np.int8), packed_width(samples)
    with source.open() as file:
        if file.read(len(MAGIC)) != MAGIC:
            raise InputError(f"{source.name} is not a PLINK bed file. Write it again with plink2 --make-bed.")
        for columns in blocks(markers, 1, MARKERS_AT_ONCE):
            size = (columns.stop - columns.start) * width
            if not size or len(packed := file.read(size)) < size:
                raise mismatch
            unpack(np.frombuffer(packed, np.uint8).reshape(-1, width), calls[:, columns])
        if file.read(1) or not markers:
            raise mismatch
    return calls


def _columns(source: Source) -> pd.DataFrame:
    rows = pc.utf8_trim_whitespace(pa.array(read_text(source).splitlines(), pa.large_string()))
    filled = pc.not_equal(rows, "")
    cells = pc.utf8_split_whitespace(rows.filter(filled))
    counts = pc.list_value_length(cells).to_numpy()
    for at in np.flatnonzero(counts != COLUMNS):
        row = np.flatnonzero(filled)[at] + 1
        raise InputError(f"{source.name}, row {row} has {counts[at]} cells, not {COLUMNS}. No name can hold a space.")
    return pd.DataFrame({at: pd.Series(pc.list_element(cells, at), dtype="str") for at in range(COLUMNS)})
