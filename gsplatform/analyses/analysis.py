"""What an analysis is, and how its result is stored and found again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import pandas as pd

from gsplatform.steps.intake import Intake
from gsplatform.steps.stored import published_results
from gsplatform.steps.work import Work, finished_work
from gsplatform.store import journal
from gsplatform.store.query import query
from gsplatform.store.store import Store
from gsplatform.store.versions import Output, Version, make_version
from gsplatform.store.warehouse import ANALYSIS_EVENT, refresh_warehouse


def published_work(store: Store, cycle: str | None = None) -> Work:
    """Return a published cycle, by default the newest."""
    results = published_results(store, cycle)
    return finished_work(Intake(store, store.snapshot(store.pointer()["snapshot"]).intake), results)


def read(work: Work, statement: str, parameters: Sequence[object] = ()) -> pd.DataFrame:
    """Query the warehouse of a published cycle's programme."""
    with query(work.intake.store, statement, parameters) as result:
        return result.df()


@dataclass(frozen=True)
class Analysis:
    """A computation on one published cycle. The same request on the same results must give the same output.

    A request is plain JSON that names no file, so that a replay can ask it again anywhere.
    """

    name: str
    code_version: str
    compute: Callable[[Work, dict[str, Any]], Output]

    def run(self, store: Store, request: dict[str, Any], cycle: str | None = None) -> Version:
        """Store the result unless it is stored already, and show it in the warehouse."""
        snapshot, work = store.pointer()["snapshot"], published_work(store, cycle)
        inputs = [Version(store, ref.id) for ref in work.upstream]
        version = make_version(
            store,
            self.name,
            self.code_version,
            lambda: self.compute(work, request),
            settings=request,
            values=[work.cycle, work.intake.version.id, [each.id for each in inputs]],
            inputs=inputs,
        )
        with store.lock():
            journal.append(
                store, ANALYSIS_EVENT, analysis=self.name, version=version.id, cycle=work.cycle, snapshot=snapshot
            )
            refresh_warehouse(store)
        return version


def analysis_named(name: str) -> Analysis:
    """Return the analysis of a command."""
    return import_module(f"gsplatform.analyses.{name}").ANALYSIS
