"""Population statistics against their textbook formulas and against PLINK and hierfstat."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

import gsplatform as gs
from gsplatform.markers import linkage
from gsplatform.markers.cohorts import Cohorts
from gsplatform.markers.differentiation import AlleleCounts, nei_distance
from gsplatform.markers.genotypes import marker_panel
from gsplatform.markers.parentage import ancestry, parent_shares
from gsplatform.markers.structure import Structure, silhouette
from gsplatform.markers.tree import neighbour_joining
from support import DATA, random_genotypes, small_simulation


def peer_calls():
    return gs.Genotypes.from_frame(pd.read_csv(DATA / "calls.csv", index_col=0))


def in_turn(genotypes, count):
    return pd.Series(np.arange(len(genotypes.lines)) % count, genotypes.lines)


def weir_cockerham_1984(frame, groups):
    """Their equations 2 to 4."""
    top = bottom = 0
    for _, calls in frame.astype(float).items():
        by = calls.dropna().groupby(groups)
        n, p, h = by.size(), by.mean() / 2, by.agg(lambda each: (each == 1).mean())
        r, mean_n, mean_p, mean_h = len(n), n.mean(), n @ p / n.sum(), n @ h / n.sum()
        n_c, s2 = (n.sum() - n @ n / n.sum()) / (r - 1), n @ (p - mean_p) ** 2 / ((r - 1) * mean_n)
        inner = mean_p * (1 - mean_p) - (r - 1) / r * s2
        a = mean_n / n_c * (s2 - (inner - mean_h / 4) / (mean_n - 1))
        b = mean_n / (mean_n - 1) * (inner - (2 * mean_n - 1) / (4 * mean_n) * mean_h)
        top, bottom = top + a, bottom + a + b + mean_h / 2
    return top / bottom


@pytest.mark.parametrize("count", [2, 4])
def test_fst_is_that_of_the_paper(count):
    genotypes = random_genotypes(count, 41, 12, missing=0.1)
    groups = in_turn(genotypes, count)
    assert gs.fst(genotypes, groups[::-1]) == pytest.approx(weir_cockerham_1984(genotypes.to_frame(), groups))


def test_fst_agrees_with_hierfstat():
    genotypes = peer_calls()
    groups = pd.Series(np.arange(len(genotypes.lines)) // 40, genotypes.lines)
    assert gs.fst(genotypes, groups) == pytest.approx(pd.read_csv(DATA / "hierfstat.csv")["fst"][0], abs=1e-8)


def test_fst_of_the_barley_cohorts(shared):
    genotypes = gs.read_genotypes(shared / "data/barley-cap/genotypes.csv.gz")
    plots = pd.read_csv(shared / "data/barley-cap/phenotypes.csv")
    first = plots["trial"].str.extract(r"(20[0-9]{2})")[0].astype(int).groupby(plots["line"]).min()
    for year, expected in pd.read_csv(shared / "reference/barley-cap-fst.csv").itertuples(index=False):
        assert gs.fst(genotypes, first[first.isin([2006, year])]) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("ploidy", [1, 2, 4])
def test_fst_recovers_simulated_drift_at_any_ploidy(ploidy):
    rng = np.random.default_rng(ploidy)
    ancestral = rng.uniform(0.2, 0.8, 3000)
    parts = [rng.binomial(ploidy, rng.beta(9 * ancestral, 9 * (1 - ancestral)), (n, 3000)) for n in (15, 40)]
    genotypes = gs.Genotypes.from_frame(pd.DataFrame(np.vstack(parts)), ploidy=ploidy)
    assert gs.fst(genotypes, pd.Series(np.arange(55) < 15)) == pytest.approx(0.1, abs=0.01)


def test_fst_says_what_is_wrong_with_the_groups():
    genotypes = random_genotypes(1, 6, 5)
    with pytest.raises(gs.InputError, match="two groups or more"):
        gs.fst(genotypes, pd.Series({"L000": "a", "L001": "a", "stranger": "b"}))
    with pytest.raises(gs.InputError, match="more than one group: L000"):
        gs.fst(genotypes, pd.Series(["a", "b", "b"], ["L000", "L000", "L001"]))


def test_nei_distance_by_hand():
    genotypes = gs.Genotypes.from_frame(pd.DataFrame([[2, 2, 0], [2, 0, 2], [2, 0, np.nan]]))
    first, second = (AlleleCounts.of(genotypes, np.array(rows)) for rows in ([0, 1], [2]))
    assert nei_distance(first, second) == pytest.approx(-np.log(1.5 / np.sqrt(1.5 * 2)))
    assert first.fixed_share(np.ones(3, bool)) == pytest.approx(1 / 3)


def test_ld_agrees_with_plink():
    genotypes, plink = peer_calls(), pd.read_csv(DATA / "plink_ld.csv")
    first, second = (genotypes.markers.get_indexer(plink[side]) for side in ("first", "second"))
    found = linkage.correlations(genotypes.calls, first, second, 2, min_maf=0)
    assert len(plink) > 150
    np.testing.assert_allclose(found**2, plink["r2"], atol=1e-6)


def test_persistence_of_phase_ignores_which_allele_is_counted():
    rng = np.random.default_rng(1)
    first, signs = rng.uniform(0, 1, 50), rng.choice([-1, 1], 50)
    second = first + rng.normal(0, 0.3, 50)
    assert linkage.phase_persistence(first * signs, second * signs) == pytest.approx(
        linkage.phase_persistence(first, second)
    )
    assert linkage.phase_persistence(first, -first) == pytest.approx(-1)


def test_pairs_stay_within_chromosomes_and_decay_is_summed_by_subgenome():
    panel = marker_panel(
        list("abcdefg"), chromosome=["1A", "1A", "2B", "1A", "UN", "2B", "UN"], position=[0, 9, 1, 1, 0, 4, 1]
    )
    ordered, unit = linkage.along_chromosomes(linkage.marker_places(panel))
    pairs = linkage.marker_pairs(ordered, 10, adjacent=True)
    assert (unit, pairs[["first", "second", "distance"]].to_numpy().tolist()) == (
        "position",
        [[0, 3, 1], [3, 1, 8], [2, 5, 3]],
    )
    decay = linkage.decay(pairs, {"x": np.array([1, -0.5, 0.1])}).query("region_kind == 'subgenome'")
    assert decay[["region", "marker_distance"]].to_numpy().tolist() == [["A", 1], ["A", 10], ["B", 5]]
    assert decay["r2"].tolist() == pytest.approx([1, 0.25, 0.01])


@given(st.integers(0, 1000), st.integers(2, 12))
def test_neighbour_joining_recovers_any_additive_tree(seed, tips):
    rng = np.random.default_rng(seed)
    edges = np.zeros((2 * tips, 2 * tips))
    for node in range(1, 2 * tips):
        edges[node, rng.integers(min(node, tips))] = rng.uniform(0.1, 1)
    distances = shortest_path(edges, directed=False)[tips:, tips:]
    tree = neighbour_joining(distances)
    links, found = tree.dropna(), np.zeros((len(tree), len(tree)))
    found[links["node"], links["parent_node"].astype(int)] = links["branch_length"] + 2e-8
    np.testing.assert_allclose(shortest_path(found, directed=False)[:tips, :tips], distances, atol=1e-6)
    assert sorted(tree["tree_y"][:tips]) == list(range(tips))


@pytest.mark.parametrize("markers", [78, 200])
def test_components_are_those_of_the_svd_and_clusters_are_the_populations(markers):
    parts = [random_genotypes(seed, size, markers).to_frame() for seed, size in enumerate([40, 25, 15])]
    frame = pd.concat(parts, ignore_index=True).astype(float)
    structure = Structure.learn(genotypes := gs.Genotypes.from_frame(frame))
    placed = structure.place(genotypes)
    left, singular, _ = np.linalg.svd(frame - frame.mean(), full_matrices=False)
    np.testing.assert_allclose(structure.variance_explained, (singular**2 / (singular @ singular))[:10])
    assert abs(np.corrcoef(placed["pc2"], left[:, 1])[0, 1]) == pytest.approx(1)
    assert placed["cluster"].tolist() == [1] * 40 + [2] * 25 + [3] * 15


def test_silhouette_is_that_of_scikit_learn():
    from sklearn.metrics import silhouette_score

    points, labels = np.random.default_rng(1).normal(size=(20, 2)), np.r_[np.arange(19) % 3, 7]
    assert silhouette(cdist(points, points), labels) == pytest.approx(silhouette_score(points, labels))


def test_an_unnamed_cross_passes_its_share_to_its_parents():
    rows = [("x", "A/B", "C"), ("A/B", "A", "B"), ("y", "C", None), ("C", "D", "E"), ("z", "x", "y")]
    pedigree = pd.DataFrame(rows, columns=["line", "parent1", "parent2"], dtype="str")
    shares = parent_shares(pedigree, pd.Series("new", ["x", "y"]), ["C", "x", "y"])
    assert dict(zip(shares["parent"], shares["contribution"], strict=True)) == pytest.approx(
        {"A": 1 / 6, "B": 1 / 6, "C": 2 / 3}
    )
    assert ancestry(pedigree, ["y"])["line"].tolist() == ["y", "C"]


def test_cohorts_are_compared_with_the_rest_of_the_training_set():
    simulation = small_simulation()
    genotypes, labels = simulation.genotypes, simulation.lines["cohort"]
    trained = labels.isin(["2020", "2021"])
    lines = pd.DataFrame({"cohort": labels.astype("category"), "in_training": trained, "is_candidate": ~trained})
    cohorts = Cohorts(genotypes, lines, linkage.marker_places(genotypes.panel))
    summary, pairs = cohorts.summary().set_index("cohort"), cohorts.pairs().set_index(["cohort", "other_cohort"])
    assert summary["fst"]["2021"] == pytest.approx(gs.fst(genotypes, labels[trained]))
    later = gs.fst(genotypes, trained[trained | (labels == "2022")])
    assert summary["fst"]["2022"] == cohorts.drift().set_index("cohort")["fst"]["2022"] == pytest.approx(later)
    kinship = gs.kinship(genotypes)
    assert pairs["kinship"]["2022", "2023"] == pytest.approx(
        kinship.loc[labels == "2022", labels == "2023"].to_numpy().mean(), rel=0.05
    )
    among = cohorts.tree()[1].pivot(index="line", columns="other_line", values="kinship")
    np.testing.assert_allclose(among, kinship.loc[among.index, among.columns], atol=1e-9)
    decay = cohorts.decay().query("cohort == '2020' and region == 'all'").set_index("marker_distance")["r2"]
    assert decay[5] > 2 * decay[100]
