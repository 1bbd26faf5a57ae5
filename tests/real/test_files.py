"""Real files, as their owners have them."""

import pandas as pd
import pytest

import gsplatform as gs
from gsplatform.inputs.names import Names
from gsplatform.steps.intake import take_in
from support import add_settings

READ = {
    "fmt-dartag/DArTag_Allele_Dose_Report.csv": ("W19012-12", 85, 2503, 4),
    "fmt-flapjack/ped-ver-tutorial.dat": ("P1", 14, 20, 2),
    "fmt-kasp/Intertek_SNP_grid.csv": ("KW_2000_095", 12, 5, 2),
    "fmt-vcf-breedbase/testset_GT-AD-DP-GQ-DS-PL.vcf": ("SRLI1_90:CARK7ANXX:7:529022", 21, 18, 2),
    "fmt-vcf-polyploid/diallel_array.vcf.gz": (None, 85, 1545, 4),
    "fmt-vcf-tassel/maize_chr9_10thin40000.recode.vcf": (None, 189, 493, 2),
    "barley-umn-cycles/Cycle_3_Progeny_GenomeStudio.txt.gz": ("MS12_2103-001", 1440, 384, 2),
    "barley-umn-sallam/genotypes.csv": ("6B98-9170", 245, 742, 2),
    "maize-mdp/mdp_numeric.txt.gz": ("33-16", 281, 3093, 2),
    "potato-wisconsin/GS_genoV2.csv.gz": ("AF5392-8", 126, 6966, 4),
}


@pytest.mark.parametrize("name", READ)
def test_genotype_files(shared, name):
    genotypes, (first, *shape) = gs.read_genotypes(shared / "data" / name), READ[name]
    assert [*genotypes.calls.shape, genotypes.ploidy] == shape
    assert first in (None, genotypes.lines[0])


@pytest.mark.parametrize(
    "name",
    ["fmt-dartseq/testset_SNPs_2Row.csv", "fmt-dartseq/testset_SilicoDArT.csv", "fmt-kasp/Genotyping_141.010_01.csv"],
)
def test_other_reports_get_the_list_of_formats(shared, name):
    with pytest.raises(gs.InputError, match="VCF, HapMap, PLINK"):
        gs.read_genotypes(shared / "data" / name)


@pytest.mark.parametrize(
    ("name", "trials", "plots", "traits"),
    [
        ("fmt-breedbase-download/phenotype.csv", 9, None, 63),
        ("fmt-excel/demo.data.xlsx", 11, 4400, 3),
        ("fmt-excel/upload_phenotypin_spreadsheet.xls", 1, 15, 4),
        ("fmt-fieldbook/fieldbook_phenotype_file.csv", 1, 15, 2),
        ("maize-mdp/tassel/mdp_phenotype.txt", 2, 563, 3),
    ],
)
def test_trial_files(shared, tmp_path, name, trials, plots, traits):
    records = take_in(gs.Programme.init(tmp_path, trials=shared / "data" / name).store).records.dropna(subset="record")
    assert (records["trial"].nunique(), records["trait"].nunique()) == (trials, traits)
    assert plots is None or len(records.drop_duplicates(["trial", "plot_key"])) == pytest.approx(plots, rel=0.01)


@pytest.mark.filterwarnings("ignore:.*more than two alleles")
@pytest.mark.parametrize(
    ("name", "share"),
    [
        ("barley-umn-cycles/GP_Imputed.hmp.txt", 0.2),
        ("barley-cap/genotypes.csv.gz", 0.2),
        ("maize-mdp/mdp_genotype_test.hmp.txt", 0.7),
    ],
)
def test_ld_knni_on_masked_calls(shared, name, share):
    accuracy = gs.imputation_accuracy(gs.read_genotypes(shared / "data" / name))
    assert accuracy.error <= share * accuracy.commonest_call_error


MINNESOTA_NAMES = r"""
[[rename]]
pattern = '^(G10W|MS10S4)'
to = 'MS10S3'
[[rename]]
pattern = '^MS11S3'
to = 'MS11S2'
[[rename]]
pattern = '^(MS.*)-(\d\d)$'
to = '\1-0\2'
[[rename]]
pattern = '^(M13[68])\(.*'
to = '\1'
[[rename]]
pattern = '^M\d+\((.*)\)$'
to = '\1'
"""


@pytest.mark.slow
def test_minnesota_barley_matches_through_the_settings(shared, tmp_path):
    folder = shared / "data/barley-umn-cycles"
    programme = gs.Programme.init(tmp_path, genotypes=folder / "GP_Imputed.hmp.txt", trials=folder.glob("Raw_*"))
    add_settings(programme, MINNESOTA_NAMES)
    programme.run()
    genotyped = set(programme.sql("SELECT line FROM lines WHERE genotyped")["line"])
    names = Names(rules=take_in(programme.store).settings.rename)
    for path in folder.glob("Raw_*"):
        # Counted in the files, since a name whose plots all lack a value is in no table of results.
        written = pd.read_csv(path)["line_name"].drop_duplicates()
        print(path.name, names.lines(written).isin(genotyped).sum(), "of", len(written))
        assert names.lines(written).isin(genotyped).sum() >= 311
    assert programme.sql("SELECT count(*), min(cycle), max(cycle) FROM trials").values.tolist() == [
        [10, "2013", "2015"]
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "genotypes", "trials", "predicted", "cycles"),
    [
        ("potato-wisconsin", "GS_geno*", "pheno1*", 958, 6),
        ("wheat-t3-big6", "genotypes*", "phenotypes*", 261, 5),
        ("barley-cap", "genotypes*", "phenotypes*", 1590, 6),
        ("barley-s2met", "genotypes*", "phenotypes*", 179, 4),
        ("maize-mdp", "*.hmp.txt", "mdp_traits.txt", 281, 1),
    ],
)
def test_programmes_run_as_they_are(shared, tmp_path, name, genotypes, trials, predicted, cycles):
    folder = shared / "data" / name
    programme = gs.Programme.init(tmp_path, genotypes=folder.glob(genotypes), trials=folder.glob(trials))
    programme.run()
    counts = programme.sql("SELECT count(DISTINCT line), count(DISTINCT cycle) FROM predictions")
    assert counts.values.tolist() == [[predicted, cycles]]


@pytest.mark.slow
def test_real_extremes_are_no_slips_of_unit(shared, tmp_path):
    programme = gs.Programme.init(tmp_path, trials=shared / "data/wheat-fhb-nurseries/dat_FHB_URSN_URNFHB.tsv")
    programme.run()
    assert programme.sql("FROM findings WHERE topic = 'likely slip of unit'").empty
    assert programme.sql("SELECT count(DISTINCT line) FROM blues").iloc[0, 0] > 1370
