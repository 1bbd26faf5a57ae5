"""Have Dagster materialise the stale cycles."""

import re
import warnings
from collections.abc import Callable
from typing import Any

import dagster as dg

from gsplatform.assets.instance import COMMAND_TAG, close_abandoned_runs, open_instance
from gsplatform.assets.resources import INTAKE_TAG, REBUILD_TAG, USER_ERROR, ProgrammeResource
from gsplatform.definitions import CYCLE_JOB, PUBLISH_JOB, build_definitions, distributed_job
from gsplatform.errors import InputError
from gsplatform.steps.plan import Plan
from gsplatform.store.store import Store

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def materialise(plan: Plan, on_step: Callable[[str, str], None], *, embedded: bool = True) -> None:
    """Run each stale cycle in order. The last run publishes. Only if not `embedded` is the settings' broker used."""
    store, name = plan.store, CYCLE_JOB if plan.stale else PUBLISH_JOB
    tags = {INTAKE_TAG: plan.intake.version.id, COMMAND_TAG: "run"} | ({REBUILD_TAG: "true"} if plan.rebuild else {})
    broker = None if embedded or not plan.stale else plan.intake.settings.retraining.broker
    with warnings.catch_warnings(), store.turn("run"), open_instance(store, list(plan.intake.cycles)) as instance:
        warnings.simplefilter("ignore", dg.PreviewWarning)
        warnings.simplefilter("ignore", dg.BetaWarning)
        close_abandoned_runs(store, instance)
        if broker:
            from gsplatform.assets.workers import require_workers

            require_workers(broker)
            arguments: Any = (str(store.programme), broker, name)
            remote = dg.build_reconstructable_job(distributed_job.__module__, distributed_job.__name__, arguments)
        else:
            job = build_definitions(ProgrammeResource(store.programme, on_step)).resolve_job_def(name)
        cycles: list[str | None] = [each.cycle for each in plan.stale]
        for cycle in cycles or [None]:
            result: Any
            if broker and cycle:
                on_step(cycle, "on the workers")
                result = dg.execute_job(remote, instance, QUIET, tags | {"dagster/partition": cycle})
            else:
                result = job.execute_in_process(QUIET, instance, cycle, raise_on_error=False, tags=tags)
            if not result.success:
                raise _failure(store, result)


def _failure(store: Store, result: Any) -> BaseException:
    stopped = any(
        not check.passed and check.severity == dg.AssetCheckSeverity.ERROR
        for check in result.get_asset_check_evaluations()
    )
    if stopped and (failure := store.pointer()["failure"]):
        errors = [row["message"] for row in failure["checks"] if row["severity"] == "error"]
        return InputError(
            f"Cycle {failure['cycle']} failed its checks, and nothing was published.\n"
            + "\n".join(dict.fromkeys(errors))
        )
    for event in result.get_step_failure_events():
        data = event.step_failure_data
        if data.user_failure_data and USER_ERROR in data.user_failure_data.metadata:
            return InputError(data.user_failure_data.description)
        if data.error and data.error.cause and data.error.cause.cls_name in ("OSError", "PermissionError"):
            return OSError(data.error.cause.message.strip())
        if data.error and "Interrupt" not in str(data.error.cls_name):
            return RuntimeError(f"The step {event.step_key} failed. The last published results stand.\n{data.error}")
    for event in result.all_events:
        error = event.is_job_failure and event.job_failure_data.error
        if error and error.cls_name == InputError.__name__:
            return InputError(re.sub(r"^\S+: ", "", error.message.strip()))
        if error and "Interrupt" not in str(error.cls_name):
            return RuntimeError(f"The run failed. The last published results stand.\n{error}")
    return KeyboardInterrupt()
