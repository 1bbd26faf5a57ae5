"""How far each prediction can be trusted."""

from gsplatform.steps.checking import nan_as_infinite, run_suite
from gsplatform.steps.in_use import model_in_use
from gsplatform.steps.work import Recipe, Step, Work
from gsplatform.store.versions import Output


def _recipe(work: Work, trait: str) -> Recipe | None:
    if (predictions := work.find("predictions", trait)) is None or (in_use := model_in_use(work, trait)) is None:
        return None
    genotypes = work.get("genotypes")

    def compute() -> Output:
        candidates = genotypes.genotypes().select(predictions.table("predictions")["line"])
        table = in_use.load().uncertainty(candidates)
        return Output({"reliability": table}, checks=run_suite("reliability", nan_as_infinite(table.set_index("line"))))

    return Recipe(compute, inputs=[in_use.version, genotypes, predictions])


STEP = Step("reliability", "1", "traits so far", _recipe)
