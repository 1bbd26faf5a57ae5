import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gsplatform as gs
from gsplatform.markers import relationship
from gsplatform.markers.quality import call_statistics
from gsplatform.markers.recipe import MarkerRecipe
from support import random_genotypes


def centred(genotypes, training=slice(None)):
    frame = genotypes.to_frame().astype(float)
    means = frame.iloc[training].mean()
    frequency = means / genotypes.ploidy
    return (frame - means).fillna(0).to_numpy() / np.sqrt(genotypes.ploidy * (frequency * (1 - frequency)).sum())


@given(st.integers(0, 99), st.sampled_from([1, 2, 4, 6]), st.sampled_from([0, 0.2]))
def test_kinship_is_vanradens(seed, ploidy, missing):
    genotypes = random_genotypes(seed, 17, 40, ploidy=ploidy, missing=missing)
    assert gs.kinship(genotypes).to_numpy() == pytest.approx(centred(genotypes) @ centred(genotypes).T, abs=1e-12)


def test_fractional_dosages_are_kept():
    frame = random_genotypes(1, 12, 30, missing=0.1).to_frame() * 0.987
    genotypes = gs.Genotypes.from_frame(frame)
    assert genotypes.to_frame().equals(frame)
    assert gs.kinship(genotypes).to_numpy() == pytest.approx(centred(genotypes) @ centred(genotypes).T, abs=1e-12)


@pytest.mark.parametrize(
    ("lines", "markers", "ploidy", "missing"),
    [(5, 1, 2, 0), (70, 64, 1, 0), (197, 131, 4, 0), (300, 700, 3, 0.05), (33, 40_000, 2, 0), (33, 4000, 2, 0.01)],
)
def test_table_look_up_gives_the_same_products(monkeypatch, lines, markers, ploidy, missing):
    monkeypatch.setattr(relationship, "LOOK_UP_WORK", 0)
    genotypes = random_genotypes(2, lines, markers, ploidy=ploidy, missing=missing)
    training, expected = genotypes.take(slice(lines - 2)), centred(genotypes, slice(lines - 2))
    kinship = relationship.Relationship(MarkerRecipe.learn(training), training.calls)
    monkeypatch.delattr(MarkerRecipe, "centre")
    # Before `within` is known, all are multiplied. Afterwards only the last two are.
    for found in (kinship.across(genotypes.calls), kinship.within, kinship.across(genotypes.calls)):
        np.testing.assert_allclose(found, expected[:-2] @ expected[: found.shape[1]].T, atol=1e-6 if missing else 1e-10)


def test_the_largest_products_do_not_overflow():
    from gsplatform.markers.products import centred_products

    for ploidy in (1, 2, 3, 4):
        calls = np.array([[ploidy], [0]], np.int8).repeat(50_000, axis=1)
        assert centred_products(calls, calls, np.zeros(50_000)).tolist() == [[50_000 * ploidy**2, 0], [0, 0]]


def test_compiled_sums_are_those_of_numpy(monkeypatch):
    genotypes = random_genotypes(4, 9, 4500, ploidy=4, missing=0.1)
    recipe, rng = MarkerRecipe.learn(genotypes), np.random.default_rng(4)
    effects, weights = rng.normal(size=4500), rng.normal(size=9)

    def sums():
        kinship = relationship.Relationship(recipe, genotypes.calls)
        statistics = [call_statistics(genotypes, of) for of in ("markers", "lines")]
        return [
            *statistics,
            recipe.combine(kinship.calls, effects),
            *recipe.self_kinship(kinship.calls),
            kinship.spread(weights),
        ]

    expected = sums()
    monkeypatch.setattr("gsplatform.markers.genotypes.COMPILED_CELLS", 0)
    monkeypatch.delattr(MarkerRecipe, "centre")
    for found, plain in zip(sums(), expected, strict=True):
        np.testing.assert_allclose(found, plain, atol=1e-9)


def test_single_precision_blocks_are_close(monkeypatch):
    monkeypatch.setattr(relationship, "SINGLE_PRECISION_WORK", 0)
    monkeypatch.setattr(relationship, "PRODUCT_BLOCK_CELLS", 5000)
    genotypes = random_genotypes(3, 40, 900, ploidy=4, missing=0.05)
    assert gs.kinship(genotypes).to_numpy() == pytest.approx(centred(genotypes) @ centred(genotypes).T, abs=1e-6)


def test_no_floating_point_copy_of_the_whole_matrix_is_made():
    import pandas as pd

    from gsplatform.markers.genotypes import marker_panel

    calls = np.random.default_rng(0).integers(0, 5, (200, 250_000), np.int8)
    lines = pd.Index([f"L{n}" for n in range(200)])
    genotypes = gs.Genotypes(lines, marker_panel(map(str, range(250_000))), calls, 4)
    tracemalloc.start()
    gs.fit(genotypes, pd.Series(np.arange(100.0), lines[:100]), model="gblup").predict(genotypes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * calls.size
