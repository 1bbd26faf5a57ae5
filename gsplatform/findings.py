"""One type for everything that is set aside or worth a look."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass, fields
from typing import Literal

import pandas as pd

Severity = Literal["excluded", "warning", "note"]


@dataclass(frozen=True)
class Finding:
    """Something about one plot, sample, marker or the like that its owner should know."""

    kind: Literal["plot", "trial", "sample", "line", "marker", "column", "file", "trait"]
    subject: str
    severity: Severity
    topic: str
    reason: str
    value: float | None = None
    source_file: str | None = None
    source_row: int | None = None
    source_sheet: str | None = None


def findings_frame(findings: Iterable[Finding]) -> pd.DataFrame:
    """Return findings as rows of the `findings` table, less the cycle and trait."""
    frame = pd.DataFrame(map(astuple, findings), columns=[field.name for field in fields(Finding)])
    texts = dict.fromkeys(["kind", "subject", "severity", "topic", "reason", "source_file", "source_sheet"], "str")
    return frame.astype({**texts, "value": "float64", "source_row": "Int64"})
