"""Scan a programme's markers for association, on the records and markers that its models train on."""

from dataclasses import replace
from typing import Any

import pandas as pd

from gsplatform.analyses.analysis import Analysis
from gsplatform.errors import InputError, some_of
from gsplatform.markers.genotypes import Genotypes
from gsplatform.markers.linkage import marker_places
from gsplatform.models.association import hits, linkage_among, scan
from gsplatform.models.fitting import FEWEST_TRAINING_LINES, prepare
from gsplatform.steps.in_use import model_in_use
from gsplatform.steps.training import filter_for_training, known_pedigree, target_observations, under_policy
from gsplatform.steps.work import Work
from gsplatform.store.versions import Output

MOST_LINKED_HITS = 200


def _compute(work: Work, request: dict[str, Any]) -> Output:
    possible = [trait for trait in work.intake.traits_until(work.cycle) if model_in_use(work, trait)]
    if not possible:
        raise InputError(
            f"No trait of cycle {work.cycle} has {FEWEST_TRAINING_LINES} lines with both values and a genotype. "
            "`gsplatform names` lists the lines that have no genotype."
        )
    if unknown := [trait for trait in request["traits"] if trait not in possible]:
        raise InputError(f"Cycle {work.cycle} cannot scan {some_of(unknown)}. Choose from: {some_of(possible, 30)}.")
    genotypes = work.get("genotypes").genotypes()
    places = marker_places(genotypes.panel, work.intake.version.table("map"))
    position = places["position"] if places["position"].count() else places["centimorgans"]
    genotypes = replace(genotypes, panel=genotypes.panel.assign(chromosome=places["chromosome"], position=position))
    scans = [_scan(work, genotypes, trait, request) for trait in request["traits"] or possible]
    return Output({name: pd.concat([each[name] for each in scans], ignore_index=True) for name in scans[0]})


def _scan(work: Work, genotypes: Genotypes, trait: str, request: dict[str, Any]) -> dict[str, pd.DataFrame]:
    settings, targeted = work.intake.settings, target_observations(work, trait)
    if targeted is None:
        raise InputError(f"No trial of {trait} is in use in cycle {work.cycle}. See `gsplatform status`.")
    observations = under_policy(targeted, settings.training, known_pedigree(work))
    tested = observations.records["line"]
    usable = filter_for_training(genotypes.take(genotypes.lines.isin(tested)), tested, settings.markers, {})
    training = prepare(usable.genotypes, observations, imputation=settings.markers.imputation)
    found = scan(training, request["method"], components=request["components"], min_maf=request["min_maf"])
    found = genotypes.panel.join(found.set_index("marker").drop(columns=genotypes.panel.columns))

    untested = pd.Series("it repeats other terms of the model", found.index, "str").where(found["p_value"].isna())
    rare = f"minor allele frequency below {request['min_maf']:g}"
    reasons = usable.reasons.fillna(untested.mask(found["maf"] < request["min_maf"], rare))
    found = found.assign(excluded_reason=reasons, is_hit=found["q_value"] <= request["fdr"]).reset_index()
    found["counted"] = found["counted"].mask(found["counted"] == "")

    strongest = hits(found, request["fdr"])["marker"][:MOST_LINKED_HITS]
    pairs, chromosomes = linkage_among(training.genotypes, strongest), found.set_index("marker")["chromosome"]
    first, second = (pairs[end].map(chromosomes) for end in ("marker", "other_marker"))
    pairs["same_chromosome"] = (first == second).astype("boolean").mask(first.isna() | second.isna())
    found = found.drop(columns="other").rename(columns={"counted": "counted_allele", "maf": "minor_allele_frequency"})
    found.insert(0, "trait", trait)
    return {
        "associations": found.assign(method=request["method"], n_lines=len(training.lines)),
        "association_ld": pairs.assign(trait=pd.Series(trait, pairs.index, "str")),
    }


ANALYSIS = Analysis("associate", "1", _compute)
