"""The mean, variance and usefulness of crosses."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Self

import numpy as np
import pandas as pd

from gsplatform.arrays import FloatArray, IntArray
from gsplatform.errors import InputError, some_of
from gsplatform.markers.genotypes import Genotypes, as_dosages
from gsplatform.markers.linkage import marker_places
from gsplatform.markers.quality import call_statistics
from gsplatform.markers.recipe import MarkerRecipe
from gsplatform.markers.sampling import sample_of
from gsplatform.models.protocol import Model
from gsplatform.selection.alleles import carries
from gsplatform.selection.index import SIGNS
from gsplatform.selection.progeny import PROGENY, Linkage, covariances, shares
from gsplatform.selection.training_sets import named

KINDS = ("two-way", "three-way", "backcross")
PARENTS = ["parent1", "parent2", "parent3"]
MOST_PARENTS = 2000
MOST_CROSSES = 2_000_000
Cross = Sequence[str]


@dataclass(frozen=True, eq=False)
class Inheritance:
    """What parents pass on, for some traits."""

    values: pd.DataFrame
    """gebv_additive, lines by traits."""
    effects: pd.DataFrame
    """Markers by traits, in the traits' units, for the alleles that the genotypes count."""

    @classmethod
    def of(cls, genotypes: Genotypes, models: Mapping[str, Model]) -> Self:
        """On a transformed scale, effects are brought back by its slope at the lines' mean."""
        values, effects = {}, {}
        for trait, model in models.items():
            values[trait] = model.values(genotypes).set_index("line")["gebv_additive"]
            level = model.scale.forward(model.scale.back(np.array([model.mean])) + values[trait].mean())
            effects[trait] = model.marker_effects * _signs(model.recipe, genotypes) * model.scale.slope(level)[0]
        return cls(pd.DataFrame(values), pd.DataFrame(effects).reindex(genotypes.markers).dropna(how="all").fillna(0))


def _signs(recipe: MarkerRecipe, genotypes: Genotypes) -> FloatArray:
    """Find which markers the recipe turns round, from how it aligns a line with every counted allele."""
    full = np.full((1, len(genotypes.markers)), genotypes.ploidy, np.int8)
    calls = next(recipe.align(Genotypes(pd.Index(["all"]), genotypes.panel, full, genotypes.ploidy), impute=False))[1]
    return np.select([calls[0] == genotypes.ploidy, calls[0] == 0], [1.0, -1.0])


def intensity(fraction: float) -> float:
    """Return the mean of the best part of a standard normal distribution."""
    if not 0 < fraction < 1:
        raise InputError(f"The selected share of progeny must lie between 0 and 1, as 0.1 does. It is {fraction:g}.")
    return NormalDist().pdf(NormalDist().inv_cdf(fraction)) / fraction


def all_crosses(parents: int, kind: str) -> IntArray:
    """Return the parents' positions in every cross of a kind. A backcross is A/B//A."""
    if kind not in KINDS:
        raise InputError(f"There is no kind of cross called {kind}. Choose from: {', '.join(KINDS)}.")
    count = parents * (parents - 1) // 2 * {"two-way": 1, "backcross": 2, "three-way": parents - 2}[kind]
    if not 0 < count <= MOST_CROSSES:
        raise InputError(
            f"{parents:,} parents make {count:,} {kind} crosses. From 1 to {MOST_CROSSES:,} can be scored."
        )
    a, b = np.triu_indices(parents, 1)
    if kind == "two-way":
        return np.column_stack([a, b, np.full(len(a), -1)])
    if kind == "backcross":
        return np.column_stack([np.r_[a, b], np.r_[b, a], np.r_[a, b]])
    a, b, c = np.repeat(a, parents), np.repeat(b, parents), np.tile(np.arange(parents), len(a))
    return np.column_stack([a, b, c])[(c != a) & (c != b)]


def listed_crosses(lines: pd.Index, crosses: Iterable[Cross]) -> IntArray:
    """Return the parents' positions in some crosses, once each whichever way round the first two stand."""
    rows: dict[object, list[int]] = {}
    for cross in crosses:
        if isinstance(cross, str) or len(cross) not in (2, 3) or cross[0] == cross[1]:
            written = cross if isinstance(cross, str) else " / ".join(map(str, cross))
            raise InputError(f"{written} is no cross. Give two different parents, and a third to cross their F1 with.")
        rows.setdefault((frozenset(cross[:2]), *cross[2:]), [lines.get_loc(str(each)) for each in cross])
    return np.array([[*row, -1][:3] for row in rows.values()], np.intp).reshape(-1, 3)


def permitted(
    genotypes: Genotypes, crosses: IntArray, alleles: Mapping[str, str], forbidden: Iterable[Cross]
) -> IntArray:
    """Keep the crosses in which some parent carries each allele, and no two parents are a forbidden pair."""
    kept, barred = np.ones(len(crosses), bool), np.zeros((len(genotypes.lines) + 1,) * 2, bool)
    for marker, wanted in alleles.items():
        carriers = carries(genotypes, marker, wanted).reindex(genotypes.lines).eq(1).to_numpy()
        if not carriers.any():
            raise InputError(
                f"None of the {len(carriers):,} parents has {marker}={wanted}. Take a carrier as a parent."
            )
        kept &= np.append(carriers, False)[crosses].any(axis=1)
    for pair in forbidden:
        if isinstance(pair, str) or len(pair) != 2:
            raise InputError(f"{pair!r} is no pair. A forbidden pair has two parents.")
        one, other = genotypes.lines.get_indexer([str(each) for each in pair])
        barred[one, other] = barred[other, one] = min(one, other) >= 0
    kept &= ~barred[crosses, np.roll(crosses, 1, axis=1)].any(axis=1)
    if not kept.any():
        raise InputError("No cross has the required alleles and is not forbidden. Take more parents, or ask for less.")
    return crosses[kept]


@dataclass(frozen=True, eq=False)
class ScoredCrosses:
    """Crosses, the most useful first."""

    crosses: pd.DataFrame
    """parent1, parent2, parent3, cross_kind, progeny_mean, progeny_variance, usefulness and merit"""
    responses: pd.DataFrame
    """Each cross and trait: trait, progeny_mean, and selected_progeny_mean. It has the index of `crosses`."""
    assumed: list[str]


def score(
    genotypes: Genotypes,
    models: Mapping[str, Model],
    coefficients: Mapping[str, float],
    *,
    parents: Iterable[str] | None = None,
    crosses: Iterable[Cross] | None = None,
    kind: str = "two-way",
    progeny: str | None = None,
    fraction: float = 0.1,
    alleles: Mapping[str, str] | None = None,
    forbidden: Iterable[Cross] = (),
    marker_map: pd.DataFrame | None = None,
    as_trait: bool = False,
) -> ScoredCrosses:
    """Score crosses on an index in which higher is better. See `score_crosses` for the keywords.

    With `as_trait` the index is one trait, whose means are shown in its own direction.
    """
    listed, forbidden, selection = None if crosses is None else list(crosses), list(forbidden), intensity(fraction)
    given = [name for cross in listed if not isinstance(cross, str) for name in cross] if listed else parents
    lines = named(genotypes, genotypes.lines if given is None else given, "parents")
    named(genotypes, [name for pair in forbidden if not isinstance(pair, str) for name in pair], "forbidden parents")
    if len(lines) > MOST_PARENTS:
        raise InputError(f"There are {len(lines):,} parents, and at most {MOST_PARENTS:,} can be scored. Name fewer.")
    everyone, genotypes = genotypes, genotypes.select(lines)
    rows = all_crosses(len(lines), kind) if listed is None else listed_crosses(lines, listed)
    rows = permitted(genotypes, rows, alleles or {}, forbidden)
    progeny = _progeny(progeny, genotypes.ploidy, rows)
    passed_on = Inheritance.of(genotypes, models)
    weights = pd.Series(coefficients).reindex(list(models), fill_value=0.0).to_numpy(float)
    values, effects = (np.column_stack([each @ weights, each]) for each in (passed_on.values, passed_on.effects))
    typed = genotypes.select(markers=passed_on.effects.index)
    linkage = Linkage.of(marker_places(typed.panel, marker_map))
    # Haploid calls stand for inbred diploids.
    doubling = 2 if typed.ploidy == 1 else 1
    dosages = _filled(typed, everyone) * doubling
    shared = covariances(dosages, effects / doubling, rows, linkage, progeny, typed.ploidy * doubling)
    means, variance = np.einsum("cp,cpt->ct", shares(rows), values[rows]), np.maximum(shared[:, 0], 0)
    selected = means + selection * shared / np.sqrt(np.where(variance > 0, variance, np.inf))[:, None]
    order = np.argsort(-(selected[:, 0] / (np.abs(selected[:, 0]).max() or 1)).round(9), kind="stable")
    rows, means, selected = rows[order], means[order], selected[order]
    table = pd.DataFrame({name: lines.array.take(rows[:, at], allow_fill=True) for at, name in enumerate(PARENTS)})
    kinds = (rows[:, 2] >= 0).astype(int) + (rows[:, :2] == rows[:, 2:]).any(axis=1)
    sign = weights.sum() if as_trait else 1.0
    table = table.assign(
        cross_kind=pd.array(KINDS, dtype="str").take(kinds),
        progeny_mean=sign * means[:, 0],
        progeny_variance=variance[order],
        usefulness=sign * selected[:, 0],
        merit=selected[:, 0],
    )
    responses = [
        pd.DataFrame({"trait": trait, "progeny_mean": means[:, at], "selected_progeny_mean": selected[:, at]})
        for at, trait in enumerate(models, 1)
    ]
    unphased = ["Phase is unknown, so the parents' markers are taken to segregate independently in the F1."]
    return ScoredCrosses(table, pd.concat(responses), unphased if progeny == "f1" else linkage.assumed)


def _progeny(progeny: str | None, ploidy: int, crosses: IntArray) -> str:
    progeny = (progeny or ("dh" if ploidy <= 2 else "f1")).lower()
    if progeny not in PROGENY:
        raise InputError(f"There is no progeny called {progeny}. Choose from: {', '.join(PROGENY)}.")
    if progeny != "f1" and ploidy > 2:
        raise InputError(f"Inbred progeny are scored for diploids only. At ploidy {ploidy}, the progeny are f1.")
    if progeny == "f1" and (crosses[:, 2] >= 0).any():
        raise InputError("F1 progeny are scored for two-way crosses only.")
    return progeny


def _filled(parents: Genotypes, everyone: Genotypes) -> FloatArray:
    """Return dosages, with a missing call at the mean of all lines."""
    dosages = as_dosages(parents.calls, np.float64)
    if len(gaps := np.flatnonzero(np.isnan(dosages).any(axis=0))):
        means = np.zeros(dosages.shape[1])
        means[gaps] = call_statistics(sample_of(everyone, everyone.lines), "markers")["mean"][parents.markers[gaps]]
        np.copyto(dosages, means, where=np.isnan(dosages))
    return dosages


def score_crosses(
    genotypes: Genotypes,
    models: Model | Mapping[str, Model],
    *,
    better: str | None = None,
    weights: Mapping[str, float] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Return crosses with the mean, variance and usefulness of their progeny, the best first.

    Give one model and say whether higher or lower is `better`; or give models by trait, with signed `weights` per unit
    of each, and get each trait's mean in the selected progeny too. `merit` is usefulness, signed so that more is good.

    All crosses of a `kind` among `parents` are scored, or else the `crosses` listed as (A, B) or (A, B, C) for A/B//C.
    `progeny` is dh, ril or f1, of which the best `fraction` will be kept. `alleles` maps markers to what some parent
    must carry, and `forbidden` lists pairs. `marker_map` has marker, chromosome and centimorgans or position.
    """
    if isinstance(models, Model):
        if better not in SIGNS:
            raise InputError('Say which way the trait is better, with better="higher" or better="lower".')
        scored = score(genotypes, {"trait": models}, {"trait": SIGNS[better]}, as_trait=True, **options)
    elif better or not weights or not any(weights.values()) or set(weights) - set(models):
        raise InputError(f"Give weights for some of {some_of(models)}, with a minus sign where lower is better.")
    else:
        scored = score(genotypes, models, weights, **options)
        for trait, rows in scored.responses.groupby("trait", sort=False):
            scored.crosses[f"selected {trait}"] = rows["selected_progeny_mean"]
    for sentence in scored.assumed:
        warnings.warn(sentence, stacklevel=2)
    return scored.crosses
