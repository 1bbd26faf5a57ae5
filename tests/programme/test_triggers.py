"""The schedule and the sensor, tick by tick and under Dagster's real daemon."""

import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from types import SimpleNamespace

import dagster as dg
import pytest

import gsplatform as gs
from gsplatform.assets import triggers
from gsplatform.assets.instance import COMMAND_TAG, open_instance
from gsplatform.assets.resources import ProgrammeResource
from gsplatform.definitions import build_definitions, retraining_settings
from gsplatform.programme.runner import QUIET
from servers import free_port, wait_for
from support import add_settings, model_versions, set_cell, small_simulation

pytestmark = [
    pytest.mark.whole,
    pytest.mark.filterwarnings("ignore::dagster.PreviewWarning", "ignore::dagster.BetaWarning"),
]


def new_year(programme, rows=slice(None)):
    small_simulation().plots.query("year == 2022")[rows].to_csv(
        programme.folder / "inputs/trials/2022.csv", index=False
    )


def definitions_of(programme):
    return build_definitions(ProgrammeResource(programme.folder), retraining_settings(programme.store))


@pytest.fixture
def instance(programme):
    with open_instance(programme.store, ["2020", "2021"]) as opened:
        yield opened


@pytest.fixture
def sense(programme, instance, monkeypatch):
    """Let some seconds pass, tick the sensor, and return the cycles that it asks for or why it does not."""
    state, definitions = SimpleNamespace(now=time.time(), cursor=None), definitions_of(programme)
    monkeypatch.setattr(triggers, "time", SimpleNamespace(time=lambda: state.now))

    def tick(seconds):
        state.now += seconds
        with dg.build_sensor_context(
            instance_ref=instance.get_ref(), cursor=state.cursor, definitions=definitions
        ) as context:
            found = definitions.resolve_sensor_def("changed_inputs").evaluate_tick(context)
        state.cursor = found.cursor
        return [request.partition_key for request in found.run_requests] or found.skip_message

    return tick


def test_the_sensor_waits_for_a_copy_and_tries_a_failed_run_again(programme, sense):
    assert [sense(0), sense(61), sense(61)] == [triggers.COPYING, "Every cycle is up to date.", "Nothing has changed."]
    new_year(programme, slice(30))
    assert [sense(30), sense(30)] == [triggers.COPYING] * 2
    new_year(programme)
    assert [sense(31), sense(59), sense(2)] == [triggers.COPYING, triggers.COPYING, ["2022"]]
    # Nobody carries the request out, as when its process dies.
    assert [sense(61), sense(200)[:7], sense(41)] == [["2022"], "Waiting", ["2022"]]


def test_the_sensor_says_what_stops_it_and_asks_for_corrected_cycles_in_order(programme, sense):
    plots = programme.folder / "inputs/trials/plots.csv"
    set_cell(plots, 5, "yield", "4,2 t")
    sense(0)
    assert "row 5" in sense(61)
    set_cell(plots, 5, "yield", "6100")
    sense(0)
    assert sense(61) == ["2020", "2021"]


def test_a_killed_command_does_not_hold_up_the_queue(programme, instance, sense):
    run = instance.add_run(dg.DagsterRun("retrain", status=dg.DagsterRunStatus.STARTED, tags={COMMAND_TAG: "run"}))
    new_year(programme)
    sense(0)
    assert sense(61) == ["2022"]
    assert instance.get_run_by_id(run.run_id).is_failure


def test_the_schedule_is_yearly_or_as_set_and_does_nothing_if_nothing_changed(programme, instance):
    schedule = definitions_of(programme).resolve_schedule_def("scheduled_retraining")
    assert (schedule.cron_schedule, schedule.default_status.name) == ("0 2 1 1 *", "RUNNING")
    add_settings(programme, '[retraining]\nschedule = "30 4 * * 1"\ntime_zone = "Asia/Manila"\nsettle_seconds = 0')
    definitions = definitions_of(programme)
    schedule = definitions.resolve_schedule_def("scheduled_retraining")
    assert (schedule.cron_schedule, schedule.execution_timezone) == ("30 4 * * 1", "Asia/Manila")

    def tick():
        repository = definitions.get_repository_def()
        return schedule.evaluate_tick(dg.build_schedule_context(instance=instance, repository_def=repository))

    new_year(programme)
    (request,) = tick().run_requests
    job = definitions.resolve_job_def("retrain")
    job.execute_in_process(QUIET, instance, request.partition_key, tags=request.tags)
    assert list(model_versions(programme)) == ["2020", "2021", "2022"]
    assert tick().skip_message == "Every cycle is up to date."


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ('schedule = "yearly"', "minute, hour, day"),
        ('schedule = "0 2 41 1 *"', "no time in cron"),
        ('time_zone = "Central"', "America/Chicago"),
        ('broker = "redis://:secret@127.0.0.1"', "GSPLATFORM_BROKER_PASSWORD"),
    ],
)
def test_a_wrong_setting_is_explained(programme, setting, message):
    add_settings(programme, f"[retraining]\n{setting}")
    with pytest.raises(gs.InputError, match=message):
        definitions_of(programme)
        programme.run()


@contextmanager
def served(programme):
    arguments = [sys.executable, "-m", "gsplatform", "-C", programme.folder, "serve", "--port", str(free_port())]
    with (programme.folder.parent / "serve.log").open("a") as log, subprocess.Popen(arguments, stderr=log) as server:
        try:
            yield server
        finally:
            server.send_signal(signal.SIGTERM)
    assert server.returncode == 0


def assert_2022_gets_published(programme, server):
    wait_for((programme.folder / "reports" / "cycle-2022.html").exists, server)
    assert len(programme.sql("FROM predictions WHERE cycle = '2022'")) == len(small_simulation().genotypes.lines)


def test_a_file_dropped_in_under_the_daemon_yields_predictions(programme, instance):
    add_settings(programme, "[retraining]\nsettle_seconds = 2")
    with served(programme) as server:
        wait_for(instance.all_instigator_state, server)
        with pytest.raises(gs.InputError, match="served already"):
            programme.serve(free_port())
        new_year(programme)
        assert_2022_gets_published(programme, server)


@pytest.mark.slow
def test_a_tick_missed_while_the_daemon_was_off_is_made_up_for(programme, instance):
    add_settings(programme, "[retraining]\nwatch = false\nsettle_seconds = 0")
    with served(programme) as server:
        wait_for(instance.all_instigator_state, server)
    # Put the daemon's last look two new years ago.
    (state,) = instance.all_instigator_state()
    then = time.time() - 2 * 366 * 86400
    data = state.instigator_data._replace(start_timestamp=then, last_iteration_timestamp=then)
    instance.update_instigator_state(state.with_data(data))
    new_year(programme)
    with served(programme) as server:
        assert_2022_gets_published(programme, server)
    assert instance.get_runs(limit=1)[0].tags["dagster/schedule_name"] == "scheduled_retraining"
