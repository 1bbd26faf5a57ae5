from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import gsplatform as gs
from gsplatform.markers.consensus import consensus
from gsplatform.markers.genotypes import MISSING
from support import random_genotypes

BASE = random_genotypes(1, 30, 200)


def with_copies_of_first(*copies):
    lines = BASE.lines.append(pd.Index([BASE.lines[0]] * len(copies)))
    return replace(BASE, lines=lines, calls=np.vstack([BASE.calls, *copies]))


def changed(at, call=None):
    calls = BASE.calls[0].copy()
    calls[at] = (calls[at] + 1) % 3 if call is None else call
    return calls


def test_the_commonest_call_wins_and_a_missing_one_does_not_vote():
    found = consensus(with_copies_of_first(changed([0, 1]), changed([2]), changed(slice(50), MISSING)))
    assert np.array_equal(found.genotypes.calls, BASE.calls)
    assert found.used.all()


def test_a_tie_is_missing_and_the_disagreement_is_reported():
    found = consensus(with_copies_of_first(changed([0, 1, 2, 3])))
    assert np.array_equal(found.genotypes.calls[0], changed([0, 1, 2, 3], MISSING))
    assert found.repeats.iloc[0].tolist() == ["L000", 2, 2, pytest.approx(0.02), pytest.approx(0.02)]


def test_a_sample_of_another_line_is_outvoted():
    found = consensus(with_copies_of_first(changed([7], MISSING), BASE.calls[9]))
    assert np.array_equal(found.genotypes.calls, BASE.calls)
    assert np.flatnonzero(~found.used).tolist() == [31]


def test_two_samples_that_cannot_be_one_line_give_no_genotype():
    found = consensus(with_copies_of_first(BASE.calls[9]))
    assert list(found.genotypes.lines) == list(BASE.lines[1:])
    assert np.flatnonzero(~found.used).tolist() == [0, 30]


def test_filters():
    nan = np.nan
    markers = {
        "good": [0, 0, 2, 2, 0, 2, 0, 2, 1, 0],
        "fixed": [2] * 10,
        "rare": [0] * 9 + [1],
        "seldom": [0, 2, 0] + [nan] * 7,
        "paralogue": [1] * 8 + [0, 2],
    }
    genotypes = gs.Genotypes.from_frame(pd.DataFrame(markers))
    assert list(gs.filter_markers(genotypes).markers) == ["good", "rare", "seldom", "paralogue"]
    assert "rare" in gs.filter_markers(genotypes, min_maf=0.05).markers
    strict = gs.filter_markers(genotypes, min_maf=0.06, min_call_rate=0.5, max_heterozygosity=0.5)
    assert list(strict.markers) == ["good"]
