"""Time repeated 5-fold GBLUP beside gaston's lmm.diago, on the same folds, and check that they agree.

Usage: python benchmarks/validation.py [--repeats 500] [--peer-repeats N]
Needs Rscript with gaston on the PATH. Both run on one thread, and times are CPU seconds.
gsplatform's time includes the kinship, the folds and the score. gaston is given the first two.
"""

import argparse
import os
import secrets
import tempfile
import time
from pathlib import Path

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")

import numpy as np
import pandas as pd
from run import HERE, call, random_calls

import gsplatform as gs
from gsplatform.markers.genotypes import marker_panel

LINES, MARKERS, FOLDS = 545, 7102, 5


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=500)
    parser.add_argument("--peer-repeats", type=int, help="time the peer on only this many, and scale up")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    options = parser.parse_args()
    rng, shared = np.random.default_rng(options.seed), min(options.peer_repeats or options.repeats, options.repeats)
    # Inbred lines from crosses among 30 parents, with markers inherited in blocks.
    parents, crosses = 2 * (random_calls(rng, 30, MARKERS) > 0).astype(np.int8), rng.integers(30, size=(LINES, 2))
    sides = rng.integers(2, size=(LINES, MARKERS // 100 + 1)).repeat(100, axis=1)[:, :MARKERS]
    calls = parents[np.take_along_axis(crosses, sides, axis=1), np.arange(MARKERS)]
    names = pd.Index([f"L{number:03}" for number in range(LINES)])
    genotypes = gs.Genotypes(names, marker_panel(map(str, range(MARKERS))), calls)
    genetic = calls[:, ::50] @ rng.normal(size=len(range(0, MARKERS, 50)))
    values = pd.Series(genetic / genetic.std() + rng.normal(size=LINES), names)

    cross_validate, start = gs.cross_validate, time.process_time()
    result = cross_validate(genotypes, values, model="gblup", folds=FOLDS, repeats=options.repeats, seed=options.seed)
    ability, predictions = result.predictive_ability, result.predictions
    ours = time.process_time() - start

    wide = predictions[predictions["repeat"] <= shared].pivot(index="repeat", columns="line")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        values.to_numpy().tofile(folder / "values.bin")
        gs.kinship(genotypes).to_numpy().tofile(folder / "kinship.bin")
        wide["fold"].to_numpy(np.int32).tofile(folder / "folds.bin")
        theirs = float(call("Rscript", HERE / "validation.R", folder)) * options.repeats / shared
        gap = np.abs(wide["predicted"].to_numpy(float).ravel() - np.fromfile(folder / "peer.bin")).max()
    assert gap < 5e-3, gap
    print(f"seed {options.seed}; predictive ability {ability:.3f}; predictions differ by at most {gap:.1e}")
    size = f"{LINES} x {MARKERS:,}, {options.repeats} x {FOLDS} folds"
    print(f"cross_validation   {size} {ours:7.2f} s   gaston {theirs:.2f} s   {theirs / ours:.2f} times as fast")


if __name__ == "__main__":
    main()
