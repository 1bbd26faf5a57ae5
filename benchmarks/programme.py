"""Time a whole simulated programme: a full run, one more year, a run with nothing to do, and the commands after it.

Usage: python benchmarks/programme.py [--lines 5000] [--traits 10] [--cycles 10] [--markers 2000] [--model auto]
"""

import argparse
import resource
import secrets
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from run import call, timed

import gsplatform as gs
from gsplatform.simulate.programme import Scheme, simulate
from gsplatform.steps import plan, work


def count_computation(seconds):
    """Add up, by step, the time that goes on statistics: all of `compute` but its checks."""

    def counted(name, function):
        def wrapped(*given, **options):
            start = time.perf_counter()
            try:
                return function(*given, **options)
            finally:
                seconds[name] += time.perf_counter() - start

        return wrapped

    make_version = work.make_version
    work.make_version = lambda store, step, code, compute, **rest: make_version(
        store, step, code, counted(step, compute), **rest
    )
    for step in plan.STEPS:
        module = sys.modules[f"gsplatform.steps.{step}"]
        if hasattr(module, "run_suite"):
            module.run_suite = counted("checks", module.run_suite)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"lines": 5000, "traits": 10, "cycles": 10, "markers": 2000, "model": "auto"}.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    options, seed, seconds = parser.parse_args(), secrets.randbelow(10**6), Counter()
    size = options.lines // options.cycles
    scheme = Scheme(
        options.cycles,
        lines_per_cycle=size,
        candidates=size,
        parents=30,
        markers=options.markers,
        traits=options.traits,
    )
    simulation = simulate(scheme, seed=seed)
    count_computation(seconds)
    print(f"seed {seed}: {vars(options)}")
    with tempfile.TemporaryDirectory() as scratch:
        folder, plots = Path(scratch), simulation.plots
        simulation.genotypes.to_frame().to_csv(folder / "calls.csv", float_format="%g")
        plots[plots["year"] < plots["year"].max()].to_csv(folder / "plots.csv", index=False)
        files = {"genotypes": folder / "calls.csv", "trials": folder / "plots.csv"}
        programme = gs.Programme.init(folder / "p", **files, model=options.model)
        earlier, _ = timed(programme.run)
        before = seconds.copy()
        plots[plots["year"] == plots["year"].max()].to_csv(folder / "p" / "inputs" / "trials" / "new.csv", index=False)
        added, _ = timed(programme.run)

        def statistics(counts):
            return counts.total() - 2 * counts["checks"]

        full = earlier + added
        print(f"all cycles {full:.1f} s; Dagster, checks, storage and reports {1 - statistics(seconds) / full:.0%}")
        print("  " + ", ".join(f"{name} {each:.1f}" for name, each in seconds.most_common()))
        print(
            f"adding the last year {added:.1f} s, {added / statistics(seconds - before):.2f} times its own statistics"
        )
        commands = {
            "run with nothing to do": ["run"],
            "sql": ["sql", "SELECT count(*) FROM predictions"],
            "select": ["select", "best", "--trait", "yield", "--better", "higher", "--top", "20", "--reason", "timing"],
            "audit": ["audit", "best"],
            "verify": ["verify"],
            "report": ["report"],
        }
        for name, words in commands.items():
            taken, _ = timed(lambda words=words: call(sys.executable, "-m", "gsplatform", "-C", folder / "p", *words))
            print(f"{name} {taken:.1f} s, {taken / full:.1%} of all cycles")
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")


if __name__ == "__main__":
    main()
