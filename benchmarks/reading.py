"""Time the readers, LD-kNNi and a run's genotype steps, each in a process of its own, with its peak memory.

Usage: python benchmarks/reading.py [JOB...] [--small]
Needs Linux or macOS, and plink2 on the PATH to write the VCFs. Times from Python leave out imports and compiling.
"""

import argparse
import multiprocessing
import os
import secrets
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import xlsxwriter
from bed_reader import to_bed
from run import call, random_calls

import gsplatform as gs
from gsplatform.markers.genotypes import MISSING, marker_panel

SIZES = {
    "plink": (3056, 435_713),
    "vcf": (1000, 100_000),
    "vcf_gz": (1000, 100_000),
    "csv": (2000, 50_000),
    "hapmap": (2000, 50_000),
    "excel": (500, 5000),
    "trials": (20_000, 10),
    "ld_knni": (354, 72_634),
    "programme": (12_000, 50_000),
}
"""Lines by markers, or by plots of each line."""
TESTED_LINES = 200


def names(prefix, count):
    return [f"{prefix}{number:06}" for number in range(count)]


def write_plink(folder, calls, first=0):
    lines, markers = calls.shape
    known = {"iid": names("L", first + lines)[first:], "sid": names("M", markers), "chromosome": ["1"] * markers}
    to_bed(folder / f"{first}.bed", calls, known | {"allele_1": ["G"] * markers, "allele_2": ["A"] * markers})
    return folder / f"{first}.bed"


def write_vcf(folder, calls, *zipped):
    call("plink2", "--bfile", write_plink(folder, calls).with_suffix(""), "--export", "vcf", "id-paste=iid", *zipped,
         "--out", folder / "calls")  # fmt: skip
    return folder / ("calls.vcf.gz" if zipped else "calls.vcf")


def write_text(path, header, heads, calls, cells):
    cells = np.array(cells, "S3")
    with path.open("wb") as file:
        file.write(header.encode() + b"\n")
        for head, row in zip(heads, calls, strict=True):
            file.write(head.encode() + cells[np.maximum(row, -1)].tobytes().replace(b"\0", b"") + b"\n")
    return path


def write_csv(folder, calls):
    header = ",".join(["line", *names("M", calls.shape[1])])
    return write_text(folder / "calls.csv", header, names("L", len(calls)), calls, [",0", ",1", ",2", ",NA"])


def write_hapmap(folder, calls):
    header = "\t".join(["rs#", "alleles", "chrom", "pos", *names("L", len(calls))])
    heads = [f"{name}\tA/G\t1\t{at}" for at, name in enumerate(names("M", calls.shape[1]))]
    return write_text(folder / "calls.hmp.txt", header, heads, calls.T, ["\tAA", "\tAG", "\tGG", "\tNN"])


def write_excel(folder, calls):
    with xlsxwriter.Workbook(folder / "calls.xlsx", {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["line", *names("M", calls.shape[1])])
        for at, (name, row) in enumerate(zip(names("L", len(calls)), calls.tolist(), strict=True), 1):
            sheet.write_row(at, 0, [name, *(None if dosage == MISSING else dosage for dosage in row)])
    return folder / "calls.xlsx"


def write_trials(rng, path, genetic, plots):
    """Trials of 100 lines in two replicates."""
    line, plot = np.divmod(np.arange(len(genetic) * plots), plots)
    frame = {"year": 2025, "trial": [f"T{a}_{b}" for a, b in zip(line // 100, plot // 2, strict=True)]}
    frame |= {"line": np.array(names("L", len(genetic)))[line], "rep": plot % 2 + 1}
    pd.DataFrame(frame | {"yield": (50 + genetic[line] + rng.normal(size=len(line))).round(2)}).to_csv(
        path, index=False
    )
    return path


WRITERS = {"plink": write_plink, "vcf": write_vcf, "csv": write_csv, "hapmap": write_hapmap, "excel": write_excel}
WRITERS["vcf_gz"] = lambda folder, calls: write_vcf(folder, calls, "bgz")


def prepare(job, seed, folder, lines, markers):
    """Write a job's files, and return the one to read."""
    rng = np.random.default_rng(seed)
    if job == "trials":
        return write_trials(rng, folder / "plots.csv", rng.normal(size=lines), markers)
    if job == "ld_knni":
        founders = random_calls(rng, 8, markers)
        stretches = np.repeat(rng.integers(8, size=(lines, markers // 200 + 1)), 200, axis=1)[:, :markers]
        np.save(folder / "truth.npy", founders[stretches, np.arange(markers)])
        return folder / "truth.npy"
    calls = random_calls(rng, lines, markers, 0.01)
    np.save(folder / "truth.npy", calls[-10:])
    if job != "programme":
        return WRITERS[job](folder, calls)
    genetic = calls[:TESTED_LINES, :200].clip(0) @ rng.normal(size=200)
    trials = write_trials(rng, folder / "plots.csv", genetic / genetic.std(), 4)
    # Two batches, which share ten lines.
    files = [write_plink(folder, calls[: lines // 6 + 10]), write_plink(folder, calls[lines // 6 :], lines // 6)]
    gs.Programme.init(folder / "programme", trials=trials, genotypes=files, model="gblup")
    return files[0]


def measure(job, path):
    """Do a job from Python, check its result, and print its wall and CPU times."""
    if job == "trials":
        from gsplatform.inputs.phenotypes import read_phenotypes
        from gsplatform.inputs.settings import Settings
        from gsplatform.inputs.text import Source

        settings = Settings.model_validate({"traits": {"yield": {}}})
        work = lambda: read_phenotypes([Source.at(path)], settings, lambda names: names, [])[0]  # noqa: E731
        is_right = lambda records: len(records) == len(pd.read_csv(path))  # noqa: E731
    elif job == "ld_knni":
        truth = np.load(path)
        calls = np.where(np.random.default_rng(0).random(truth.shape, np.float32) < 0.2, np.int8(MISSING), truth)
        gapped = gs.Genotypes(pd.Index(names("L", len(calls))), marker_panel(names("M", calls.shape[1])), calls)
        gs.impute(gapped.take(columns=np.arange(50)))
        work = lambda: gs.impute(gapped)  # noqa: E731
        is_right = lambda filled: (filled.calls != truth).mean() < 0.02  # noqa: E731
    else:
        if job.startswith("vcf"):
            gs.read_genotypes(path)
        work = lambda read=gs.read_genotypes: read(path)  # noqa: E731
        is_right = lambda read: np.array_equal(read.calls[-10:], np.load(path.parent / "truth.npy"))  # noqa: E731
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    print(time.perf_counter() - wall, time.process_time() - cpu)
    assert is_right(result)


def report(label, size, *words, timed_inside=False):
    """Run Python with some arguments, and print what it took."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, words)], stdout=subprocess.PIPE, text=True) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, output
    whole = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    wall, cpu = map(float, output.split()) if timed_inside else whole
    peak = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
    print(f"{label:28} {size:18} {wall:7.2f} s {cpu:7.2f} s of CPU {peak:6.2f} GB", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(SIZES))
    parser.add_argument("--small", action="store_true", help="a fifth of the lines, and of the markers")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--measure", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        measure(options.jobs[0], options.measure)
        return
    print(f"seed {options.seed}")
    for job in options.jobs or SIZES:
        lines, markers = (max(10, count // 5) if options.small else count for count in SIZES[job])
        size = f"{lines:,} x {markers:,}"
        with tempfile.TemporaryDirectory() as name:
            # A child's peak memory starts at its parent's, so the files are made elsewhere.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                path = pool.submit(prepare, job, options.seed, Path(name), lines, markers).result()
            command = ["-m", "gsplatform", "-C", Path(name, "programme")]
            if job == "programme":
                report("gsplatform run", size, *command, "run")
                report("gsplatform predict, a sixth", size, *command, "predict", path)
                continue
            report(f"{job}, from Python", size, __file__, job, "--measure", path, timed_inside=True)
            if job != "ld_knni":
                plots = write_trials(np.random.default_rng(options.seed), Path(name, "few.csv"), np.zeros(20), 2)
                given = ["--trials", path] if job == "trials" else ["--trials", plots, "--genotypes", path]
                report(f"{job}, gsplatform init", size, "-m", "gsplatform", "init", Path(name, "programme"), *given)


if __name__ == "__main__":
    main()
