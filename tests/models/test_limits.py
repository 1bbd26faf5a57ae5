import os
import subprocess
import sys

import pytest

import gsplatform as gs
from support import random_genotypes, random_values

UNDER_A_CAP = """
import numpy as np, pandas as pd, psutil, gsplatform as gs
calls = pd.DataFrame(np.random.default_rng(1).integers(0, 3, (15_000, 20)))
genotypes = gs.Genotypes.from_frame(calls)
values = pd.Series(calls.sum(axis=1).to_numpy() + np.arange(15_000) % 7, genotypes.lines)
gs.fit(genotypes, values[:50])
psutil.Process().rlimit(psutil.RLIMIT_AS, [psutil.Process().memory_info().vms + 10**9] * 2)
print(gs.fit(genotypes, values, model="gblup"))
gs.fit(genotypes, values)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps on address space are Linux's")
def test_a_fit_that_cannot_fit_is_refused_with_what_would():
    done = subprocess.run([sys.executable, "-c", UNDER_A_CAP], capture_output=True, text=True)
    assert "gblup on 15,000 lines" in done.stdout
    assert "InputError: This model needs about 8.1 GB for 15,000 lines" in done.stderr
    assert "lines would fit" in done.stderr


def test_auto_is_gblup_past_its_limit(monkeypatch):
    genotypes = random_genotypes(1, 30, 10)
    monkeypatch.setattr("gsplatform.models.fitting.MOST_KERNEL_LINES", 29)
    values = random_values(1, genotypes)
    assert (gs.fit(genotypes, values).method, gs.fit(genotypes, values[1:]).method) == ("gblup", "auto")


@pytest.mark.whole
def test_only_the_first_use_compiles_and_says_so(tmp_path):
    script = "import numpy; from gsplatform.markers.sums import call_range; call_range(numpy.ones((2, 2), 'int8'))"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    said = [subprocess.run([sys.executable, "-c", script], capture_output=True, env=environment).stderr for _ in "12"]
    assert b"Compiling" in said[0] and not said[1]
