import shutil
from dataclasses import replace
from functools import cache

import pytest
from filelock import FileLock

import gsplatform as gs
from gsplatform.simulate.programme import simulate
from support import SMALL, add_settings, write_calls

ODD_NAMES = {"22X01-01": "=1+1", "22X01-02": "0012", "22X01-03": "1E5", "22X01-04": "3-4", "22X01-05": "TRUE"}


@cache
def _simulation():
    simulation = simulate(replace(SMALL, traits=2, error_variance=0.5), seed=7)
    plots = simulation.plots.replace({"line": ODD_NAMES})
    return plots, simulation.genotypes.to_frame().rename(ODD_NAMES), simulation.lines.rename(ODD_NAMES)


@pytest.fixture(scope="session")
def plots():
    return _simulation()[0]


@pytest.fixture(scope="session")
def decided(tmp_path_factory, worker_id):
    """2020 ran first; then came 2021 without heights, more genotypes, and the decision `first`. Do not change it."""
    base = tmp_path_factory.getbasetemp()
    root = (base if worker_id == "master" else base.parent) / "decided"
    with FileLock(f"{root}.lock"):
        if not (root / "done").exists():
            shutil.rmtree(root, ignore_errors=True)
            plots, calls, lines = _simulation()
            early = lines["cohort"].isin(["founders", "2020"])
            write_calls(calls[early], root / "early.csv")
            plots.query("year == 2020").to_csv(root / "2020.csv", index=False)
            programme = gs.Programme.init(root / "programme", trials=root / "2020.csv", genotypes=root / "early.csv")
            add_settings(programme, 'better = "higher"', under="[traits.yield]")
            programme.run()
            inputs = programme.folder / "inputs"
            plots.query("year == 2021").drop(columns="height").to_csv(inputs / "trials/2021.csv", index=False)
            write_calls(calls[lines["cohort"].isin(["2021", "2022"])], inputs / "genotypes/later.csv")
            typed = lines.query("cohort != '2023'")
            typed[["cohort"]].to_csv(inputs / "lines.csv")
            typed[["parent1", "parent2"]].dropna().to_csv(inputs / "pedigree.csv")
            programme.run()
            programme.select("first", trait="yield", top=8, reason="for the 2022 trial", by="the spring meeting")
            (root / "done").touch()
    return gs.Programme(root / "programme")


@pytest.fixture
def copy(decided, tmp_path):
    return gs.Programme(shutil.copytree(decided.folder, tmp_path / "moved [here]"))
