"""Several genotype files, the `names` and `predict` commands, and the files beside them."""

import io

import numpy as np
import pandas as pd
import pytest

import gsplatform as gs
from support import (
    add_settings,
    command,
    edit_csv,
    model_versions,
    random_values,
    small_simulation,
    stored_versions,
    write_calls,
)
from writers import CALLS, WRITERS, write_vcf

pytestmark = pytest.mark.whole

PREDICTIONS = "SELECT line, gebv, reliability, u_bound FROM predictions QUALIFY cycle = max(cycle) OVER () ORDER BY 1"


def test_batches_in_three_formats_with_half_the_alleles_swapped_predict_as_one_file(tmp_path):
    values = random_values(1, gs.Genotypes.from_frame(CALLS))[:35].rename("y")
    values.to_csv(tmp_path / "means.csv")
    swapped = np.random.default_rng(0).random(60) < 0.5
    batches = [
        write_vcf(tmp_path, CALLS[:16]),
        WRITERS["plink"](tmp_path, CALLS[16:28], swapped),
        WRITERS["hapmap"](tmp_path, CALLS[28:], ~swapped),
    ]
    programme = gs.Programme.init(tmp_path / "programme", trials=tmp_path / "means.csv", genotypes=batches)
    assert "it shares 60 markers and 0 lines with earlier batches" in str(programme.run())
    whole = gs.filter_markers(gs.Genotypes.from_frame(CALLS))
    found = programme.sql(PREDICTIONS)
    pd.testing.assert_frame_equal(found, gs.fit(whole, values).predict(whole)[list(found)], atol=1e-5)


@pytest.mark.parametrize("imputation", ["mean", "ld-knni"])
def test_predict_scores_a_file_as_a_run_would_and_stores_nothing(programme, tmp_path, imputation):
    add_settings(programme, f'imputation = "{imputation}"', under="[markers]")
    assert f"imputation by {imputation}: root mean square error" in str(programme.run())
    calls = (2 - small_simulation().genotypes.to_frame()[-40:]).rename("new {}".format)
    calls.iloc[0, 5:] = np.nan
    write_calls(calls.iloc[:, ::-1], tmp_path / "new.csv")
    before = stored_versions(programme)
    done = command("-C", programme.folder, "predict", tmp_path / "new.csv", "--format", "csv")
    found, expected = pd.read_csv(io.StringIO(done.stdout)), programme.sql(PREDICTIONS).set_index("line")
    assert stored_versions(programme) == before
    assert "of the model's markers" in found["excluded_reason"][0]
    assert np.isnan(found["gebv"][0])
    assert found[list(expected)][1:].to_numpy() == pytest.approx(expected.loc[found["line"][1:].str[4:]].to_numpy())


def test_a_line_with_too_little_overlap_gets_a_reason_and_a_later_folder_is_a_cycle(programme):
    calls = small_simulation().genotypes.to_frame()[-2:].rename("new {}".format)
    other_panel = calls.rename(columns=lambda name: name if name < "M006" else f"other {name}")
    write_calls(other_panel, programme.folder / "inputs/genotypes/2023/kasp.csv")
    assert list(programme.run().remade) == ["2023"]
    assert programme.sql("SELECT count(DISTINCT model_version) FROM models WHERE cycle > '2020'").iloc[0, 0] == 1
    assert programme.sql("FROM predictions WHERE line LIKE 'new%'").empty
    assert sorted(programme.sql("SELECT subject FROM findings WHERE topic = 'no prediction'")["subject"]) == sorted(
        calls.index
    )


def test_names_gives_rows_for_the_alias_file(programme):
    before = programme.sql(PREDICTIONS)
    edit_csv(
        programme.folder / "inputs/trials/plots.csv",
        lambda plots: plots.assign(line=plots["line"].str.replace("-0", "_")),
    )
    (programme.folder / "inputs/aliases.csv").write_text(command("-C", programme.folder, "names").stdout)
    assert programme.run().remade == {}
    pd.testing.assert_frame_equal(programme.sql(PREDICTIONS), before)


def test_a_pedigree_a_map_and_stray_files_remake_no_model(programme):
    lines, inputs = small_simulation().lines, programme.folder / "inputs"
    pedigree = lines[["parent1", "parent2"]].copy()
    pedigree.iloc[30] = pedigree.iloc[50]
    pedigree.to_csv(inputs / "pedigree.csv")
    lines[["cohort", "family"]].to_csv(inputs / "lines.csv")
    small_simulation().genotypes.panel[["chromosome", "position"]].to_csv(inputs / "maps/map.csv")
    for name in ("trials/~$plots.xlsx", "trials/.DS_Store", "2022.csv"):
        (inputs / name).write_bytes(b"\0")
    before = model_versions(programme)
    assert all("pedigree" in reason for reason in programme.run().remade.values())
    assert model_versions(programme) == before
    found = programme.sql(
        "SELECT topic, subject FROM findings WHERE topic IN ('contradicts its parents', 'file not read')"
    )
    assert sorted(found.values.tolist()) == [
        ["contradicts its parents", lines.index[30]],
        ["file not read", "inputs/2022.csv"],
    ]
    assert programme.sql("SELECT count(position) FROM markers").iloc[0, 0] == 120
    assert programme.sql("SELECT cohort FROM lines WHERE line = 'F01'").iloc[0, 0] == "founders"
