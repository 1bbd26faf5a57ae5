"""Reports and SQL."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from gsplatform.programme.folder import Folder
from gsplatform.store.query import query

if TYPE_CHECKING:
    import pandas as pd


class Reporting(Folder):
    """Part of `Programme`."""

    def sql(self, statement: str, parameters: Sequence[object] = (), *, as_of: str | None = None) -> pd.DataFrame:
        """Run one statement that only reads. Each ? in it takes one of the parameters.

        `as_of` is a date or a decision's name: the answer is then from what was known at that time.
        """
        with query(self.store, statement, parameters, as_of=as_of) as result:
            return result.df()

    def report(self, *, cycle: str | None = None, decision: str | None = None) -> Path:
        """Write the HTML report of a cycle, by default the newest, or of a decision, and return its path."""
        from gsplatform.report.page import write_report

        return write_report(self.store, cycle, decision)
