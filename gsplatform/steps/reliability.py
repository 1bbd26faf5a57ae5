"""How far each prediction can be trusted."""

from gsplatform.steps.checking import nan_as_infinite, run_suite
from gsplatform.steps.families import line_facts
from gsplatform.steps.in_use import model_in_use
from gsplatform.steps.work import Recipe, Step, Work
from gsplatform.store.versions import Output


def _recipe(work: Work, trait: str) -> Recipe | None:
    if (predictions := work.find("predictions", trait)) is None or (in_use := model_in_use(work, trait)) is None:
        return None
    genotypes = work.get("genotypes")

    lines = predictions.table("predictions")["line"]
    families = line_facts(work.intake)["family"].reindex(lines).dropna()

    def compute() -> Output:
        model, candidates = in_use.load(), genotypes.genotypes(lines)
        table = model.uncertainty(candidates)
        checks = run_suite("reliability", nan_as_infinite(table.set_index("line")))
        table["reliability_in_family"] = model.reliability_in_family(candidates, families).to_numpy()
        return Output({"reliability": table}, checks=checks)

    inputs = [in_use.version, genotypes, predictions]
    return Recipe(compute, values=[[each.digest for each in inputs], families.to_dict()], inputs=inputs)


STEP = Step("reliability", "2", "traits so far", _recipe)
