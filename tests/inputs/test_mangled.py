"""A damaged file gives a message or an honest count, never a traceback or a silent loss."""

import gzip
import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gsplatform as gs
from gsplatform.inputs.batch import Hints
from gsplatform.inputs.genotype_files import read_where_it_lies
from gsplatform.inputs.maps import read_maps
from gsplatform.inputs.names import Names, read_aliases, read_line_facts
from gsplatform.inputs.pedigree import read_pedigree
from gsplatform.inputs.phenotypes import read_phenotypes
from gsplatform.inputs.settings import Settings
from gsplatform.inputs.text import Source
from support import small_simulation
from writers import CALLS, WRITERS

NOISE = [
    b"",
    b",",
    b"\t",
    b";",
    b'"',
    b"\n",
    b"\r",
    b" ",
    b"\0",
    b"\xff",
    b"9",
    b"-",
    b"x",
    b"/",
    b":",
    b"*",
    b"#",
    b"1e999",
]
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.sampled_from([0, 1, 5, 40, 10**6]), st.sampled_from(NOISE)), min_size=1, max_size=3
)


def mangled(content, edits):
    for where, length, noise in edits:
        at = int(where * len(content))
        content = content[:at] + noise + content[at + length :]
    return content


def rows_with_text(content):
    return {number for number, row in enumerate(content.splitlines(), 1) if row.strip(b',;\t "')}


@pytest.mark.parametrize("writer", WRITERS)
@given(edits=EDITS, zipped=st.booleans())
@settings(max_examples=40)
def test_genotypes(tmp_path, writer, edits, zipped):
    path = WRITERS[writer](tmp_path, CALLS.iloc[:8, :12])
    intact = path.read_bytes()
    content = mangled(intact, edits)
    path.write_bytes(mangled(gzip.compress(intact, mtime=0), edits) if zipped else content)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            batch = read_where_it_lies(path, Hints(lines=CALLS.index))
    except gs.InputError as error:
        assert path.stem in str(error)
        return
    if writer not in ("plink", "excel") and not zipped and b'"' not in content:
        accounted = {*(batch.sample_rows or batch.marker_rows), *(each.source_row for each in batch.findings)}
        # Every row that is still as it was written is among those read or listed.
        data = set(intact.splitlines()[-8:])
        assert accounted >= {number for number, row in enumerate(content.splitlines(), 1) if row in data}


@given(edits=EDITS)
@settings(max_examples=100)
def test_trials(tmp_path, edits):
    content = mangled(small_simulation().plots[:12].to_csv(index=False).encode(), edits)
    (tmp_path / "plots.csv").write_bytes(content)
    try:
        records, findings = read_phenotypes(
            [Source.at(tmp_path / "plots.csv")], Settings(traits={"yield": {}}), lambda names: names, ()
        )
    except gs.InputError:
        return
    header = next(number for number, row in enumerate(content.splitlines(), 1) if b"yield" in row)
    if b'"' not in content:
        accounted = {*records["source_row"], *(each.source_row for each in findings)}
        assert accounted >= {row for row in rows_with_text(content) if row > header}


@pytest.mark.parametrize(
    ("content", "reader"),
    [
        (b"marker,chr,pos\nm1,1H,0.5\nm2,1H,3\nm3,2H,1\n", lambda source: read_maps([source], {"m1"})),
        (b"1 m1 0.5 100\n1 m2 1.5 200\n2 m3 0 50\n", lambda source: read_maps([source], {"m1"})),
        (b"line,pedigree\na,B/C//D\nb,a*2/(E/F)\nc,G/3*b\n", lambda source: read_pedigree(source, Names(), {})),
        (b"a 0 0\nb 0 0\nc a b\n", lambda source: read_pedigree(source, Names(), {})),
        (b"alias,line\na,b\nc,b\nd,c\n", read_aliases),
        (b"line,cohort,check\na,1,yes\nb,2,\n", lambda source: read_line_facts(source, Names())),
    ],
)
@given(edits=EDITS)
@settings(max_examples=40)
def test_small_tables(tmp_path, content, reader, edits):
    (tmp_path / "table.csv").write_bytes(mangled(content, edits))
    try:
        assert reader(Source.at(tmp_path / "table.csv")) is not None
    except gs.InputError as error:
        assert "table.csv" in str(error)
