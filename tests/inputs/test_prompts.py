"""What `init` and `names` suggest."""

import tomllib

import pandas as pd
import pytest

import gsplatform as gs
from gsplatform.inputs.headers import unit_in
from gsplatform.inputs.maps import read_maps
from gsplatform.inputs.partners import likely_partners
from gsplatform.inputs.text import Source
from support import small_simulation, write_inputs

SERIALS = [(family, line) for family in range(1, 30) for line in range(1, 12)]
OLD = [f"G10W{family:03}-{line:02}" for family, line in SERIALS[::9]]


def series(prefix, serials=SERIALS):
    return [f"{prefix}{family:03}-{line:03}" for family, line in serials]


def test_a_renamed_series_is_found_with_its_evidence():
    genotyped = series("MS3") + series("MT2", SERIALS[::2])
    found = likely_partners([*OLD, "G10W099-01"], genotyped, genotyped).set_index("alias")
    assert found["line"].to_dict() == dict(zip(OLD, series("MS3", SERIALS[::9]), strict=True)) | {"G10W099-01": ""}
    assert '"G10W" may be "MS3", which has 36 of its 37 serial numbers ("MT2" has 18)' in found["why"][OLD[0]]


@pytest.mark.parametrize(
    ("untested", "tested"),
    [
        (series("MS3") + series("MT2"), []),
        (series("MS3", SERIALS[::2]), []),
        (["other"], series("MS3")),
        (series("MS3"), ["G10W050-01"]),
    ],
    ids=["two fit alike", "half fit", "those have plots of their own", "a sib is genotyped under the old prefix"],
)
def test_no_series_is_suggested_on_weak_evidence(untested, tested):
    assert (likely_partners(OLD, untested + tested, untested)["line"] == "").all()


def test_units_in_headers():
    units = {"Yield (kg/ha)": "kg/ha", "Height [cm]": "cm", "Protein - %|CO_321:0001205": "%", "Rust (1-9)": "1-9"}
    units |= {"Yield (dry)": None, "Yield|LSU_01:0000138": None, "Height - mature": None}
    assert {header: unit_in(header) for header in units} == units


def test_init_drafts_the_unit_and_points_to_unmatched_names(tmp_path):
    simulation = small_simulation()
    plots = simulation.plots.query("year == 2020").rename(columns={"yield": "Yield (t/ha)"})
    plots = plots.assign(line=pd.Series(plots["line"]).str.lower())
    programme = gs.Programme.init(tmp_path / "new", **write_inputs(tmp_path, plots, simulation.genotypes))
    assert "33 of the 33 names in the trials have no genotype, but 33 have a likely" in programme.notes[-1]
    (trait,) = tomllib.loads((programme.folder / "gsplatform.toml").read_text())["traits"].values()
    assert trait == {"columns": ["Yield (t/ha)"], "unit": "t/ha"}


@pytest.mark.parametrize(("position", "centimorgans"), [(81.5, 81.5), (8_150_000, float("nan"))])
def test_a_flapjack_map_is_in_centimorgans_unless_it_cannot_be(tmp_path, position, centimorgans):
    (tmp_path / "map.txt").write_text(f"# fjFile = MAP\nm1\t1H\t{position}\nm2\t1H\t3\n")
    found, _ = read_maps([Source.at(tmp_path / "map.txt")], {"m1"})
    assert found["centimorgans"][0] == pytest.approx(centimorgans, nan_ok=True)
