"""Which cycles are stale, and publishing once none is. The command line and Dagster both ask here."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from gsplatform.errors import InputError
from gsplatform.steps import (
    blues,
    gate,
    genotypes,
    models,
    phenotypes,
    population,
    predictions,
    promotion,
    reliability,
    trial_blues,
    validation,
)
from gsplatform.steps.intake import Intake
from gsplatform.steps.removals import removals
from gsplatform.steps.work import stops_run
from gsplatform.store import journal
from gsplatform.store.files import identify
from gsplatform.store.store import CycleResult, VersionRef
from gsplatform.store.versions import Version

STEPS = {
    module.STEP.name: module.STEP
    for module in (
        genotypes,
        phenotypes,
        trial_blues,
        gate,
        blues,
        models,
        promotion,
        predictions,
        reliability,
        validation,
        population,
    )
}


def code_fingerprint() -> str:
    """Hash the versions of all steps."""
    return identify({name: step.code_version for name, step in STEPS.items()})


@dataclass(frozen=True)
class CyclePlan:
    """What one cycle needs."""

    cycle: str
    result_id: str
    state: Literal["current", "finished", "stale"]
    """Published; computed but not yet published; or still to be computed."""
    reason: str


class Plan:
    """The way from the snapshot in use to one for the given inputs."""

    def __init__(self, intake: Intake, *, rebuild: bool = False) -> None:
        self.intake, self.store, self.rebuild = intake, intake.store, rebuild
        self.snapshot = self.store.current()
        self.published = Intake(self.store, self.snapshot.intake) if self.snapshot else None

    @cached_property
    def cycles(self) -> list[CyclePlan]:
        """Every cycle in order. New code alone remakes only the newest, unless `rebuild` is asked for."""
        published = {result.cycle: result for result in self.snapshot.results} if self.snapshot else {}
        plans: list[CyclePlan] = []
        code, newest = code_fingerprint(), list(self.intake.cycles)[-1]
        for cycle, facts in self.intake.cycles.items():
            old = published.get(cycle)
            undisturbed = all(plan.state == "current" for plan in plans)
            same_data = old is not None and old.fingerprint == facts["fingerprint"] and self._same_background(cycle)
            if old and same_data and undisturbed and (old.code == code or not (self.rebuild or cycle == newest)):
                plans.append(CyclePlan(cycle, old.id, "current", ""))
                continue
            result_id = identify(
                facts["fingerprint"], facts.get("background"), code, [plan.result_id for plan in plans]
            )
            reason = "gsplatform was upgraded" if same_data else self._change(cycle)
            plans.append(CyclePlan(cycle, result_id, "finished" if self.store.result(result_id) else "stale", reason))
        return plans

    @property
    def stale(self) -> list[CyclePlan]:
        """The cycles that need a run, in the order in which to run them."""
        return [plan for plan in self.cycles if plan.state == "stale"]

    @property
    def is_published(self) -> bool:
        """Whether the snapshot in use is already that of these inputs."""
        same_inputs = self.snapshot is not None and self.snapshot.intake == self.intake.version.id
        return same_inputs and all(plan.state == "current" for plan in self.cycles)

    def _same_background(self, cycle: str) -> bool:
        """Version 0.1.0 kept no digest of it, which is no reason to remake that version's cycles."""
        new = self.intake.cycles[cycle].get("background")
        return self.published is not None and self.published.cycles[cycle].get("background", new) == new

    def _change(self, cycle: str) -> str:
        if self.published is None or cycle not in self.published.cycles:
            return "it is new"
        old, new = self.published.cycles[cycle], self.intake.cycles[cycle]
        traits = sorted(
            name for name in old["traits"] | new["traits"] if old["traits"].get(name) != new["traits"].get(name)
        )
        changes = [f"its plots of {', '.join(traits)} changed"] if traits else []
        changes += ["its genotypes changed"] * (old["batches"] != new["batches"])
        changes += ["the settings changed"] * (old["settings"] != new["settings"])
        changes += ["the gate was overruled"] * (len(old.get("overrulings", [])) < len(new.get("overrulings", [])))
        changes += ["its pedigree changed"] * (not changes and old.get("pedigree") != new.get("pedigree"))
        changes += ["its map, pedigree or lines.csv changed"] * (not changes and not self._same_background(cycle))
        return " and ".join(changes) or "an earlier cycle changed"

    def earlier_results(self, cycle: str) -> list[CycleResult]:
        """Return the results that a cycle builds on."""
        labels = [plan.cycle for plan in self.cycles]
        if cycle not in labels:
            raise InputError(f"The inputs have no cycle {cycle}. They have: {', '.join(labels)}.")
        earlier = self.cycles[: labels.index(cycle)]
        if waiting := [plan.cycle for plan in earlier if plan.state == "stale"]:
            raise InputError(
                f"Cycle {cycle} builds on {waiting[0]}, which is stale or failed its checks. Run that first."
            )
        return [result for plan in earlier if (result := self.store.result(plan.result_id))]

    @cached_property
    def unaccepted_removals(self) -> list[str]:
        """What is gone from the inputs, unless someone has accepted just that."""
        gone = removals(self.published, self.intake) if self.published else []
        accepted = (entry for entry in journal.entries(self.store, "removal accepted") if gone)
        mine = (entry for entry in accepted if self.snapshot and entry["snapshot"] == self.snapshot.id)
        return [] if any(entry["removed"] == gone for entry in mine) else gone

    def accept_removals(self, reason: str) -> None:
        """Record that what is gone was removed on purpose."""
        if self.snapshot and self.unaccepted_removals:
            if not reason.strip():
                raise InputError('Say why the records were removed, with --reason "WHY". It goes in the journal.')
            journal.append(
                self.store,
                "removal accepted",
                snapshot=self.snapshot.id,
                removed=self.unaccepted_removals,
                reason=reason,
            )
            self.unaccepted_removals = []

    def refuse_removals(self) -> None:
        """Stop if records have vanished."""
        if self.unaccepted_removals:
            raise InputError(
                "Some records of the last run are no longer in the inputs:\n  "
                + "\n  ".join(self.unaccepted_removals)
                + '\nPut them back, or run `gsplatform run --accept-removal --reason "WHY"`. Nothing was changed.'
            )

    def finish(self, cycle: str, built_on: Sequence[str], versions: Sequence[VersionRef]) -> str:
        """Record a cycle's result and return its id, if its versions passed their checks and are not outdated."""
        stored = {ref: Version(self.store, ref.id) for ref in versions}
        if failed := [ref.asset for ref in versions if stops_run(self.store, ref)]:
            raise InputError(f"The {failed[0]} of cycle {cycle} failed their checks. See `gsplatform status`.")
        old_code = any(each.manifest["code_version"] != STEPS[ref.asset].code_version for ref, each in stored.items())
        if old_code or list(built_on) != [result.id for result in self.earlier_results(cycle)]:
            raise InputError(f"The upstream assets of cycle {cycle} are outdated. Materialise the whole cycle.")
        plan = next(plan for plan in self.cycles if plan.cycle == cycle)
        if plan.state == "stale":
            ordered = sorted(versions, key=lambda ref: (list(STEPS).index(ref.asset), ref.trait))
            fingerprint = self.intake.cycles[cycle]["fingerprint"]
            self.store.save_result(CycleResult(plan.result_id, cycle, fingerprint, code_fingerprint(), ordered))
        return plan.result_id
