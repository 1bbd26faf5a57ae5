"""How a programme trains a trait's model: on which records, lines and markers, and with which options."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gsplatform.inputs.settings import Markers
from gsplatform.markers.genotypes import Genotypes
from gsplatform.markers.parentage import ancestry
from gsplatform.markers.quality import call_statistics, marker_exclusions
from gsplatform.models.reach import named_genes
from gsplatform.steps.in_use import trials_in_use
from gsplatform.steps.work import Work
from gsplatform.trials.environments import in_target
from gsplatform.trials.observations import Observations
from gsplatform.trials.policy import TrainingPolicy, parents_in


def target_observations(work: Work, trait: str) -> Observations | None:
    """Return a trait's records up to the cycle in its target environments, before the training policy."""
    if (trials := trials_in_use(work, trait)) is None:
        return None
    observations = trials.observations()
    return observations.where(in_target(observations.records, work.intake.settings.target_of(trait)))


def under_policy(observations: Observations, policy: TrainingPolicy, pedigree: pd.DataFrame | None) -> Observations:
    """Return the records that a policy trains on."""
    return observations.where(policy.keeps(observations.records, parents_in(pedigree)))


def secondary_observations(work: Work, trait: str, left_out: Collection[str]) -> dict[str, Observations]:
    """Return the records of a trait's secondary traits, where there are any, less those of some lines."""
    found = {name: target_observations(work, name) for name in work.intake.settings.traits[trait].secondary}
    kept = {name: each.where(~each.records["line"].isin(left_out).to_numpy()) for name, each in found.items() if each}
    return {name: each for name, each in kept.items() if len(each.records)}


def known_pedigree(work: Work) -> pd.DataFrame:
    """Return the pedigree of the lines that were tested or genotyped by the cycle, with their ancestors."""
    intake, genotypes = work.intake, work.find("genotypes")
    pedigree = intake.version.table("pedigree")
    if pedigree.empty:
        return pedigree
    cycles = [*(result.cycle for result in work.earlier), work.cycle]
    lines = {*intake.records["line"][intake.records["cycle"].isin(cycles)].unique()}
    if genotypes:
        lines |= {*genotypes.lines()}
    return ancestry(pedigree, lines).reset_index(drop=True)


@dataclass(frozen=True)
class Filtered:
    """Genotypes at the markers that pass the filters, of the lines that have enough of those."""

    genotypes: Genotypes
    reasons: pd.Series
    """Why each marker was left out, or null."""


def filter_for_training(
    genotypes: Genotypes, tested: pd.Series | pd.Index, filters: Markers, options: Mapping[str, Any]
) -> Filtered:
    """Judge markers on the tested lines alone. A marker named as a major gene stays, however rare."""
    training = genotypes.take(genotypes.lines.isin(tested))
    reasons = marker_exclusions(training, **filters.model_dump(exclude={"min_overlap", "imputation"}))
    reasons = reasons.mask(reasons.index.isin(named_genes(options)))
    usable = genotypes.take(columns=np.flatnonzero(reasons.isna()))
    overlap = call_statistics(usable, "lines")["call_rate"]
    return Filtered(usable.take(((overlap >= filters.min_overlap) & (overlap > 0)).to_numpy()), reasons)
