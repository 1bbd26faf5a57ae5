"""Kills, a full disk and two commands at once: nothing is lost, and nothing is half published."""

import errno
import os
import random
import shutil
import signal
import time
import traceback
from itertools import count

import pytest
from pandas.testing import assert_frame_equal

import gsplatform as gs
from gsplatform.steps.intake import take_in
from gsplatform.steps.plan import Plan
from gsplatform.store import journal
from gsplatform.store.files import ABANDONED_SECONDS
from gsplatform.store.store import Store
from support import set_cell, small_simulation

pytestmark = [pytest.mark.whole, pytest.mark.skipif(not hasattr(os, "fork"), reason="forks a warm process")]
PREDICTIONS, CHOSEN = "FROM predictions ORDER BY ALL", "SELECT line, rank FROM decision_lines ORDER BY ALL"


def add_2022(programme):
    small_simulation().plots.query("year == 2022").to_csv(programme.folder / "inputs/trials/2022.csv", index=False)


def run(programme):
    programme.run()


def select(programme, name="advance"):
    programme.select(name, trait="yield", better="higher", top=3, reason="the best")


def copy(programme, folder):
    shutil.rmtree(folder, ignore_errors=True)
    return gs.Programme(shutil.copytree(programme.folder, folder))


def fork(action, programme):
    """Start an action in a copy of this process, which has imported everything already."""
    if pid := os.fork():
        return pid
    try:
        action(gs.Programme(programme.folder))
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def exit_status(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def events(programme):
    return [entry["event"] for entry in journal.entries(programme.store)]


@pytest.fixture(scope="module")
def unbroken(two_years, tmp_path_factory):
    programme = copy(two_years, tmp_path_factory.mktemp("unbroken") / "programme")
    add_2022(programme)
    programme.run()
    return programme


def assert_whole_and_finish(programme, before, unbroken):
    verification = programme.verify()
    assert verification.ok, str(verification)
    seen, after = programme.sql(PREDICTIONS), unbroken.sql(PREDICTIONS)
    assert seen.equals(before) or seen.equals(after)
    programme.run()
    assert programme.sql(PREDICTIONS).equals(after)
    assert events(programme) == events(unbroken)
    assert (programme.folder / "reports" / "cycle-2022.html").exists()


def test_a_kill_between_the_journal_and_the_pointer_is_finished_by_the_next_run(programme, unbroken):
    def die_at_the_pointer(own):
        Store.point = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
        own.run()

    before = programme.sql(PREDICTIONS)
    add_2022(programme)
    assert exit_status(fork(die_at_the_pointer, programme)) == -signal.SIGKILL
    old, fresh = (programme.store.root / "versions" / f".{letter * 12}.tmp" for letter in "ab")
    for path in (old, fresh):
        path.mkdir()
    os.utime(old, (0, time.time() - 2 * ABANDONED_SECONDS))
    assert_whole_and_finish(programme, before, unbroken)
    assert (old.exists(), fresh.exists()) == (False, True)


def test_two_runs_and_two_selections_at_once(programme, unbroken):
    add_2022(programme)
    assert [exit_status(pid) for pid in [fork(run, programme), fork(run, programme)]] == [0, 0]
    assert events(programme) == events(unbroken)
    assert_frame_equal(programme.sql(PREDICTIONS), unbroken.sql(PREDICTIONS))
    pids = [fork(select, programme), fork(select, programme), fork(lambda own: select(own, "other"), programme)]
    assert sorted(map(exit_status, pids)) == [0, 0, 1]
    assert sorted(programme.sql("SELECT decision FROM decisions")["decision"]) == ["advance", "other"]
    assert programme.verify().ok


def test_a_slow_run_does_not_undo_a_correction_that_another_has_published(programme):
    from gsplatform.programme.runner import materialise

    plots = programme.folder / "inputs/trials/plots.csv"
    set_cell(plots, 140, "yield", "6001")
    slow = Plan(take_in(programme.store))
    set_cell(plots, 140, "yield", "6002")
    programme.run()
    with pytest.raises(gs.InputError, match="another run has published since"):
        materialise(slow, lambda cycle, step: None)
    assert programme.sql("SELECT value FROM phenotypes WHERE source_row = 140").iloc[0, 0] == 6002


def fill_disk_after(monkeypatch, syncs):
    """File systems that allocate late report a full disk at the sync. Return a counter of the syncs."""
    calls, sync = count(), os.fsync

    def failing(descriptor):
        if next(calls) >= syncs:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", failing)
    return calls


def test_a_full_disk_stops_a_run_and_loses_nothing(programme, unbroken, monkeypatch):
    before = programme.sql(PREDICTIONS)
    add_2022(programme)
    for syncs in (0, 6, 40):
        with monkeypatch.context() as patch, pytest.raises(OSError, match="The disk is full"):
            fill_disk_after(patch, syncs)
            programme.run()
        assert not list(programme.store.root.rglob("*.tmp"))
    assert_whole_and_finish(programme, before, unbroken)


@pytest.mark.slow
def test_a_really_full_disk(programme, unbroken):
    """GSPLATFORM_TEST_DISK names a folder on a file system of its own, of some 50 MB, which this test fills."""
    if not (disk := os.environ.get("GSPLATFORM_TEST_DISK")):
        pytest.skip("GSPLATFORM_TEST_DISK is not set")
    before, folder = programme.sql(PREDICTIONS), programme.folder.parent.joinpath(disk)
    add_2022(programme)
    failures = 0
    for room in (0, 200_000, 1_000_000, 3_000_000, 6_000_000):
        own = copy(programme, folder / "programme")
        (folder / "filler").write_bytes(bytes(max(shutil.disk_usage(folder).free - room, 0)))
        try:
            own.run()
        except OSError as error:
            assert "The disk is full" in str(error)
            failures += 1
        (folder / "filler").unlink()
        assert_whole_and_finish(own, before, unbroken)
    assert failures >= 3


def killed_at_random(action, programme, folder, kills):
    """Yield copies of a programme in which the action was killed. Moments are drawn on the CPU's clock."""

    def timed(seconds):
        def act(own):
            # Nothing handles this signal, so it ends the process as abruptly as SIGKILL.
            signal.setitimer(signal.ITIMER_PROF, seconds)
            action(own)

        return act

    longest = sum(os.wait4(fork(action, copy(programme, folder)), 0)[2][:2])
    rng = random.Random(1)
    while kills:
        own = copy(programme, folder)
        status = exit_status(fork(timed(rng.uniform(0.001, longest)), own))
        assert status in (0, -signal.SIGPROF)
        if status:
            kills -= 1
            yield own


@pytest.mark.slow
def test_50_kills_of_run(programme, unbroken, tmp_path):
    before = programme.sql(PREDICTIONS)
    add_2022(programme)
    for own in killed_at_random(run, programme, tmp_path / "killed", 50):
        assert_whole_and_finish(own, before, unbroken)


@pytest.mark.slow
def test_50_kills_of_select(programme, tmp_path):
    whole = copy(programme, tmp_path / "whole")
    select(whole)
    for own in killed_at_random(select, programme, tmp_path / "killed", 50):
        assert own.verify().ok
        if own.sql("FROM decisions").empty:
            assert own.sql(CHOSEN).empty
            select(own)
        assert own.run().remade == {}
        assert_frame_equal(own.sql(CHOSEN), whole.sql(CHOSEN))
        assert events(own).count("decision") == 1
