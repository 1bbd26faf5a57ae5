"""Quarantine, held models and overrulings, in a whole programme."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

import gsplatform as gs
import spoiling
from gsplatform.cli.main import app
from gsplatform.simulate.programme import Scheme, simulate
from gsplatform.steps import checking
from support import REPOSITORY, add_settings, model_versions, small_simulation, write_inputs

pytestmark = pytest.mark.whole
SCHEME = Scheme(cycles=3, lines_per_cycle=80, candidates=0, markers=150, traits=1, error_variance=0.4, trend_variance=0)
PREDICTIONS = "SELECT line, gebv FROM predictions WHERE cycle = '2022' ORDER BY line"


def invoke(programme, *words):
    return CliRunner().invoke(app, ["-C", str(programme.folder), *words], catch_exceptions=False)


def in_use(programme):
    return dict(programme.sql("SELECT DISTINCT cycle, model_version FROM predictions").to_numpy())


def year(number):
    return simulate(SCHEME, seed=1).plots.query(f"year == {number}")


def write_year(programme, plots):
    plots.to_csv(programme.folder / "inputs" / "trials" / f"{plots['year'].iloc[0]}.csv", index=False)


@pytest.fixture(scope="module")
def spoiled_once(tmp_path_factory):
    """2021 is honest. In 2022 the names of North are shuffled, and South is honest."""
    root = tmp_path_factory.mktemp("gate")
    files = write_inputs(root, year(2021), simulate(SCHEME, seed=1).genotypes)
    programme = gs.Programme.init(root / "programme", **files, model="gblup")
    add_settings(programme, "spatial = false", under="[trials]")
    write_year(programme, spoiling.shuffled_trial(year(2022), np.random.default_rng(1)))
    return programme, invoke(programme, "run")


@pytest.fixture
def spoiled(spoiled_once, tmp_path):
    return gs.Programme(shutil.copytree(spoiled_once[0].folder, tmp_path / "programme"))


def test_a_failed_trial_is_as_if_excluded_and_everyone_is_told(spoiled_once, spoiled):
    ran = spoiled_once[1]
    assert (ran.exit_code, invoke(spoiled, "run", "--strict").exit_code) == (0, 3)
    for said in (ran.stdout, invoke(spoiled, "status").stdout):
        assert "QUARANTINED" in said
        assert "North-2022 of 2022, yield (inputs/trials/2022.csv): its values look unrelated to the names" in said
    assert spoiled.sql("SELECT trial FROM trials WHERE excluded_reason LIKE 'quar%'").values.tolist() == [
        ["North-2022"]
    ]
    assert spoiled.sql("FROM phenotypes WHERE trial = 'North-2022' AND excluded_reason IS NULL").empty
    assert spoiled.sql("FROM trial_blues WHERE trial = 'North-2022'").empty
    assert spoiled.sql("SELECT line FROM lines WHERE is_check ORDER BY 1")["line"].tolist() == ["F01", "F02", "F03"]
    assert spoiled.sql("SELECT n_trials FROM validation").iloc[0, 0] == 1

    blues, lines = "SELECT line, blue FROM blues WHERE cycle = '2022' ORDER BY line", list(year(2022)["line"][:2])
    before = spoiled.sql(PREDICTIONS), spoiled.sql(blues), spoiled.compare("yield", lines)
    add_settings(spoiled, '[[exclude]]\ntrial = "North-2022"\nreason = "shuffled"')
    assert not spoiled.run().alerts
    after = spoiled.sql(PREDICTIONS), spoiled.sql(blues), spoiled.compare("yield", lines)
    for pair in zip(before, after, strict=True):
        assert_frame_equal(*pair, rtol=1e-6)


def test_it_stays_out_of_later_cycles_and_a_wholly_spoiled_cycle_leaves_the_model_as_it_was(spoiled):
    write_year(spoiled, spoiling.shuffled_cycle(year(2023), np.random.default_rng(1)))
    assert len(spoiled.run().alerts.quarantined) == 3
    assert in_use(spoiled)["2023"] == in_use(spoiled)["2022"]

    write_year(spoiled, year(2023))
    assert len(spoiled.run(accept_removal="the names were put right").alerts.quarantined) == 1
    assert spoiled.sql("SELECT n_trials FROM heritabilities WHERE cycle = '2023'").iloc[0, 0] == 5


def test_an_acceptance_is_recorded_and_covers_only_the_values_that_were_seen(spoiled):
    with pytest.raises(gs.InputError, match=r"South-2022 is not in quarantine\. These are: North-2022"):
        spoiled.accept("South-2022", reason="it is fine")
    with pytest.raises(gs.InputError, match="Say why"):
        spoiled.accept("North-2022", reason=" ")
    old = model_versions(spoiled)["2022"]
    said = invoke(spoiled, "accept", "North-2022", "--reason", "hail").stdout
    assert "Cycle 2022 was computed: the gate was overruled" in said
    assert "QUARANTINED" not in said
    assert spoiled.sql("SELECT action, trial, reason FROM overrulings").values.tolist() == [
        ["accept", "North-2022", "hail"]
    ]
    assert spoiled.diff("yield", old).changes == ["1 trial came in: North-2022 (2022)"]

    write_year(spoiled, spoiling.shuffled_trial(year(2022), np.random.default_rng(2)))
    assert spoiled.run().alerts.quarantined


def test_rolling_back_comparing_and_promoting(programme):
    models, then = model_versions(programme), programme.sql("FROM predictions WHERE cycle = '2020' ORDER BY line")
    assert "HELD" in invoke(programme, "rollback", "--trait", "yield", "--reason", "odd season").stdout
    assert in_use(programme) == {"2020": models["2020"], "2021": models["2020"]}
    assert programme.sql("SELECT status FROM models ORDER BY cycle")["status"].tolist() == ["promoted", "held"]
    scored = programme.predict(programme.folder / "inputs/genotypes/calls.csv").sort_values("line")
    assert scored["gebv"].to_numpy() == pytest.approx(then["gebv"].to_numpy())
    with pytest.raises(gs.InputError, match="no earlier model"):
        programme.rollback("yield", reason="further")

    said = invoke(programme, "diff", "--trait", "yield").stdout
    assert "1 trial came in: North-2021 (2021)" in said
    assert "30 training lines came in" in said
    moved = pd.DataFrame(json.loads(invoke(programme, "diff", "--trait", "yield", "--format", "json").stdout))
    assert moved["change"].abs().is_monotonic_decreasing

    programme.select("kept", trait="yield", better="higher", top=3, reason="on last year's model")
    assert "HELD" not in invoke(programme, "promote", "--trait", "yield", "--reason", "checked").stdout
    assert in_use(programme) == models
    now = programme.sql("FROM predictions WHERE cycle = '2021' ORDER BY line")
    change = (now["gebv"] - then["gebv"]).to_numpy()
    assert moved.sort_values("line")["change"].to_numpy() == pytest.approx(change - change.mean())
    assert invoke(programme, "audit", "kept", "--replay").exit_code == 0


def test_a_model_that_fails_a_check_is_held_until_it_is_promoted(programme, monkeypatch):
    written = checking.expectations

    def stricter(suite):
        """No model has an R-hat below one."""
        found = json.loads(json.dumps(written(suite)))
        for each in found:
            if each["meta"]["name"] == "chains_mixed":
                each["kwargs"] = {"column": "r_hat", "max_value": 0.5}
        return found

    monkeypatch.setattr(checking, "expectations", stricter)
    small_simulation().plots.query("year == 2022").to_csv(programme.folder / "inputs/trials/2022.csv", index=False)
    (held,) = programme.run().alerts.held
    assert held.endswith("Predictions stay with the model of 2021.")
    assert held in str(programme.status())
    assert in_use(programme)["2022"] == model_versions(programme)["2021"] != model_versions(programme)["2022"]
    assert programme.verify().ok
    assert not programme.promote("yield", reason="near enough").alerts
    assert in_use(programme) == model_versions(programme)


def test_the_manual_s_commands_exist():
    pages = "".join((REPOSITORY / "docs" / f"{name}.md").read_text() for name in ("gate", "scheduling"))
    shown = [line.split("#")[0].split()[1:] for line in pages.splitlines() if line.startswith("gsplatform ")]
    assert len(shown) > 6
    for words in shown:
        command, *rest = words[2:] if words[0] == "-C" else words
        usage = CliRunner().invoke(app, [command, "--help"])
        assert usage.exit_code == 0
        assert all(word in usage.stdout for word in rest if word.startswith("--"))
