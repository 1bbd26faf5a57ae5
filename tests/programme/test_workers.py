"""The same assets on Celery workers, with a real Redis on this machine."""

import os
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from importlib.util import find_spec

import pytest
from pandas.testing import assert_frame_equal

import gsplatform as gs
from gsplatform.assets.instance import open_instance
from servers import free_port, wait_for
from support import add_settings, command, small_simulation

pytestmark = pytest.mark.whole
needs_celery = pytest.mark.skipif(
    not (find_spec("dagster_celery") and shutil.which("redis-server"))
    and not os.environ.get("GSPLATFORM_TEST_WORKERS"),
    reason="needs the extra `celery` and redis-server",
)


def add_2022(programme):
    small_simulation().plots.query("year == 2022").to_csv(programme.folder / "inputs/trials/2022.csv", index=False)


@pytest.mark.skipif(find_spec("dagster_celery") is not None, reason="the extra `celery` is installed")
def test_a_broker_without_the_extra_is_explained(programme):
    add_2022(programme)
    add_settings(programme, f'[retraining]\nbroker = "redis://127.0.0.1:{free_port()}"')
    with pytest.raises(gs.InputError, match=r"pip install '\.\[celery\]'"):
        programme.run()


@needs_celery
def test_two_workers_give_the_same_results_although_one_dies_in_a_step(programme, tmp_path, monkeypatch):
    add_2022(programme)
    embedded = gs.Programme(shutil.copytree(programme.folder, tmp_path / "embedded"))
    embedded.run()
    port = free_port()
    add_settings(programme, f'[retraining]\nbroker = "redis://127.0.0.1:{port}/0"')
    with pytest.raises(gs.InputError, match="does not answer"):
        programme.run()

    monkeypatch.setenv("GSPLATFORM_BROKER_PASSWORD", "p@ss/word")
    with ExitStack() as stack:

        def kill(process):
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        def start(*arguments):
            process = stack.enter_context(subprocess.Popen(arguments, cwd=tmp_path, start_new_session=True))
            stack.callback(kill, process)
            return process

        start("redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--requirepass", "p@ss/word")
        workers = [start(sys.executable, "-m", "gsplatform", "-C", programme.folder, "worker") for _ in range(2)]
        instance = stack.enter_context(open_instance(programme.store, ["2020", "2021"]))
        wait_for(lambda: answering(port) == 2, *workers)
        old = instance.get_runs(limit=1)[0].run_id

        def taken():
            """Return each step that a worker has started, with that worker's process id."""
            run = instance.get_runs(limit=1)[0].run_id
            events = (entry.dagster_event for entry in instance.all_logs(run) if run != old and entry.is_dagster_event)
            started = (each for each in events if "in celery worker" in (each.message or ""))
            named = ((each.step_key, each.engine_event_data.metadata["Celery worker"].value) for each in started)
            return [(step, int(re.match(r"\d+", worker)[0])) for step, worker in named]

        ran = stack.enter_context(ThreadPoolExecutor()).submit(command, "-C", programme.folder, "run")
        # The first suite that a worker runs imports Great Expectations, which leaves seconds in which to kill it.
        (step, victim), *_ = wait_for(
            lambda: (
                [each for each in taken() if "phenotypes_version" in each[0]]
                or (ran.done() and pytest.fail(ran.result().stderr))
            )
        )
        kill(next(worker for worker in workers if worker.pid == victim))
        assert ran.result().returncode == 0, ran.result().stderr
        assert {pid for name, pid in taken() if name == step} == {worker.pid for worker in workers}

    assert programme.verify().ok
    for table in ("predictions", "blues", "gate", "validation"):
        assert_frame_equal(
            *(each.sql(f"FROM {table} ORDER BY ALL") for each in (programme, embedded)), check_exact=True
        )


def answering(port):
    from celery import Celery
    from kombu.exceptions import OperationalError

    with Celery(broker=f"redis://:p%40ss%2Fword@127.0.0.1:{port}/0") as app, suppress(OperationalError):
        return len(app.control.ping(timeout=2))
