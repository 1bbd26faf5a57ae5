"""Every release opens a store of format 1 whole, and refuses a store from a later one."""

import tarfile

import duckdb
import pandas as pd
import pytest

import gsplatform as gs
from gsplatform.errors import InputError
from gsplatform.store.files import write_json
from gsplatform.store.store import FORMAT
from gsplatform.store.warehouse import refresh_warehouse
from support import DATA, small_simulation


@pytest.fixture
def old(tmp_path):
    """A simulated programme from version 0.1.0, with its tables as that version showed them. Never remake it."""
    with tarfile.open(DATA / "format_1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return gs.Programme(tmp_path)


def released(programme, table):
    return pd.read_parquet(programme.folder / "as_released" / f"{table}.parquet")


def rows(frame):
    return sorted(map(repr, frame.astype(object).where(frame.notna(), None).to_numpy().tolist()))


def test_every_table_opens_whole(old):
    refresh_warehouse(old.store)
    files = sorted((old.folder / "as_released").iterdir())
    assert len(files) > 20
    for file in files:
        then = duckdb.read_parquet(str(file)).df()
        columns = ", ".join(f'"{name}"' for name in then)
        assert rows(old.sql(f"SELECT {columns} FROM {file.stem}")) == rows(then), file.stem


def test_its_models_still_give_their_predictions(old):
    then = released(old, "predictions").query("cycle == '2021'").set_index("line")
    now = old.predict(old.folder / "inputs" / "genotypes" / "calls.csv").set_index("line").loc[then.index]
    for column in ("gebv", "predicted", "reliability"):
        assert now[column].to_numpy() == pytest.approx(then[column].to_numpy(), rel=1e-6, abs=1e-6)


@pytest.mark.whole
def test_a_run_carries_on_from_it(old):
    small_simulation().plots.query("year == 2022").to_csv(old.folder / "inputs" / "trials" / "2022.csv", index=False)
    assert list(old.run().remade) == ["2022"]
    then = released(old, "predictions")
    now = old.sql("SELECT * FROM predictions")
    assert rows(now.query("cycle < '2022'")[then.columns]) == rows(then)
    assert now.query("cycle == '2022'")["in_training"].sum() > then.query("cycle == '2021'")["in_training"].sum()


def test_a_newer_format_is_refused_and_left_alone(old):
    write_json(old.folder / "store" / "format.json", {"format": FORMAT + 1})
    before = sorted(old.folder.rglob("*"))
    with pytest.raises(InputError, match=f"format {FORMAT + 1}, from a newer gsplatform"):
        gs.Programme(old.folder).run()
    assert sorted(old.folder.rglob("*")) == before
