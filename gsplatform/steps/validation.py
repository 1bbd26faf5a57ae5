"""Forward validation: the model that was in use last cycle against this cycle's new lines."""

import pandas as pd

from gsplatform.steps.checking import run_suite
from gsplatform.steps.families import line_facts, with_heritability
from gsplatform.steps.in_use import model_in_use, trials_in_use
from gsplatform.steps.stored import predictable, with_blues
from gsplatform.steps.work import Recipe, Step, Work
from gsplatform.store.digests import frame_digest
from gsplatform.store.versions import Output
from gsplatform.validation.scores import prediction_errors, score

PAIRS = ["trial", "line", "gebv", "predicted", "reliability", "blue"]


def _recipe(work: Work, trait: str) -> Recipe | None:
    previous, trials = work.previous(), trials_in_use(work, trait)
    in_use = model_in_use(previous, trait) if previous else None
    if in_use is None or trials is None or work.cycle not in trials.by_cycle:
        return None
    stored, genotypes, earlier = in_use.version, work.get("genotypes"), with_blues(work.before("trial_blues", trait))
    blues = trials.blues(stored.manifest["settings"]["target"])
    blues = blues[blues["cycle"] == work.cycle]
    blues = blues.assign(family=line_facts(work.intake)["family"].reindex(blues["line"]).array)

    def compute() -> Output:
        tested = pd.concat([version.table("trial_blues")["line"] for version in earlier.values()])
        is_new = ~blues["line"].isin(tested) & ~blues["is_check"].groupby(blues["line"]).transform("any")
        # The new lines may have been genotyped only in this cycle, so last cycle's predictions would not do.
        model = in_use.load()
        grown, _ = predictable(model, genotypes.genotypes_among(blues["line"]), stored)
        if not grown.lines.isin(blues["line"][is_new]).any():
            return Output()
        rows = with_heritability(blues, trials).assign(observed=blues["blue"], is_new=is_new)
        rows = rows.merge(model.predict(grown), on="line")
        rows["prediction_error"] = prediction_errors(rows, rows["line"].isin(model.training_lines))
        pairs = rows[rows["is_new"]]
        if (scores := score(pairs)) is None:
            return Output()
        table = pd.DataFrame([scores], [trait]).assign(scheme="forward", model_version=stored.id)
        tables = {"validation": table, "forward_predictions": pairs[PAIRS].assign(model_version=stored.id)}
        return Output(tables, checks=run_suite("validation", table))

    inputs = [stored, genotypes, trials.by_cycle[work.cycle], *earlier.values()]
    scored = frame_digest(blues[["trial", "line", "family"]])
    return Recipe(compute, values=[stored.id, scored, *(each.digest for each in inputs)], inputs=inputs)


STEP = Step("validation", "2", "traits measured", _recipe)
