"""Score crosses on a cycle's models, and plan which to make."""

from typing import Any

import pandas as pd

from gsplatform.analyses.analysis import Analysis
from gsplatform.analyses.design import index_of
from gsplatform.analyses.select import predicted_traits, trait_notes
from gsplatform.errors import InputError, some_of
from gsplatform.markers.genotypes import Genotypes
from gsplatform.selection.alleles import carries
from gsplatform.selection.crosses import PARENTS, score
from gsplatform.selection.index import SIGNS, Goal
from gsplatform.selection.mating import plan_crosses
from gsplatform.selection.progeny import parent_contributions
from gsplatform.selection.rules import ranks
from gsplatform.steps.in_use import model_in_use
from gsplatform.steps.work import Work
from gsplatform.store.versions import Output

AS_ASKED = ("crosses", "kind", "progeny", "fraction", "alleles")
CARRIER_SHARE = 0.1


def _parents(genotypes: Genotypes, ranked: pd.Index, count: int, alleles: dict[str, str]) -> pd.Index:
    """Take the best lines, and the best few carriers of each required allele even if they are not among them."""
    parents = ranked[:count]
    for marker, wanted in alleles.items():
        carriers = ranked[carries(genotypes, marker, wanted)[ranked].eq(1)]
        parents = parents.union(carriers[: max(2, round(CARRIER_SHARE * count))])
    return parents


def _uses(crosses: pd.DataFrame) -> pd.Series:
    """Say, by parent, which crosses it is in."""
    written = crosses["parent1"] + " / " + crosses["parent2"] + (" // " + crosses["parent3"]).fillna("")
    links = crosses[PARENTS].assign(cross=written).melt("cross", ignore_index=False).sort_index(kind="stable")
    return links.groupby("value")["cross"].agg(lambda each: f"in {some_of(each.unique())}")


def _compute(work: Work, request: dict[str, Any]) -> Output:
    goal, named = Goal.checked(**request["goal"]), pd.Index(request["candidates"], dtype="str")
    index, coefficients = index_of(work, goal, named, "gebv_additive")
    notes = trait_notes(work, goal, goal.traits)
    if len(unusable := named.difference(index.index)):
        if request["crosses"] or index.empty:
            raise InputError(f"These parents have no usable genotype: {some_of(unusable)}. Leave them out.")
        notes.append(f"Left out, for want of a usable genotype: {some_of(unusable)}.")
    index = index.loc[ranks(index["value"]).sort_values().index]
    genotypes = work.get("genotypes").genotypes()
    parents = _parents(genotypes, index.index, request["parents"] or len(index), request["alleles"])
    if len(parents) < len(index):
        notes.append(f"The parents are the best {len(parents):,} of the {len(index):,} lines. Set that with --parents.")
    scored = score(
        genotypes,
        {trait: model.load() for trait in predicted_traits(work) if (model := model_in_use(work, trait))},
        coefficients.to_dict(),
        parents=parents,
        forbidden=[pair for pair in request["forbidden"] if all(line in parents for line in pair)],
        marker_map=work.intake.version.table("map"),
        as_trait=goal.kind == "trait",
        **{name: request[name] for name in AS_ASKED},
    )
    crosses, tables = scored.crosses, {}
    kept = f"{100 * request['fraction']:.3g}%"
    rule = f"{len(crosses):,} cross{'es' * (len(crosses) > 1)} scored on {goal}, by the best {kept} of the progeny"
    made = crosses if request["crosses"] else crosses[:0]
    if request["plan"] is not None:
        limits = {name: request[name] for name in ("max_coancestry", "max_uses")}
        plan = plan_crosses(genotypes, crosses, request["plan"], population=index.index, **limits)
        made, tables["cross_frontier"] = plan.crosses, plan.frontier
        rule += (
            f"; {len(made):,} planned, with coancestry {plan.coancestry:.3g} (at most {plan.max_coancestry:.3g}) "
            f"and each parent in at most {request['max_uses']}"
        )
    tables["crosses"] = crosses.drop(columns="merit").assign(
        rank=crosses.index + 1, selected=crosses.index.isin(made.index)
    )
    tables["cross_responses"] = scored.responses.assign(rank=scored.responses.index + 1)
    tables["cross_parents"] = parent_contributions(made[PARENTS])
    outcomes = _uses(made).reindex(index.index)
    sign = SIGNS[goal.better[goal.traits[0]]] if goal.kind == "trait" else 1.0
    tables["decision_lines"] = pd.DataFrame(
        {
            "value": sign * index["value"],
            "reliability": index["reliability"],
            "rank": range(1, len(index) + 1),
            "selected": outcomes.notna(),
            "outcome": outcomes.astype("str").fillna("in no planned cross"),
        }
    ).reset_index()
    facts = {"traits": goal.traits, "rule": rule, "pool": request["pool"], "notes": notes + scored.assumed}
    return Output(tables, facts=facts)


ANALYSIS = Analysis("crosses", "3", _compute)
