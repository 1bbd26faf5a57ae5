import re
import shlex

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from structured import genetic_values, structured_genotypes
from typer.testing import CliRunner

import gsplatform as gs
from gsplatform.cli.main import app
from gsplatform.models.association import hits, linkage_among, q_values
from support import DATA, REPOSITORY, dense_reml, one_hot, random_genotypes, random_values


def assert_agrees(found, peer):
    found = found.set_index("marker").loc[peer.index]
    assert (np.abs(found[["effect", "se"]] - peer).max(axis=1, skipna=False) / peer["se"]).max(skipna=False) < 0.01


def test_the_scan_is_rrblups_with_variances_refitted():
    values = pd.read_csv(DATA / "bglr.csv", index_col="line")["value"]
    found = gs.associate(gs.read_genotypes(DATA / "calls.csv"), values)
    assert_agrees(found, pd.read_csv(DATA / "rrblup_scan.csv", index_col="marker"))


def test_barley_height(shared):
    folder = shared / "data/barley-umn-sallam"
    genotypes = gs.Genotypes.from_frame(pd.read_csv(folder / "genotypes.csv", index_col=0) + 1)
    found = gs.associate(genotypes, pd.read_csv(folder / "phenotypes.csv", index_col=0)["Height"])
    assert_agrees(found, pd.read_csv(shared / "reference/barley-height-emma.csv", index_col="marker"))


def dense_test(response, fixed, kinship, errors):
    """Return effect, se and p-value of the last fixed effect."""
    genetic, residual = dense_reml(response, fixed, [kinship, errors])
    precision = np.linalg.inv(genetic * kinship + residual * errors)
    inverse = np.linalg.inv(fixed.T @ precision @ fixed)
    effect, se = (inverse @ fixed.T @ precision @ response)[-1], np.sqrt(inverse[-1, -1])
    return effect, se, 2 * stats.t.sf(abs(effect) / se, len(response) - fixed.shape[1])


@pytest.mark.parametrize(("markers", "components"), [(12, 0), (12, 2), (80, 0), (80, 3)])
def test_the_dense_formula_with_weights_components_and_missing_calls(markers, components):
    genotypes = random_genotypes(markers, 40, markers, ploidy=4, missing=0.05)
    values, frame = random_values(1, genotypes), genotypes.to_frame().astype(float)
    centred, counts = (frame - frame.mean()).fillna(0).to_numpy(), np.repeat([3, 1], [10, 30])
    found = gs.associate(genotypes, values.repeat(counts), components=components)
    fixed = np.column_stack([np.ones(40), np.linalg.svd(centred)[0][:, :components]])
    for marker in 0, 5, 11:
        design = np.column_stack([fixed, centred[:, marker]])
        expected = dense_test(values.to_numpy(), design, centred @ centred.T / markers, np.diag(1 / counts))
        assert found.loc[marker, ["effect", "se", "p_value"]].tolist() == pytest.approx(expected, rel=2e-3, abs=1e-4)


def test_trial_effects_are_not_taken_for_genes():
    rng = np.random.default_rng(1)
    genotypes, second = random_genotypes(1, 80, 50), np.arange(80) >= 40
    genotypes.calls[:, 0] = 2 * second
    genotypes.calls[:, 1] = 2 * (rng.random(80) < np.where(second, 0.9, 0.1))
    values = pd.Series(10 * second + rng.normal(size=80), genotypes.lines)
    found = gs.associate(
        genotypes, pd.DataFrame(np.where(one_hot(second), values.to_numpy()[:, None], np.nan), values.index)
    )
    assert np.isnan(found["p_value"][0]) and found["p_value"][1] > 0.01
    assert gs.associate(genotypes, values)["p_value"][0] < 1e-10


def with_genes(seed, effect=0.8):
    """Genes lie on the first five chromosomes only."""
    rng = np.random.default_rng(seed)
    genotypes = structured_genotypes(rng, 12, 25, 600)
    causal = (genotypes.panel["chromosome"].astype(int) <= 5).to_numpy()
    common = genotypes.calls.std(axis=0) > 0.9
    genes = [rng.choice(np.flatnonzero(common & (genotypes.panel["chromosome"] == name))) for name in "123"]
    values = genetic_values(rng, genotypes, np.flatnonzero(causal)) + effect * genotypes.calls[:, genes].sum(axis=1)
    return genotypes, values + rng.normal(size=300), genes, causal


def test_farmcpu_gives_one_marker_a_gene_tested_given_the_others():
    genotypes, values, genes, _ = with_genes(1, effect=1.5)
    found = gs.associate(genotypes, values, method="farmcpu")
    assert set(hits(found, 1e-3).index) == set(genes)
    centred = genotypes.calls - genotypes.calls.mean(axis=0)
    design = np.column_stack([np.ones(300), centred[:, genes]])
    expected = dense_test(values.to_numpy(), design, centred @ centred.T / 600, np.eye(300))
    assert found.loc[genes[-1], ["effect", "se"]].tolist() == pytest.approx(expected[:2], rel=1e-3)
    shuffled = genotypes.take(np.arange(300)[::-1], np.random.default_rng(1).permutation(600))
    again = gs.associate(shuffled, values, method="farmcpu").sort_values("marker", ignore_index=True)
    pd.testing.assert_frame_equal(again, found, rtol=1e-4)


SLOW, INFLATED = pytest.mark.slow, pytest.mark.xfail(reason="5.8% fall below 0.05: markers also tag the unseen genes")


@pytest.mark.parametrize(
    ("method", "genes", "repeats"),
    [
        ("emma", "marked", 4),
        pytest.param("emma", "marked", 50, marks=SLOW),
        pytest.param("farmcpu", "marked", 50, marks=SLOW),
        pytest.param("emma", "unseen", 50, marks=SLOW),
        pytest.param("farmcpu", "unseen", 50, marks=[SLOW, INFLATED]),
    ],
)
def test_p_values_are_uniform_under_a_polygenic_null_among_families(method, genes, repeats):
    mixed, naive, with_hits = [], [], 0
    for seed in range(repeats):
        rng = np.random.default_rng(seed)
        genotypes = structured_genotypes(rng, 12, 25, 1200)
        values = genetic_values(rng, genotypes, np.arange(int(genes == "marked"), 1200, 2)) + rng.normal(size=300)
        markers = genotypes.take(columns=np.arange(1, 1200, 2))
        found = gs.associate(markers, values, method=method, min_maf=0.05).dropna(subset="p_value")
        mixed.append(found["p_value"])
        with_hits += len(hits(found, 0.1)) > 0
        naive.append(stats.pearsonr(markers.calls[:, found.index].astype(float), values.to_numpy()[:, None]).pvalue)
    mixed, naive = np.concatenate(mixed), np.concatenate(naive)
    print(method, [(mixed < level).mean().round(4) for level in (0.05, 0.01, 0.001)], (naive < 0.05).mean(), with_hits)
    assert (naive < 0.05).mean() > 0.25
    assert (mixed < 0.05).mean() == pytest.approx(0.05, abs=0.003 + 0.03 / np.sqrt(repeats))
    assert (mixed < 0.001).mean() < 0.0015 + 0.005 / np.sqrt(repeats)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["emma", "farmcpu"])
def test_real_genes_bring_no_false_hits_with_them(method):
    false, power = [], []
    for seed in range(50):
        genotypes, values, genes, causal = with_genes(seed, effect=0.6)
        found = hits(gs.associate(genotypes, values, method=method), 0.1).index
        false.append((~causal[found]).sum() / max(len(found), 1))
        power.append(np.isin(genes, found).mean())
    print(method, np.mean(false), np.mean(power))
    assert np.mean(false) < 0.1 and np.mean(power) > 0.5


@given(st.lists(st.floats(0, 1) | st.just(np.nan), max_size=30))
def test_q_values(p_values):
    p_values = np.array(p_values, float)
    found, tested = q_values(p_values), ~np.isnan(p_values)
    assert np.isnan(found[~tested]).all()
    assert not tested.any() or found[tested] == pytest.approx(stats.false_discovery_control(p_values[tested]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", ["emma", "farmcpu"])
def test_markers_and_values_that_say_nothing_or_everything(method):
    frame = random_genotypes(1, 30, 40).to_frame().assign(fixed=2.0, uncalled=np.nan, rare=[1.0] + [0.0] * 29)
    genotypes = gs.Genotypes.from_frame(frame)
    found = gs.associate(genotypes, random_values(1, genotypes), method=method, min_maf=0.02)
    assert found["marker"].tolist() == frame.columns.tolist()
    assert found["marker"][found["q_value"].isna()].tolist() == ["fixed", "uncalled", "rare"]
    assert gs.associate(genotypes, pd.Series(0.1, frame.index), method=method)["p_value"].isna().all()
    exact = hits(gs.associate(genotypes, frame["M003"].astype(float), method=method), 1e-6)
    assert exact["marker"].tolist() == ["M003"] and exact["marker_r2"].iloc[0] == pytest.approx(1)


def test_linkage_among_markers():
    genotypes = random_genotypes(1, 30, 5, missing=0.1)
    found, expected = linkage_among(genotypes, ["M003", "M000", "M001"]), genotypes.to_frame().corr() ** 2
    assert found["r2"].tolist() == pytest.approx([expected.loc[a, b] for a, b, _ in found.to_numpy()], abs=1e-6)
    assert len(found) == 3 and linkage_among(genotypes, []).empty


@pytest.mark.parametrize(
    ("options", "message"),
    [({"method": "mlm"}, "emma, farmcpu"), ({"components": 50}, "from 0 to 16"), ({"min_maf": 5}, "0 and 0.5")],
)
def test_bad_options(options, message):
    genotypes = random_genotypes(1, 20, 30)
    with pytest.raises(gs.InputError, match=message):
        gs.associate(genotypes, random_values(1, genotypes), **options)


@pytest.mark.whole
def test_the_manual(programme):
    page = (REPOSITORY / "docs/association.md").read_text(encoding="utf-8")
    shown = dict(re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL))
    for line in shown["sh"].splitlines():
        words = [str(programme.folder) if word == "my-programme" else word for word in shlex.split(line)[1:]]
        done = CliRunner().invoke(app, words, catch_exceptions=False)
        assert done.exit_code == 0 and "q_value" in done.stdout
    found = programme.associate("yield", fdr=1, min_maf=0.2, cycle="2020")
    stored = programme.sql(f"FROM associations WHERE version = '{found['version'][0]}'")
    assert set(stored["marker"]) == set(programme.sql("FROM markers")["marker"]) and set(stored["cycle"]) == {"2020"}
    assert (stored["p_value"].isna() == stored["excluded_reason"].notna()).all()
    count = stored["is_hit"].sum()
    assert count == stored["p_value"].count() > 10
    assert len(programme.sql(f"FROM association_ld WHERE version = '{found['version'][0]}'")) == count * (count - 1) / 2
    assert not programme.sql(shown["sql"]).empty
    with pytest.raises(gs.InputError, match="Choose from: yield"):
        programme.associate("yeild")

    genotypes, values, genes, _ = with_genes(1, effect=1.5)
    names = {"gs": gs, "genotypes": genotypes, "values": values}
    exec(shown["python"], names)
    assert set(genes) <= set(names["strongest"].index)
