"""How the population is moving: its structure, LD, distance from the training set and genetic trend, by cohort."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from natsort import natsorted

from gsplatform.arrays import single_threaded
from gsplatform.markers.cohorts import Cohorts
from gsplatform.markers.genotypes import Genotypes
from gsplatform.markers.linkage import marker_places
from gsplatform.markers.parentage import parent_shares
from gsplatform.markers.structure import Structure
from gsplatform.steps.checking import run_suite
from gsplatform.steps.in_use import model_in_use
from gsplatform.steps.population_inputs import BACKGROUND, background
from gsplatform.steps.work import Recipe, Step, Work
from gsplatform.store.digests import frame_digest
from gsplatform.store.versions import Check, Output, Version

UNTESTED, POOLED = "untested", "other cohorts"
MOST_COHORTS = 40
ASSOCIATED_SHARE = 0.05
FEWEST_CANDIDATES = 20
"""Fewer give figures too noisy to warn on."""
LIMITS = {"most_fst": 0.15, "least_persistence": 0.7, "most_unseen": 0.25}


@dataclass(frozen=True)
class _Trait:
    model: Version
    predictions: Version
    reliability: Version


def _recipe(work: Work, _: str) -> Recipe | None:
    genotypes = work.find("genotypes")
    if genotypes is None or not len(names := pd.Index(genotypes.table("lines")["line"])):
        return None
    stored = {name: work.intake.version.table(name) for name in BACKGROUND}
    known = background(stored, names, genotypes.table("panel")["marker"] if len(stored["map"]) else ())
    traits = {
        trait: _Trait(model.version, work.get("predictions", trait), reliability)
        for trait in work.intake.traits_until(work.cycle)
        if (model := model_in_use(work, trait)) and (reliability := work.find("reliability", trait))
    }
    lines = _lines(work, names, known["line_facts"], traits)
    inputs = [genotypes, *(version for each in traits.values() for version in vars(each).values())]
    described = [lines.astype({"cohort": "str"}).reset_index(), known["map"], known["pedigree"]]
    return Recipe(
        lambda: _compute(genotypes.genotypes(), lines, known, traits),
        values=[list(traits), list(lines["cohort"].cat.categories), *map(frame_digest, described)]
        + [each.digest for each in inputs],
        inputs=inputs,
    )


def _lines(work: Work, names: pd.Index, facts: pd.DataFrame, traits: Mapping[str, _Trait]) -> pd.DataFrame:
    """Say of each line what was known by this cycle. The year of a later first trial is not."""
    cycles = list(work.intake.cycles)
    numbers = {cycle: at for at, cycle in enumerate(cycles[: cycles.index(work.cycle) + 1])}
    records = work.intake.records
    trials = records.loc[records["record"].notna(), ["line", "cycle"]].drop_duplicates()
    first = trials["cycle"].map(numbers).groupby(trials["line"]).min().reindex(names).astype("float64")
    stated = facts.set_index("line").reindex(names)
    cohort = stated["cohort"].fillna(first.map(dict(enumerate(cycles))).astype("str")).fillna(UNTESTED)
    if len(sizes := cohort.value_counts().sort_index()) > MOST_COHORTS:
        cohort = cohort.where(cohort.isin(sizes.nlargest(MOST_COHORTS - 1).index), POOLED)
    entered = first.fillna(np.inf).groupby(cohort).min()
    entered[entered.index.str.fullmatch("(?i)founders?|parents?")] = -1
    order = sorted(natsorted(entered.index), key=lambda name: (name == UNTESTED, entered[name]))
    trained = names.isin({line for each in traits.values() for line in each.model.table("training")["line"]})
    return pd.DataFrame(
        {
            "cohort": pd.Categorical(cohort, order, ordered=True),
            "in_training": trained,
            "is_candidate": first.isna() & stated["active"].ne(False) & ~trained,
        },
        names,
    )


@single_threaded
def _compute(
    genotypes: Genotypes, lines: pd.DataFrame, known: Mapping[str, pd.DataFrame], traits: Mapping[str, _Trait]
) -> Output:
    cohorts = Cohorts(genotypes, lines, marker_places(genotypes.panel, known["map"]))
    labels, structure = lines["cohort"].astype("str"), Structure.learn(genotypes)
    placed = structure.place(genotypes).reindex(columns=["cluster", "pc1", "pc2", "pc3", "pc4"])
    parents = parent_shares(known["pedigree"], labels, lines.index)
    parents["in_training"] = parents["parent"].isin(lines.index[lines["in_training"]])
    trained_share = (parents["contribution"] * parents["in_training"]).groupby(parents["cohort"]).sum()
    summary, explained = cohorts.summary(), structure.variance_explained
    tree, kinship = cohorts.tree()
    tables = {
        "cohorts": summary.assign(parental_contribution=trained_share.reindex(summary["cohort"]).to_numpy(float)),
        "cohort_pairs": cohorts.pairs(),
        "drift": cohorts.drift(),
        "population_lines": placed.assign(cohort=labels, in_training=lines["in_training"]).reset_index(),
        "principal_components": pd.DataFrame({"pc": np.arange(len(explained)) + 1, "variance_explained": explained}),
        "tree": tree,
        "tree_kinship": kinship,
        "ld_decay": cohorts.decay(),
        "parent_contributions": parents,
    }
    if traits:
        trends = [_trend(cohorts, labels, each).assign(of_trait=trait) for trait, each in traits.items()]
        tables["trends"] = pd.concat(trends, ignore_index=True)
    return Output({name: table for name, table in tables.items() if len(table)}, checks=_warnings(tables["drift"]))


def _trend(cohorts: Cohorts, labels: pd.Series, trait: _Trait) -> pd.DataFrame:
    values = trait.predictions.table("predictions").merge(trait.reliability.table("reliability"), on="line")
    means = {name: (name, "mean") for name in ("gebv", "predicted", "reliability")}
    table = values.groupby(values["line"].map(labels).rename("cohort")).agg(
        n_lines=("line", "size"), gebv_variance=("gebv", "var"), **means
    )
    markers = trait.model.table("markers").query("excluded_reason.isna()").set_index("marker")
    evidence = markers["effect"].abs().round(12)
    names, ploidy = cohorts.genotypes.markers, cohorts.genotypes.ploidy
    associated = names.isin(evidence[evidence > 0].nlargest(int(np.ceil(ASSOCIATED_SHARE * len(markers)))).index)
    scales = (markers["centre"] * (1 - markers["centre"] / ploidy)).reindex(names).fillna(0).to_numpy()
    for name in table.index:
        counts = cohorts.counts[name]
        used = (scales > 0) & (counts.sums[0] > 1)
        variation = (counts.variance[used] * counts.sums[0, used] / (counts.sums[0, used] - 1)).sum()
        table.loc[name, "genetic_variance"] = variation / scales[used].sum() if used.any() else np.nan
        table.loc[name, "associated_fixed_share"] = counts.fixed_share(associated)
    table["genetic_variance"] *= trait.model.table("models")["genetic_variance"].iloc[0]
    return table.reset_index()


def _warnings(drift: pd.DataFrame) -> list[Check]:
    if drift.empty or (enough := drift[drift["n_untested"] >= FEWEST_CANDIDATES]).empty:
        return []
    return run_suite("population", enough.set_index("cohort " + enough["cohort"]), **LIMITS)


STEP = Step("population", "3", "cycle", _recipe)
