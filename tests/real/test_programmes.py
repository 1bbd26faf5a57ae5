"""Real programmes and peers' values for them."""

import pandas as pd
import pytest

import gsplatform as gs


@pytest.mark.whole
def test_rice_runs_from_its_files_as_they_are(shared, tmp_path):
    folder = shared / "data/rice-lsu-pyt"
    programme = gs.Programme.init(tmp_path, genotypes=folder / "PYT_Numeric_wright.csv.gz", trials=folder / "trials")
    summary = str(programme.run())
    assert "inputs/trials/21PVPY_phenotypes.csv, row 304 (193L2012, yield -19,822" in summary
    assert "149 names genotyped more than once" in summary
    assert programme.sql("SELECT count(disagreement) FROM lines").iloc[0, 0] == 149
    assert programme.sql("SELECT count(*) FROM phenotypes").iloc[0, 0] == 6354
    forward = programme.sql("SELECT * FROM validation WHERE scheme = 'forward' ORDER BY cycle")
    assert forward["cycle"].tolist() == ["2021", "2022"]
    assert (forward["predictive_ability"] >= 0.30).all()


def test_gblup_on_wheat_matches_rrblup(shared):
    peer = pd.read_csv(shared / "reference/wheat-gblup.csv", dtype={"line": str}).set_index("line")
    genotypes = gs.read_genotypes(shared / "data/wheat-bglr/genotypes.csv.gz")
    values = pd.read_csv(shared / "data/wheat-bglr/phenotypes.csv", dtype={"line": str}).set_index("line")["1"]
    found = gs.fit(genotypes, values[peer["in_training"]], model="gblup").predict(genotypes).set_index("line")
    columns = ["gebv", "predicted", "pev", "reliability", "u_bound"]
    assert found[columns].to_numpy() == pytest.approx(peer.loc[found.index, columns].to_numpy(), abs=1e-3)
