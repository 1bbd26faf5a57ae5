"""The gate's statistics, and its verdicts on simulated trials, honest and spoiled."""

from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from scipy import linalg

import gsplatform as gs
import spoiling
from gsplatform.simulate.programme import Scheme, simulate
from gsplatform.validation.gate import judge_trials
from gsplatform.validation.gate_evidence import SHARES, MarkerTest, normal_scores, replicate_log_ratios
from gsplatform.validation.gate_expectation import Known
from support import one_hot, random_genotypes, random_values

SCHEME = Scheme(cycles=2, candidates=0, traits=1, markers=350)
CLEAR = replace(SCHEME, error_variance=0.5, trend_variance=0.1)


def as_judged(plots):
    """Return line means, which say a little less than a run's BLUEs, and the plots."""
    plots = plots.assign(cycle=plots["year"].astype(str), value=plots["yield"], is_check=plots["check"] == 1)
    centred = plots["value"] - plots.groupby(["trial", "rep"])["value"].transform("mean")
    by_line = plots.assign(value=centred).groupby(["cycle", "trial", "line"], as_index=False)
    return by_line.agg({"value": "mean", "is_check": "max"}), plots


@cache
def second_cycle(seed, scheme=SCHEME):
    """Return the second cycle's plots, the genotypes, and what the first cycle taught."""
    simulation = simulate(scheme, seed=seed)
    first, second = (rows for _, rows in simulation.plots.groupby("year"))
    blues, plots = as_judged(first)
    genotypes = simulation.genotypes
    model = gs.fit(genotypes, blues.groupby("line")["value"].mean(), model="gblup")
    gebv = model.values(genotypes).set_index("line")["gebv"]
    return second, genotypes, Known(blues, judge_trials(blues, plots, genotypes, Known()), gebv)


def verdicts(plots, genotypes, known):
    return named(judge_trials(*as_judged(plots), genotypes, known))


def named(table):
    return table["verdict"].mask(table["reason"].str.startswith("doubtful"), "doubtful").tolist()


def dense_log_ratio(values, covariance, contrasts):
    errors, inner = contrasts.T @ values, contrasts.T @ covariance @ contrasts
    squares = errors @ np.linalg.solve(inner, errors) / (errors @ errors)
    return -(np.linalg.slogdet(inner)[1] + len(errors) * np.log(squares)) / 2


@given(st.integers(0, 1000), st.integers(6, 40), st.integers(3, 60))
def test_the_marker_signal_is_the_dense_reml_ratio(seed, lines, markers):
    genotypes = random_genotypes(seed, lines, markers, missing=0.05)
    scores, kinship = normal_scores(random_values(seed, genotypes)), gs.kinship(genotypes).to_numpy()
    kinship, contrasts = kinship * (lines - 1) / np.trace(kinship), linalg.null_space(np.ones((1, lines)))
    dense = [dense_log_ratio(scores.to_numpy(), s * kinship + (1 - s) * np.eye(lines), contrasts) for s in SHARES]
    assert MarkerTest.of(genotypes, scores.index).log_ratios(scores, SHARES) == pytest.approx(dense, abs=1e-6)


def test_the_evidence_of_replicates_is_the_dense_one():
    rng = np.random.default_rng(1)
    lines = pd.Series(rng.integers(12, size=30))
    values = pd.Series(rng.normal(size=12)[lines] + rng.normal(size=30))
    same, centred = one_hot(lines) @ one_hot(lines).T, (values - values.mean()).to_numpy()
    dense = [dense_log_ratio(centred, share * same + (1 - share) * np.eye(30), np.eye(30)) for share in SHARES]
    assert replicate_log_ratios(values, lines, SHARES) == pytest.approx(dense)


def test_honest_trials_pass_in_whatever_order_and_unit():
    plots, genotypes, known = second_cycle(1, CLEAR)
    blues, plots = as_judged(plots)
    found = judge_trials(blues, plots, genotypes, known)
    assert found["verdict"].tolist() == ["pass", "pass"]
    other = (rows.sample(frac=1, random_state=1).eval("value = value / 67 + 3") for rows in (blues, plots))
    assert_frame_equal(judge_trials(*other, genotypes, known), found)


@pytest.mark.parametrize("spoil", [*spoiling.WHOLE_CYCLE, *spoiling.ONE_TRIAL])
def test_spoiled_trials_fail_and_the_good_one_passes(spoil):
    plots, *rest = second_cycle(1, CLEAR)
    other = "fail" if spoil in spoiling.WHOLE_CYCLE else "pass"
    assert verdicts(spoil(plots, np.random.default_rng(1)), *rest) == ["fail", other]


def test_a_shift_is_named_with_its_direction():
    plots, *rest = second_cycle(1, CLEAR)
    reason = judge_trials(*as_judged(spoiling.shifted_in_name_order(plots, None)), *rest)["reason"][0]
    assert "moved down one row, in order of rep and name" in reason


def test_with_few_lines_or_nothing_to_compare_it_cannot_tell():
    plots, genotypes, known = second_cycle(1, CLEAR)
    few = plots[plots["line"].isin(plots["line"].unique()[:12])]
    assert "fail" not in verdicts(spoiling.shuffled_cycle(few, np.random.default_rng(1)), genotypes, known)
    assert verdicts(plots.query("location == 'North'"), None, Known()) == ["cannot tell"]


def test_without_markers_trials_vouch_for_each_other():
    assert verdicts(second_cycle(1, CLEAR)[0], None, Known()) == ["pass", "pass"]


@pytest.mark.slow
def test_rates_over_100_seeds():
    """Run with -s for the table in docs/gate.md."""
    counts = {}

    def count(case, found):
        counts.setdefault(case, Counter()).update(found)

    for seed in range(100, 200):
        plots, genotypes, known = second_cycle.__wrapped__(seed)
        rng = np.random.default_rng(seed)
        count("honest", [*verdicts(plots, genotypes, known), *named(known.verdicts)])
        noisy = plots.assign(**{"yield": plots["yield"] + rng.normal(0, 2 * 400, len(plots))})
        count("honest, noisy", verdicts(noisy, genotypes, known))
        count("shuffled, no history", verdicts(spoiling.shuffled_cycle(plots, rng), genotypes, Known()))
        for spoil in spoiling.WHOLE_CYCLE:
            count(spoil.__name__, verdicts(spoil(plots, rng), genotypes, known))
        for spoil in spoiling.ONE_TRIAL:
            spoiled, good = verdicts(spoil(plots, rng), genotypes, known)
            count(spoil.__name__, [spoiled])
            count("honest, beside a spoiled one", [good])
    table = pd.DataFrame(counts).T.fillna(0).astype(int)
    print(table)
    rates, honest = table.div(table.sum(axis=1), axis=0), table.index.str.startswith("honest")
    assert rates["fail"]["honest"] <= 0.02
    assert rates["pass"][["shuffled_cycle", "shuffled, no history", "shuffled_trial", "sorted_values"]].max() <= 0.05
    assert rates["fail"][["shuffled_cycle", "shuffled_trial", "sorted_values", "shifted_in_plot_order"]].min() >= 0.8
    # The aim: at most 2% false alarms, and nine in ten spoiled trials stopped. docs/gate.md says how far it is.
    missed = table.index[np.where(honest, rates["fail"] > 0.02, rates["fail"] < 0.9)]
    if len(missed):
        pytest.xfail(f"short of the aim: {'; '.join(missed)}")
