"""What the settings change about the analysis, from files to tables."""

import numpy as np
import pandas as pd
import pytest

import gsplatform as gs
from gsplatform.simulate.programme import Scheme, simulate
from support import add_settings, set_cell, write_inputs

pytestmark = pytest.mark.whole

SIMULATION = simulate(Scheme(cycles=1, lines_per_cycle=40, candidates=5, markers=100, traits=2, locations=3), seed=1)


def started(folder, plots):
    return gs.Programme.init(folder / "programme", **write_inputs(folder, plots, SIMULATION.genotypes))


def test_trials_without_genotypes_get_blues_and_a_history(tmp_path):
    plots = SIMULATION.plots.assign(height=lambda rows: rows["height"].mask(rows["location"] == "East", 90))
    plots.loc[plots["location"] == "South", "yield"] /= 1000
    plots.to_csv(tmp_path / "plots.csv", index=False)
    programme = gs.Programme.init(tmp_path / "programme", trials=tmp_path / "plots.csv")
    assert "likely slip of unit: 1 trial\n    South-2021, yield" in str(programme.run())

    assert programme.sql("SELECT trait, count(*) FROM blues GROUP BY 1 ORDER BY 1").values.tolist() == [
        ["height", 43],
        ["yield", 43],
    ]
    aside = programme.sql("SELECT trial, trait, excluded_reason FROM trials WHERE connected_set IS NULL")
    assert aside.values.tolist() == [["East-2021", "height", "all its values are the same"]]
    assert programme.sql("FROM predictions").empty
    assert programme.sql("SELECT DISTINCT n_lines FROM trial_links").values.tolist() == [[43]]
    assert len(programme.sql("FROM environments")) == 5
    assert len(programme.sql("FROM environment_correlations")) == 4
    assert set(programme.sql("SELECT trait FROM stability")["trait"]) == {"yield"}
    blups = programme.sql("SELECT * FROM blues WHERE line NOT LIKE 'F%'").pivot(
        index="line", columns="trait", values="blup"
    )
    assert programme.sql("SELECT correlation FROM trait_correlations").to_numpy() == pytest.approx(
        blups.corr().iloc[0, 1]
    )


def test_a_log_scale_is_the_analysis_of_logs_given_back(tmp_path):
    plots = SIMULATION.plots.drop(columns=["yield", "height"]).assign(logs=(SIMULATION.plots["height"] - 90) / 20)
    programme = started(tmp_path, plots.assign(toxin=np.exp(plots["logs"])))
    add_settings(programme, 'scale = "log"', under="[traits.toxin]")
    programme.run()

    def both(table):
        return (
            programme.sql(f"SELECT * FROM {table} WHERE trait = ? ORDER BY ALL", [each]) for each in ("logs", "toxin")
        )

    for table in ("trial_blues", "blues"):
        logs, toxin = both(table)
        assert toxin["blue"].to_numpy() == pytest.approx(np.exp(logs["blue"]).to_numpy(), rel=1e-4)
        assert toxin["se"].to_numpy() == pytest.approx((logs["se"] * toxin["blue"]).to_numpy(), rel=1e-3)
    logs, toxin = both("predictions")
    assert toxin["predicted"].to_numpy() == pytest.approx(np.exp(logs["predicted"]).to_numpy(), rel=1e-4)
    assert toxin["pev"].to_numpy() == pytest.approx((logs["pev"] * toxin["predicted"] ** 2).to_numpy(), rel=1e-3)
    assert np.ptp(toxin["predicted"] - toxin["gebv"]) < 1e-9

    add_settings(programme, 'scale = "log"', under="[traits.logs]")
    with pytest.raises(gs.InputError, match=r"no place for these values: inputs/trials/plots.csv, row \d+.*offset"):
        programme.run()


def test_a_model_for_a_target_is_the_model_of_its_trials(tmp_path):
    plots = SIMULATION.plots.drop(columns="height")
    targeted, alone = started(tmp_path / "all", plots), started(tmp_path / "north", plots.query("location == 'North'"))
    add_settings(targeted, 'target = ["Nort"]', under="[traits.yield]")
    with pytest.raises(gs.InputError, match='the target "Nort" is no trial'):
        targeted.run()
    path = targeted.folder / "gsplatform.toml"
    path.write_text(path.read_text().replace('"Nort"', '"North"'))
    for programme in (targeted, alone):
        programme.run()
    query = "SELECT line, gebv, reliability FROM predictions ORDER BY line"
    pd.testing.assert_frame_equal(targeted.sql(query), alone.sql(query))


def test_plots_and_trials_are_excluded_or_kept_with_a_reason(tmp_path):
    programme = started(tmp_path, SIMULATION.plots.drop(columns="height"))
    set_cell(programme.folder / "inputs/trials/plots.csv", 3, "yield", "30000")
    add_settings(programme, '[[exclude]]\ntrial = "East-2021"\nreason = "hail"')
    add_settings(programme, '[[exclude]]\ntrial = "North-2021"\nrow = 1\ncol = 1\nreason = "deer"')
    add_settings(programme, '[[keep]]\ntrial = "North-2021"\nplot = 2\nreason = "weighed twice"')
    programme.run()
    north = programme.sql(
        "SELECT value, excluded_reason, kept_reason FROM phenotypes WHERE source_row < 4 ORDER BY source_row"
    )
    assert north.fillna("").values.tolist() == [
        [SIMULATION.plots["yield"][0], "excluded in the settings: deer", ""],
        [30000, "", "weighed twice"],
    ]
    assert set(programme.sql("SELECT trial FROM trial_blues")["trial"]) == {"North-2021", "South-2021"}
    assert programme.sql("SELECT count(*) FROM findings WHERE reason LIKE '%hail'").iloc[0, 0] == 86 + 1
