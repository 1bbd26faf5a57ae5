"""Checks with their files and rows. Versions hold neither, so that moving a row remakes nothing."""

from functools import cached_property
from typing import Any

import pandas as pd

from gsplatform.inputs.text import place
from gsplatform.store.store import VersionRef
from gsplatform.store.versions import Check, Version


class Locator:
    """Finds the subjects of checks in one intake."""

    def __init__(self, intake: Version) -> None:
        self._intake = intake

    @cached_property
    def _records(self) -> pd.DataFrame:
        records = self._intake.table("records").dropna(subset="record")
        return records.set_index(["cycle", "trait", "record"]).sort_index()

    @cached_property
    def _samples(self) -> pd.DataFrame:
        return self._intake.table("samples").set_index("sample_key")

    def rows(self, cycle: str, ref: VersionRef, version: Version) -> list[dict[str, Any]]:
        """Return a version's checks as rows of the `checks` table."""
        labels = {"cycle": cycle, "trait": ref.trait, "asset": ref.asset, "version": ref.id}
        return [
            labels
            | {"name": check.name, "severity": check.severity, "passed": check.passed}
            | {"message": self._message(cycle, ref, check)}
            for check in version.checks
        ]

    def _message(self, cycle: str, ref: VersionRef, check: Check) -> str:
        if check.passed:
            return check.message
        places = [self._describe(cycle, ref, check, subject) for subject in check.subjects if subject != ref.trait]
        if check.failures > len(places) > 0:
            places.append(f"and {check.failures - len(places):,} more")
        return " ".join(filter(None, [check.message + (f": {'; '.join(places)}." if places else "."), check.remedy]))

    def _describe(self, cycle: str, ref: VersionRef, check: Check, subject: Any) -> str:
        if ref.asset == "phenotypes":
            record = self._records.loc[cycle, ref.trait, subject]
            where = place(record["source_file"], record["source_sheet"], record["source_row"])
            return f"{where} ({record['line']}, {ref.trait} {record['value']:,.10g})"
        if ref.asset == "genotypes":
            sample = self._samples.loc[subject]
            stray = check.name == "dosage_range"
            row = sample["stray_row" if stray else "source_row"]
            detail = f" has {sample['stray_dosage']:g} at {sample['stray_marker']}" if stray else ""
            return f"{place(sample['source_file'], row=None if pd.isna(row) else int(row))} ({sample['name']}{detail})"
        return str(subject)
