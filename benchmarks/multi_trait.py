"""Time multi-trait REML beside GEMMA, on inputs from a fresh seed, and check that the correlations agree.

Usage: python benchmarks/multi_trait.py [--small]
Needs gemma on the PATH. Both run on one thread, and CPU time is compared.
"""

import argparse
import os
import secrets
import subprocess
import tempfile
import time
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import to_bed
from run import random_calls
from threadpoolctl import threadpool_limits

import gsplatform as gs
from gsplatform.markers.genotypes import marker_panel


def gemma(folder, *words):
    """Run GEMMA, and return the CPU time that it took."""
    before, environment = os.times(), os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    subprocess.run(["gemma", *words, "-outdir", "."], cwd=folder, env=environment, check=True, capture_output=True)
    return sum(os.times()[2:4]) - sum(before[2:4])


def gemma_correlations(folder, genotypes, records):
    """Return GEMMA's REML correlations, named as in `parameters`, and its times for the kinship and for REML."""
    to_bed(folder / "all.bed", genotypes.calls)
    # GEMMA fits the variances only on the way to a scan, so it is given one marker to scan.
    to_bed(folder / "one.bed", genotypes.calls[:, [genotypes.calls.std(axis=0).argmax()]])
    records.to_csv(folder / "traits.txt", sep="\t", header=False, index=False)
    columns = [str(number + 1) for number in range(records.shape[1])]
    kinship = gemma(folder, "-bfile", "all", "-p", "traits.txt", "-maf", "0", "-gk", "1", "-o", "kin")
    reml = gemma(folder, "-bfile", "one", "-p", "traits.txt", "-k", "kin.cXX.txt", "-lmm", "-n", *columns, "-o", "fit")
    log, names, found = (folder / "fit.log.txt").read_text().splitlines(), list(records), {}
    for kind, symbol in (("genetic", "Vg"), ("residual", "Ve")):
        start = next(number for number, line in enumerate(log) if f"REMLE estimate for {symbol}" in line) + 1
        lower = [list(map(float, line.split())) for line in log[start : start + len(names)]]
        for one, other in combinations(range(len(names)), 2):
            pair = f"of {names[one]} with {names[other]}" if one else f"with {names[other]}"
            found[f"{kind} correlation {pair}"] = lower[other][one] / np.sqrt(lower[one][one] * lower[other][other])
    return pd.Series(found, name="estimate"), kinship, reml


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true")
    lines, markers = (400, 1000) if parser.parse_args().small else (2000, 5000)
    rng = np.random.default_rng(seed := secrets.randbits(32))
    calls, names = random_calls(rng, lines, markers), pd.Index([f"L{number:05}" for number in range(lines)])
    genotypes = gs.Genotypes(names, marker_panel(map(str, range(markers))), calls)
    genetic = calls @ (rng.normal(size=(markers, 4)) + rng.normal(size=(markers, 1)) * [1, 0.8, -0.6, 0.3])
    noise = rng.normal(size=(lines, 4)) + 0.5 * rng.normal(size=(lines, 1))
    records = pd.DataFrame((genetic - genetic.mean(axis=0)) / genetic.std(axis=0) + noise, names, list("abcd"))
    times = []
    with threadpool_limits(1):
        for _ in range(2):
            start = time.process_time()
            model = gs.fit(genotypes, records["a"], model="multi-trait", secondary=records.drop(columns="a"))
            times.append(time.process_time() - start)
    with tempfile.TemporaryDirectory() as folder:
        peer, kinship, reml = gemma_correlations(Path(folder), genotypes, records)
    apart = (pd.Series(model.parameters)[peer.index] - peer).abs().max()
    assert apart < 0.02
    ours = min(times)
    print(f"4 traits on {lines:,} x {markers:,}, seed {seed}. Correlations differ by at most {apart:.4f}.")
    print(f"gsplatform, from markers: {ours:.2f} s")
    print(f"GEMMA, from markers:      {kinship + reml:.2f} s, {(kinship + reml) / ours:.1f} times as long")
    print(f"GEMMA, given the kinship: {reml:.2f} s, {reml / ours:.1f} times as long")


if __name__ == "__main__":
    main()
