"""Which trials count in a cycle, and which model predicts. Every step and analysis asks here."""

from dataclasses import dataclass

import pandas as pd

from gsplatform.models.protocol import Model
from gsplatform.steps.stored import digests, load_model, load_observations, scale_of, targeted, with_blues
from gsplatform.steps.work import Work
from gsplatform.store.versions import Version
from gsplatform.trials.observations import Observations
from gsplatform.trials.scales import Scale


@dataclass(frozen=True)
class TrialsInUse:
    """The trials of one trait, up to a cycle, that analyses across trials may learn from."""

    by_cycle: dict[str, Version]

    @property
    def inputs(self) -> list[Version]:
        """The versions to record as lineage."""
        return list(self.by_cycle.values())

    @property
    def digest(self) -> object:
        """What a version that learns from them depends on."""
        return digests(self.by_cycle)

    @property
    def scale(self) -> Scale:
        """The scale on which they were analysed."""
        return scale_of(self.by_cycle)

    def blues(self, target: list[str]) -> pd.DataFrame:
        """Return their rows of trial_blues in the target environments, with the cycle."""
        parts = [targeted(cycle, version, target).assign(cycle=cycle) for cycle, version in self.by_cycle.items()]
        return pd.concat(parts, ignore_index=True)

    def observations(self) -> Observations:
        """Return their BLUEs with the covariance of their errors."""
        return load_observations(self.by_cycle)


def trials_in_use(work: Work, trait: str) -> TrialsInUse | None:
    """Return a trait's trials up to the cycle, if any can be used."""
    by_cycle = with_blues(work.so_far("trial_blues", trait))
    return TrialsInUse(by_cycle) if by_cycle else None


@dataclass(frozen=True)
class ModelInUse:
    """A stored model, and the genotypes of the cycle in which it was trained."""

    version: Version
    genotypes: Version

    def load(self) -> Model:
        """Restore it."""
        return load_model(self.version, self.genotypes)


def model_in_use(work: Work, trait: str) -> ModelInUse | None:
    """Return the model that predicts a trait in the cycle, if there is one."""
    stored = work.find("models", trait)
    return ModelInUse(stored, work.get("genotypes")) if stored and stored.has("models") else None
