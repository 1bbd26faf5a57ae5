"""Time one Bayes C-pi chain beside BGLR's, in CPU seconds on one thread, and check that their predictions agree.

Usage: python benchmarks/bayes.py [--iterations N] [--seed N]
Needs Rscript with BGLR on the PATH.
"""

import argparse
import secrets
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from run import HERE, call, random_calls
from threadpoolctl import threadpool_limits

import gsplatform as gs
from gsplatform.markers.genotypes import marker_panel


def simulate(rng, folder, lines, markers):
    """Return genotypes and a polygenic trait, and write the trait for a peer."""
    calls, names = random_calls(rng, lines, markers), pd.Index([f"L{number:05}" for number in range(lines)])
    genetic = calls[:, :: markers // 500][:, :500] @ rng.normal(size=500)
    values = pd.Series(genetic / genetic.std() + rng.normal(size=lines), names)
    values.to_numpy().tofile(folder / "values.bin")
    return gs.Genotypes(names, marker_panel(map(str, range(markers))), calls), values


def cpu_timed(work):
    with threadpool_limits(1):
        start = time.process_time()
        result = work()
        return time.process_time() - start, result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--iterations", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    options, lines, markers = parser.parse_args(), 545, 7102
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        genotypes, values = simulate(np.random.default_rng(options.seed), folder, lines, markers)
        genotypes.calls.tofile(folder / "calls.bin")
        gs.fit(genotypes.take(slice(20), np.arange(20)), values[:20], model="bayes-c-pi")  # Load the compiled code.
        ours, model = cpu_timed(
            lambda: gs.fit(genotypes, values, model="bayes-c-pi", iterations=options.iterations, chains=1)
        )
        theirs = float(call("Rscript", HERE / "bayes.R", folder, lines, markers, options.iterations))
        agreement = np.corrcoef(model.values(genotypes)["gebv"], np.fromfile(folder / "peer.bin"))[0, 1]
    assert agreement > 0.99, agreement
    print(f"seed {options.seed}, {lines} x {markers:,}, {options.iterations:,} iterations, correlation {agreement:.4f}")
    print(f"{ours:.2f} s   BGLR {theirs:.2f} s   {theirs / ours:.2f} times as fast")


if __name__ == "__main__":
    main()
