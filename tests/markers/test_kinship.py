import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gsplatform as gs
from gsplatform.markers import relationship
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
    ("lines", "markers", "missing"), [(5, 1, 0), (70, 64, 0), (97, 131, 0.003), (33, 40_000, 0.01)]
)
def test_counting_bits_gives_the_same_products(monkeypatch, lines, markers, missing):
    from gsplatform.markers import bits

    counted, original = [], bits.centred_products
    monkeypatch.setattr(bits, "centred_products", lambda *given: counted.append(1) or original(*given))
    monkeypatch.setattr(relationship, "BIT_COUNTING_WORK", 0)
    genotypes = random_genotypes(2, lines, markers, missing=missing)
    training = genotypes.take(slice(lines - 2))
    kinship = relationship.Relationship(MarkerRecipe.learn(training), training.calls)
    expected = centred(genotypes, slice(lines - 2))

    assert kinship.within == pytest.approx(expected[:-2] @ expected[:-2].T, abs=1e-10)
    assert kinship.across(genotypes.calls) == pytest.approx(expected[:-2] @ expected.T, abs=1e-10)
    assert len(counted) == 2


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
