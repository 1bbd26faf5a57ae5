"""What only large files reach, tried on small ones with small blocks."""

import gzip
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import gsplatform as gs
from gsplatform.inputs import plink, vcf
from gsplatform.markers.in_place import keep_lines, keep_markers
from gsplatform.store import calls, versions
from gsplatform.store.store import Store
from support import random_genotypes
from writers import CALLS, WRITERS


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(vcf, "CHUNK", 700)
    monkeypatch.setattr(vcf, "CHUNK_FOR_EACH_SAMPLE", 1)
    monkeypatch.setattr(plink, "MARKERS_AT_ONCE", 7)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("samples", [1, 37, 38, 39, 40])
@pytest.mark.parametrize("writer", ["vcf", "plink"])
def test_any_number_of_samples_fills_its_last_byte(tmp_path, writer, samples):
    found = gs.read_genotypes(WRITERS[writer](tmp_path, CALLS[:samples]))
    pd.testing.assert_frame_equal(found.to_frame(), CALLS[:samples], check_names=False)


@pytest.mark.usefixtures("small_blocks")
def test_chunks_of_a_vcf_can_differ_in_kind_and_rows_keep_their_numbers(tmp_path):
    path, expected = WRITERS["vcf"](tmp_path, CALLS), CALLS.copy()
    rows = [row.split("\t") for row in path.read_text().splitlines()]
    rows[24][8:], expected.iloc[:, 20] = ["DS", *["0.5"] * 40], 0.5
    rows[34][4] = "A,C"
    path.write_text("\r\n\n".join(map("\t".join, rows)), newline="")
    with pytest.warns(UserWarning, match="S1_3100"):
        found = gs.read_genotypes(path)
    pd.testing.assert_frame_equal(found.to_frame(), expected.drop(columns="S1_3100"), check_names=False)
    rows[54][12] = "0/7"
    path.write_text("\r\n\n".join(map("\t".join, rows)), newline="")
    with pytest.raises(gs.InputError, match='row 109: L003 has "0/7"'):
        gs.read_genotypes(path)


def test_a_zip_of_many_members_is_read_whole_and_a_damaged_one_is_refused(tmp_path):
    path = WRITERS["vcf"](tmp_path, CALLS)
    text = path.read_bytes()
    zipped = b"".join(gzip.compress(text[at : at + 999]) for at in range(0, len(text) + 999, 999))
    path.write_bytes(zipped)
    pd.testing.assert_frame_equal(gs.read_genotypes(path).to_frame(), CALLS, check_names=False)
    for damaged in (zipped[:-60], zipped[:-100] + bytes(20) + zipped[-80:], zipped + b"more text"):
        path.write_bytes(damaged)
        with pytest.raises(gs.InputError, match="cut short or damaged"):
            gs.read_genotypes(path)


def test_a_bed_file_with_a_repeat_sample_is_held_once(tmp_path):
    lines, markers = 4000, 10_000
    (tmp_path / "a.bed").write_bytes(plink.MAGIC + b"\xe4" * (lines // 4 * markers))
    (tmp_path / "a.fam").write_text("".join(f"0 L{0 if at == 4 else at} 0 0 0 0\n" for at in range(lines)))
    (tmp_path / "a.bim").write_text("".join(f"1 M{at} 0 {at} A G\n" for at in range(markers)))
    gs.read_genotypes(WRITERS["plink"](tmp_path, CALLS))
    tracemalloc.start()
    found = gs.read_genotypes(tmp_path / "a.bed")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.calls.shape == (lines - 1, markers)
    assert peak < 1.5 * lines * markers


def test_what_is_kept_in_place_is_what_a_copy_would_hold():
    rng = np.random.default_rng(0)
    whole = random_genotypes(1, 30, 20)
    whole = replace(whole, panel=whole.panel.iloc[np.arange(300_000) % 20], calls=rng.integers(3, size=(30, 300_000)))
    rows, columns = rng.random(30) < 0.8, rng.permutation(300_000)[:290_000]
    expected, found = whole.take(rows, columns), keep_markers(keep_lines(whole, rows), columns)
    assert np.shares_memory(found.calls, whole.calls)
    assert np.array_equal(found.calls, expected.calls)
    assert (found.lines.equals(expected.lines), found.panel.equals(expected.panel)) == (True, True)


@pytest.mark.parametrize("cached", [0, 10**6])
def test_chosen_lines_are_read_from_many_row_groups(tmp_path, monkeypatch, cached):
    monkeypatch.setattr(calls, "CALLS_IN_ROW_GROUP", 140)
    monkeypatch.setattr(versions, "LARGEST_CACHED_FILE", cached)
    whole = random_genotypes(1, 30, 20, missing=0.1)
    version = versions.make_version(Store(tmp_path), "genotypes", "1", lambda: versions.Output(genotypes=whole))
    chosen, frame = whole.lines[[29, 3, 8, 4]], whole.to_frame()
    pd.testing.assert_frame_equal(version.genotypes().to_frame(), frame, check_names=False)
    pd.testing.assert_frame_equal(version.genotypes(chosen).to_frame(), frame.loc[chosen], check_names=False)
    assert version.genotypes_among({*chosen, "other"}).lines.equals(chosen.sort_values())
    with pytest.raises(gs.InputError, match="lack these lines: other"):
        version.genotypes(["other"])
