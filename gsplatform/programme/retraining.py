"""Run, serve, and overrule the gate."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from gsplatform.errors import InputError
from gsplatform.programme.folder import Folder

if TYPE_CHECKING:
    from gsplatform.programme.differences import ModelDifference
    from gsplatform.programme.status import Status
    from gsplatform.programme.summary import RunSummary
    from gsplatform.steps.overrulings import Overruling

Progress = Callable[[str, float], None]
"""Takes what is being done, and the share of the run that is finished."""


def _silent(doing: str, done: float) -> None:
    pass


class Retraining(Folder):
    """Part of `Programme`."""

    def run(
        self, *, rebuild: bool = False, accept_removal: str | None = None, progress: Progress = _silent
    ) -> RunSummary:
        """Bring every cycle up to date.

        `rebuild` remakes earlier cycles too after an upgrade. `accept_removal` is the reason why records
        of the last run are gone from the inputs.
        """
        progress("Reading the inputs", 0)
        from gsplatform.assets.report import refresh_report
        from gsplatform.programme.summary import summarise
        from gsplatform.steps.intake import take_in
        from gsplatform.steps.plan import STEPS, Plan, publish

        plan = Plan(take_in(self.store), rebuild=rebuild)
        if accept_removal is not None:
            plan.accept_removals(accept_removal)
        plan.refuse_removals()
        if plan.is_published:
            publish(plan.intake)
        else:
            from gsplatform.programme.runner import materialise

            order = [(each.cycle, step) for each in plan.stale for step in STEPS]
            started: list[str] = []

            def on_step(cycle: str, step: str) -> None:
                progress(f"Cycle {cycle}: {step.replace('_', ' ')}", len(started) / len(order))
                started.append(step)

            materialise(plan, on_step)
        report = refresh_report(self.store)
        progress("Done", 1)
        return summarise(plan, report)

    def accept(
        self,
        trial: str,
        *,
        reason: str,
        traits: Sequence[str] = (),
        cycle: str | None = None,
        progress: Progress = _silent,
    ) -> RunSummary:
        """Take a trial out of quarantine, by default for every trait in which it failed, and run."""
        from gsplatform.programme.overruling import acceptances

        return self._overrule(acceptances(self.store, trial, traits, cycle), reason, progress)

    def promote(self, trait: str, *, reason: str, progress: Progress = _silent) -> RunSummary:
        """Put the newest cycle's model in use, although it is held or was rolled back, and run."""
        from gsplatform.programme.overruling import promotion

        return self._overrule([promotion(self.store, trait)], reason, progress)

    def rollback(self, trait: str, *, reason: str, to: str | None = None, progress: Progress = _silent) -> RunSummary:
        """Predict the newest cycle with the model of an earlier one, by default the last, and run."""
        from gsplatform.programme.overruling import rollback

        return self._overrule([rollback(self.store, trait, to)], reason, progress)

    def _overrule(self, overrulings: list[Overruling], reason: str, progress: Progress) -> RunSummary:
        from gsplatform.steps.overrulings import record

        for each in overrulings:
            record(self.store, each, reason)
        return self.run(progress=progress)

    def diff(self, trait: str, old: str | None = None, new: str | None = None) -> ModelDifference:
        """Say which data came in and which lines moved between two models, each named by its cycle or its id."""
        from gsplatform.programme.differences import diff_models

        return diff_models(self.store, trait, old, new)

    def status(self) -> Status:
        """Say which cycles are current, stale or failed, and why."""
        from gsplatform.programme.status import read_status

        return read_status(self.store)

    def serve(self, port: int = 3000) -> int:
        """Run Dagster's UI and daemon on 127.0.0.1 until interrupted, and return their exit status."""
        from gsplatform.programme.runner import serve
        from gsplatform.steps.intake import take_in

        try:
            cycles = list(take_in(self.store).cycles)
        except InputError:
            # A broken input must not hide the results that are in use.
            if (snapshot := self.store.current()) is None:
                raise
            cycles = [result.cycle for result in snapshot.results]
        return serve(self.store, cycles, port)
