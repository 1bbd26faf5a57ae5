"""Aliases, likely partners, pedigrees and maps."""

import re

import pytest

import gsplatform as gs
from gsplatform.inputs.maps import read_maps
from gsplatform.inputs.names import Names, read_aliases
from gsplatform.inputs.partners import likely_partners
from gsplatform.inputs.pedigree import parse_purdy, read_pedigree
from gsplatform.inputs.settings import Rename
from gsplatform.inputs.text import Source


@pytest.fixture
def file(tmp_path):
    def source(text):
        (tmp_path / "file.txt").write_text(text)
        return Source.at(tmp_path / "file.txt")

    return source


def test_aliases_follow_chains_and_come_before_pattern_rules(file):
    aliases = read_aliases(file("line,alias\nB,A\nC,B\n,pending\nOdd,G10W-99\n"))
    names = Names(
        aliases, [Rename(pattern=re.compile("^G10W"), to="MS"), Rename(pattern=re.compile(r"-(\d\d)$"), to=r"-0\1")]
    )
    assert [names.line(name) for name in ("A", "pending", "G10W-07", "G10W-99", "a")] == [
        "C",
        "pending",
        "MS-007",
        "Odd",
        "a",
    ]
    assert read_aliases(file("0012,12\n")) == {"0012": "12"}


@pytest.mark.parametrize(("text", "message"), [("a,b\nb,a\n", "loop"), ("a,b\na,c\n", "row 2: a is already an alias")])
def test_contradictory_aliases(file, text, message):
    with pytest.raises(gs.InputError, match=message):
        read_aliases(file(text))


def test_partners_are_suggested_but_never_a_sib():
    genotyped = ["MS-041-005", "MS-041-006", "FEG141-20", "B73:C08:1", "B73:C08:2", "Tradition", "11-2"]
    found = likely_partners(["ms 41-05", "MS-041-007", "M135(FEG141-20)", "B73", "Traditon", "1-12"], genotyped)
    assert sorted(found[["alias", "line"]].values.tolist()) == [
        ["1-12", ""],
        ["B73:C08:1", "B73"],
        ["B73:C08:2", "B73"],
        ["M135(FEG141-20)", "FEG141-20"],
        ["MS-041-007", ""],
        ["Traditon", "Tradition"],
        ["ms 41-05", "MS-041-005"],
    ]


@pytest.mark.parametrize(
    ("text", "crosses"),
    [
        ("A/B//C", [("X", "A/B", "C"), ("A/B", "A", "B")]),
        ("A/3/B//C/D", [("X", "A", "B//C/D"), ("B//C/D", "B", "C/D"), ("C/D", "C", "D")]),
        ("(A/B)/(C/D)", [("X", "A/B", "C/D"), ("A/B", "A", "B"), ("C/D", "C", "D")]),
        ("A*3/B", [("X", "A", "A*2/B"), ("A*2/B", "A", "A/B"), ("A/B", "A", "B")]),
        ("B/2*A", [("X", "B/A", "A"), ("B/A", "B", "A")]),
    ],
)
def test_purdy_strings(text, crosses):
    assert list(parse_purdy("X", text)) == crosses


@pytest.mark.parametrize(
    "text",
    [
        "F1-01 P Q\nP 0 0\n",
        "id,parent1,parent2\nF1-01,P,Q\nP,NA,NA\n",
        "F1,P,Q\n",
        "Line\tPedigree\nF1-01\tP / Q\n",
        "fam,P/Q\n",
    ],
)
def test_pedigrees_of_lines_or_families(file, text):
    pedigree = read_pedigree(file(text), Names(), {"F1-01": "fam" if "fam" in text else None, "F2-01": None})
    assert pedigree.query("line == 'F1-01'").values.tolist() == [["F1-01", "P", "Q"]]
    assert "F2-01" not in set(pedigree["line"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,c\nb,d,e\nd,a,0\n", "its own ancestor"),
        ("a,b,c\na,b,d\n", "row 2: a has other parents"),
        ("a,B/C/D\n", "row 1: .* crossed last"),
    ],
)
def test_impossible_pedigrees(file, text, message):
    with pytest.raises(gs.InputError, match=message):
        read_pedigree(file(text), Names(), {})


@pytest.mark.parametrize(
    "text",
    [
        "Locus,Position,Chrom\nm1,100,01\nm2,,NA\n",
        "# fjFile = MAP\t\t\nm1\t01\t100\n",
        "01 m1 0.5 100\n",
        "LabID,CustomerID,Chromosome,Position\nsnp7,m1,01,100\n",
    ],
)
def test_maps(file, text):
    found, (finding,) = read_maps([file(text)], {"m1", "m2"})
    assert found.iloc[0, :3].tolist() == ["m1", "01", 100]
    assert finding.reason == "it places 1 of the 2 genotyped markers"
