"""Validation in a programme: the pipeline's own, the command, and the manual's page."""

import json
import re
import shlex
import tomllib

import numpy as np
import pytest
from typer.testing import CliRunner

import gsplatform as gs
from gsplatform.cli.main import app
from gsplatform.inputs.settings import validate_settings
from support import REPOSITORY, command, edit_csv, small_simulation, stored_versions

pytestmark = pytest.mark.whole
PAGE = (REPOSITORY / "docs/validation.md").read_text(encoding="utf-8")


def blocks(language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL))


def test_the_forward_scores_follow_from_the_stored_pairs(two_years):
    pairs = two_years.sql(
        """SELECT p.*, b.blue, f.gebv AS stored, f.reliability AS stored_reliability FROM trial_blues b
           JOIN predictions p ON (p.line, p.cycle) = (b.line, '2020')
           LEFT JOIN forward_predictions f ON f.line = b.line WHERE b.cycle = '2021'"""
    )
    new, known = pairs[~pairs["in_training"]], pairs[pairs["in_training"]]
    assert known["stored"].isna().all() and np.allclose(
        new[["stored", "stored_reliability"]], new[["gebv", "reliability"]]
    )
    (found,) = two_years.sql("FROM validation").itertuples()
    assert found.ability_low < found.predictive_ability < found.ability_high
    assert found.calibration_slope == pytest.approx(np.polyfit(new["gebv"], new["blue"], 1)[0])
    assert found.stated_accuracy == pytest.approx(np.sqrt(new["reliability"].mean()))
    lead = new[["gebv", "blue"]].mean() - known[["gebv", "blue"]].mean()
    assert found.bias == pytest.approx(lead["gebv"] - lead["blue"])


def test_validate_trains_as_the_pipeline_does_and_stores_once(programme):
    small_simulation().lines["family"].dropna().to_csv(programme.folder / "inputs/lines.csv")
    programme.run()
    result = programme.validate(scheme="forward")
    own = programme.sql("FROM validation")
    same = ["predictive_ability", "ability_low", "within_family_ability", "accuracy", "bias", "calibration_slope"]
    assert np.allclose(result.scores[same], own[same], rtol=1e-4)
    before = stored_versions(programme)
    assert programme.validate("yield", scheme="forward").version == result.version
    assert stored_versions(programme) == before
    stored = programme.sql("SELECT version, trial_cycle, count(*) FROM validation_predictions GROUP BY ALL")
    assert stored.to_numpy().tolist() == [[result.version, "2021", 30]]


def test_one_replicate_learns_nothing_from_the_other(programme):
    def gebvs():
        table = programme.validate(models="gblup", folds=2, one_replicate=True).predictions
        return table.pivot(index=["trial", "line"], columns="rival", values="gebv")

    def blur(plots):
        second = plots["rep"] == "2"
        noise = np.random.default_rng(1).normal(0, 100, second.sum())
        plots.loc[second, "yield"] = (plots["yield"][second].astype(float) + noise).astype(str)

    before = gebvs()
    edit_csv(programme.folder / "inputs/trials/plots.csv", blur)
    programme.run()
    change = (gebvs() - before).abs().max()
    assert change["gblup, one replicate"] < 1e-6 < 1 < change["gblup, all replicates"]


def test_the_manual(programme):
    printed = []
    for line in blocks("sh").splitlines():
        done = CliRunner().invoke(app, ["-C", str(programme.folder), *shlex.split(line)[1:]], catch_exceptions=False)
        assert done.exit_code == 0 and "predictive_ability" in done.stdout, done.output
        printed.append(done.stdout)
    assert "genomic_response" in printed[0] and "genomic_response" not in printed[1] and "reversed" in printed[4]
    assert validate_settings(tomllib.loads(printed[2][printed[2].index("[training]") :]), "").training.cycles == "all"
    assert len(programme.sql(blocks("sql"))) == 1 + 2 + 3 + 4 + 2
    simulation = small_simulation()
    names = {"genotypes": simulation.genotypes, "families": simulation.lines["family"]}
    names["values"] = simulation.plots.groupby("line")["yield"].mean()
    exec(blocks("python"), names)
    assert names["result"].scores["within_family_ability"].notna().sum() == len(names["result"].comparisons) == 3


def test_a_regressor_is_a_rival_and_its_result_is_stored(programme):
    from sklearn.linear_model import Ridge

    first, again, other = (programme.validate(models=["gblup", Ridge(alpha)], folds=2) for alpha in (100, 100, 1))
    assert first.version == again.version != other.version
    stored = programme.sql(f"SELECT rival FROM validation_scores WHERE version = '{first.version}'")
    assert sorted(stored["rival"]) == ["Ridge", "gblup"]


def test_results_go_to_standard_output_and_mistakes_store_nothing(programme):
    done = command("-C", programme.folder, "validate", "--model", "gblup", "--permute", "--format", "json")
    assert json.loads(done.stdout)[0]["scheme"] == "folds permuted" and "Stored as version" in done.stderr
    before = stored_versions(programme)
    for options, message in [
        ({"trait": "yeld"}, "There are: yield"),
        ({"test": {"cycle": 2019}}, "There are: 2020, 2021"),
        ({"policies": ["trials Nowhere"]}, "No record is of the trial Nowhere"),
        ({"secondary": "yield"}, "its own secondary"),
        ({"scheme": "trial", "cycle": "2020"}, "too few lines"),
    ]:
        with pytest.raises(gs.InputError, match=message):
            programme.validate(**options)
    assert stored_versions(programme) == before
