import os
import shutil

# Test processes run side by side, and their matrices are small.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

import gsplatform as gs
from support import SHARED, small_simulation, write_inputs

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=30, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data").is_dir():
        pytest.skip("the real data sets are not in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def two_years(tmp_path_factory, worker_id):
    """A programme that has run 2020 and 2021, made once for all test processes. Do not change it."""
    base = tmp_path_factory.getbasetemp()
    root = (base if worker_id == "master" else base.parent) / "two_years"
    with FileLock(f"{root}.lock"):
        if not (root / "programme" / "warehouse.duckdb").exists():
            shutil.rmtree(root, ignore_errors=True)
            simulation = small_simulation()
            files = write_inputs(root, simulation.plots.query("year < 2022"), simulation.genotypes)
            gs.Programme.init(root / "programme", **files).run()
    return gs.Programme(root / "programme")


@pytest.fixture
def programme(two_years, tmp_path):
    """A copy of it, in a folder whose name would upset a glob or a shell."""
    return gs.Programme(shutil.copytree(two_years.folder, tmp_path / "my [2021] programme's"))
