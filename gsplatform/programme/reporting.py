"""Reports and SQL."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from gsplatform.errors import InputError
from gsplatform.programme.folder import Folder
from gsplatform.store.query import query

if TYPE_CHECKING:
    import pandas as pd

    from gsplatform.markers.genotypes import Genotypes


class Reporting(Folder):
    """Part of `Programme`."""

    def sql(self, statement: str, parameters: Sequence[object] = (), *, as_of: str | None = None) -> pd.DataFrame:
        """Run one statement that only reads. Each ? in it takes one of the parameters.

        `as_of` is a date or a decision's name: the answer is then from what was known at that time.
        """
        with query(self.store, statement, parameters, as_of=as_of) as result:
            return result.df()

    def genotypes(self, *, cycle: str | None = None) -> Genotypes:
        """Return the merged calls of the lines genotyped by a cycle, by default the newest."""
        from gsplatform.steps.stored import published_results
        from gsplatform.store.versions import Version

        version = published_results(self.store, cycle)[-1].find("genotypes")
        if version is None:
            raise InputError("There are no genotypes by that cycle. Put their files in inputs/genotypes, and run.")
        return Version(self.store, version).genotypes()

    def report(self, *, cycle: str | None = None, decision: str | None = None) -> Path:
        """Write the HTML report of a cycle, by default the newest, or of a decision, and return its path."""
        from gsplatform.report.page import write_report

        return write_report(self.store, cycle, decision)
