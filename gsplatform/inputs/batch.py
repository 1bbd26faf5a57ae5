"""One genotype file as read, whatever its format."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from gsplatform.errors import InputError, some_of
from gsplatform.findings import Finding
from gsplatform.inputs.settings import FileOptions
from gsplatform.inputs.text import Source
from gsplatform.markers.genotypes import Genotypes
from gsplatform.markers.in_place import keep_markers

FORMATS = (
    "VCF, HapMap, PLINK bed, and tables of dosages or letters with lines as rows or columns "
    "(GenomeStudio matrix reports, DArTag dose reports, Intertek grids and Flapjack among them)"
)
MOST_CALLS = 10_000_000_000


def refuse_too_many_calls(file: str, samples: int, markers: int) -> None:
    """Stop before reading more than fits in memory."""
    if samples * markers > MOST_CALLS:
        raise InputError(f"{file} has more than the limit of {MOST_CALLS:,} calls. Thin its markers.")


@dataclass(frozen=True)
class Hints:
    """What is known from outside the file."""

    options: FileOptions = field(default_factory=FileOptions)
    ploidy: int | None = None
    missing: Collection[str] = ()
    lines: Collection[str] = ()
    markers: Collection[str] = ()
    companions: Mapping[str, Source] = field(default_factory=dict)
    """The bim and fam of a bed file, by suffix."""


@dataclass(frozen=True, eq=False)
class Batch:
    """Samples under their names as typed, which can repeat."""

    file: str
    samples: Genotypes
    description: str
    sample_rows: list[int] | None = None
    marker_rows: list[int] | None = None
    coding: str = ""
    findings: list[Finding] = field(default_factory=list)

    def without_markers(self, reasons: pd.Series) -> Self:
        """Set aside the markers that have a reason, given one entry for each marker. This batch is used up."""
        dropped = reasons.notna().to_numpy()
        if not dropped.any():
            return self
        rows = np.array(self.marker_rows) if self.marker_rows else np.full(len(dropped), None)
        listed = zip(self.samples.markers[dropped], reasons[dropped], rows[dropped].tolist(), strict=True)
        findings = [
            Finding("marker", name, "excluded", "marker not read", why, None, self.file, row)
            for name, why, row in listed
        ]
        return replace(
            self,
            samples=keep_markers(self.samples, np.flatnonzero(~dropped)),
            marker_rows=self.marker_rows and rows[~dropped].tolist(),
            findings=self.findings + findings,
        )

    def checked(self) -> Self:
        """Refuse a file with nothing in it, and set aside markers that cannot be told apart by name."""
        lines, markers = self.samples.lines, self.samples.markers
        if (lines == "").any():
            at = int(np.argmax(lines == ""))
            where = f"row {self.sample_rows[at]}" if self.sample_rows else f"sample {at + 1}"
            raise InputError(f"{self.file}, {where}: the sample has no name. Fill it in, or delete the sample.")
        reasons = np.full(len(markers), None)
        reasons[markers.duplicated(keep=False)] = "its name occurs twice in the file"
        reasons[markers == ""] = "it has no name"
        batch = self.without_markers(pd.Series(reasons, dtype=object))
        if not batch.samples.calls.size:
            causes = dict.fromkeys(finding.reason for finding in batch.findings)
            raise InputError(
                f"{self.file} has no samples, or no usable markers{f' ({some_of(causes)})' if causes else ''}. "
                f"Genotype files can be: {FORMATS}."
            )
        return batch
