"""Forward validation: last cycle's model against this cycle's new lines."""

from dataclasses import asdict

import pandas as pd

from gsplatform.steps.checking import run_suite
from gsplatform.steps.stored import load_model, predictable, targeted, with_blues
from gsplatform.steps.work import Recipe, Step, Work
from gsplatform.store.versions import Output
from gsplatform.validation.forward import score_within_trials


def _recipe(work: Work, trait: str) -> Recipe | None:
    trials, models = work.get("trial_blues", trait), work.before("models", trait)
    last = work.earlier[-1].cycle if work.earlier else None
    if last not in models or not models[last].has("models") or not trials.has("trial_blues"):
        return None
    stored, genotypes, earlier = (models[last], work.get("genotypes"), with_blues(work.before("trial_blues", trait)))

    def compute() -> Output:
        tested = pd.concat([version.table("trial_blues")["line"] for version in earlier.values()])
        blues = targeted(work.cycle, trials, stored.manifest["settings"]["target"])
        blues = blues[~blues["line"].isin(tested) & ~blues["is_check"].groupby(blues["line"]).transform("any")]
        # The new lines may have been genotyped only in this cycle, so last cycle's predictions would not do.
        model, typed = load_model(stored, work.before("genotypes")[last]), genotypes.genotypes()
        new, _ = predictable(model, typed.take(typed.lines.isin(blues["line"])), stored)
        facts = trials.table("trials").set_index("trial")
        heritability = facts["heritability"].mask(facts["heritability_borrowed"].fillna(True))
        pairs = blues.merge(model.values(new), on="line")
        score = score_within_trials(pairs.assign(value=pairs["blue"], heritability=pairs["trial"].map(heritability)))
        if score is None:
            return Output()
        table = pd.DataFrame([asdict(score)], [trait]).assign(scheme="forward", model_version=stored.id)
        return Output({"validation": table}, checks=run_suite("validation", table))

    inputs = [stored, genotypes, trials, *earlier.values()]
    return Recipe(compute, values=[stored.id, *(each.digest for each in inputs)], inputs=inputs)


STEP = Step("validation", "1", "traits measured", _recipe)
