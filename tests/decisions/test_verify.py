import errno

import numpy as np
import pytest

import gsplatform as gs
from gsplatform.audit.verification import verify
from gsplatform.store import journal
from gsplatform.store.files import file_hash
from support import command

pytestmark = pytest.mark.whole


def stored_files(programme):
    return sorted(path for path in programme.store.root.rglob("[!.]*") if path.is_file())


def test_a_changed_byte_or_a_loss_is_found_in_every_file(copy):
    rng, files = np.random.default_rng(1), stored_files(copy)
    assert (copy.verify().ok, copy.verify().n_files, copy.verify().n_unsealed) == (True, len(files), 0)
    tables = [path for path in files if path.suffix == ".parquet"]
    for path in sorted(set(files) - set(tables) | set(tables[::15])):
        whole, name = path.read_bytes(), path.relative_to(copy.folder).as_posix()
        changed = bytearray(whole)
        changed[rng.integers(len(whole))] ^= 1 << rng.integers(8)
        path.write_bytes(changed)
        assert [fault.path for fault in verify(copy.store).faults] == [name]
        path.unlink()
        assert name in [fault.path for fault in verify(copy.store).faults]
        path.write_bytes(whole)


def test_it_says_what_rests_on_a_file_and_nothing_is_built_on_damage(copy):
    model = copy.sql("SELECT model_version FROM models WHERE cycle = '2021' AND trait = 'yield'").iloc[0, 0]
    (copy.store.root / "versions" / model / "arrays.parquet").write_bytes(b"")
    copy.store.raw(file_hash(copy.folder / "inputs/trials/2021.csv")).unlink()
    raw, arrays = copy.verify().faults
    assert (raw.what, raw.decisions) == ("the archived copy of inputs/trials/2021.csv", ["first"])
    assert "2021 yield predictions" in arrays.results
    assert not {"2021 height predictions", "2020 yield predictions"} & set(arrays.results)
    done = command("-C", copy.folder, "verify")
    assert (done.returncode, done.stdout.count("Decisions that need it: first")) == (1, 2)
    with pytest.raises(gs.InputError, match=r"arrays\.parquet was changed.*cannot be audited"):
        copy.audit("first")
    with pytest.raises(gs.InputError, match="Nothing was recorded"):
        copy.select("second", trait="yield", top=1, reason="why")


def test_a_decision_that_is_removed_or_rewritten_stays_in_sight(copy):
    entry = journal.decision_entry(copy.store, "first")
    path, forged = journal.entry_path(copy.store, entry["number"]), entry | {"reason": "another"}
    journal.write_json(path, forged | {"hash": journal.entry_hash(forged)})
    assert not copy.verify().ok
    journal.append(copy.store, "note")
    assert [fault.path for fault in copy.verify().faults] == [f"store/journal/{path.name}"]
    for number in (entry["number"], entry["number"] + 1):
        journal.entry_path(copy.store, number).unlink()
    journal.append(copy.store, "note")
    assert [fault.problem for fault in copy.verify().faults] == ["is missing"]


def test_a_decision_is_whole_or_absent_whichever_write_fails(copy, monkeypatch):
    rename, outcomes = type(copy.folder).replace, set()
    for failing in range(2, 6):
        calls = iter(range(1, 99))

        def full_disk(path, target, calls=calls, failing=failing):
            if target.name != "manifest.json" and next(calls) >= failing:
                raise OSError(errno.ENOSPC, "No space left on device")
            return rename(path, target)

        with monkeypatch.context() as patch:
            patch.setattr(type(copy.folder), "replace", full_disk)
            try:
                recorded = bool(copy.select(f"try {failing}", trait="yield", top=failing, reason="why"))
            except OSError:
                recorded = False
        outcomes.add(recorded)
        assert copy.verify().ok
        assert len(copy.sql("FROM decision_lines WHERE decision = ?", [f"try {failing}"])) == 30 * recorded
    assert outcomes == {True, False}
