"""Predict every line genotyped by a cycle."""

from gsplatform.findings import Finding, findings_frame
from gsplatform.steps.checking import nan_as_infinite, run_suite
from gsplatform.steps.in_use import model_in_use
from gsplatform.steps.stored import predictable
from gsplatform.steps.work import Recipe, Step, Work
from gsplatform.store.versions import Output


def _recipe(work: Work, trait: str) -> Recipe | None:
    if (in_use := model_in_use(work, trait)) is None:
        return None
    stored, genotypes = in_use.version, work.get("genotypes")

    def compute() -> Output:
        model = in_use.load()
        candidates, left_out = predictable(model, genotypes.genotypes(), stored, overwrite=True)
        predictions = model.values(candidates)
        checks = run_suite("predictions", nan_as_infinite(predictions.set_index("line")))
        predictions = predictions.assign(in_training=candidates.lines.isin(model.tested_lines), model_version=stored.id)
        findings = [Finding("line", line, "excluded", "no prediction", reason) for line, reason in left_out.items()]
        tables = {"predictions": predictions, "findings": findings_frame(findings)}
        if (by_environment := model.by_environment(candidates)) is not None:
            tables["environment_predictions"] = by_environment
        return Output(tables, checks=checks)

    return Recipe(compute, values=[stored.id, genotypes.digest], inputs=[stored, genotypes])


STEP = Step("predictions", "2", "traits so far", _recipe)
