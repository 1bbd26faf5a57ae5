import numpy as np
import pandas as pd
import pytest

from gsplatform.trials.single import TrialOptions, UnusableTrialError, analyse_trial
from support import DATA, as_plots, field, one_hot


def analyse(plots, **options):
    return analyse_trial(as_plots(plots), TrialOptions(**options))


def test_incomplete_blocks_match_lme4():
    analysis, peer = analyse(pd.read_csv(DATA / "alpha.csv")), pd.read_csv(DATA / "lme4_blues.csv")
    assert analysis.model == "line + rep + block (random)"
    assert analysis.lines[["value", "se"]].to_numpy() == pytest.approx(peer[["blue", "se"]].to_numpy(), abs=1e-3)
    assert analysis.variances == pytest.approx(pd.read_csv(DATA / "lme4_variances.csv").iloc[0].to_dict(), rel=1e-3)


def test_complete_blocks_match_the_analysis_of_variance():
    plots = field(1, reps=3)[0].drop(columns=["row", "col"])
    analysis, table = analyse(plots), plots.pivot(index="line", columns="rep", values="value")
    residuals = table.sub(table.mean(axis=1), axis=0) - table.mean() + table.mean(axis=None)
    error, between = np.square(residuals).sum(axis=None) / (39 * 2), 3 * table.mean(axis=1).var()
    assert analysis.lines["value"].to_numpy() == pytest.approx(table.mean(axis=1).to_numpy())
    assert analysis.lines["se"].to_numpy() == pytest.approx(np.sqrt(error / 3), rel=1e-4)
    assert analysis.heritability == pytest.approx(1 - error / between, rel=1e-4)
    assert analyse(plots.rename(columns={"rep": "block"})).lines.equals(analysis.lines)


def test_the_covariance_of_differences_is_carried_forward():
    plots = pd.read_csv(DATA / "alpha.csv")
    analysis = analyse(plots)
    blocks, fixed = (
        one_hot(plots["rep"] * 10 + plots["block"]),
        np.hstack([one_hot(plots["line"]), one_hot(plots["rep"])]),
    )
    covariance = analysis.variances["block"] * blocks @ blocks.T + analysis.variances["error"] * np.eye(len(plots))
    exact = np.linalg.pinv(fixed.T @ np.linalg.solve(covariance, fixed))[:30, :30]
    carried = np.diag(analysis.lines["variance"]) + analysis.loadings @ analysis.loadings.T
    differences = np.eye(30)[1:] - np.eye(30)[0]
    assert np.diag(differences @ carried @ differences.T) == pytest.approx(
        np.diag(differences @ exact @ differences.T), rel=0.02
    )


def test_checks_do_not_inflate_the_genetic_variance():
    plots, _ = field(2, reps=3)
    plots["is_check"] = plots["line"] < "G003"
    poor_checks = plots.assign(value=plots["value"] - 10 * plots["is_check"])
    assert analyse(poor_checks).variances["line"] == pytest.approx(analyse(plots).variances["line"], rel=1e-3)


def test_an_unreplicated_trial_borrows_its_share_of_error():
    plots = field(3, reps=1)[0][["line", "value"]]
    analysis = analyse(plots, borrowed_heritability=0.3)
    assert analysis.borrowed
    assert analysis.lines["value"].to_numpy() == pytest.approx(plots.sort_values("line")["value"].to_numpy())
    assert analysis.lines["se"].to_numpy() == pytest.approx(np.sqrt(0.7 * plots["value"].var()), rel=1e-3)


def test_means_with_standard_errors_are_taken_as_they_are():
    plots = pd.DataFrame({"line": list("abcdd"), "value": [1.0, 5, 3, 8, 11], "se": [0.5, 1, 2, 1, np.sqrt(2)]})
    lines = analyse(plots).lines
    assert lines["value"].tolist() == pytest.approx([1, 5, 3, 9])
    assert lines["se"].tolist() == pytest.approx([0.5, 1, 2, np.sqrt(2 / 3)])


def test_a_covariate_is_taken_out_at_its_mean():
    plots, truth = field(4, error=0.01)
    stand = np.random.default_rng(0).integers(8, 16, len(plots))
    plots = plots.assign(value=plots["value"] + 2 * (stand - stand.mean()), covariates=stand[:, None].tolist())
    assert analyse(plots).lines["value"].to_numpy() == pytest.approx(20 + truth.to_numpy(), abs=0.05)


def test_an_odd_plot_goes_and_an_extreme_line_stays():
    plots, _ = field(5, lines=60, error=0.5)
    odd = plots.index[plots["line"] == "G007"][1]
    plots.loc[odd, "value"] += 6
    plots.loc[plots["line"] == "G008", "value"] += 9
    assert plots.index[analyse(plots).plots["outlier"]].tolist() == [odd]
    assert not analyse(plots.assign(is_kept=plots.index == odd)).plots["outlier"].any()


def test_a_fixed_outlier_limit_takes_more_from_a_large_clean_trial():
    plots = field(6, lines=600, reps=3)[0].drop(columns=["row", "col"])
    assert analyse(plots).plots["outlier"].sum() == 0
    assert analyse(plots, outlier_limit=3).plots["outlier"].sum() >= 2


def test_a_trend_is_found_through_gaps_in_the_grid():
    plots, truth = field(7, lines=80, trend=2)
    plots = plots[(plots["row"] != 4) & (plots["plot"] % 11 > 0)]
    plots = plots.assign(row=plots["row"].mask(plots["plot"] == 1))
    analysis, means = analyse(plots), plots.groupby("line")["value"].mean()
    assert "trend" in analysis.model
    assert analysis.lines.set_index("line")["value"].corr(truth) > means.corr(truth) + 0.1
    assert analyse(plots, spatial=False).model == "line + rep"


def test_replicates_that_agree_exactly_and_lines_that_do_not_differ():
    exact = analyse(field(8, error=0)[0])
    assert exact.heritability == pytest.approx(1, abs=1e-4)
    plots = pd.DataFrame({"line": np.repeat(list("abcdef"), 2), "value": [1.0, 2] * 6})
    assert analyse(plots).heritability == 0


@pytest.mark.parametrize(("lines", "values", "reason"), [("aaa", [1, 2, 3], "too few"), ("abc", [2, 2, 2], "the same")])
def test_a_trial_that_says_nothing_is_refused_with_a_reason(lines, values, reason):
    with pytest.raises(UnusableTrialError, match=reason):
        analyse(pd.DataFrame({"line": list(lines), "value": np.array(values, float)}))


def test_adjustment_by_checks_subtracts_each_blocks_check_mean():
    rng = np.random.default_rng(0)
    lines = [name for block in range(6) for name in ["C1", "C2", "C3", *(f"E{block}{each}" for each in range(8))]]
    plots = pd.DataFrame({"line": lines, "block": np.repeat(range(6), 11)})
    plots = plots.assign(is_check=plots["line"] < "D", value=rng.normal(size=66) + 3 * plots["block"])
    checks = plots[plots["is_check"]].pivot(index="block", columns="line", values="value")
    effects = checks.mean(axis=1) - checks.mean(axis=None)
    entries = analyse(plots, adjustment="checks").lines.query("not is_check")
    assert entries["value"].to_numpy() == pytest.approx(
        (plots["value"] - plots["block"].map(effects))[~plots["is_check"]].to_numpy()
    )
    error = np.square(checks.sub(effects, axis=0) - checks.mean()).sum(axis=None) / 10
    assert entries["se"].to_numpy() == pytest.approx(np.sqrt(error * (1 + 1 / 3 - 1 / 18)), rel=0.1)
    assert "checks" not in analyse(plots.assign(is_check=False)[plots["line"] > "C2"][1:], adjustment="checks").model
