"""Rules and indices, against the obvious loop and against simulated true values."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gsplatform as gs
from gsplatform.cli.choosing import goal_words, pairs
from gsplatform.markers.genotypes import MISSING, marker_panel
from gsplatform.selection.alleles import carries, spelt_calls
from gsplatform.selection.index import Goal, index_reliability
from gsplatform.selection.rules import Evidence, Rule, apply_rule

DIRECTIONS = {"yield": "higher", "height": "lower", "days": None}


def goal(**words):
    return Goal.stated(**words, directions=DIRECTIONS)


def evidence(seed, n=40, shuffled=False):
    rng = np.random.default_rng(seed)
    names = [f"L{at:03}" for at in range(n)]
    gebv = pd.DataFrame(rng.normal(size=(n, 3)) * [500, 5, 2], names, list(DIRECTIONS))
    reliability = pd.DataFrame(rng.uniform(size=(n, 3)), names, list(DIRECTIONS))
    families = pd.Series(rng.choice(["a", "b", "c", None], n), names, "str")
    carried = pd.DataFrame({"M": rng.choice([0, 1, 1, 1, 1, np.nan], n)}, names)
    frames = [families, gebv, gebv + np.array([6000, 90, 60]), reliability, carried]
    *frames, carried = (frame.iloc[np.random.default_rng(1).permutation(n)] if shuffled else frame for frame in frames)
    return Evidence(*frames, pd.Series([600.0, 6, 3], list(DIRECTIONS)), pd.Series({"days": 61.0}), carried)


@given(st.integers(0, 999), st.integers(1, 12), st.integers(1, 4), st.sampled_from([0.1, 0.25, 0.5]))
def test_all_rules_together_keep_what_a_loop_keeps(seed, top, cap, fraction):
    known = evidence(seed)
    rule = Rule(
        goal=goal(weights={"yield": 2, "height": 1}),
        top=top,
        at_least={"yield": 5500},
        at_most={"height": 97},
        within={"days": (-4, 2)},
        checks=["C"],
        alleles={"M": "A"},
        discard=fraction,
        discard_by_trait={"height": {"fraction": 0.1, "better": "lower"}},
        min_reliability=0.15,
        per_family=cap,
    )
    index = 2 * known.gebv["yield"] / 600 - known.gebv["height"] / 6
    order, tallest, kept = index.sort_values(ascending=False).index, known.gebv["height"].nlargest(4).index, []
    for line in order[: 40 - int(40 * fraction)]:
        value, trust, family = known.predicted.loc[line], known.reliability.loc[line], known.families[line]
        clear = value["yield"] >= 5500 and value["height"] <= 97 and 57 <= value["days"] <= 63
        clear &= known.carries["M"][line] == 1 and line not in tallest
        clear &= (4 * trust["yield"] + trust["height"]) / 5 >= 0.15
        if clear and len(kept) < top and sum(known.families[other] == family for other in kept) < cap:
            kept.append(line)
    lines, _ = apply_rule(rule, known)
    assert lines["line"][lines["selected"]].tolist() == kept
    assert lines["line"].tolist() == order.tolist()
    assert lines["value"].to_numpy() == pytest.approx(index[order].to_numpy())
    pd.testing.assert_frame_equal(lines, apply_rule(rule, evidence(seed, shuffled=True))[0])


def test_lower_is_better_keeps_the_lowest_and_shows_the_traits_own_value():
    known = evidence(1)
    lines, _ = apply_rule(Rule(goal=goal(trait="height"), top=3), known)
    assert lines["value"][lines["selected"]].tolist() == known.gebv["height"].nsmallest(3).tolist()


def test_a_fraction_is_not_lost_to_rounding():
    lines, _ = apply_rule(Rule(goal=goal(trait="yield"), discard=0.29), evidence(1, n=100))
    assert lines["selected"].sum() == 71


def test_ties_go_by_name_and_a_line_with_no_prediction_is_listed_last():
    known = evidence(1, n=4)
    known.gebv["yield"] = known.predicted["yield"] = [np.nan, 1, 1 + 1e-15, 0.5]
    lines, _ = apply_rule(Rule(goal=goal(trait="yield"), top=1), known)
    assert lines["line"].tolist() == ["L001", "L002", "L003", "L000"]
    assert lines["outcome"].tolist() == ["among the best 1", *["not among the best 1"] * 2, "it has no prediction"]


def test_a_model_that_tells_no_lines_apart_cuts_none():
    known = evidence(1)
    known.gebv["yield"] = 0.0
    worst = {"yield": {"fraction": 0.5, "better": "higher"}}
    for rule in (Rule(goal=goal(trait="yield"), top=3), Rule(goal=goal(trait="height"), discard_by_trait=worst)):
        with pytest.raises(gs.InputError, match="same prediction of yield"):
            apply_rule(rule, known)


def test_changes_by_hand_move_no_other_line():
    known, rule = evidence(2), {"goal": goal(trait="yield"), "top": 3}
    first, second, third, _, fifth = apply_rule(Rule(**rule), known)[0]["line"][:5]
    lines, _ = apply_rule(Rule(**rule, strike={first: "lodged"}, add={fifth: "fine grain", "P": "a parent"}), known)
    assert lines["line"][lines["selected"]].tolist() == [second, third, fifth, "P"]
    assert lines["outcome"][0] == "struck by hand: lodged (by the rule, kept)"
    for wrong in ({"strike": {"P": "x"}}, {"strike": {first: "x"}, "add": {first: "y"}}, {"add": {first: " "}}):
        with pytest.raises(gs.InputError):
            apply_rule(Rule.checked(**rule, **wrong), known)


def test_desired_gains_move_the_true_values_in_the_proportions_asked_for():
    rng, spread = np.random.default_rng(1), np.array([500, 5, 2])
    genetic, error = np.array([[1, 0.5, 0.3], [0.5, 1, 0.2], [0.3, 0.2, 1]]), np.diag([3, 0.3, 1])
    truth = rng.multivariate_normal(np.zeros(3), genetic, 200_000)
    seen = truth + rng.multivariate_normal(np.zeros(3), error, len(truth))
    values = pd.DataFrame(seen @ np.linalg.solve(genetic + error, genetic) * spread, columns=list(DIRECTIONS))
    index = values @ goal(gains={"yield": 200, "height": 4, "days": 0}).coefficients(values, values.std())
    gain = truth[index > index.quantile(0.8)].mean(axis=0) * spread
    assert gain / gain[0] * 200 == pytest.approx([200, -4, 0], abs=0.25)
    assert index.std() == pytest.approx(1)


def test_the_reliability_of_an_index_is_its_squared_correlation_with_the_truth():
    rng, reliabilities, spreads = np.random.default_rng(1), np.array([0.3, 0.8]), pd.Series([500.0, 5])
    values = rng.normal(size=(100_000, 2)) * np.sqrt(reliabilities)
    truth = values + rng.normal(size=values.shape) * np.sqrt(1 - reliabilities)
    weights = pd.Series([0.004, -0.2])
    found = index_reliability(pd.DataFrame([reliabilities]), weights, spreads)[0]
    assert found == pytest.approx(
        np.corrcoef(values @ (weights * spreads), truth @ (weights * spreads))[0, 1] ** 2, abs=0.01
    )


def test_weights_per_unit_are_taken_as_they_are_and_gains_need_traits_that_vary_apart():
    known = evidence(1)
    found = goal(weights={"yield": 0.2, "height": 3}, per_unit=True).coefficients(known.gebv, known.spreads)
    assert found.to_dict() == {"yield": 0.2, "height": -3}
    with pytest.raises(gs.InputError, match="do not vary apart"):
        goal(gains={"yield": 1, "height": 1}).coefficients(known.gebv.assign(height=known.gebv["yield"]), known.spreads)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ({"trait": "days"}, r"higher or lower days.*\[traits.days\]"),
        ({"weights": {"yield": 1, "days": 1}}, "higher or lower days"),
        ({"weights": {"yield": 1, "height": -1}}, "positive sizes"),
        ({"weights": {"yield": 1, "days": 1}, "better": "higher"}, "name each direction"),
        ({"weights": {"yield": float("nan")}}, "The rule is wrong"),
        ({"trait": "yield", "better": "bigger"}, "higher or lower"),
        ({"trait": "yield", "gains": {"yield": 1}}, "just one of"),
        ({"trait": "yeild"}, "no trait yeild. There are: yield"),
        ({"trait": "yield", "better": {"yeild": "lower"}}, "no trait yeild"),
    ],
)
def test_a_direction_is_never_guessed(words, message):
    with pytest.raises(gs.InputError, match=message):
        goal(**words)


def test_the_command_lines_words():
    assert goal_words("a", ["lower", "b=higher"], None, None, False)["better"] == {"a": "lower", "b": "higher"}
    assert pairs("--add", ["=1+1=a = b"], str, "") == {"=1+1": "a = b"}
    for words in (["a=1", "a=2"], ["a"], ["a=1,5"]):
        with pytest.raises(gs.InputError, match="--weight"):
            goal_words(None, None, words, None, False)
    with pytest.raises(gs.InputError, match="Name the trait"):
        goal_words("a", ["lower", "a=higher"], None, None, False)


@pytest.mark.parametrize(
    ("marker", "wanted", "expected"),
    [
        ("named", "A", [0, 1, 1]),
        ("named", "g", [1, 1, 0]),
        ("named", "G/G", [1, 0, 0]),
        ("named", "G/A", [0, 1, 0]),
        ("plain", "2", [0, 0, 1]),
        ("plain", "0, 1", [1, 1, 0]),
        ("named", "T", "has the alleles A and G"),
        ("named", "2", "has the alleles A and G"),
        ("plain", "A", "do not name the alleles"),
    ],
)
def test_required_alleles(marker, wanted, expected):
    panel = marker_panel(["named", "plain"], counted=["A", ""], other=["G", ""])
    genotypes = gs.Genotypes(pd.Index(list("wxyz")), panel, np.array([[0, 1, 2, MISSING]] * 2, np.int8).T)
    assert spelt_calls(genotypes, "named").dropna().tolist() == ["G/G", "A/G", "A/A"]
    if isinstance(expected, str):
        with pytest.raises(gs.InputError, match=expected):
            carries(genotypes, marker, wanted)
    else:
        np.testing.assert_array_equal(carries(genotypes, marker, wanted), [*expected, np.nan])
