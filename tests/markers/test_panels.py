"""Merging batches, mix-ups, and imputation."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import gsplatform as gs
from gsplatform.markers.alleles import SAME, SWAPPED, UNRESOLVED, orientation
from gsplatform.markers.genotypes import MISSING, marker_panel
from gsplatform.markers.identity import contradicted_parents, identical_lines
from gsplatform.markers.imputation import Imputer, imputation_accuracy
from gsplatform.markers.merge import Part, UnknownAllelesError, conformed, join, place
from gsplatform.markers.nearest import CLOSEST, LEAST_EVIDENCE, NEAREST_LINES
from gsplatform.simulate.programme import Scheme, simulate
from support import random_genotypes

SIMULATION = simulate(Scheme(cycles=2, candidates=0, markers=400, traits=1, locations=1), seed=1)
ALL = SIMULATION.genotypes
HALF = np.random.default_rng(0).random(400) < 0.5


def panel(*pairs):
    return marker_panel(
        map(str, range(len(pairs))),
        counted=[each[0].strip() for each in pairs],
        other=[each[1].strip() for each in pairs],
    )


def test_named_alleles_on_one_strand():
    found = orientation(
        panel("AG", "AG", "AT", "AG", "  ", " G", " G"), panel("AG", "GA", "TA", "AC", "CT", "AG", "GA")
    )
    assert found.tolist() == [SAME, SWAPPED, SWAPPED, UNRESOLVED, SAME, SAME, SWAPPED]


def test_once_strands_differ_a_t_and_c_g_markers_cannot_be_resolved():
    found = orientation(panel("AG", "AG", "AT", "CG", "AG"), panel("TC", "CT", "AT", "GC", "AG"))
    assert found.tolist() == [SAME, SWAPPED, UNRESOLVED, UNRESOLVED, SAME]


def turned(genotypes, which):
    return replace(
        genotypes, calls=np.where(which & (genotypes.calls != MISSING), 2 - genotypes.calls, genotypes.calls)
    )


def wrong_and_lost(merged, truth):
    """Return the shares of the second batch's calls that came out wrong, and missing."""
    found, expected = merged.select(markers=truth.markers).calls, truth.calls
    lost = (found == MISSING) & (expected != MISSING)
    return ((found != expected) & ~lost).mean(), lost.mean()


@pytest.mark.parametrize("which", [np.zeros(400, bool), np.ones(400, bool), HALF])
def test_shared_lines_show_which_allele_each_marker_counts(which):
    first, second = ALL.take(slice(144)), ALL.take(np.r_[:6, 144:264])
    merged, junction = conformed(first, turned(second, which))
    assert (junction.evidence, junction.shared_lines, junction.concordance) == ("shared lines", 6, 1)
    assert wrong_and_lost(merged, second) == (0, pytest.approx(0, abs=0.01))


@pytest.mark.parametrize("which", [np.zeros(400, bool), np.ones(400, bool)])
def test_frequencies_show_it_for_a_whole_batch_despite_selection(which):
    merged, junction = conformed(ALL.take(slice(144)), turned(ALL.take(slice(144, None)), which))
    assert junction.evidence == "allele frequencies"
    assert wrong_and_lost(merged, ALL.take(slice(144, None))) == (0, 0)


def test_in_one_population_frequencies_settle_the_clear_markers():
    second = ALL.take(slice(1, None, 2))
    wrong, lost = wrong_and_lost(conformed(ALL.take(slice(0, None, 2)), turned(second, HALF))[0], second)
    assert wrong == 0
    assert lost < 0.25


def test_a_mislabelled_check_turns_no_marker():
    second = ALL.take(np.r_[:3, 144:264])
    second.calls[0] = ALL.calls[20]
    merged, junction = conformed(ALL.take(slice(144)), second)
    assert junction.concordance < 0.95
    assert wrong_and_lost(merged, second) == (0, 0)


def test_what_cannot_be_told_is_asked_and_the_answer_is_taken():
    first, stranger = random_genotypes(1, 50, 400), random_genotypes(2, 50, 400)
    stranger = replace(stranger, lines="x" + stranger.lines)
    with pytest.raises(UnknownAllelesError):
        conformed(first, stranger)
    assert wrong_and_lost(conformed(first, stranger, "swapped")[0], turned(stranger, True)) == (0, 0)


def test_panels_are_joined_on_names():
    first, second = ALL.take(slice(144), np.arange(300)), ALL.take(slice(144, None), np.arange(399, 99, -1))
    merged, junction = conformed(first, second)
    expected = pd.concat([first.to_frame(), second.to_frame()]).sort_index(axis=1)
    assert junction.shared_markers == 200
    pd.testing.assert_frame_equal(merged.to_frame(), expected[144:])


@pytest.mark.parametrize("dtype", [np.int8, np.float32])
def test_batches_are_joined_in_scattered_rows_of_one_matrix(dtype):
    first, second = ALL.take(slice(144), np.arange(300)), ALL.take(slice(144, None), np.arange(399, 99, -1))
    expected = pd.concat([first.to_frame(), second.to_frame()]).sort_index(axis=1)
    rows = np.random.default_rng(0).permutation(len(expected))
    lines, panel = expected.index[rows.argsort()], ALL.panel.sort_index()
    matrix, parts = gs.Genotypes(lines, panel, np.zeros(expected.shape, dtype)), []
    for batch, own in ((first, rows[:144]), (turned(second, True), rows[144:])):
        place(batch, matrix, own)
        parts.append(Part(matrix, own, batch.panel))
    merged, junction = join(*parts)
    assert (junction.swapped, junction.evidence) == (200, "allele frequencies")
    assert merged.lines.equals(expected.index)
    # Markers that only the second batch has keep its own allele.
    expected[ALL.markers[300:]] = 2 - expected[ALL.markers[300:]]
    pd.testing.assert_frame_equal(matrix.take(rows).to_frame(), expected)


def test_accuracy_is_that_of_imputing_everything(monkeypatch):
    monkeypatch.setattr("gsplatform.markers.imputation.WINDOW", 80)
    monkeypatch.setattr("gsplatform.markers.imputation.MASKED_CALLS", 150)
    gaps = np.random.default_rng(5).random(ALL.calls.shape) < 0.5
    given = replace(ALL, calls=np.where(gaps, np.int8(MISSING), ALL.calls))
    drawn = np.random.default_rng(1).choice(gaps.size, 150, False)
    hidden, masked = drawn[~gaps.flat[drawn]], replace(given, calls=given.calls.copy())
    masked.calls.flat[hidden] = MISSING
    errors = gs.impute(masked).calls.flat[hidden] - ALL.calls.flat[hidden]
    found = imputation_accuracy(given)
    assert errors.any()
    assert (found.masked, found.error) == (len(hidden), (errors != 0).mean())
    assert found.rmse == pytest.approx(np.sqrt(np.square(errors).mean()))


def test_twins_are_found_through_errors_and_gaps():
    genotypes = random_genotypes(1, 300, 500, missing=0.05)
    genotypes.calls[200] = genotypes.calls[7]
    genotypes.calls[200, :2], genotypes.calls[200, 400:430] = 1, MISSING
    assert identical_lines(genotypes)[["line", "twin"]].values.tolist() == [["L200", "L007"]]


def test_only_the_line_with_the_wrong_parents_is_flagged():
    pedigree = SIMULATION.lines[["parent1", "parent2"]].reset_index()
    assert contradicted_parents(ALL, pedigree).empty
    pedigree.loc[30, ["parent1", "parent2"]] = pedigree.loc[100, ["parent1", "parent2"]]
    assert list(contradicted_parents(ALL, pedigree).index) == [30]


@pytest.mark.parametrize("ploidy", [2, 4])
def test_ld_knni_matches_the_plain_rule(ploidy):
    genotypes = random_genotypes(1, 25, 40, ploidy=ploidy, missing=0.1)
    imputer, frame = Imputer.learn(genotypes), genotypes.to_frame().astype(float)
    dosages, filled = frame.to_numpy(), imputer.fill(genotypes.calls)
    squares = np.square(frame.fillna(frame.mean()).corr().to_numpy()) - 2 * np.eye(40)
    assert np.sort(imputer.weights) == pytest.approx(np.sort(squares)[:, -imputer.weights.shape[1] :], abs=2e-4)
    for line, marker in np.argwhere(np.isnan(dosages)):
        gaps = np.abs(dosages - dosages[line])[:, imputer.linked[marker]]
        shared = ~np.isnan(gaps) @ imputer.weights[marker]
        usable = ~np.isnan(dosages[:, marker]) & (shared >= LEAST_EVIDENCE * imputer.weights[marker].sum())
        distance = pd.Series(np.nan_to_num(gaps) @ imputer.weights[marker] / shared)[usable].nsmallest(NEAREST_LINES)
        assert (
            filled[line, marker] == (1 / (CLOSEST + distance)).groupby(dosages[distance.index, marker]).sum().idxmax()
        )


def test_ld_knni_beats_the_commonest_call_and_keeps_known_calls():
    accuracy, filled = gs.imputation_accuracy(ALL), gs.impute(ALL)
    assert accuracy.error < accuracy.commonest_call_error / 2.5
    assert accuracy.rmse < gs.imputation_accuracy(ALL, method="mean").rmse * 0.75
    assert (filled.calls >= 0).all()
    assert np.array_equal(filled.calls[ALL.calls >= 0], ALL.calls[ALL.calls >= 0])
    pd.testing.assert_frame_equal(
        gs.impute(ALL, method="mean").to_frame(), ALL.to_frame().fillna(ALL.to_frame().mean())
    )


def test_an_imputing_model_recovers_more_of_a_thinly_typed_line():
    values, candidates = SIMULATION.true_values["yield"][:144], ALL.take(slice(144, None))
    thin = replace(
        candidates, calls=np.where(np.random.default_rng(0).random((120, 400)) < 0.5, MISSING, candidates.calls)
    )
    errors = {}
    for method in ("mean", "ld-knni"):
        model = gs.fit(ALL, values, model="gblup", imputation=method)
        full, partial = model.predict(candidates), model.predict(thin)
        errors[method] = (full["gebv"] - partial["gebv"]).std()
        assert partial["reliability"].mean() < full["reliability"].mean()
    assert errors["ld-knni"] < 0.85 * errors["mean"]


def test_two_families_fixed_for_other_alleles_are_not_turned():
    rng = np.random.default_rng(0)
    first_parents = np.tile(2 * (rng.random(400) < 0.5), (2, 1))
    first_parents[1, :60] = 2 - first_parents[1, :60]
    second_parents = np.where(np.arange(400) % 5, first_parents[0], 2 - first_parents[0]) + np.zeros((2, 1), int)
    second_parents[1, 60:120] = 2 - second_parents[1, 60:120]
    first, second = (
        replace(ALL.take(rows), calls=np.where(rng.random((100, 400)) < 0.5, *parents).astype(np.int8))
        for rows, parents in ((slice(100), first_parents), (slice(100, 200), second_parents))
    )
    assert wrong_and_lost(conformed(first, second)[0], second) == (0, 0)


def test_an_allele_first_seen_on_the_other_strand_is_named_on_ours():
    first = gs.Genotypes(pd.Index(["a"]), panel(" A", "TA"), np.array([[0, 2]], np.int8))
    second = gs.Genotypes(pd.Index(["b"]), panel("TC", " A"), np.array([[0, 0]], np.int8))
    merged, junction = conformed(first, second)
    assert merged.panel[["counted", "other"]].values.tolist() == [["G", "A"], ["T", "A"]]
    assert merged.calls.tolist() == [[2, MISSING]]
    assert junction.unresolved == ["1"]
