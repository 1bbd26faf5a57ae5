import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gsplatform.trials.environments import analyse_environments, in_target
from gsplatform.trials.scales import Scale


def records(table, variance=0.1):
    """Take lines by locations, each with one trial."""
    long = table.rename_axis(index="line", columns="location").stack().dropna().rename("value").reset_index()
    level = long["location"].map(table.mean())
    return long.assign(cycle="2020", trial=long["location"], variance=variance, is_check=False, level=level)


def two_regions(lines=300):
    rng = np.random.default_rng(0)
    genetic = rng.multivariate_normal([0, 0], [[1, -0.3], [-0.3, 1]], lines)[:, [0, 1, 0, 1, 0]]
    return pd.DataFrame(genetic + rng.normal(0, np.sqrt(0.5), (lines, 5)) + np.arange(5), columns=list("abcde"))


def test_correlations_are_pairwise_and_the_genetic_ones_are_free_of_error():
    table = two_regions().mask(np.random.default_rng(1).random((300, 5)) < 0.2)
    found = analyse_environments(records(table, 0.5)).correlations.set_index(["environment", "other_environment"])
    assert found["correlation"].to_numpy() == pytest.approx(table.corr().to_numpy()[np.triu_indices(5, 1)])
    assert found.loc[("a 2020", "c 2020"), "n_lines"] == len(table[["a", "c"]].dropna())
    assert found.loc[("a 2020", "c 2020"), "genetic_correlation"] == pytest.approx(1, abs=0.1)
    assert found.loc[("a 2020", "b 2020"), "genetic_correlation"] == pytest.approx(-0.3, abs=0.15)


def test_mega_environments_follow_the_regions_and_a_stranger_gets_none():
    table = pd.concat([two_regions(), pd.DataFrame({"f": np.arange(10.0)}, range(900, 910))])
    assert analyse_environments(records(table, 0.5)).environments["mega_environment"].fillna(0).tolist() == [
        1,
        2,
        1,
        2,
        1,
        0,
    ]


def test_trials_of_one_site_and_year_are_one_environment():
    rows = records(two_regions(20)[["a", "b"]]).assign(location="farm")
    assert analyse_environments(rows).environments[["environment", "n_trials"]].values.tolist() == [["farm 2020", 2]]


def test_stability_is_each_lines_regression_on_the_index():
    table = two_regions(12)
    table.iloc[0, 2:] = np.nan
    found = analyse_environments(records(table)).stability.set_index("line")
    assert list(found.index) == list(range(1, 12))
    for line in found.index:
        (slope, _), covariance = np.polyfit(table.mean(), table.loc[line], 1, cov=True)
        assert found.loc[line, ["slope", "slope_se"]].tolist() == pytest.approx([slope, np.sqrt(covariance[0, 0])])


def test_a_target_names_trials_locations_or_environments():
    trials = pd.DataFrame(
        {"cycle": ["1", "1", "2"], "trial": ["A (x)", "B", "A (x)"], "location": ["North", "", "North"]}
    )
    chosen = [in_target(trials, target).tolist() for target in ([], ["North 2"], ["A (x)"], ["B", "*h 1"], ["."])]
    assert chosen == [[True] * 3, [False, False, True], [True, False, True], [True, True, False], [False] * 3]


@given(st.sampled_from(["plain", "log", "sqrt", "logit"]), st.floats(0.1, 2), st.floats(0, 100))
def test_scales_come_back(name, offset, value):
    scale, step = Scale(name, offset, 0, 100), 1e-6
    there = scale.forward(np.array([value]))
    assert scale.back(there) == pytest.approx(value, abs=1e-9)
    assert scale.slope(there) == pytest.approx(
        (scale.back(there + step) - scale.back(there - step)) / (2 * step), rel=1e-4
    )
