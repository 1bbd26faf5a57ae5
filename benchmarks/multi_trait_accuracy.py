"""What the models of several traits and environments gain over single GBLUP, on real data, in five folds.

Usage: python benchmarks/multi_trait_accuracy.py DATA [wheat|barley|rice|blight ...]
DATA holds the folders wheat-bglr, barley-s2met, rice-inia-japonica and barley-umn-sallam.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import gsplatform as gs

FOLDS = 5


def read_calls(path, shift=0, step=1):
    return gs.Genotypes.from_frame((pd.read_csv(path, index_col=0).iloc[:, ::step] + shift).clip(0, 2))


def folds_of(lines, seed):
    return np.random.default_rng(seed).permutation(len(lines)) % FOLDS


def gebv(model, genotypes):
    return model.values(genotypes).set_index("line")["gebv"]


def by_environment(name, genotypes, records):
    if name == "gblup in each":
        return records.apply(lambda each: gebv(gs.fit(genotypes, each, model="gblup"), genotypes))
    if name == "gblup of all":
        pooled = gebv(gs.fit(genotypes, records, model="gblup"), genotypes)
        return pd.DataFrame(dict.fromkeys(records, pooled))
    table = gs.fit(genotypes, records, model=name).by_environment(genotypes)
    return table.pivot(index="line", columns="environment", values="gebv")


def environments(genotypes, records, *, grown):
    """Hide whole lines, or else leave each line in `grown` of every five environments."""
    lines = folds_of(records.index, 1)[:, None] + np.zeros(records.shape[1], int)
    cells = np.column_stack([folds_of(records.index, seed) for seed in range(records.shape[1])])
    masks = {
        "new lines": [lines == fold for fold in range(FOLDS)],
        "grown elsewhere": [(cells + fold) % FOLDS >= grown for fold in range(FOLDS)],
    }
    for case, hidden in masks.items():
        for name in ("gblup in each", "gblup of all", "multi-environment", "environment-covariates"):
            start = time.process_time()
            scores = pd.DataFrame(
                records.where(mask).corrwith(by_environment(name, genotypes, records.mask(mask))) for mask in hidden
            ).mean()
            each = scores.round(2).to_dict() if len(scores) < 6 else ""
            print(f"{case:16} {name:23} {scores.mean():.3f} {(time.process_time() - start) / FOLDS:5.1f} s", each)


def traits(genotypes, records, scored, repeats):
    """Predict each trait from all the others, and correlate with the values in `scored`."""
    rows = []
    for trait, seed, fold in ((t, s, f) for t in records for s in range(repeats) for f in range(FOLDS)):
        kept = records[folds_of(records.index, seed) != fold]
        new = genotypes.select(records.index.difference(kept.index))
        fits = {("", "gblup"): gs.fit(genotypes, kept[trait], model="gblup")}
        for case, known in (("new", kept), ("measured", records)):
            for name in ("multi-trait", "trait-covariates"):
                fits[case, name] = gs.fit(genotypes, kept[trait], model=name, secondary=known.drop(columns=trait))
        rows += [(trait, *key, gebv(model, new).corr(scored[trait])) for key, model in fits.items()]
    scores = pd.DataFrame(rows, columns=["trait", "case", "model", "r"])
    print(scores.pivot_table("r", ["case", "model"], "trait", margins=True).round(3)[:-1].to_string())


def wheat(data):
    records = pd.read_csv(data / "wheat-bglr/phenotypes.csv", index_col=0).rename(index=str)
    environments(read_calls(data / "wheat-bglr/genotypes.csv.gz"), records, grown=4)


def barley(data):
    genotypes = read_calls(data / "barley-s2met/genotypes.csv.gz", 1)
    plots = pd.read_csv(data / "barley-s2met/phenotypes.csv.gz").query("trait == 'GrainYield'")
    records = plots.pivot_table("value", "line_name", "environment").reindex(genotypes.lines)
    environments(genotypes, records.loc[:, records.count() > 100], grown=1)


def rice(data):
    """Train on 2011 and score on 2012, so that the errors of shared plots count for nothing."""
    records = pd.read_csv(data / "rice-inia-japonica/phenotypes.csv", index_col=["year", "geno_ID"])
    records = records.drop(columns="location")
    traits(read_calls(data / "rice-inia-japonica/genotypes.csv.gz", step=10), records.loc[2011], records.loc[2012], 2)


def blight(data):
    records = pd.read_csv(data / "barley-umn-sallam/phenotypes.csv", index_col=0).dropna()
    traits(read_calls(data / "barley-umn-sallam/genotypes.csv", 1), records, records, 2)


if __name__ == "__main__":
    for job in sys.argv[2:] or ["wheat", "barley", "rice", "blight"]:
        print(job)
        {"wheat": wheat, "barley": barley, "rice": rice, "blight": blight}[job](Path(sys.argv[1]))
