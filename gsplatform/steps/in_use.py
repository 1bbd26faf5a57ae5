"""Which trials count in a cycle, and which model predicts. Every step and analysis asks here."""

from dataclasses import dataclass

import pandas as pd

from gsplatform.arrays import BoolArray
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
    """These versions hold the quarantined trials too."""
    gates: dict[str, Version]
    """The gate's versions, for those cycles that have a trial in quarantine."""

    @property
    def quarantined(self) -> list[tuple[str, str]]:
        """The cycle and name of each trial that is left out."""
        return [(cycle, trial) for cycle, gate in self.gates.items() for trial in gate.facts["quarantined"]]

    @property
    def inputs(self) -> list[Version]:
        """The versions to record as lineage."""
        return [*self.by_cycle.values(), *self.gates.values()]

    @property
    def digest(self) -> object:
        """What a version that learns from them depends on."""
        return digests(self.by_cycle) + self.quarantined

    @property
    def scale(self) -> Scale:
        """The scale on which they were analysed."""
        return scale_of(self.by_cycle)

    def blues(self, target: list[str]) -> pd.DataFrame:
        """Return their rows of trial_blues in the target environments, with the cycle."""
        parts = [targeted(cycle, version, target).assign(cycle=cycle) for cycle, version in self.by_cycle.items()]
        blues = pd.concat(parts, ignore_index=True)
        return blues[self._is_used(blues)].reset_index(drop=True) if self.gates else blues

    def observations(self) -> Observations:
        """Return their BLUEs with the covariance of their errors."""
        observations = load_observations(self.by_cycle)
        return observations.where(self._is_used(observations.records)) if self.gates else observations

    def _is_used(self, rows: pd.DataFrame) -> BoolArray:
        return ~pd.MultiIndex.from_frame(rows[["cycle", "trial"]]).isin(self.quarantined)


def trials_in_use(work: Work, trait: str) -> TrialsInUse | None:
    """Return a trait's trials up to the cycle that are not in quarantine, if there are any."""
    by_cycle = with_blues(work.so_far("trial_blues", trait))
    gates = {cycle: gate for cycle, gate in work.so_far("gate", trait).items() if gate.facts["quarantined"]}
    for cycle in [*gates]:
        # Such a cycle leaves no trace, so the last model is carried forward and not trained again.
        if len(gates[cycle].facts["quarantined"]) == len(by_cycle[cycle].facts["trials"]):
            del by_cycle[cycle], gates[cycle]
    return TrialsInUse(by_cycle, gates) if by_cycle else None


@dataclass(frozen=True)
class ModelInUse:
    """A stored model, with the cycle in which it was trained and that cycle's genotypes."""

    version: Version
    genotypes: Version
    cycle: str

    def load(self) -> Model:
        """Restore it."""
        return load_model(self.version, self.genotypes)


def model_in_use(work: Work, trait: str) -> ModelInUse | None:
    """Return the model that predicts a trait in the cycle: an earlier one if its own is held or rolled back."""
    promotion = work.find("promotion", trait)
    cycle = promotion.facts["trained_in"] if promotion else work.cycle
    if cycle is None:
        return None
    own = work.until(cycle)
    stored = own.find("models", trait)
    if stored is None or not stored.has("models") or not (promotion or stored.passed):
        return None
    return ModelInUse(stored, own.get("genotypes"), cycle)
