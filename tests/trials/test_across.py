import numpy as np
import pandas as pd
import pytest

from gsplatform.trials.across import analyse_across
from gsplatform.trials.observations import Observations
from support import dense_projection, dense_reml, field, observe, one_hot


def series_of_trials(seed, entries):
    """Trials at two sites in two years, with unequal errors of which a part is shared."""
    rng = np.random.default_rng(seed)
    truth, by_site, by_year = rng.normal(size=60), rng.normal(0, 0.6, (2, 60)), rng.normal(0, 0.6, (2, 60))
    records, loadings = [], []
    for number, lines in enumerate(map(np.array, entries)):
        variance, shared = rng.uniform(0.1, 0.5, len(lines)), rng.normal(0, 0.4, (len(lines), 2))
        value = 10 * number + truth[lines] + by_site[number % 2, lines] + by_year[number // 2, lines]
        value += rng.normal(0, np.sqrt(variance + 0.3)) + shared @ rng.normal(size=2)
        frame = pd.DataFrame({"line": [f"G{line:02}" for line in lines], "value": value, "variance": variance})
        place = {"cycle": str(number // 2), "trial": str(number % 2), "location": f"site {number % 2}"}
        records.append(frame.assign(**place, is_check=False, genetic_variance=1.0, borrowed=False))
        loadings.append(shared)
    return Observations.from_trials(records, loadings)


@pytest.mark.parametrize("seed", range(3))
def test_matches_the_dense_formulas(seed):
    observations = series_of_trials(seed, [range(25), range(5, 30), range(10, 40), range(15, 35)])
    found, records = analyse_across(observations), observations.records
    lines, trials, response = one_hot(records["line"]), one_hot(observations.trials), records["value"].to_numpy()
    terms = {"line": lines, "line by trial": np.eye(len(records))}
    terms |= {f"line by {name}": one_hot(records["line"] + records[name]) for name in ("location", "cycle")}
    terms["cohort"] = one_hot(records.groupby("line")["cycle"].transform("first"))
    known = np.diag(records["variance"]) + (observations.loadings @ observations.loadings.T).toarray()
    expected = dense_reml(response, trials, [each @ each.T for each in terms.values()], known)
    assert [found.variances[name] for name in terms] == pytest.approx(expected, abs=2e-3)

    errors = known + sum(
        found.variances[name] * each @ each.T for name, each in terms.items() if name not in ("line", "cohort")
    )
    design = np.hstack([lines, trials[:, :3] - trials[:, 3:]])
    covariance = np.linalg.inv(design.T @ np.linalg.solve(errors, design))
    assert found.lines["blue"].to_numpy() == pytest.approx(
        (covariance @ design.T @ np.linalg.solve(errors, response))[:40], abs=1e-4
    )
    assert found.lines["se"].to_numpy() == pytest.approx(np.sqrt(covariance.diagonal()[:40]), abs=1e-4)

    differences, se = found.differences(["G00", "G39"])
    assert differences[0, 1] == pytest.approx(found.lines["blue"].iloc[0] - found.lines["blue"].iloc[39])
    assert se[0, 1] ** 2 == pytest.approx(covariance[0, 0] + covariance[39, 39] - 2 * covariance[0, 39], abs=1e-4)

    line, cohorts = found.variances["line"], lines.T @ terms["cohort"] > 0
    genetic = line * np.eye(40) + found.variances["cohort"] * (cohorts @ cohorts.T)
    projection = lines.T @ dense_projection(errors + lines @ genetic @ lines.T, trials)
    assert np.diff(found.lines["blup"]) == pytest.approx(np.diff(genetic @ projection @ response), abs=1e-3)
    pev = genetic - genetic @ projection @ lines @ genetic
    assert found.lines["blup_se"].to_numpy() == pytest.approx(np.sqrt(pev.diagonal()), abs=1e-3)
    within_cohorts = line * np.eye(40) - line**2 * projection @ lines
    mean_difference = 2 * (np.trace(within_cohorts) - within_cohorts.sum() / 40) / 39
    assert found.heritability == pytest.approx(1 - mean_difference / (2 * line), abs=1e-3)


def test_trials_that_share_no_line_are_separate_sets():
    observations = series_of_trials(0, [range(20), range(10, 30), range(30, 45)])
    across = analyse_across(observations)
    lines = across.lines
    assert np.isnan(across.differences(["G00", "G29", "G30"])[0][0]).tolist() == [False, False, True]
    assert lines["connected_set"].tolist() == [1] * 30 + [2] * 15
    alone = observations.records["value"].to_numpy()[-15:]
    assert lines["blue"].to_numpy()[30:] == pytest.approx(alone, abs=0.6)


def test_patterns_past_the_budget_are_not_lost():
    observations = series_of_trials(0, [range(40), range(40)])
    unbiased, accurate = (observations.within_budget(unbiased=choice, budget=1) for choice in (True, False))

    def variances(each):
        return each.records["variance"].to_numpy() + np.square(each.loadings.toarray()).sum(axis=1)

    assert unbiased.loadings.shape[1] == accurate.loadings.shape[1] == 1
    assert variances(unbiased) == pytest.approx(variances(observations))
    assert unbiased.records["value"].equals(observations.records["value"])
    spreads = [each.records.groupby("trial")["value"].var().sum() for each in (accurate, observations)]
    assert spreads[0] < spreads[1]


def test_a_nursery_with_little_disease_does_not_dominate_the_blues():
    plots, truth = field(1, lines=80, reps=3)
    mild = field(1, lines=80, reps=3, error=3)[0].assign(trial="mild")
    mild["value"] = (mild["line"].map(truth) + np.random.default_rng(5).normal(0, 3, len(mild))) / 20
    both = pd.concat([plots.assign(trial="severe"), mild], ignore_index=True).assign(cycle="1", location="")
    blues = analyse_across(observe(both)).lines.set_index("line")["blue"]
    assert blues.corr(truth) > plots.groupby("line")["value"].mean().corr(truth) - 0.01


def test_unreplicated_trials_get_their_error_from_the_lines_that_recur():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(100, 1)) + rng.normal(0, 0.3, (100, 4))).rename_axis(
        index="line", columns="trial"
    )
    plots = (
        table.stack().rename("value").reset_index().astype({"line": str, "trial": str}).assign(cycle="1", location="")
    )
    residuals = table.sub(table.mean(axis=1), axis=0) - table.mean() + table.mean(axis=None)
    error = np.square(residuals).sum(axis=None) / (99 * 3)
    assert analyse_across(observe(plots)).lines["se"].to_numpy() == pytest.approx(np.sqrt(error / 4), rel=1e-3)
