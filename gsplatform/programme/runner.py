"""Have Dagster materialise the stale cycles, or serve its UI."""

import os
import signal
import subprocess
import sys
import warnings
from collections.abc import Callable
from pathlib import Path

import dagster as dg

from gsplatform.assets.resources import CYCLES, INTAKE_TAG, REBUILD_TAG, USER_ERROR, ProgrammeResource
from gsplatform.definitions import CYCLE_JOB, FOLDER_VARIABLE, PUBLISH_JOB, build_definitions
from gsplatform.errors import InputError
from gsplatform.steps.plan import Plan
from gsplatform.store.files import write_json
from gsplatform.store.store import Store

INSTANCE_SETTINGS = {
    "telemetry": {"enabled": False},
    "nux": {"enabled": False},
    "compute_logs": {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"},
    # Each cycle builds on the one before.
    "concurrency": {"runs": {"max_concurrent_runs": 1}},
}
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def open_instance(store: Store, cycles: list[str]) -> dg.DagsterInstance:
    """Open the programme's Dagster instance, making it if need be, with the cycles as its partitions."""
    home = store.programme / ".dagster"
    # Two processes must not create its databases at once.
    with store.lock():
        write_json(home / "dagster.yaml", INSTANCE_SETTINGS)
        log = {"module": "gsplatform.assets.event_log", "class": "QuickEventLog"}
        log_settings = log | {"config": {"base_dir": str(home / "history" / "runs")}}
        instance = dg.DagsterInstance.local_temp(str(home), {"event_log_storage": log_settings})
        known = instance.get_dynamic_partitions(CYCLES.name)
        if known != cycles[: len(known)]:
            for cycle in known:
                instance.delete_dynamic_partition(CYCLES.name, cycle)
        instance.add_dynamic_partitions(CYCLES.name, cycles)
    return instance


def materialise(plan: Plan, on_step: Callable[[str, str], None], *, embedded: bool = False) -> None:
    """Run each stale cycle in order. The last run publishes."""
    tags = {INTAKE_TAG: plan.intake.version.id} | ({REBUILD_TAG: "true"} if plan.rebuild else {})
    with warnings.catch_warnings(), open_instance(plan.store, list(plan.intake.cycles)) as instance:
        warnings.simplefilter("ignore", dg.PreviewWarning)
        warnings.simplefilter("ignore", dg.BetaWarning)
        definitions = build_definitions(ProgrammeResource(plan.store.programme, on_step))
        job = definitions.resolve_job_def(CYCLE_JOB if plan.stale else PUBLISH_JOB)
        cycles: list[str | None] = [each.cycle for each in plan.stale]
        for cycle in cycles or [None]:
            result = job.execute_in_process(QUIET, instance, cycle, raise_on_error=False, tags=tags)
            if not result.success:
                raise _failure(plan.store, result)


def _failure(store: Store, result: dg.ExecuteInProcessResult) -> BaseException:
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
            return RuntimeError(f"The step {event.step_key} failed, and nothing was published.\n{data.error}")
    return KeyboardInterrupt()


def serve(store: Store, cycles: list[str], port: int) -> int:
    """Run Dagster's UI and daemon on this machine alone, until stopped. Return their exit status."""
    open_instance(store, cycles).dispose()
    environment = os.environ | {
        FOLDER_VARIABLE: str(store.programme),
        "DAGSTER_HOME": str(store.programme / ".dagster"),
        "DAGSTER_DISABLE_TELEMETRY": "1",
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")]),
    }
    command = [
        sys.executable,
        "-m",
        "dagster",
        "dev",
        "-m",
        "gsplatform.definitions",
        "-h",
        "127.0.0.1",
        "-p",
        str(port),
    ]
    # Dagster stops on an interrupt, which a shell's background jobs are set to ignore.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    # Run from its own folder, so that no file of the user's is taken for a module or a .env.
    with subprocess.Popen(command, env=environment, cwd=store.programme / ".dagster", stdout=sys.stderr) as process:
        try:
            return process.wait()
        except KeyboardInterrupt:
            process.terminate()
            process.wait()
            return 0
