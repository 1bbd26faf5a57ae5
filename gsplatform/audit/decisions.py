"""Record a decision, whole or not at all, and find it again."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd

from gsplatform.analyses.analysis import Analysis, PublishedWork, published_work, work_in
from gsplatform.audit.basis import make_basis
from gsplatform.audit.integrity import Inspection
from gsplatform.errors import InputError, some_of
from gsplatform.steps.intake import take_in
from gsplatform.steps.plan import Plan
from gsplatform.store import journal
from gsplatform.store.files import file_hash
from gsplatform.store.query import is_up_to_date
from gsplatform.store.store import Store
from gsplatform.store.versions import Version
from gsplatform.store.warehouse import refresh_warehouse


@dataclass(frozen=True, repr=False)
class Decision:
    """A recorded decision: one entry of the journal, and the versions that it names."""

    store: Store
    entry: dict[str, Any]

    @property
    def name(self) -> str:
        """Its name."""
        return self.entry["decision"]

    @cached_property
    def result(self) -> Version:
        """What the rule gave. Its settings are the request."""
        return Version(self.store, self.entry["version"])

    @cached_property
    def basis(self) -> Version:
        """What it rests on."""
        return Version(self.store, self.entry["basis"])

    @cached_property
    def work(self) -> PublishedWork:
        """The results as they stood."""
        return work_in(self.store, self.entry["snapshot"], self.entry["cycle"])

    @cached_property
    def lines(self) -> pd.DataFrame:
        """Every candidate."""
        return self.result.table("decision_lines")

    @property
    def selected(self) -> list[str]:
        """The lines that were kept."""
        return self.lines["line"][self.lines["selected"]].tolist()

    def __repr__(self) -> str:
        return f"<Decision {self.name}: {self.entry['n_selected']:,} of {self.entry['n_candidates']:,} lines>"


def decisions(store: Store) -> list[Decision]:
    """Return all decisions, oldest first."""
    return [Decision(store, entry) for entry in journal.entries(store, journal.DECISION_EVENT)]


def decision_named(store: Store, name: str) -> Decision:
    """Return one decision."""
    if (entry := journal.decision_entry(store, name)) is None:
        recent = [each.name for each in reversed(decisions(store))]
        raise InputError(f"There is no decision {name}. There are: {some_of(recent, 20) or 'none'}.")
    return Decision(store, entry)


def fresh_work(store: Store, cycle: str | None = None) -> PublishedWork:
    """Return a published cycle, unless the results are not those of the inputs as they are now."""
    work = published_work(store, cycle)
    try:
        plan = Plan(take_in(store))
    except InputError as error:
        raise InputError(f"The results are stale, and the inputs cannot be read:\n{error}") from None
    if not plan.is_published:
        then, now = (each.version.facts["files"] for each in (work.intake, plan.intake))
        changed = sorted(name for name in then | now if then.get(name) != now.get(name))
        reasons = [f"cycle {each.cycle} needs a run ({each.reason})" for each in plan.cycles if each.state != "current"]
        why = f"{some_of(changed)} changed since the last run" if changed else some_of(reasons) or "a run is due"
        raise InputError(f"The results are stale: {why}. Run `gsplatform run` first.")
    if not is_up_to_date(store):
        with store.lock():
            _refresh(store)
    return work


def _refresh(store: Store) -> None:
    """A full disk is no reason to fail here, since `sql` rebuilds a warehouse that is behind."""
    with suppress(OSError, duckdb.OperationalError, duckdb.FatalException):
        refresh_warehouse(store)


def check_recordable(store: Store, name: str, reason: str, supersedes: str | None) -> None:
    """Refuse a decision that lacks a name or a reason, or would take another's place unannounced."""
    if not name.strip() or name != name.strip() or not name.isprintable():
        raise InputError("Give the decision a name, such as advance-2024, with no space around it.")
    if not reason.strip():
        raise InputError('Say why, with --reason "WHY". It is kept with the decision.')
    if journal.decision_entry(store, name):
        raise InputError(
            f"There is a decision {name} already, and a decision is never edited. "
            f"Choose another name, and add --supersedes {name} if this one replaces it."
        )
    if supersedes is not None:
        decision_named(store, supersedes)
        if later := [each.name for each in decisions(store) if each.entry["supersedes"] == supersedes]:
            raise InputError(f"{supersedes} is superseded already, by {later[0]}. Supersede that one.")


def record_decision(
    store: Store,
    analysis: Analysis,
    request: dict[str, Any],
    *,
    name: str,
    reason: str,
    cycle: str | None = None,
    by: str | None = None,
    supersedes: str | None = None,
    papers: Sequence[Path] = (),
    work: PublishedWork | None = None,
) -> Decision:
    """Run an analysis that has a table decision_lines, and record its result for good.

    `papers` are files to keep with it, such as a marked-up sheet. Give `work` if `fresh_work` was called already.
    """
    check_recordable(store, name, reason, supersedes)
    work = work or fresh_work(store, cycle)
    result = analysis.version(work, request)
    basis, lines = make_basis(work, result, analysis.name), result.table("decision_lines")
    details = {
        "decision": name,
        "analysis": analysis.name,
        "cycle": work.cycle,
        "decided_by": by or journal.user_name(),
        "reason": reason,
        "rule": result.facts.get("rule"),
        "pool": result.facts.get("pool"),
        "n_candidates": len(lines),
        "n_selected": int(lines["selected"].sum()),
        "supersedes": supersedes,
        "snapshot": work.snapshot,
        "version": result.id,
        "basis": basis.id,
        "basis_sha256": file_hash(basis.folder / "manifest.json"),
        "papers": {path.name: store.archive(path) for path in papers},
    }
    inspection = Inspection(store)
    inspection.decision(details)
    inspection.refuse("Nothing was recorded.")
    with store.lock():
        check_recordable(store, name, reason, supersedes)
        if store.pointer()["snapshot"] != work.snapshot:
            raise InputError("New results were published meanwhile, so nothing was recorded. Give the command again.")
        entry = journal.append(store, journal.DECISION_EVENT, **details)
        _refresh(store)
    return Decision(store, entry)
