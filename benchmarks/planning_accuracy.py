"""Each design against 50 random sets of its size, on real data. Usage: python planning_accuracy.py FOLDER...

A folder has task.json, genotypes.csv.gz, and phenotypes.csv with folds or trials.csv.gz with cycles. The targets are
a fold, or a cycle's new lines; the candidates are the other folds, or the earlier lines. A quarter of the candidates
are chosen, plain GBLUP is trained on them, and its predictions are correlated with the targets' values.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage

import gsplatform as gs
from gsplatform.mixed.ridge import fit_ridge
from gsplatform.mixed.whitening import whiten
from gsplatform.selection.training_sets import choose_training_set

RANDOM_SETS, SHARE, MOST_FOLDS, RESAMPLES = 50, 0.25, 5, 400
PLAIN = ["cdmean", "pevmean", "gmean", "stratified", "family"]
SECOND_ROUND = ["cdmean", "exploit", "explore", "validation"]


def splits(folder: Path, task: dict) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Yield the candidates' and the targets' values: means of deviations from trial means, less gross errors."""
    if task["kind"] == "folds":
        table = pd.read_csv(folder / "phenotypes.csv", dtype={"line": str}).set_index("line")
        for fold in sorted(table["fold"].unique())[:MOST_FOLDS]:
            yield table.loc[table["fold"] != fold, task["traits"]], table.loc[table["fold"] == fold, task["traits"]]
        return
    plots = pd.read_csv(folder / "trials.csv.gz", dtype={"line": str})
    values, trials = plots[task["traits"]], [plots["cycle"], plots["trial"]]
    distance = (values - values.groupby(trials).transform("median")).abs()
    values = values.where(distance <= 9 * distance.groupby(trials).transform("median"))
    for cycle in task["cycles"]:
        past = plots["cycle"] < cycle
        new = (plots["cycle"] == cycle) & ~plots["line"].isin(plots["line"][past])
        centred = (values[rows] - values[rows].groupby(trials).transform("mean") for rows in (past, new))
        yield tuple(each.groupby(plots["line"]).mean() for each in centred)


def predict(kinship: pd.DataFrame, values: pd.Series, targets: pd.Index) -> np.ndarray:
    """GBLUP with REML, on a kinship that all the sets share."""
    trained, aimed_at, count = *(kinship.index.get_indexer(each) for each in (values.index, targets)), len(values)
    unknown = {"information": np.zeros((1, 1)), "scores": np.zeros(1)}
    problem = whiten(values.to_numpy() - values.mean(), np.ones(count), np.ones((count, 1)), **unknown)
    apply, matrix = problem.whitening.apply, kinship.to_numpy()
    gram = apply(apply(matrix[np.ix_(trained, trained)]).T)
    solution = fit_ridge(problem, gram, problem.response, in_lines=True).solution
    return matrix[np.ix_(aimed_at, trained)] @ problem.whitening.apply_transposed(solution)


def correlations(predicted: np.ndarray, observed: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """One for each row of weights on the lines; zero if the predictions do not vary."""
    weights = weights / weights.sum(axis=1, keepdims=True)
    x, y = (each - (weights @ each)[:, None] for each in (predicted, observed))
    return (weights * x * y).sum(1) / np.sqrt((weights * x * x).sum(1) * (weights * y * y).sum(1) + 1e-300)


def designs(genotypes: gs.Genotypes, kinship: pd.DataFrame, known: pd.DataFrame, targets: pd.Index, seed: int) -> dict:
    """Return sets by trait. In a second round, half the budget has been spent at random and gives predictions."""
    rng, lines, size = np.random.default_rng(seed), known.index, round(SHARE * len(known))
    # The sets have no pedigrees, so groups of about ten close relatives stand in for families.
    tree = linkage(kinship.loc[lines, lines].to_numpy(), "ward")
    asked = {"candidates": lines, "targets": targets, "seed": seed}
    families = pd.Series(fcluster(tree, len(lines) // 10, "maxclust"), lines)
    sets = {
        ("first", each): choose_training_set(genotypes, size, method=each, families=families, **asked) for each in PLAIN
    }
    grown = list(rng.permutation(lines)[: size // 2])
    rest, asked = lines.difference(grown), asked | {"tested": grown}
    for number in range(RANDOM_SETS):
        sets["first", number] = list(rng.permutation(lines)[:size])
        sets["second", number] = grown + list(rng.permutation(rest)[: size - len(grown)])
    sets["second", "cdmean"] = grown + choose_training_set(genotypes, size - len(grown), **asked)
    by_trait = {}
    for trait, values in known.items():
        if values[grown].count() >= 10:
            given = gs.fit(genotypes, values[grown].dropna(), model="gblup").predict(genotypes.select(rest))
            by_trait[trait] = sets | {
                ("second", each): grown
                + choose_training_set(genotypes, size - len(grown), method=each, predictions=given, **asked)
                for each in SECOND_ROUND[1:]
            }
    return by_trait


def measure(folder: Path) -> Iterator[dict]:
    task = json.loads((folder / "task.json").read_text())
    genotypes = gs.filter_markers(gs.read_genotypes(folder / "genotypes.csv.gz", ploidy=task["ploidy"]))
    kinship, scores = gs.kinship(genotypes), []
    weights = np.random.default_rng(0).exponential(size=(1 + RESAMPLES, len(kinship)))
    weights[0] = 1
    for seed, parts in enumerate(splits(folder, task)):
        known, wanted = (each[each.index.isin(genotypes.lines)].dropna(how="all") for each in parts)
        for trait, sets in designs(genotypes, kinship, known, wanted.index, seed).items():
            if len(observed := wanted[trait].dropna()) >= 15:
                own = weights[:, kinship.index.get_indexer(observed.index)]
                predicted = (predict(kinship, known[trait][each].dropna(), observed.index) for each in sets.values())
                scores.append([correlations(each, observed.to_numpy(), own) for each in predicted])
    means = dict(zip(sets, np.mean(scores, axis=0), strict=True))
    for stage, methods in (("first", PLAIN), ("second", SECOND_ROUND)):
        random = np.array([means[stage, number] for number in range(RANDOM_SETS)])
        for method in methods:
            lead = means[stage, method] - random.mean(axis=0)
            found = {"ability": means[stage, method][0], "random": random[:, 0].mean(), "lead": lead[0]}
            found |= dict(zip(["low", "high"], np.percentile(lead[1:], [2.5, 97.5]), strict=True))
            beaten = int((random[:, 0] < found["ability"]).sum())
            yield {"set": folder.name, "round": stage, "method": method, **found, "beats": beaten}


if __name__ == "__main__":
    rows = [row for folder in sys.argv[1:] for row in measure(Path(folder))]
    print(pd.DataFrame(rows).round(3).to_csv(index=False))
