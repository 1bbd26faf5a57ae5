"""The gate on real programmes."""

import json

import pytest

import gsplatform as gs

pytestmark = pytest.mark.slow


def run(shared, folder, name):
    task = shared / "accuracy" / "forward" / name
    files = {part: task / f"{part}.csv.gz" for part in ("trials", "genotypes")}
    ploidy = json.loads((task / "task.json").read_text())["ploidy"]
    programme = gs.Programme.init(folder, **files, ploidy=ploidy, model="gblup")
    return programme, programme.run()


@pytest.mark.parametrize("name", ["rice-lsu", "barley-umn", "potato-wisconsin"])
def test_honest_programmes_go_through(shared, tmp_path, name):
    programme, summary = run(shared, tmp_path, name)
    print(programme.sql("SELECT verdict, count(*), min(evidence) FROM gate GROUP BY 1"))
    assert not summary.alerts
    assert "pass" in set(programme.sql("FROM gate")["verdict"])


def test_two_barley_trials_are_shifted_by_one_row_as_published(shared, tmp_path):
    programme, _ = run(shared, tmp_path, "barley-cap")
    failed = programme.sql("FROM gate WHERE quarantined")
    assert sorted(failed["cycle"]) == ["2008", "2008", "2009", "2009"]
    assert failed["reason"].str.contains("moved down one row, in order of name").all()
    assert len(programme.sql("SELECT DISTINCT cycle, trait FROM predictions")) == 12
