"""BLUEs across all the trials up to a cycle."""

import pandas as pd

from gsplatform.steps.checking import nan_as_infinite, run_suite
from gsplatform.steps.in_use import trials_in_use
from gsplatform.steps.work import Recipe, Step, Work
from gsplatform.store.versions import Output
from gsplatform.trials.across import analyse_across
from gsplatform.trials.environments import analyse_environments


def _recipe(work: Work, trait: str) -> Recipe | None:
    if (trials := trials_in_use(work, trait)) is None:
        return None

    def compute() -> Output:
        observations = trials.observations()
        across = analyse_across(observations)
        blues, scale = across.lines.rename(columns={"trials": "n_trials"}), trials.scale
        for value, error in (("blue", "se"), ("blup", "blup_se")):
            blues[value], blues[error] = scale.back(blues[value]), blues[error] * scale.slope(blues[value])
        environments = analyse_environments(across.records)
        index = scale.back(environments.environments["environment_index"])
        summary = {
            "heritability": across.heritability,
            "entry_mean_heritability": across.entry_mean_heritability,
            "n_lines": len(blues),
            "n_trials": observations.trials.max() + 1,
            "n_connected_sets": blues["connected_set"].max(),
            "converged": across.converged,
        }
        tables = {
            "blues": blues,
            "environments": environments.environments.assign(environment_index=index),
            "environment_correlations": environments.correlations,
            "stability": environments.stability,
            "heritabilities": pd.DataFrame([summary]),
            "variance_components": pd.DataFrame(across.variances.items(), columns=["component", "variance"]),
        }
        return Output(tables, checks=run_suite("blues", nan_as_infinite(blues.set_index("line"))))

    return Recipe(compute, values=trials.digest, inputs=trials.inputs)


STEP = Step("blues", "1", "traits so far", _recipe)
