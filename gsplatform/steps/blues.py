"""BLUEs across all the trials up to a cycle."""

import pandas as pd

from gsplatform.steps.checking import nan_as_infinite, run_suite
from gsplatform.steps.stored import load_observations, with_blues
from gsplatform.steps.work import Recipe, Step, Work
from gsplatform.store.versions import Output
from gsplatform.trials.across import analyse_across


def _recipe(work: Work, trait: str) -> Recipe | None:
    trials = with_blues(work.so_far("trial_blues", trait))

    def compute() -> Output:
        observations = load_observations(trials)
        across = analyse_across(observations)
        blues = across.lines.rename(columns={"trials": "n_trials"})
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
            "heritabilities": pd.DataFrame([summary]),
            "variance_components": pd.DataFrame(across.variances.items(), columns=["component", "variance"]),
        }
        return Output(tables, checks=run_suite("blues", nan_as_infinite(blues.set_index("line"))))

    return Recipe(compute, inputs=list(trials.values())) if trials else None


STEP = Step("blues", "1", "traits so far", _recipe)
