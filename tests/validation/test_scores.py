"""Scores and paired tests, against formulas written out in full."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gsplatform.validation.comparison import lsd_groups, paired_test
from gsplatform.validation.scores import Ability, Selection, ability, prediction_errors, score


def pairs_of(seed, lines, trials=1):
    rng = np.random.default_rng(seed)
    gebv = np.tile(rng.normal(size=lines), trials)
    trial = np.repeat(np.arange(trials), lines)
    observed = 0.6 * gebv + 10 * trial + rng.normal(size=len(gebv))
    return pd.DataFrame({"line": np.tile(np.arange(lines), trials), "trial": trial, "gebv": gebv, "observed": observed})


def test_trials_are_scored_apart_and_weighed_by_their_lines():
    pairs = pairs_of(1, 30, 3).iloc[12:64]
    pairs = pairs.assign(heritability=pairs["trial"].map({0: 0.36, 1: 0.64}), reliability=0.25, pev=0.5)
    parts = [pairs[pairs["trial"] == trial] for trial in (0, 1)]
    x, y = (np.concatenate([part[name] - part[name].mean() for part in parts]) for name in ("gebv", "observed"))
    expected = np.average([part["gebv"].corr(part["observed"]) for part in parts], weights=[18, 30])
    found = score(pairs)
    assert (found["n_lines"], found["n_trials"]) == (30, 2)
    assert found["predictive_ability"] == pytest.approx(expected)
    assert found["accuracy"] == pytest.approx(expected / np.average([0.6, 0.8], weights=[18, 30]))
    assert found["calibration_slope"] == pytest.approx(stats.linregress(x, y).slope)
    assert found["stated_accuracy"] == pytest.approx(0.5)
    assert found["expected_accuracy"] == pytest.approx(np.sqrt(x.var() / (x.var() + 0.5)))


@pytest.mark.parametrize("heritability", [np.nan, 0.09])
def test_accuracy_is_null_where_heritability_is_borrowed_or_low(heritability):
    assert np.isnan(score(pairs_of(1, 30).assign(heritability=heritability))["accuracy"])


def test_the_interval_is_fishers_for_one_trial_and_repeats_do_not_narrow_it():
    pairs = pairs_of(2, 4000)
    once = ability(pairs)
    assert once.interval == pytest.approx(stats.pearsonr(pairs["gebv"], pairs["observed"]).confidence_interval(), 5e-3)
    repeated = ability(pd.concat([pairs.assign(trial=repeat) for repeat in range(10)]))
    assert repeated.se == pytest.approx(once.se)
    assert ability(pairs, sharing=2).se == pytest.approx(once.se * np.sqrt(2))
    margins = np.arctanh([ability(pairs, sharing=2).interval, once.interval]) - once.z
    assert margins[0] / margins[1] == pytest.approx(np.sqrt([2, 3]))


def test_the_standard_error_is_the_jackknifes_over_lines():
    pairs = pairs_of(3, 80, 2)
    left_out = [ability(pairs[pairs["line"] != line]).value for line in range(80)]
    assert ability(pairs).se == pytest.approx(np.sqrt(79 * np.var(left_out)), rel=0.05)


def test_telling_families_apart_is_no_ability_within_them():
    pairs = pairs_of(4, 200).assign(family=lambda frame: frame["line"] % 10)
    pairs = pairs.assign(gebv=pairs["gebv"] + pairs["family"], observed=pairs["family"] - pairs["observed"])
    deviations = pairs[["gebv", "observed"]] - pairs.groupby("family")[["gebv", "observed"]].transform("mean")
    found = score(pairs)
    assert found["predictive_ability"] > 0.7
    assert found["within_family_ability"] == pytest.approx(deviations.corr().iloc[0, 1])
    assert found["within_family_low"] < found["within_family_ability"] < found["within_family_high"] < 0
    assert np.isnan(score(pairs.assign(family=pairs["line"]))["within_family_ability"])


def test_scores_of_selection_follow_the_stated_direction():
    observed = [1, 2, 3, 4, 5, 6, 7, 12]
    pairs = pd.DataFrame(
        {"line": range(8), "gebv": [1, 8, 2, 3, 4, 5, 6, 7], "observed": observed, "heritability": 0.5}
    )
    names = ["correct_decision_index", "selected_overlap", "genomic_response", "phenotypic_response"]

    def scores(frame, better):
        found = score(frame, [], selection=Selection(better, selected=0.25, discarded=0.125))
        return [found[name] for name in names]

    assert scores(pairs, "higher") == pytest.approx([1, 0.5, (2 + 12) / 2 - 5, 0.5 * (9.5 - 5)])
    assert scores(pairs, "lower") == pytest.approx([0.75, 0.5, (1 + 3) / 2 - 5, 0.5 * (1.5 - 5)])
    assert np.isnan(scores(pairs, None)).all()
    # Lines that tie are chosen by lot, whatever their order.
    assert scores(pairs.assign(gebv=0.1), "higher")[1:3] == pytest.approx([0.25, 0])


def test_a_model_that_tells_no_lines_apart_scores_an_unsure_zero():
    found = ability(pairs_of(5, 103).assign(gebv=0.1))
    assert (found.value, found.se) == (0, pytest.approx(0.1))
    assert ability(pairs_of(5, 4)) is None
    assert score(pairs_of(5, 30).assign(observed=0.3)) is None


def test_bias_is_measured_against_the_known_lines_of_the_same_trial():
    rows = pd.DataFrame({"cycle": "1", "trial": [*"AAAB"], "predicted": [5, 7, 9, 1], "observed": [105, 107, 106, 1]})
    errors = prediction_errors(rows, pd.Series([True, True, False, False]))
    assert errors[2] == 3 and np.isnan(errors[3])


def test_the_paired_test_is_steigers_for_one_trial():
    first = pairs_of(6, 5000)
    second = first.assign(gebv=first["gebv"] + np.random.default_rng(0).normal(0, 0.3, len(first)))
    (_, between, a), (_, _, b), _ = np.corrcoef([first["gebv"], second["gebv"], first["observed"]])
    covariance = (between * (1 - a**2 - b**2) - a * b * (1 - a**2 - b**2 - between**2) / 2) / (1 - a**2) / (1 - b**2)
    statistic = (np.arctanh(a) - np.arctanh(b)) * np.sqrt((len(first) - 3) / (2 - 2 * covariance))
    found = paired_test(ability(first), ability(second))
    assert found.difference == pytest.approx(a - b)
    assert stats.norm.isf(found.p_value / 2) == pytest.approx(statistic, rel=0.05)
    assert found.least_significant == pytest.approx(1.96 * found.difference / statistic, rel=0.05)
    assert paired_test(ability(first), ability(first.iloc[::-1])).p_value == pytest.approx(1, abs=1e-3)


@given(st.lists(st.booleans(), min_size=10, max_size=10))
def test_rivals_share_a_letter_just_if_they_do_not_differ(differ):
    abilities = {name: Ability(1 / (at + 2), pd.Series()) for at, name in enumerate("VWXYZ")}
    table = pd.DataFrame(combinations(abilities, 2), columns=["rival", "other_rival"])
    groups = lsd_groups(abilities, table.assign(p_value=np.where(differ, 0.01, 0.2)))
    assert [not {*groups[one]} & {*groups[other]} for one, other in table.to_numpy()] == differ
    assert groups["V"].startswith("a")
