"""Training sets that need no search: by cluster, by family, by relationship, and by prediction and U."""

import numpy as np
import pandas as pd
from numpy.random import Generator

from gsplatform.markers.genotypes import Genotypes
from gsplatform.markers.recipe import MarkerRecipe
from gsplatform.markers.relationship import Relationship
from gsplatform.markers.sampling import sample_of

SPANNED = 0.999
"""A U that is 1 but for rounding."""
EXTREME_SHARE = 0.2
"""Of each half's lines, in each tail: Yu et al. (2020) took 50, 50 and 150."""


def in_proportion(groups: pd.Series, fixed: pd.Index, rng: Generator, *, each_once: bool) -> pd.Index:
    """Order lines so that any first few are a random sample of each group in proportion to its size.

    Shares are rounded by Sainte-Lague's rule. `fixed` lines count towards their groups' shares.
    """
    groups = groups.iloc[rng.permutation(len(groups))]
    groups = groups.iloc[np.argsort(~groups.index.isin(fixed), kind="stable")]
    by_group = groups.groupby(groups, dropna=False)
    place, size = by_group.cumcount(), by_group.transform("size")
    turn = (place + 0.5) / size - (each_once & (place == 0))
    return turn.sort_values(kind="stable").index


def by_relationship(genotypes: Genotypes, recipe: MarkerRecipe, lines: pd.Index, targets: pd.Index) -> pd.Index:
    """Order lines by mean kinship with the targets (Gmean).

    If the targets are all the lines, that is zero for each, and the lines nearest their mean come first.
    """
    aimed_at = recipe.aligned(sample_of(genotypes, targets))
    centre = Relationship(recipe, aimed_at).spread(np.full(len(aimed_at), 1 / len(aimed_at)))
    parts = [
        recipe.combine(calls, centre) if np.abs(centre).max() > 1e-9 else -recipe.self_kinship(calls)[0]
        for _, calls in recipe.align(genotypes)
    ]
    nearness = np.concatenate(parts)[genotypes.lines.get_indexer(lines)]
    return lines[np.argsort(-nearness.round(9), kind="stable")]


def trust_column(predictions: pd.DataFrame) -> str:
    """Name what splits lines in halves: U, or reliability if U is 1 for half of them or more."""
    return "u_bound" if predictions["u_bound"].median() < SPANNED else "reliability"


def upper_half(predictions: pd.DataFrame) -> pd.Series:
    """Tell which lines are in the half with the higher U or reliability."""
    return predictions[trust_column(predictions)].round(9).rank(method="first") > len(predictions) / 2


def doubly_selected(values: pd.Series, preferred: pd.Series) -> pd.Index:
    """Order the lines of the preferred half from the best prediction down, and then the others."""
    return values.index[np.lexsort((-values.round(9), ~preferred[values.index]))]


def validation_set(values: pd.Series, upper: pd.Series, size: int, rng: Generator) -> pd.Series:
    """Return the role of each line of Yu's set: the best, the worst and random others, from each half alike."""
    halves = [values[upper[values.index] == high].round(9).sort_values(kind="stable").index for high in (True, False)]
    of_upper = int(np.clip(size - size // 2, size - len(halves[1]), len(halves[0])))
    parts = []
    for ranked, count in zip(halves, (of_upper, size - of_upper), strict=True):
        tail = round(EXTREME_SHARE * count)
        middle = ranked[tail : len(ranked) - tail]
        drawn = middle[rng.permutation(len(middle))[: count - 2 * tail]]
        roles = {"best": ranked[::-1][:tail], "worst": ranked[:tail], "random": drawn}
        parts += [pd.Series(role, lines, dtype="str") for role, lines in roles.items()]
    return pd.concat(parts)
