"""Run the steps on Celery workers, through dagster-celery, and hand a dead worker's step to another."""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from urllib.parse import quote, urlsplit

import dagster as dg

from gsplatform.errors import InputError

try:
    from celery.exceptions import WorkerLostError
    from dagster_celery import core_execution_loop
    from dagster_celery.executor import CeleryExecutor, _submit_task
    from dagster_celery.make_app import make_app
    from dagster_celery.tasks import create_task
    from kombu.exceptions import ChannelError, OperationalError
except ImportError:
    raise InputError(
        "gsplatform.toml names a broker, but Celery is not installed. In a clone, run: pip install '.[celery]'"
    ) from None

PASSWORD_VARIABLE = "GSPLATFORM_BROKER_PASSWORD"
QUEUE = "dagster"
ROLL_CALL_SECONDS, REPLY_SECONDS, MISSED_ROLL_CALLS = 4, 2, 3
MOST_TRIES = 3
MOST_SECONDS_WITHOUT_WORKERS = 300
# A cycle is some forty steps deep, and dagster-celery would wait a second after each.
core_execution_loop.TICK_SECONDS = 0.1


class _Step:
    """A submitted step that submits itself again if no worker has it. Steps can be repeated without harm."""

    def __init__(self, app: Any, submit: Callable[[], Any]) -> None:
        self._app, self._submit, self._tries = app, submit, 0
        self._try()

    def _try(self) -> None:
        self._tries += 1
        if self._tries > MOST_TRIES:
            raise InputError(f"One step's worker died {MOST_TRIES} times. Check the workers' memory, and run again.")
        self._result, self._missed = self._submit(), 0
        self._asked = self._last_answer = time.monotonic()

    def ready(self) -> bool:
        """Tell whether it has finished."""
        if self._result.ready():
            if not isinstance(self._result.result, WorkerLostError):
                return True
            self._try()
        elif time.monotonic() - self._asked > ROLL_CALL_SECONDS:
            self._missed = 0 if self._is_held() else self._missed + 1
            self._asked = time.monotonic()
            if self._missed >= MISSED_ROLL_CALLS and not self._result.ready():
                self._try()
        return False

    def _is_held(self) -> bool:
        answers = self._app.control.inspect(timeout=REPLY_SECONDS).query_task(self._result.id) or {}
        if answers:
            self._last_answer = time.monotonic()
        elif time.monotonic() - self._last_answer > MOST_SECONDS_WITHOUT_WORKERS:
            raise InputError("Every worker has stopped. Start one with `gsplatform worker`, and run again.")
        if any(answers.values()):
            return True
        with self._app.connection_for_read() as connection:
            try:
                return bool(connection.default_channel.queue_declare(QUEUE, passive=True).message_count)
            except ChannelError:
                # Redis forgets a queue that is empty.
                return False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._result, name)


class _Executor(CeleryExecutor):  # type: ignore[misc]
    def __init__(self, broker: str) -> None:
        parts = urlsplit(broker)
        if password := os.environ.get(PASSWORD_VARIABLE):
            login = f"{parts.username or ''}:{quote(password, safe='')}"
            broker = parts._replace(netloc=f"{login}@{parts.netloc.rpartition('@')[2]}").geturl()
        # A busy worker must not reserve a step that an idle one could take.
        options = {"worker_disable_prefetch": True, "broker_connection_retry_on_startup": True}
        super().__init__(CeleryExecutor.for_cli().retries, broker, broker, config_source=options)

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        def submit(app: Any, *step: Any) -> _Step:
            return _Step(app, partial(_submit_task, app, *step))

        return core_execution_loop.core_celery_execution_loop(plan_context, execution_plan, submit)


def celery_executor(broker: str) -> dg.ExecutorDefinition:
    """Return the executor for the workers of a broker."""
    return dg.executor(name="celery", requirements=dg.multiple_process_executor_requirements())(
        lambda context: _Executor(broker)
    )


def require_workers(broker: str) -> None:
    """Stop unless the broker and a worker answer."""
    with make_app(_Executor(broker).app_args()) as app:
        try:
            answers = app.control.ping(timeout=5 * REPLY_SECONDS, limit=1)
        except OperationalError as error:
            raise InputError(f"The broker {broker} does not answer: {error}") from None
    if not answers:
        raise InputError(f"No worker answers at {broker}. Start one with `gsplatform worker`. Nothing was changed.")


def work(broker: str, processes: int) -> int:
    """Take steps from a broker until stopped, and return the exit status."""
    app = make_app(_Executor(broker).app_args())
    create_task(app)
    # Steps run in child processes, so that this one answers the roll call however busy they are.
    worker = app.Worker(
        hostname=f"{os.getpid()}@%h",
        queues=[QUEUE],
        pool="prefork",
        concurrency=processes,
        loglevel="WARNING",
        quiet=True,
    )
    worker.start()
    return int(worker.exitcode or 0)
