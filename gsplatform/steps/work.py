"""What a step is, and what it is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from gsplatform.steps.intake import Intake
from gsplatform.steps.overrulings import Action, Overruling
from gsplatform.store.store import CycleResult, Store, VersionRef
from gsplatform.store.versions import Output, Version, make_version, versions_by_cycle


@dataclass(frozen=True)
class Work:
    """One cycle in the making: its inputs, the results of earlier cycles, and its own versions so far."""

    intake: Intake
    cycle: str
    earlier: Sequence[CycleResult]
    upstream: Sequence[VersionRef]

    def find(self, asset: str, trait: str | None = None) -> Version | None:
        """Return this cycle's version of an upstream asset, if it has one."""
        ids = (ref.id for ref in self.upstream if (ref.asset, ref.trait) == (asset, trait))
        return next((Version(self.intake.store, each) for each in ids), None)

    def get(self, asset: str, trait: str | None = None) -> Version:
        """Return this cycle's version of an upstream asset."""
        if (version := self.find(asset, trait)) is None:
            raise LookupError(f"{asset} has no version for {trait} in cycle {self.cycle}")
        return version

    def before(self, asset: str, trait: str | None = None) -> dict[str, Version]:
        """Return the versions of an asset in earlier cycles, by cycle."""
        return versions_by_cycle(self.intake.store, self.earlier, asset, trait)

    def previous(self) -> "Work | None":
        """Return the cycle before, as it was finished."""
        return finished_work(self.intake, self.earlier) if self.earlier else None

    def until(self, cycle: str) -> "Work":
        """Return this cycle, or an earlier one as it was finished."""
        if cycle == self.cycle:
            return self
        labels = [result.cycle for result in self.earlier]
        return finished_work(self.intake, self.earlier[: labels.index(cycle) + 1])

    def overrulings(self, trait: str, *actions: Action) -> list[Overruling]:
        """Return this cycle's overrulings of some kinds that are in force for a trait, oldest first."""
        in_force = self.intake.cycles[self.cycle].get("overrulings", [])
        return [each for each in in_force if each["trait"] == trait and each["action"] in actions]

    def so_far(self, asset: str, trait: str) -> dict[str, Version]:
        """Return the versions of an asset in this cycle and earlier ones, by cycle."""
        own = self.find(asset, trait)
        return self.before(asset, trait) | ({self.cycle: own} if own else {})


def stops_run(store: Store, ref: VersionRef) -> bool:
    """Tell whether a version failed an error check. A model that did is held instead, and the run goes on."""
    return ref.asset != "models" and not Version(store, ref.id).passed


def finished_work(intake: Intake, results: Sequence[CycleResult]) -> Work:
    """Return the last of some cycles, with all its versions."""
    return Work(intake, results[-1].cycle, results[:-1], results[-1].versions)


@dataclass(frozen=True)
class Recipe:
    """How to make a version, and all that it depends on. The arguments are those of `make_version`."""

    compute: Callable[[], Output]
    settings: object = None
    values: object = None
    inputs: Sequence[Version] = ()


@dataclass(frozen=True)
class Step:
    """One asset's work. Raise `code_version` whenever its output or its checks change."""

    name: str
    code_version: str
    scope: Literal["cycle", "traits measured", "traits so far"]
    recipe: Callable[[Work, str], Recipe | None]

    def traits(self, work: Work) -> list[str]:
        """Return the traits over which the step fans out."""
        if self.scope == "traits measured":
            return sorted(work.intake.cycles[work.cycle]["traits"])
        return work.intake.traits_until(work.cycle) if self.scope == "traits so far" else [""]

    def run(self, work: Work, trait: str) -> VersionRef | None:
        """Make the version unless it is stored already. Return None if there is nothing to make it from."""
        if (recipe := self.recipe(work, trait)) is None:
            return None
        version = make_version(work.intake.store, self.name, self.code_version, **vars(recipe))
        return VersionRef(self.name, trait or None, version.id)
