"""Run, serve, and overrule the gate."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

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
        from gsplatform.programme.running import bring_up_to_date

        return bring_up_to_date(self.store, rebuild, accept_removal, progress)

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
        """Run Dagster's UI, schedule and sensor on 127.0.0.1 until interrupted, and return their exit status."""
        from gsplatform.programme.serving import serve

        return serve(self.store, port)

    def work(self, processes: int = 1) -> int:
        """Be a Celery worker for the broker in the settings until interrupted, and return the exit status."""
        from gsplatform.programme.serving import work

        return work(self.store, processes)
