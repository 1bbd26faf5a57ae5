import gzip
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import gsplatform as gs
from gsplatform.inputs import batch, genotype_table
from support import random_values
from writers import CALLS, WRITERS, write_vcf

VALUES = random_values(1, gs.Genotypes.from_frame(CALLS))[:30]
EXPECTED = gs.fit(gs.Genotypes.from_frame(CALLS), VALUES).predict(gs.Genotypes.from_frame(CALLS))


def read(tmp_path, text, name="calls.txt", **options):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return gs.read_genotypes(tmp_path / name, **options)


def dosages(genotypes):
    return genotypes.to_frame().fillna(-1).to_numpy().tolist()


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("writer", WRITERS)
def test_every_format_gives_the_same_predictions(tmp_path, writer, zipped):
    path = WRITERS[writer](tmp_path, CALLS)
    if zipped:
        path.with_name(path.name + ".gz").write_bytes(gzip.compress(path.read_bytes()))
        path = path.with_name(path.name + ".gz")
    genotypes = gs.read_genotypes(path)
    assert (list(genotypes.lines), list(genotypes.markers)) == (list(CALLS.index), list(CALLS.columns))
    assert genotypes.calls.dtype == np.int8
    pd.testing.assert_frame_equal(gs.fit(genotypes, VALUES).predict(genotypes), EXPECTED, atol=1e-5)


@pytest.mark.parametrize("writer", ["vcf", "hapmap", "plink", "intertek"])
def test_a_model_turns_swapped_alleles_in_another_file(tmp_path, writer):
    model = gs.fit(gs.read_genotypes(write_vcf(tmp_path, CALLS)), VALUES)
    swapped = np.random.default_rng(0).random(CALLS.shape[1]) < 0.5
    other = gs.read_genotypes(WRITERS[writer](tmp_path, CALLS, swapped))
    pd.testing.assert_frame_equal(model.predict(other), EXPECTED, atol=1e-5)


@pytest.mark.skipif(not (shutil.which("plink2") and shutil.which("bcftools")), reason="needs plink2 and bcftools")
def test_dosages_equal_those_of_plink2_and_bcftools(tmp_path):
    vcf = write_vcf(tmp_path, CALLS)
    subprocess.run(["plink2", "--vcf", vcf, "--make-bed", "--export", "Av", "--out", tmp_path / "peer"], check=True)
    exported = pd.read_csv(tmp_path / "peer.traw", sep="\t").iloc[:, 6:].to_numpy().T
    listed = subprocess.run(["bcftools", "+dosage", vcf, "--", "-t", "GT"], check=True, capture_output=True, text=True)
    counted = np.array([row.split("\t")[4:] for row in listed.stdout.splitlines()[1:]], float).T
    for path in (vcf, tmp_path / "peer.bed"):
        # plink2 exports counts of REF.
        assert dosages(gs.read_genotypes(path)) == counted.tolist() == np.nan_to_num(2 - exported, nan=-1).tolist()


HEADER = "##fileformat=VCFv4.3\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t0012\t1E5\tc\n"


def vcf(*sites):
    return HEADER + "".join(
        f"1A\t{at}\t.\tA\t{alt}\t.\t.\t.\t" + cells.replace(" ", "\t") + "\n"
        for at, (alt, cells) in enumerate(sites, 1)
    )


def test_vcf_calls(tmp_path):
    sites = [("G", "GT 0|1 1/1 ./."), ("G,T", "GT 0/2 1/1 0/0"), ("G", "GT:DP 1:4 0/.:2 ."), (".", "GT 0/0 0/0 |0|0")]
    with pytest.warns(UserWarning, match="1A_2: it has more than two alleles"):
        genotypes = read(tmp_path, vcf(*sites).replace("\n", "\r\n"))
    assert dosages(genotypes) == [[1, 2, 0], [2, -1, 0], [-1, -1, 0]]
    assert list(genotypes.lines) == ["0012", "1E5", "c"]
    assert genotypes.panel.iloc[0].tolist() == ["1A", 1, "G", "A"]


def test_vcf_dosages_and_ploidy(tmp_path):
    imputed = vcf(("G", "GT:DS 0/1:0.875 ./.:1.25e-1 1/1:."), ("G", "GT 0/0 0/1 1/1"))
    assert dosages(read(tmp_path, imputed)) == [[0.875, 0], [0.125, 1], [2, 2]]
    assert dosages(read(tmp_path, imputed, field="GT")) == [[1, 0], [-1, 1], [2, 2]]
    tetraploid = read(tmp_path, vcf(("G", "GT ./././. 0/0/0/1 1|1|1|1")))
    assert (tetraploid.ploidy, dosages(tetraploid)) == (4, [[-1], [1], [4]])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("GT 0/1 1/1", "row 4 has 2 samples, not 3"),
        ("GT 0/1 1/1 0/0 0/0", "row 4 has 4 samples"),
        ("GT 0/1 1/2 0/0", 'row 4: 1E5 has "1/2"'),
        ("GT 0/1 0/0 0/0/1/1", "row 4: c has .* the ploidy is 2"),
        ("DS 0 x 1", 'row 4: 1E5 has "x"'),
        ("DS 0 7 1", "row 4: the call of 1E5 at 1A_2 is 7"),
        ("AD 1,2 1,2 1,2", "row 4: FORMAT has no GT or DS"),
    ],
)
def test_vcf_faults_are_named(tmp_path, cells, message):
    with pytest.raises(gs.InputError, match=message):
        read(tmp_path, vcf(("G", "GT 0/1 1/1 0/0"), ("G", cells)))


@pytest.mark.parametrize(
    ("text", "ploidy", "expected"),
    [
        ("line,a,b\nx,0,1\ny,1,NA\n", 2, [[0, 2], [2, -1]]),
        ("line,a,b\nx,-1,0\ny,1,.\n", 2, [[0, 1], [2, -1]]),
        ("line,a,b,c\nx,0,3,1\ny,4,,2\n", 4, [[0, 3, 1], [4, -1, 2]]),
        ("line;a;b\nx;0,25;2\ny;1,5;#N/A\n", 2, [[0.25, 2], [1.5, -1]]),
        ("line,a,b\nx,-1.5,0.5\ny,1,-1\n", 2, [[0, 1.5], [2, 0]]),
        ("line,a,b\nx,A,H\ny,B,-\n", 2, [[0, 1], [2, -1]]),
        ("line,a,b\nx,AAAB,BBBB\ny,AAAA,NC\n", 4, [[1, 4], [0, -1]]),
        ("line,a,b\nx,-:-,AC:-\ny,T:T,AC:AC\n", 2, [[0, 1], [2, 2]]),
        ('"a" "b"\n"x y" 0 2\n"z" 1 0\n', 2, [[0, 2], [1, 0]]),
        ('"","line","a","b"\n"1","x",0,2\n"2","y",1,0\n', 2, [[0, 2], [1, 0]]),
        ("a,Line,b,notes\n0,x,2,retyped\n1,y,0,\n", 2, [[0, 2], [1, 0]]),
        ("Calls of 2024,,\n\nline,a,b,,\nx, 0 ,2,,\n,,,,\ny,1,0,,\n".encode("utf-16"), 2, [[0, 2], [1, 0]]),
    ],
)
def test_codings_and_ways_of_saving(tmp_path, text, ploidy, expected):
    genotypes = read(tmp_path, text, lines="rows")
    assert (genotypes.ploidy, dosages(genotypes)) == (ploidy, expected)


@pytest.mark.parametrize("code", ["99", "-9", "5", "XX", "None yet"])
def test_an_unknown_code_is_named_with_the_setting(tmp_path, code):
    calls = CALLS.astype("Int8").astype(str)
    calls.iloc[3, 7] = code
    with pytest.raises(gs.InputError, match=rf"(?s)row 5: the call of L003 at S1_800 is \"?{code}.*`missing`"):
        read(tmp_path, calls.to_csv())
    assert np.isnan(read(tmp_path, calls.to_csv(), missing=code).to_frame().iloc[3, 7])


def test_layout_is_proved_or_asked_for(tmp_path):
    rng = np.random.default_rng(0)
    names = [f"n{number}" for number in range(60)]
    varied = pd.DataFrame(2 * (rng.random((60, 60)) < rng.beta(0.5, 0.5, 60)), names, [f"m{name}" for name in names])
    for frame in (varied, varied.T, varied.rename_axis("marker")):
        assert list(read(tmp_path, frame.to_csv()).lines) == names
    family = pd.DataFrame(2 * (rng.random((60, 60)) < 0.5), names, varied.columns)
    with pytest.raises(gs.InputError, match='lines = "rows" or lines = "columns"'):
        read(tmp_path, family.to_csv())


def test_places_come_from_names(tmp_path):
    panel = read(tmp_path, "line,S1_44528,Chr1A_1169383,11_10895,SNP_7\nx,0,1,2,0\n").panel
    assert panel[["chromosome", "position"]].fillna(0).values.tolist() == [
        ["1", 44528],
        ["1A", 1169383],
        ["", 0],
        ["", 0],
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.bcf", b"BCF"),
        ("a.csv", b"AlleleID,AlleleSequence,x\n1,ACGT,0\n"),
        ("a.csv", b"just a note\n"),
        ("a.csv", b""),
    ],
)
def test_other_files_get_the_list_of_formats(tmp_path, name, content):
    with pytest.raises(gs.InputError, match="VCF, HapMap, PLINK"):
        read(tmp_path, content, name)


def test_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(genotype_table, "LARGEST_TEXT", 1_000_000)
    monkeypatch.setattr(batch, "MOST_CALLS", 100)
    with pytest.raises(gs.InputError, match="limit of 1 MB"):
        read(tmp_path, gzip.compress(b"0," * 20_000_000))
    for writer in ("vcf", "plink"):
        with pytest.raises(gs.InputError, match="limit of 100 calls"):
            gs.read_genotypes(WRITERS[writer](tmp_path, CALLS))


def test_a_bed_file_needs_its_own_companions(tmp_path):
    path = WRITERS["plink"](tmp_path, CALLS)
    path.with_suffix(".bim").write_text("1 a 0 1 A G\n")
    with pytest.raises(gs.InputError, match="does not hold the 40 samples and 1 markers"):
        gs.read_genotypes(path)
    path.with_suffix(".fam").unlink()
    with pytest.raises(gs.InputError, match=r"needs its \.fam"):
        gs.read_genotypes(path)
