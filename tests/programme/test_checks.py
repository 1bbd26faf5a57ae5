"""Great Expectations suites, as blocking asset checks."""

import dagster as dg
import numpy as np
import pandas as pd
import pytest

import gsplatform as gs
from gsplatform.assets.instance import open_instance
from gsplatform.assets.resources import ProgrammeResource
from gsplatform.definitions import build_definitions
from gsplatform.programme.runner import QUIET
from gsplatform.steps.checking import expectations, nan_as_infinite, run_suite
from gsplatform.steps.plan import STEPS
from support import add_settings, edit_csv, model_versions, set_cell

PLOTS, CALLS = "inputs/trials/plots.csv", "inputs/genotypes/calls.csv"
FAILED = "SELECT cycle, asset, name, message FROM checks WHERE NOT passed AND severity = 'error'"


def test_every_suite_is_recorded_for_every_cycle(two_years):
    found = two_years.sql("SELECT asset, name FROM checks WHERE cycle = '2021'")
    assert sorted(found.values.tolist()) == sorted(
        [step, each["meta"]["name"]] for step in STEPS for each in expectations(step)
    )


def test_a_failed_check_stops_this_run_and_later_ones_and_the_last_results_stay(programme):
    models, original = model_versions(programme), (programme.folder / CALLS).read_bytes()
    set_cell(programme.folder / CALLS, 12, "M005", "99")
    for _ in range(2):
        with pytest.raises(gs.InputError, match=rf"{CALLS}, row 12 \(F11 has 99 at M005\).*`missing`"):
            programme.run()
    assert model_versions(programme) == models
    assert programme.sql(FAILED).values[:, :3].tolist() == [["2020", "genotypes", "dosage_range"]]
    assert [each.state for each in programme.status().cycles] == ["failed", "blocked"]

    (programme.folder / CALLS).write_bytes(original)
    assert programme.run().remade == {}
    assert programme.sql(FAILED).empty


@pytest.mark.filterwarnings("ignore::dagster.PreviewWarning", "ignore::dagster.BetaWarning")
def test_a_click_in_the_ui_cannot_go_round_a_failed_check(programme):
    edit_csv(programme.folder / PLOTS, lambda plots: pd.concat([plots, plots[:1].assign(**{"yield": "6000"})]))
    with pytest.raises(gs.InputError, match=rf"One plot has different lines or values: .*{PLOTS}, row 2 "):
        programme.run()

    job = build_definitions(ProgrammeResource(programme.folder)).resolve_job_def("retrain")
    with open_instance(programme.store, ["2020", "2021"]) as instance:

        def click(cycle, *assets):
            selection = [dg.AssetKey(asset) for asset in assets] or None
            result = job.execute_in_process(QUIET, instance, cycle, False, asset_selection=selection)
            assert not result.success
            assert not result.get_asset_materialization_events()
            return result.get_step_failure_events()[0].step_failure_data.user_failure_data.description

        assert "phenotypes of cycle 2020 failed their checks" in click("2020", "trial_blues")
        assert "builds on 2020" in click("2021")


def test_names_that_match_nothing_stop_the_run(programme):
    edit_csv(programme.folder / CALLS, lambda calls: calls.assign(line="x" + calls["line"]))
    with pytest.raises(gs.InputError, match="No line of any trial is among the genotyped lines"):
        programme.run()


def test_one_value_out_of_range_is_set_aside_but_many_stop_the_run(programme):
    add_settings(programme, "max = 9900", under="[traits.yield]")
    set_cell(programme.folder / PLOTS, 100, "yield", "9901")
    programme.run()
    found = programme.sql("SELECT source_row, excluded_reason FROM phenotypes WHERE excluded_reason LIKE 'out of%'")
    assert found.values.tolist() == [[100, "out of range: above 9900"]]
    add_settings(programme, "min = 6500", under="[traits.yield]")
    with pytest.raises(gs.InputError, match=rf"outside the trait's range in the settings: {PLOTS}, row"):
        programme.run()


GOOD = {
    "genotypes": {"dosage": np.nan, "call_rate": 1.0, "heterozygosity": 0.0, "disagreement": 0.0},
    "trial_blues": {"blue": -1.0, "se": 0.0},
    "blues": {"blue": 1.0, "se": 1.0, "connected_set": 1},
    "models": {
        "largest_effect": 1.0,
        "genetic_variance": 1.0,
        "genomic_heritability": 0.5,
        "r_hat": 1.0,
        "converged": 1,
    },
    "predictions": {"gebv": 0.0, "predicted": 1.0},
    "reliability": {"reliability": 0.0, "u_bound": 1.0, "pev": 0.0},
    "validation": {"predictive_ability": 0.3},
}
LIMITS = {"ploidy": 2, "min_call_rate": 0.2, "usual_heterozygosity": 0.3}
LIMITS |= {"repeated": 1, "median_disagreement": 0.1, "largest_disagreement": 0.1}


@pytest.mark.parametrize(
    ("suite", "column", "value", "check"),
    [
        ("genotypes", "dosage", -1, "dosage_range"),
        ("genotypes", "call_rate", 0.1, "call_rate"),
        ("genotypes", "heterozygosity", 0.5, "heterozygosity"),
        ("genotypes", "disagreement", 0.1, "repeat_samples"),
        ("trial_blues", "blue", np.nan, "finite_blues"),
        ("trial_blues", "se", -1, "standard_errors"),
        ("blues", "blue", -np.inf, "finite_blues"),
        ("blues", "se", np.nan, "standard_errors"),
        ("blues", "connected_set", 2, "trials_connected"),
        ("models", "largest_effect", np.nan, "finite_effects"),
        ("models", "genetic_variance", -1, "variance_range"),
        ("models", "genomic_heritability", 0, "genetic_signal"),
        ("models", "r_hat", 2, "chains_mixed"),
        ("models", "converged", 0, "variances_converged"),
        ("predictions", "gebv", np.nan, "finite_gebv"),
        ("predictions", "predicted", np.inf, "finite_predicted"),
        ("reliability", "reliability", 1.01, "reliability_range"),
        ("reliability", "u_bound", np.nan, "bound_range"),
        ("reliability", "pev", -0.1, "pev_range"),
        ("validation", "predictive_ability", -0.1, "predicts_forward"),
    ],
)
def test_each_check_can_fail(suite, column, value, check):
    frame = pd.DataFrame([GOOD[suite], GOOD[suite] | {column: value}], ["good", "bad"])
    results = run_suite(suite, frame if suite == "genotypes" else nan_as_infinite(frame), **LIMITS)
    (failed,) = (each for each in results if not each.passed)
    assert failed.name == check
    assert failed.subjects in (["bad"], [])
