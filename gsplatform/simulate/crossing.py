"""Recurrent genomic selection under different rules for choosing crosses."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from gsplatform.arrays import AnyArray
from gsplatform.markers.genotypes import Genotypes, marker_panel
from gsplatform.models.fitting import fit
from gsplatform.models.protocol import Model
from gsplatform.selection.crosses import score_crosses
from gsplatform.selection.mating import plan_crosses
from gsplatform.simulate.genome import Genome

LINES, CROSSES, CYCLES_IN_TRAINING = 100, 10, 3
MARKERS, CAUSAL_LOCI, CHROMOSOMES = 300, 100, 7
Rule = Callable[[Genotypes, Model, pd.DataFrame], list[tuple[str, str]]]
"""From a cycle's lines, the model and the map to the pairs that are crossed."""


def best_lines(count: int) -> Rule:
    """Cross the lines with the best predictions, the first with the second and so on, round a ring."""

    def rule(genotypes: Genotypes, model: Model, _: pd.DataFrame) -> list[tuple[str, str]]:
        best, step = model.values(genotypes).nlargest(count, "gebv")["line"].tolist(), count // CROSSES
        return [(best[at], best[(at + 1) % count]) for at in range(0, count, step)]

    return rule


def crossing_plan(genotypes: Genotypes, model: Model, marker_map: pd.DataFrame) -> list[tuple[str, str]]:
    """Plan by optimal contributions, with every default."""
    scored = score_crosses(genotypes, model, better="higher", marker_map=marker_map)
    made = plan_crosses(genotypes, scored, CROSSES).crosses
    return list(zip(made["parent1"], made["parent2"], strict=True))


def breed(rule: Rule, *, cycles: int = 10, seed: int = 1) -> pd.DataFrame:
    """Return the true mean and variance of each cycle's doubled haploids, the founders' being 0 and 1.

    Every line has one record, with the error variance that gives the founders a heritability of a half.
    """
    rng = np.random.default_rng(seed)
    genome = Genome.random(rng, MARKERS + CAUSAL_LOCI, CHROMOSOMES)
    causal, plants = rng.permutation(MARKERS + CAUSAL_LOCI) < CAUSAL_LOCI, genome.founders(rng, LINES)
    effects = rng.standard_normal(len(causal)) * causal
    base, panel = plants[:, 0] @ effects, marker_panel([f"M{number}" for number in range(MARKERS)])
    places = {"chromosome": genome.chromosomes[~causal].astype(str), "centimorgans": genome.centimorgans[~causal]}
    marker_map, history = pd.DataFrame({"marker": panel.index, **places}), []
    trials: list[tuple[AnyArray, pd.Series]] = []
    for cycle in range(cycles + 1):
        truth = (plants[:, 0] @ effects - base.mean()) / base.std()
        history.append({"cycle": cycle, "gain": truth.mean(), "variance": truth.var()})
        if cycle == cycles:
            break
        names = pd.Index([f"C{cycle}-{number:03}" for number in range(LINES)], name="line")
        lines = Genotypes(names, panel, 2 * plants[:, 0, ~causal])
        trials = [*trials, (lines.calls, pd.Series(truth + rng.standard_normal(LINES), names))][-CYCLES_IN_TRAINING:]
        values = pd.concat([each for _, each in trials])
        training = replace(lines, lines=values.index, calls=np.vstack([each for each, _ in trials]))
        pairs = rule(lines, fit(training, values, model="gblup"), marker_map)
        hybrids = plants[[names.get_indexer(pair) for pair in pairs], 0]
        gametes = genome.gametes(rng, np.repeat(hybrids, LINES // CROSSES, axis=0))
        plants = np.stack([gametes, gametes], axis=1)
    return pd.DataFrame(history)
