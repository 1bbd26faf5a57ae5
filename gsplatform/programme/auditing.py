"""Put an audit together, and replay a decision through the same Dagster pipeline in a scratch folder."""

import tempfile
from pathlib import Path
from typing import Any

from gsplatform.audit.chain import TRACE_SQL, as_decided, heading, since, trace
from gsplatform.audit.decisions import Decision
from gsplatform.audit.line import LINE_SQL, explain_line
from gsplatform.audit.recomputing import compare_replay
from gsplatform.audit.telling import Audit
from gsplatform.errors import InputError
from gsplatform.programme.retraining import Progress
from gsplatform.steps.intake import take_in_again
from gsplatform.steps.plan import STEPS, Plan
from gsplatform.store.store import Store


def audit(
    decision: Decision, line: str | None, replay: bool, tolerance: float, progress: Progress, *, at_home: bool
) -> Audit:
    """Trace a decision, or one line of it. Only its own programme knows what has happened since."""
    with as_decided(decision, TRACE_SQL if line is None else LINE_SQL) as connection:
        told = trace(decision, connection) if line is None else {"line": explain_line(decision, connection, line)}
    facts = heading(decision) | (since(decision) if at_home else {}) | told
    return Audit(facts | ({"replay": _replay(decision, tolerance, progress)} if replay else {}))


def _replay(decision: Decision, tolerance: float, progress: Progress) -> dict[str, Any]:
    from gsplatform.programme.runner import materialise

    original = decision.work.intake
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        progress("Reading the archived inputs", 0)
        store = Store(Path(folder))
        for sha256 in original.version.facts["files"].values():
            store.archive(decision.store.raw(sha256))
        started: list[str] = []

        def on_step(cycle: str, step: str) -> None:
            progress(f"Cycle {cycle}: {step.replace('_', ' ')}", len(started) / (len(STEPS) * len(original.cycles)))
            started.append(step)

        try:
            # The settings can come from an archive, so no broker that they name is ever called.
            materialise(Plan(take_in_again(store, original)), on_step, embedded=True)
            return compare_replay(decision, store, tolerance)
        except InputError as error:
            raise InputError(f"{decision.name} cannot be replayed by this release of gsplatform:\n{error}") from None
