"""The processes that run until they are stopped: Dagster's UI and daemon, and a worker."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from filelock import Timeout

from gsplatform.assets.instance import close_abandoned_runs, open_instance
from gsplatform.assets.resources import ProgrammeResource
from gsplatform.definitions import FOLDER_VARIABLE, build_definitions, retraining_settings
from gsplatform.errors import InputError
from gsplatform.steps.intake import take_in
from gsplatform.store.store import Store

TICK_SECONDS = "14400"
"""A tick waits for a copy and reads the new files, which can take far longer than Dagster's one minute."""


def serve(store: Store, port: int) -> int:
    """Run Dagster's UI and daemon on this machine alone, until stopped. Return their exit status."""
    # A mistake in the settings is better told here than in the UI.
    build_definitions(ProgrammeResource(store.programme), retraining_settings(store))
    try:
        turn = store.turn("serve").acquire(blocking=False)
    except Timeout:
        raise InputError("This programme is being served already. Stop that `gsplatform serve` first.") from None
    with turn:
        with open_instance(store, _cycles(store)) as instance:
            close_abandoned_runs(store, instance, daemon_too=True)
        return _run_dagster(store, port)


def _cycles(store: Store) -> list[str]:
    try:
        return list(take_in(store).cycles)
    except InputError:
        # A broken input must not hide the results that are in use.
        if (snapshot := store.current()) is None:
            raise
        return [result.cycle for result in snapshot.results]


def _run_dagster(store: Store, port: int) -> int:
    environment = os.environ | {
        FOLDER_VARIABLE: str(store.programme),
        "DAGSTER_HOME": str(store.dagster_home),
        "DAGSTER_DISABLE_TELEMETRY": "1",
        "DAGSTER_SCHEDULE_GRPC_TIMEOUT_SECONDS": TICK_SECONDS,
        "DAGSTER_SENSOR_GRPC_TIMEOUT_SECONDS": TICK_SECONDS,
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")]),
    }
    options = ["-m", "gsplatform.definitions", "-h", "127.0.0.1", "-p", str(port)]
    command = [sys.executable, "-m", "dagster", "dev", *options]
    # Dagster stops on an interrupt, which a shell's background jobs are set to ignore.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    # Run from its own folder, so that no file of the user's is taken for a module or a .env.
    with subprocess.Popen(command, env=environment, cwd=store.dagster_home, stdout=sys.stderr) as process:
        try:
            return process.wait()
        except KeyboardInterrupt:
            process.terminate()
            process.wait()
            return 0


def work(store: Store, processes: int) -> int:
    """Take the programme's steps from its broker until stopped. Return the exit status."""
    if (broker := retraining_settings(store).broker) is None:
        raise InputError(
            'A worker needs a broker. Add broker = "redis://HOST:6379/0" under [retraining] in gsplatform.toml.'
        )
    from gsplatform.assets import workers

    os.environ[FOLDER_VARIABLE] = str(store.programme)
    return workers.work(broker, processes)
