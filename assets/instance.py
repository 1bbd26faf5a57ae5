"""The programme's Dagster instance, in .dagster/. Nothing in it is needed twice."""

import os
import shutil
from contextlib import suppress
from typing import Any

import dagster as dg
from filelock import Timeout

from gsplatform.assets.resources import CYCLES
from gsplatform.store.files import write_json
from gsplatform.store.store import Store

COMMAND_TAG = "gsplatform/command"
"""On the runs of a process that holds the store's `turn`."""
DATABASE_VARIABLE = "GSPLATFORM_DAGSTER_DATABASE"
STATUS = dg.DagsterRunStatus
STARTED = [STATUS.STARTING, STATUS.STARTED, STATUS.CANCELING]
UNFINISHED = [STATUS.QUEUED, STATUS.NOT_STARTED, *STARTED]
SETTINGS = {
    "telemetry": {"enabled": False},
    "nux": {"enabled": False},
    "compute_logs": {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"},
    # Each cycle builds on the one before.
    "concurrency": {"runs": {"max_concurrent_runs": 1}},
    "retention": {"sensor": {"purge_after_days": {"skipped": 2}}},
}


def open_instance(store: Store, cycles: list[str]) -> dg.DagsterInstance:
    """Open the instance, making it if need be, with the cycles as its partitions."""
    home = store.dagster_home
    settings: dict[str, Any] = dict(SETTINGS)
    log = {"module": "gsplatform.assets.event_log", "class": "QuickEventLog"}
    quicker = {"event_log_storage": log | {"config": {"base_dir": str(home / "history" / "runs")}}}
    if os.environ.get(DATABASE_VARIABLE):
        settings["storage"], quicker = {"postgres": {"postgres_url": {"env": DATABASE_VARIABLE}}}, {}
    # Two processes must not create its databases at once.
    with store.lock():
        ready = home / "dagster.yaml"
        if ready.exists():
            write_json(ready, settings)
        else:
            # Whatever is there was being made when a process died.
            for folder in ("history", "schedules"):
                shutil.rmtree(home / folder, ignore_errors=True)
            home.mkdir(exist_ok=True)
        instance = dg.DagsterInstance.local_temp(str(home), settings | quicker)
        set_cycles(instance, cycles)
        if not ready.exists():
            write_json(ready, settings)
    return instance


def set_cycles(instance: dg.DagsterInstance, cycles: list[str]) -> None:
    """Make the cycles the partitions, in their order."""
    known = instance.get_dynamic_partitions(CYCLES.name)
    if known != cycles[: len(known)]:
        for cycle in known:
            instance.delete_dynamic_partition(CYCLES.name, cycle)
    instance.add_dynamic_partitions(CYCLES.name, cycles)


def close_abandoned_runs(store: Store, instance: dg.DagsterInstance, *, daemon_too: bool = False) -> None:
    """Mark the runs of killed processes as failed. They would hold up the queue for ever."""
    dead = instance.get_runs(dg.RunsFilter(statuses=[STATUS.NOT_STARTED, *STARTED])) if daemon_too else []
    dead = [run for run in dead if COMMAND_TAG not in run.tags]
    with suppress(Timeout), store.turn("run").acquire(blocking=False):
        dead += instance.get_runs(dg.RunsFilter(statuses=UNFINISHED, tags={COMMAND_TAG: "run"}))
    for run in dead:
        instance.report_run_failed(run, "Its process ended before it did.")
