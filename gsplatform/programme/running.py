"""One `run`, from the inputs to the summary. Dagster is imported only if there is something to compute."""

from collections.abc import Callable

from filelock import Timeout

from gsplatform.assets.report import refresh_report
from gsplatform.programme.summary import RunSummary, summarise
from gsplatform.steps.intake import take_in
from gsplatform.steps.plan import STEPS, Plan
from gsplatform.steps.publishing import publish, recover
from gsplatform.store.files import explaining_full_disk
from gsplatform.store.store import Store


@explaining_full_disk()
def bring_up_to_date(
    store: Store, rebuild: bool, accept_removal: str | None, progress: Callable[[str, float], None]
) -> RunSummary:
    """Wait for any other run, and then do what is left to do."""
    try:
        turn = store.turn("run").acquire(blocking=False)
    except Timeout:
        progress("Waiting for another run to finish", 0)
        turn = store.turn("run").acquire()
    with turn:
        progress("Reading the inputs", 0)
        recover(store)
        plan = Plan(take_in(store), rebuild=rebuild)
        if accept_removal is not None:
            plan.accept_removals(accept_removal)
        plan.refuse_removals()
        if plan.is_published:
            publish(plan.intake)
        else:
            _compute(plan, progress)
        report = refresh_report(store)
        progress("Done", 1)
        return summarise(plan, report)


def _compute(plan: Plan, progress: Callable[[str, float], None]) -> None:
    from gsplatform.programme.runner import materialise

    cycles, started = [each.cycle for each in plan.stale], list[str]()

    def on_step(cycle: str, step: str) -> None:
        done = cycles.index(cycle) + started.count(cycle) / len(STEPS)
        progress(f"Cycle {cycle}: {step.replace('_', ' ')}", done / len(cycles))
        started.append(cycle)

    materialise(plan, on_step, embedded=False)
