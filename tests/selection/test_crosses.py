"""Crosses against simulated progeny and dense formulas, and plans against every possible plan."""

from dataclasses import replace
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import gsplatform as gs
from gsplatform.markers.genotypes import marker_panel
from gsplatform.selection.crosses import PARENTS, intensity, score_crosses
from gsplatform.selection.mating import plan_crosses
from gsplatform.selection.progeny import Linkage
from gsplatform.simulate.genome import Genome
from gsplatform.trials.scales import Scale
from support import random_genotypes, random_values

PROGENY = 20_000


@cache
def breeding():
    """Inbred lines whose markers are not in map order, and models of two traits."""
    rng = np.random.default_rng(1)
    genome = Genome.random(rng, 45, 3, 80)
    plants, order = genome.founders(rng, 60), rng.permutation(45)
    frame = pd.DataFrame(plants.sum(axis=1), [f"L{n:02}" for n in range(60)], [f"M{n:02}" for n in range(45)])
    genotypes = gs.Genotypes.from_frame(frame.iloc[:, order])
    places = {
        "marker": frame.columns,
        "chromosome": genome.chromosomes.astype(str),
        "centimorgans": genome.centimorgans,
    }
    values = {"a": random_values(1, genotypes, 0.9)}
    values["b"] = random_values(2, genotypes, 0.9) - values["a"]
    models = {trait: gs.fit(genotypes, each, model="gblup") for trait, each in values.items()}
    return genome, plants, genotypes, models, pd.DataFrame(places)


def scores(**options):
    _, _, genotypes, models, places = breeding()
    return score_crosses(genotypes, models["a"], **{"better": "higher", "marker_map": places} | options)


@pytest.mark.parametrize("progeny", ["dh", "ril"])
@pytest.mark.parametrize("cross", [(0, 1), (0, 1, 2), (3, 4, 3)])
def test_simulated_progeny_agree_to_within_sampling_error(cross, progeny):
    genome, plants, genotypes, models, places = breeding()
    rng, parents = np.random.default_rng(1), [np.repeat(plants[[at]], PROGENY, axis=0) for at in cross]
    family = np.stack([parents[0][:, 0], parents[1][:, 0]], axis=1)
    family = genome.cross(rng, family, parents[2]) if len(cross) == 3 else family
    calls = genome.gametes(rng, genome.inbreed(rng, family, 10 * (progeny == "ril"))) * 2
    lines = gs.Genotypes.from_frame(pd.DataFrame(calls, columns=places["marker"]))
    a, b = (models[trait].values(lines)["gebv_additive"] for trait in "ab")
    index, names = a - 0.5 * b, [genotypes.lines[list(cross)].tolist()]
    found = score_crosses(
        genotypes, models, weights={"a": 1, "b": -0.5}, crosses=names, progeny=progeny, marker_map=places
    ).iloc[0]
    squares = np.square(index - index.mean())
    assert found["progeny_mean"] == pytest.approx(index.mean(), abs=3.5 * index.sem())
    assert found["progeny_variance"] == pytest.approx(squares.mean(), abs=3.5 * squares.sem())
    assert found["usefulness"] == pytest.approx(found["progeny_mean"] + 1.755 * found["progeny_variance"] ** 0.5, 1e-4)
    response = intensity(0.1) * index.cov(b) / index.std()
    assert found["selected b"] == pytest.approx(b.mean() + response, abs=0.05 * b.std())


@pytest.mark.parametrize("progeny", ["dh", "ril"])
def test_all_pairs_agree_with_the_dense_formula(progeny):
    genome, plants, genotypes, models, places = breeding()
    recombination = (1 - np.exp(-np.abs(genome.centimorgans - genome.centimorgans[:, None]) / 50)) / 2
    recombination[genome.chromosomes != genome.chromosomes[:, None]] = 0.5
    correlation = (1 - 2 * recombination) / (1 + 2 * recombination * (progeny == "ril"))
    found, effects = scores(progeny=progeny), models["a"].marker_effects[places["marker"]].to_numpy()
    first, second = (plants[genotypes.lines.get_indexer(found[side]), 0] for side in PARENTS[:2])
    apart = (first - second) * effects
    assert len(found) == 60 * 59 / 2 and found["usefulness"].round(8).is_monotonic_decreasing
    np.testing.assert_allclose(found["progeny_variance"], ((apart @ correlation) * apart).sum(axis=1), rtol=1e-5)


@pytest.mark.parametrize(("ploidy", "progeny"), [(2, "dh"), (2, "f1"), (4, None)])
def test_heterozygous_parents_with_no_map(ploidy, progeny):
    genotypes, rng = random_genotypes(1, 30, 20, ploidy=ploidy), np.random.default_rng(1)
    model = gs.fit(genotypes, random_values(1, genotypes, 0.9), model="gblup")
    with pytest.warns(UserWarning, match="unlinked|independently"):
        found = score_crosses(genotypes, model, better="lower", crosses=[("L000", "L001")], progeny=progeny).iloc[0]
    calls = sum(rng.hypergeometric(each, ploidy - each, ploidy // 2, (PROGENY, 20)) for each in genotypes.calls[:2])
    values = (2 * rng.binomial(1, calls / 2) if progeny == "dh" else calls) @ model.marker_effects.to_numpy()
    assert found["progeny_variance"] == pytest.approx(values.var(), rel=0.035)
    assert found["usefulness"] == -found["merit"] < found["progeny_mean"]


def test_genotypes_that_count_the_other_allele_score_alike():
    _, _, genotypes, _, places = breeding()
    named = replace(genotypes, panel=genotypes.panel.assign(counted="A", other="G"))
    turned = replace(named, calls=named.calls.copy(), panel=named.panel.copy())
    turned.calls[:, :20], turned.panel.iloc[:20, 2:] = 2 - named.calls[:, :20], ["G", "A"]
    model = gs.fit(named, random_values(1, genotypes, 0.9), model="gblup")
    pd.testing.assert_frame_equal(score_crosses(turned, model, better="higher", marker_map=places), scores())


def test_a_transformed_trait_is_scored_in_its_own_unit():
    _, _, genotypes, models, places = breeding()
    small = gs.fit(genotypes, random_values(1, genotypes, 0.9) / 100 + 4, model="gblup")
    found = score_crosses(genotypes, replace(small, scale=Scale("log")), better="higher", marker_map=places)
    assert found["progeny_variance"].mean() == pytest.approx(
        scores()["progeny_variance"].mean() * (np.exp(small.mean) / 100) ** 2, rel=1e-3
    )
    assert models["a"].mean == pytest.approx((small.mean - 4) * 100)


def test_what_the_map_lacks_is_filled_in_and_said():
    panel = marker_panel(list("abcdef"), chromosome=["1", "1", "1", "2", "2", None], position=[0, 100, 25, 5, 9, 1])
    linkage = Linkage.of(panel.assign(centimorgans=[0, 40, *[np.nan] * 4]))
    assert linkage.order.tolist() == [0, 2, 1, 3, 4, 5]
    np.testing.assert_allclose(linkage.with_previous, np.exp(-np.array([np.inf, 10, 30, np.inf, 150, np.inf]) / 50))
    assert ["150 cM" in linkage.assumed[0], "1 of the 6 markers" in linkage.assumed[1]] == [True, True]


@pytest.mark.parametrize(("kind", "count"), [("two-way", 15), ("backcross", 30), ("three-way", 60)])
def test_required_alleles_and_forbidden_pairs(kind, count):
    parents = breeding()[2].to_frame()[:6]
    marker = (parents.sum() - 4).abs().idxmin()
    every = scores(parents=parents.index, kind=kind)
    kept = scores(parents=parents.index, kind=kind, alleles={marker: "2"}, forbidden=[("L01", "L00"), ("L02", "L59")])
    carriers = set(parents.index[parents[marker] == 2])
    sets = [set(row) for row in every[PARENTS].to_numpy()]
    expected = every[[bool(each & carriers) and not {"L00", "L01"} <= each for each in sets]]
    assert (len(every), set(every["cross_kind"])) == (count, {kind}) and len(kept) < count
    pd.testing.assert_frame_equal(kept, expected.reset_index(drop=True))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"better": None}, "which way"),
        ({"crosses": [("L00", "L00")]}, "is no cross"),
        ({"crosses": [("L00", "nobody")]}, "no genotype: nobody"),
        ({"parents": ["L00"]}, "0 two-way crosses"),
        ({"fraction": 10}, "between 0 and 1"),
        ({"progeny": "f1", "kind": "backcross"}, "two-way crosses only"),
        ({"parents": ["L00", "L01"], "forbidden": [("L01", "L00")]}, "No cross"),
    ],
)
def test_crosses_that_cannot_be_scored_are_refused(options, message):
    with pytest.raises(gs.InputError, match=message):
        scores(**options)


@pytest.mark.parametrize("first", [0, 10, 20, 30])
def test_the_plan_keeps_its_limits_and_is_near_the_best_of_all_plans(first):
    genotypes = breeding()[2]
    scored, coancestry = scores(parents=genotypes.lines[first : first + 8]), gs.kinship(genotypes).to_numpy() / 2
    uses = sum(np.eye(60)[genotypes.lines.get_indexer(scored[side])] for side in PARENTS[:2])
    plans = np.array(list(combinations(range(len(scored)), 3)))
    plans = plans[uses[plans].sum(axis=1).max(axis=1) <= 2]
    shares, merits = uses[plans].sum(axis=1) / 6, scored["merit"].to_numpy()[plans].mean(axis=1)
    reached = ((shares @ coancestry) * shares).sum(axis=1)
    limit = np.quantile(reached, 0.3) + 1e-9
    plan = plan_crosses(genotypes, scored, 3, max_coancestry=limit, max_uses=2)
    [own] = np.flatnonzero((plans == plan.crosses.index.to_numpy()).all(axis=1))
    assert plan.coancestry == pytest.approx(reached[own]) and plan.coancestry <= limit
    assert merits[own] >= merits[reached <= limit].max() - 0.1 * merits.std()
    assert plan.contributions["contribution"].sum() == pytest.approx(1)
    assert all(plan.frontier[column].is_monotonic_increasing for column in ("coancestry", "usefulness"))
    assert plan.frontier["usefulness"][plan.frontier["selected"]].item() == pytest.approx(merits[own])


def test_a_plan_that_just_fits_is_found_and_one_that_cannot_is_refused():
    genotypes = breeding()[2]
    scored = scores(parents=genotypes.lines[:4])
    triangle = scored.assign(merit=(scored["parent2"] != "L03").astype(float))
    assert plan_crosses(genotypes, triangle, 4, max_uses=2).contributions["n_crosses"].tolist() == [2] * 4
    with pytest.raises(gs.InputError, match="5 crosses cannot be made"):
        plan_crosses(genotypes, scored, 5, max_uses=2)
    with pytest.raises(gs.InputError, match="the lowest is"):
        plan_crosses(genotypes, scored, 2, max_coancestry=0.001)
