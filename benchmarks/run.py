"""Time gsplatform beside its peers, on inputs from a fresh seed, and check that their results agree.

Usage: python benchmarks/run.py [JOB...] [--small] [--rice FOLDER]
Needs Linux, with plink2, gemma, and Rscript with rrBLUP, lme4, gaston and BGLR on the PATH.
"""

import argparse
import secrets
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import to_bed

import gsplatform as gs
from gsplatform.markers.genotypes import MISSING, marker_panel
from gsplatform.programme.demo import create_demo
from gsplatform.simulate.field import randomised_blocks, soil_trend
from gsplatform.trials.single import TrialOptions, analyse_trial

HERE = Path(__file__).parent
RICE_COLUMNS = {"studyName": "trial", "germplasmName": "line", "replicate": "rep", "rowNumber": "row"}
RICE_COLUMNS |= {"colNumber": "col", "Yield|LSU_01:0000138": "value"}


def timed(work, repeats=1):
    """Return the least time taken, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def call(*words):
    return subprocess.run(list(map(str, words)), check=True, capture_output=True, text=True).stdout


def random_calls(rng, lines, markers, missing=0.0):
    frequencies = rng.uniform(0.05, 0.95, markers).astype(np.float32)
    calls = np.empty((lines, markers), np.int8)
    for row in calls:
        row[:] = (rng.random((2, markers), np.float32) < frequencies).sum(axis=0)
        row[rng.integers(markers, size=int(missing * markers))] = MISSING
    return calls


def kinship(rng, folder, options, missing=0.0):
    """From a PLINK file to the relationship matrix."""
    lines, markers = (500, 50_000) if options.small else (3056, 435_713)
    to_bed(folder / "a.bed", random_calls(rng, lines, markers, missing), {"chromosome": ["1"] * markers})
    ours, matrix = timed(lambda: gs.kinship(gs.read_genotypes(folder / "a.bed")).to_numpy(), 2)
    theirs, _ = timed(
        lambda: call("plink2", "--bfile", folder / "a", "--make-rel", "cov", "bin", "--out", folder / "a")
    )
    peer = np.fromfile(folder / "a.rel.bin").reshape(lines, lines)
    # plink2 divides by each pair's shared markers, so with missing calls the two differ a little.
    assert np.corrcoef(matrix.ravel(), peer.ravel())[0, 1] > 0.999
    return f"{lines:,} x {markers:,}", ours, "plink2 --make-rel", theirs


def kinship_with_gaps(rng, folder, options):
    """The same with 5% of the calls missing."""
    return kinship(rng, folder, options, 0.05)


GENE_BANK = """
import sys, numpy, pandas, gsplatform as gs
genotypes, values = gs.read_genotypes(sys.argv[1] + "/a.bed"), numpy.fromfile(sys.argv[1] + "/values.bin")
model = gs.fit(genotypes, pandas.Series(values, genotypes.lines[: len(values)]), model="gblup")
model.predict(genotypes)[["gebv", "reliability", "u_bound"]].to_numpy().T.tofile(sys.argv[1] + "/ours.bin")
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def gene_bank(rng, folder, options):
    """From a PLINK file to predictions, reliability and U. Each side is a process of its own, start-up included."""
    training, lines, markers = (100, 500, 50_000) if options.small else (369, 3056, 435_713)
    # Lines are mosaics of a few founders, so that the markers explain something.
    founders, calls = random_calls(rng, 40, markers), np.empty((lines, markers), np.int8)
    for part in np.array_split(np.arange(markers), 50):
        calls[:, part[0] : part[-1] + 1] = founders[:, part][rng.integers(40, size=lines)]
    genetic = calls[:training, :: markers // 500] @ rng.normal(size=len(calls[0, :: markers // 500]))
    (genetic / genetic.std() + rng.normal(size=training) / 2).tofile(folder / "values.bin")
    to_bed(folder / "a.bed", calls, {"chromosome": ["1"] * markers})
    ours, kilobytes = timed(lambda: call(sys.executable, "-c", GENE_BANK, folder), 2)
    theirs, _ = timed(lambda: call("Rscript", HERE / "gene_bank.R", folder))
    assert np.allclose(np.fromfile(folder / "ours.bin"), np.fromfile(folder / "peer.bin"), atol=1e-3)
    return f"{lines:,} x {markers:,}, {int(kilobytes) / 1e6:.2f} GB", ours, "gaston and rrBLUP", theirs


def vcf(rng, folder, options):
    """Read a VCF."""
    lines, markers = (200, 10_000) if options.small else (1000, 100_000)
    calls = random_calls(rng, lines, markers, 0.01)
    to_bed(
        folder / "a.bed",
        calls,
        {"chromosome": ["1"] * markers, "allele_1": ["G"] * markers, "allele_2": ["A"] * markers},
    )
    call("plink2", "--bfile", folder / "a", "--export", "vcf", "--out", folder / "a")
    ours, genotypes = timed(lambda: gs.read_genotypes(folder / "a.vcf"), 3)
    theirs, _ = timed(lambda: call("plink2", "--vcf", folder / "a.vcf", "--make-pgen", "--out", folder / "b"), 3)
    assert np.array_equal(genotypes.calls, calls)
    return f"{lines:,} x {markers:,}", ours, "plink2 --vcf", theirs


def gblup(rng, folder, options):
    """From markers in memory to GBLUP with reliabilities."""
    lines, markers = (500, 5000) if options.small else (5000, 50_000)
    calls, names = random_calls(rng, lines, markers), pd.Index([f"L{number:05}" for number in range(lines)])
    genotypes = gs.Genotypes(names, marker_panel(map(str, range(markers))), calls)
    genetic = calls[:, :: markers // 500] @ rng.normal(size=500)
    values = pd.Series(genetic / genetic.std() + rng.normal(size=lines), names)
    calls.tofile(folder / "calls.bin")
    values.to_numpy().tofile(folder / "values.bin")
    ours, predictions = timed(lambda: gs.fit(genotypes, values, model="gblup").predict(genotypes), 2)
    theirs = float(call("Rscript", HERE / "gblup.R", folder, lines, markers))
    assert np.allclose(predictions[["gebv", "pev"]], np.fromfile(folder / "peer.bin").reshape(2, -1).T, atol=2e-3)
    return f"{lines:,} x {markers:,}", ours, "rrBLUP", theirs


def trials(rng, folder, options):
    """Analyse trials, field trend included; the peer fits lines fixed, and rows and columns random."""
    if options.rice:
        files = sorted((options.rice / "trials").glob("*.csv"))
        plots = pd.concat(map(pd.read_csv, files), ignore_index=True).rename(columns=RICE_COLUMNS).query("value > 0")
        plots = plots.assign(is_check=plots["entryType"] == "check")
    else:
        plots = pd.concat(
            [_field(rng, 40 if options.small else 300, number) for number in range(13)], ignore_index=True
        )
    plots[["trial", "line", "rep", "row", "col", "value"]].to_csv(folder / "plots.csv", index=False)
    plots = plots.assign(block=np.nan, se=np.nan, is_kept=False, covariates=[[]] * len(plots))
    ours, found = timed(
        lambda: {name: analyse_trial(rows, TrialOptions()).lines for name, rows in plots.groupby("trial")}, 3
    )
    theirs = float(call("Rscript", HERE / "trials.R", folder))
    both = pd.concat(found, names=["trial"]).reset_index().merge(pd.read_csv(folder / "peer.csv"))
    # The peer has no smooth trend, so the two agree closely but not exactly.
    assert both.groupby("trial")[["value", "blue"]].corr()["value"][1::2].median() > 0.9
    return f"13 trials, {len(plots):,} plots", ours, "lme4", theirs


def _field(rng, lines, number):
    plots = randomised_blocks(rng, [f"G{line}" for line in range(lines)], 2)
    genetic = rng.normal(size=lines)[plots["line"].str[1:].astype(int)]
    return plots.assign(
        trial=f"T{number}", is_check=False, value=genetic + soil_trend(rng, plots) + rng.normal(size=len(plots))
    )


def sql(rng, folder, options):
    """One query from the command line, start-up included."""
    programme = create_demo(folder / "demo", int(rng.integers(1000)))
    programme.run()
    query = "SELECT count(*) FROM predictions WHERE gebv > 0"
    script = (
        f"import duckdb, sys; print(duckdb.connect(sys.argv[1], read_only=True).execute({query!r}).fetchall()[0][0])"
    )
    ours, answer = timed(lambda: call(sys.executable, "-m", "gsplatform", "-C", programme.folder, "sql", query), 5)
    theirs, expected = timed(lambda: call(sys.executable, "-c", script, programme.folder / "warehouse.duckdb"), 5)
    assert answer.split()[-1] == expected.strip()
    return "the demo", ours, "a bare DuckDB script", theirs


JOBS = {job.__name__: job for job in (gene_bank, kinship, kinship_with_gaps, vcf, gblup, trials, sql)}


SCRIPTS = ["association", "bayes", "multi_trait", "validation", "planning", "reading", "programme"]
"""These time and print for themselves."""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join([*JOBS, *SCRIPTS]))
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--rice", type=Path, help="time the trials of the LSU rice data, not simulated ones")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    options = parser.parse_args()
    print(f"seed {options.seed}")
    for name in options.jobs or [*JOBS, *([] if options.small else SCRIPTS)]:
        if name in SCRIPTS:
            subprocess.run([sys.executable, HERE / f"{name}.py"], check=True)
            continue
        with tempfile.TemporaryDirectory() as folder:
            size, ours, peer, theirs = JOBS[name](np.random.default_rng(options.seed), Path(folder), options)
        print(
            f"{name:18} {size:24} {ours:7.2f} s   {peer} {theirs:.2f} s   {theirs / ours:.2f} times as fast", flush=True
        )


if __name__ == "__main__":
    main()
