"""Predict every line genotyped by a cycle."""

from gsplatform.findings import Finding, findings_frame
from gsplatform.steps.checking import nan_as_infinite, run_suite
from gsplatform.steps.stored import load_model, predictable
from gsplatform.steps.work import Recipe, Step, Work
from gsplatform.store.versions import Output


def _recipe(work: Work, trait: str) -> Recipe | None:
    stored = work.find("models", trait)
    if stored is None or not stored.has("models"):
        return None
    genotypes = work.get("genotypes")

    def compute() -> Output:
        model = load_model(stored, genotypes)
        candidates, left_out = predictable(model, genotypes.genotypes(), stored)
        predictions = model.values(candidates)
        checks = run_suite("predictions", nan_as_infinite(predictions.set_index("line")))
        predictions = predictions.assign(
            in_training=candidates.lines.isin(model.training_lines), model_version=stored.id
        )
        findings = [Finding("line", line, "excluded", "no prediction", reason) for line, reason in left_out.items()]
        return Output({"predictions": predictions, "findings": findings_frame(findings)}, checks=checks)

    return Recipe(compute, values=[stored.id, genotypes.digest], inputs=[stored, genotypes])


STEP = Step("predictions", "1", "traits so far", _recipe)
