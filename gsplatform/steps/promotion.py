"""Put a cycle's model in use, or hold it and keep an earlier one."""

import pandas as pd

from gsplatform.steps.checking import run_suite
from gsplatform.steps.in_use import model_in_use, trials_in_use
from gsplatform.steps.work import Recipe, Step, Work
from gsplatform.store.versions import Output, Version

ROLLED_BACK, PROMOTED = "it was rolled back", "it was promoted by hand"


def _recipe(work: Work, trait: str) -> Recipe | None:
    model = work.find("models", trait)
    if model is None or not model.has("models"):
        return None
    trained_in, reason = _choose(work, trait, model)
    in_use = None if trained_in is None else work.until(trained_in).get("models", trait)
    row = {
        "model_version": model.id,
        "status": "promoted" if trained_in == work.cycle else "held",
        "reason": reason,
        "model_in_use": in_use and in_use.id,
        "trained_in": trained_in,
    }

    def compute() -> Output:
        table = pd.DataFrame([row], [trait], dtype="str")
        facts = {"trained_in": trained_in, "reason": reason}
        return Output({"promotions": table}, facts=facts, checks=run_suite("promotion", table))

    return Recipe(compute, values=row, inputs=[model, *([in_use] if in_use and in_use.id != model.id else [])])


def _choose(work: Work, trait: str, model: Version) -> tuple[str | None, str]:
    """Return the cycle whose model is to be used, and why."""
    if said := work.overrulings(trait, "promote", "rollback"):
        if said[-1]["action"] == "promote":
            return work.cycle, PROMOTED
        # The cycle can be gone, if its records were removed.
        there = said[-1]["to"] in [result.cycle for result in work.earlier]
        wanted = model_in_use(work.until(said[-1]["to"]), trait) if there else None
        return wanted.cycle if wanted else None, ROLLED_BACK
    previous = work.previous()
    last = model_in_use(previous, trait) if previous else None
    # People's word holds for as long as nothing new is learned.
    if previous and (before := previous.find("promotion", trait)):
        if before.facts["reason"] == PROMOTED and last and last.version.id == model.id:
            return work.cycle, PROMOTED
        then, now = trials_in_use(previous, trait), trials_in_use(work, trait)
        if before.facts["reason"] == ROLLED_BACK and then and now and then.digest == now.digest:
            return before.facts["trained_in"], ROLLED_BACK
    if failed := [check for check in model.checks if check.severity == "error" and not check.passed]:
        return last.cycle if last else None, " ".join(f"{check.message}. {check.remedy}" for check in failed)
    return work.cycle, "it passed its checks"


STEP = Step("promotion", "1", "traits so far", _recipe)
