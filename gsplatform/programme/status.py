"""What is current, stale or failed, and why."""

from dataclasses import dataclass, field, replace

from gsplatform.errors import InputError
from gsplatform.programme.alerts import Alerts, read_alerts
from gsplatform.steps.intake import take_in
from gsplatform.steps.plan import Plan
from gsplatform.store.store import Store


@dataclass(frozen=True)
class CycleStatus:
    """One cycle: current, stale, failed, or blocked by an earlier failure."""

    cycle: str
    state: str
    reason: str = ""


@dataclass(frozen=True)
class Status:
    """The programme as a whole."""

    published_at: str | None
    cycles: list[CycleStatus] = field(default_factory=list)
    problem: str | None = None
    """What would stop a run before any cycle starts."""
    alerts: Alerts = field(default_factory=Alerts)
    """True if a trial is in quarantine or a model is held."""

    def __str__(self) -> str:
        when = self.published_at and self.published_at[:16].replace("T", " ")
        lines = [f"The results in use were published on {when} UTC." if when else "Nothing is published yet."]
        width = max((len(each.cycle) for each in self.cycles), default=0)
        lines += [
            f"  {each.cycle:{width}}  {each.state}" + (f": {each.reason}" if each.reason else "")
            for each in self.cycles
        ]
        if self.problem:
            lines.append(f"A run would stop: {self.problem}")
        elif any(each.state == "stale" for each in self.cycles):
            lines.append("`gsplatform run` brings it up to date.")
        return "\n\n".join(filter(None, ["\n".join(lines), str(self.alerts)]))


def read_status(store: Store) -> Status:
    """Compare the inputs as they are now with the results in use."""
    return replace(_compare(store), alerts=read_alerts(store))


def _compare(store: Store) -> Status:
    snapshot = store.current()
    published_at = snapshot.published_at if snapshot else None
    try:
        plan = Plan(take_in(store))
    except InputError as error:
        return Status(published_at, problem=str(error))
    failure = store.pointer()["failure"]
    failed = failure["cycle"] if failure and failure["intake"] == plan.intake.version.id else None
    cycles: list[CycleStatus] = []
    for each in plan.cycles:
        if each.cycle == failed:
            errors = dict.fromkeys(row["message"] for row in failure["checks"] if row["severity"] == "error")
            cycles.append(CycleStatus(each.cycle, "failed", " ".join(errors)))
        elif any(earlier.state == "failed" for earlier in cycles):
            cycles.append(CycleStatus(each.cycle, "blocked", f"it builds on {failed}"))
        else:
            cycles.append(CycleStatus(each.cycle, "current" if each.state == "current" else "stale", each.reason))
    try:
        plan.refuse_removals()
    except InputError as error:
        return Status(published_at, cycles, str(error))
    return Status(published_at, cycles)
