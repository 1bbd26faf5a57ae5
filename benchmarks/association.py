"""Time the exact mixed-model scan beside gaston's, in CPU seconds on one thread, and check that they agree.

Usage: python benchmarks/association.py [--seed N]
Needs Rscript with gaston on the PATH. Both start from genotypes in memory, and compute the kinship.
"""

import argparse
import secrets
import tempfile
from pathlib import Path

import numpy as np
from bayes import cpu_timed, simulate
from bed_reader import to_bed
from run import HERE, call

import gsplatform as gs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    seed, lines, markers = parser.parse_args().seed, 354, 72_634
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        genotypes, values = simulate(np.random.default_rng(seed), folder, lines, markers)
        to_bed(folder / "a.bed", genotypes.calls, {"chromosome": ["1"] * markers}, count_A1=False)
        gs.associate(genotypes.take(slice(20), np.arange(20)), values[:20])  # Import what it needs.
        ours, found = cpu_timed(lambda: gs.associate(genotypes, values))
        theirs = float(call("Rscript", HERE / "association.R", folder))
        effects, errors = np.fromfile(folder / "peer.bin").reshape(2, -1)
    difference = np.max(np.abs(found["effect"] - effects) / errors)
    assert difference < 0.05, difference
    print(f"seed {seed}, {lines} x {markers:,}, effects within {difference:.4f} standard errors")
    print(f"{ours:.2f} s   gaston {theirs:.2f} s   {theirs / ours:.2f} times as fast")


if __name__ == "__main__":
    main()
