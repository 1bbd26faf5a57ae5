"""The schedule and the sensor. Both ask the plan which cycles are stale, as `run` does."""

import json
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import dagster as dg

from gsplatform.assets.instance import UNFINISHED, close_abandoned_runs, set_cycles
from gsplatform.assets.resources import INTAKE_TAG
from gsplatform.errors import InputError
from gsplatform.inputs.retraining_settings import Retraining
from gsplatform.steps.intake import input_paths, take_in
from gsplatform.steps.overrulings import recorded
from gsplatform.steps.plan import Plan, code_fingerprint
from gsplatform.steps.publishing import recover
from gsplatform.store.files import identify
from gsplatform.store.query import is_up_to_date
from gsplatform.store.store import Store

LOOK_SECONDS = 30
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 60, 6 * 3600
COPYING = "The inputs have changed. Waiting for the copy to finish."
Answer = list[dg.RunRequest] | dg.SkipReason


def _stamps(store: Store) -> dict[str, tuple[int, float, float]]:
    """Return each file's size and times. Hidden and partial files count, since a copy can be under way in one."""
    stamps = {}
    for path in {*input_paths(store), *filter(Path.is_file, (store.programme / "inputs").rglob("*"))}:
        with suppress(FileNotFoundError):
            found = path.stat()
            stamps[str(path)] = found.st_size, found.st_mtime, found.st_ctime
    return stamps


def _requests(store: Store, instance: dg.DagsterInstance, log: Any) -> Answer:
    """Ask for one run for each stale cycle, in order.

    They have no run keys, which would forbid trying again. A run that has nothing to do is harmless.
    """
    try:
        recover(store)
        plan = Plan(take_in(store))
        plan.refuse_removals()
    except InputError as error:
        log.error(str(error))
        return dg.SkipReason(f"Nothing was retrained. {error}")
    failure = store.pointer()["failure"]
    if plan.is_published and not failure and is_up_to_date(store):
        return dg.SkipReason("Every cycle is up to date.")
    if plan.stale and failure and failure["intake"] == plan.intake.version.id:
        return dg.SkipReason(f"Cycle {failure['cycle']} failed its checks. See `gsplatform status`.")
    set_cycles(instance, list(plan.intake.cycles))
    tags = {INTAKE_TAG: plan.intake.version.id}
    return [dg.RunRequest(partition_key=each.cycle, tags=tags) for each in plan.stale or plan.cycles[-1:]]


def retraining_schedule(store: Store, job: Any, settings: Retraining) -> dg.ScheduleDefinition:
    """Make the schedule. Dagster's daemon makes up for the last tick that it missed."""

    @dg.schedule(
        settings.schedule,
        job=job,
        execution_timezone=settings.time_zone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def scheduled_retraining(context: dg.ScheduleEvaluationContext) -> Answer:
        """Add the new cycles and retrain, at the times in gsplatform.toml."""
        # The next tick can be a year away, so this one waits for a copy to finish.
        before, stamps = None, _stamps(store)
        while stamps != before and any(
            max(each[1:]) > time.time() - settings.settle_seconds for each in stamps.values()
        ):
            time.sleep(settings.settle_seconds)
            before, stamps = stamps, _stamps(store)
        close_abandoned_runs(store, context.instance)
        return _requests(store, context.instance, context.log)

    return scheduled_retraining


def inputs_sensor(store: Store, job: Any, settings: Retraining) -> dg.SensorDefinition:
    """Make the sensor. Its cursor says what it saw last, when to act on that, and how often it has."""

    @dg.sensor(
        job=job,
        minimum_interval_seconds=int(min(max(settings.settle_seconds / 2, 1), LOOK_SECONDS)),
        default_status=dg.DefaultSensorStatus.RUNNING if settings.watch else dg.DefaultSensorStatus.STOPPED,
    )
    def changed_inputs(context: dg.SensorEvaluationContext) -> Answer:
        """Add the new cycles and retrain, once inputs/ has changed and come to rest."""

        def remember(due: float | None, tries: int = 0) -> None:
            context.update_cursor(json.dumps([seen, due, tries]))

        close_abandoned_runs(store, context.instance)
        stamps = _stamps(store)
        seen = identify(stamps, recorded(store), code_fingerprint())
        last, due, tries = json.loads(context.cursor or "[null, null, 0]")
        if seen != last:
            remember(time.time() + settings.settle_seconds)
            return dg.SkipReason(COPYING)
        if due is None:
            return dg.SkipReason("Nothing has changed.")
        if time.time() < due:
            return dg.SkipReason("Waiting to see that the last runs published." if tries else COPYING)
        if context.instance.get_runs(dg.RunsFilter(statuses=UNFINISHED), limit=1):
            return dg.SkipReason("Waiting for a run to finish.")
        answer = _requests(store, context.instance, context.log)
        if _stamps(store) != stamps:
            return dg.SkipReason(COPYING)
        # Runs can die, or find the disk full. So it looks again, at ever longer intervals, until nothing is left to do.
        wait = min(FIRST_RETRY_SECONDS * 4**tries, LONGEST_RETRY_SECONDS)
        remember(time.time() + wait if isinstance(answer, list) else None, tries + 1)
        return answer

    return changed_inputs
