"""One set of calls, written in each format. A dosage counts the second allele, unless the marker is `swapped`."""

import numpy as np
import pandas as pd
from bed_reader import to_bed

from support import random_genotypes

CALLS = random_genotypes(5, 40, 60, missing=0.03).to_frame().set_axis([f"S1_{100 * n}" for n in range(1, 61)], axis=1)
PAIRS = ["AG", "CT", "AC", "GT"]
IUPAC = {"AG": "R", "CT": "Y", "AC": "M", "GT": "K"}


def oriented(calls, swapped):
    swapped = np.zeros(calls.shape[1], bool) if swapped is None else swapped
    pairs = [PAIRS[int(name[3:]) // 100 % 4][:: -1 if turn else 1] for name, turn in zip(calls, swapped, strict=True)]
    return calls.where(np.broadcast_to(~swapped, calls.shape), 2 - calls), pairs


def spelt(calls, swapped, spell, missing):
    calls, pairs = oriented(calls, swapped)
    texts = {
        name: calls[name].map({0: spell(a, a), 1: spell(a, b), 2: spell(b, b)}).fillna(missing)
        for name, (a, b) in zip(calls, pairs, strict=True)
    }
    return pd.DataFrame(texts), pairs


def saved(path, frame, preamble="", **options):
    path.write_text(preamble + frame.to_csv(float_format="%g", **options))
    return path


def write_vcf(folder, calls, swapped=None):
    calls, pairs = oriented(calls, swapped)
    fixed = {"#CHROM": 1, "POS": calls.columns.str[3:], "ID": calls.columns, "REF": [a for a, _ in pairs]}
    fixed |= {"ALT": [b for _, b in pairs], "QUAL": ".", "FILTER": ".", "INFO": ".", "FORMAT": "GT"}
    cells = calls.T.map({0: "0/0", 1: "1|0", 2: "1/1"}.get).fillna("./.")
    preamble = '##fileformat=VCFv4.2\n##contig=<ID=1>\n##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">\n'
    return saved(folder / "calls.vcf", pd.DataFrame(fixed, cells.index).join(cells), preamble, sep="\t", index=False)


def hapmap(folder, cells, pairs):
    fixed = {"alleles": ["/".join(pair) for pair in pairs], "chrom": 1, "pos": cells.columns.str[3:], "strand": "+"}
    fixed |= dict.fromkeys(["assembly#", "center", "protLSID", "assayLSID", "panelLSID", "QCcode"], "NA")
    return saved(
        folder / "calls.hmp.txt", pd.DataFrame(fixed, cells.columns).join(cells.T), sep="\t", index_label="rs#"
    )


def one_letter(a, b):
    return a if a == b else IUPAC["".join(sorted(a + b))]


def write_plink(folder, calls, swapped=None):
    calls, pairs = oriented(calls, swapped)
    alleles = {"allele_1": [b for _, b in pairs], "allele_2": [a for a, _ in pairs]}
    to_bed(
        folder / "calls.bed",
        np.array(calls, order="C"),
        {"iid": list(calls.index), "sid": list(calls.columns), **alleles},
    )
    return folder / "calls.bed"


def write_intertek(folder, calls, swapped=None):
    cells = spelt(calls, swapped, lambda a, b: f"{b}:{a}", "Uncallable")[0]
    return saved(folder / "grid.csv", cells.set_axis(cells.index + ".A0768"), index_label="SampleName.LabID")


def write_dartag(folder, calls):
    facts = pd.DataFrame({"AvgCountRef": 70.5, "AvgCountSnp": 35.1}, calls.columns)
    numbered = calls.T.set_axis(range(9000, 9000 + len(calls)), axis=1)
    preamble = "".join("*,*,*," + ",".join(row) + "\n" for row in (["plate"] * len(calls), calls.index))
    return saved(folder / "dose.csv", facts.join(numbered), preamble, index_label="MarkerID", na_rep="-")


def write_excel(folder, calls):
    calls.rename_axis(index="Line", columns=None).to_excel(folder / "calls.xlsx")
    return folder / "calls.xlsx"


WRITERS = {
    "vcf": write_vcf,
    "plink": write_plink,
    "hapmap": lambda folder, calls, swapped=None: hapmap(folder, *spelt(calls, swapped, lambda a, b: a + b, "NN")),
    "hapmap, one letter": lambda folder, calls: hapmap(folder, *spelt(calls, None, one_letter, "N")),
    "hapmap, numeric": lambda folder, calls: hapmap(folder, calls - 1, oriented(calls, None)[1]),
    "rows": lambda folder, calls: saved(folder / "rows.csv", calls, index_label="line"),
    "columns": lambda folder, calls: saved(
        folder / "columns.tsv", calls.T, sep="\t", index_label="marker", na_rep="NA"
    ),
    "genomestudio": lambda folder, calls: saved(
        folder / "report.txt",
        calls.T.map({0: "AA", 1: "AB", 2: "BB"}.get).fillna("--"),
        "[Header]\nGSGT Version\t1.7.4\nNum SNPs\t60\n[Data]\n",
        sep="\t",
        index_label="",
    ),
    "flapjack": lambda folder, calls: saved(
        folder / "calls.dat",
        spelt(calls, None, lambda a, b: a if a == b else f"{a}/{b}", "-")[0],
        "# fjFile = GENOTYPE\n",
        sep="\t",
        index_label="",
    ),
    "intertek": write_intertek,
    "dartag": write_dartag,
    "excel": write_excel,
}
