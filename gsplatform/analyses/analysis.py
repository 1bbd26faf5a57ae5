"""What an analysis is, and how its result is stored and found again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import pandas as pd

from gsplatform.errors import InputError
from gsplatform.steps.intake import Intake
from gsplatform.steps.stored import published_results
from gsplatform.steps.work import Work
from gsplatform.store import journal
from gsplatform.store.journal import ANALYSIS_EVENT
from gsplatform.store.query import query
from gsplatform.store.store import Store
from gsplatform.store.versions import Output, Version, make_version
from gsplatform.store.warehouse import refresh_warehouse


@dataclass(frozen=True)
class PublishedWork(Work):
    """A cycle of one snapshot, whatever is published meanwhile."""

    snapshot: str


def published_work(store: Store, cycle: str | None = None) -> PublishedWork:
    """Return a published cycle, by default the newest."""
    cycle = None if cycle is None else str(cycle)
    while True:
        snapshot, results = store.pointer()["snapshot"], published_results(store, cycle)
        if snapshot == store.pointer()["snapshot"]:
            return work_in(store, snapshot, results[-1].cycle)


def work_in(store: Store, snapshot_id: str, cycle: str) -> PublishedWork:
    """Return a cycle as a snapshot has it."""
    snapshot = store.snapshot(snapshot_id)
    at = [result.cycle for result in snapshot.results].index(cycle)
    results = snapshot.results
    return PublishedWork(Intake(store, snapshot.intake), cycle, results[:at], results[at].versions, snapshot_id)


def read(work: Work, statement: str, parameters: Sequence[object] = ()) -> pd.DataFrame:
    """Query the warehouse of a published cycle's programme."""
    store = work.intake.store
    with query(store, statement, parameters) as result:
        frame = result.df()
    if isinstance(work, PublishedWork) and work.snapshot != store.pointer()["snapshot"]:
        raise InputError("New results were published while this command was at work. Give it again.")
    return frame


@dataclass(frozen=True)
class Analysis:
    """A computation on one published cycle. The same request on the same results must give the same output.

    A request is plain JSON that names no file, so that a replay can ask it again anywhere.
    """

    name: str
    code_version: str
    compute: Callable[[Work, dict[str, Any]], Output]

    def version(self, work: Work, request: dict[str, Any]) -> Version:
        """Return the stored result, computing it if need be."""
        inputs = [Version(work.intake.store, ref.id) for ref in work.upstream]
        return make_version(
            work.intake.store,
            self.name,
            self.code_version,
            lambda: self.compute(work, request),
            settings=request,
            values=[work.cycle, work.intake.version.id, [each.id for each in inputs]],
            inputs=inputs,
        )

    def run(self, store: Store, request: dict[str, Any], cycle: str | None = None) -> Version:
        """Store the result unless it is stored already, and show it in the warehouse."""
        work = published_work(store, cycle)
        version = self.version(work, request)
        with store.lock():
            journal.append(
                store, ANALYSIS_EVENT, analysis=self.name, version=version.id, cycle=work.cycle, snapshot=work.snapshot
            )
            refresh_warehouse(store)
        return version


def analysis_named(name: str) -> Analysis:
    """Return the analysis of a command. The name can come from an archive."""
    module = f"gsplatform.analyses.{name}"
    if not (name.isidentifier() and find_spec(module) and hasattr(import_module(module), "ANALYSIS")):
        raise InputError(f"This release of gsplatform has no analysis {name}.")
    return import_module(module).ANALYSIS
