"""Over many simulated fields, the defaults are accurate and their standard errors honest."""

import numpy as np
import pandas as pd
import pytest

from gsplatform.simulate.programme import Scheme, simulate
from gsplatform.trials.across import analyse_across
from gsplatform.trials.single import TrialOptions, analyse_trial
from support import as_plots, field, observe


def covered(errors, se):
    """Return the share of all differences whose 95% interval, from the two reported errors, holds the truth."""
    errors, variance = np.asarray(errors), np.square(np.asarray(se))
    inside = np.abs(errors - errors[:, None]) <= 1.96 * np.sqrt(variance + variance[:, None])
    return inside[np.triu_indices(len(errors), 1)].mean()


@pytest.mark.parametrize("fields", [25, pytest.param(200, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("trend", "most_error"), [(0, 1.01), (1, 0.9)])
def test_within_a_trial(fields, trend, most_error):
    ours, raw, coverage = [], [], []
    for seed in range(fields):
        plots, truth = field(seed, lines=60, trend=trend)
        lines = analyse_trial(as_plots(plots), TrialOptions()).lines.set_index("line")
        ours.append((lines["value"] - truth).std())
        raw.append((plots.groupby("line")["value"].mean() - truth).std())
        coverage.append(covered(lines["value"] - truth, lines["se"]))
    print(f"error {np.mean(ours) / np.mean(raw):.4f} of raw means; coverage {np.mean(coverage):.4f}")
    assert np.mean(ours) <= most_error * np.mean(raw)
    assert 0.93 <= np.mean(coverage) <= 0.97


@pytest.mark.slow
@pytest.mark.parametrize("reps", [1, 2])
def test_across_trials_and_years(reps):
    coverage = []
    for seed in range(40):
        scheme = Scheme(cycles=3, lines_per_cycle=50, candidates=0, markers=10, traits=1, locations=3, reps=reps)
        simulation = simulate(scheme, seed=seed)
        plots = simulation.plots.rename(columns={"yield": "value"})
        plots = plots.assign(cycle=plots["year"].astype(str), is_check=plots["check"] == 1)
        across, truth = (
            analyse_across(observe(plots)),
            simulation.true_values["yield"][plots["line"].unique()].to_numpy(),
        )
        differences, se = across.differences(plots["line"].unique())
        inside = np.abs(differences - (truth[:, None] - truth)) <= 1.96 * se
        coverage.append(inside[np.triu_indices(len(truth), 1)].mean())
    print(f"coverage {np.mean(coverage):.4f}")
    assert 0.93 <= pd.Series(coverage).mean() <= 0.97
