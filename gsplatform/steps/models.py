"""Train a trait's genomic model on the trials and batches up to a cycle."""

from collections.abc import Mapping
from dataclasses import asdict

import numpy as np
import pandas as pd

from gsplatform.findings import Finding, findings_frame
from gsplatform.inputs.settings import Markers
from gsplatform.markers.genotypes import Genotypes
from gsplatform.markers.imputation import imputation_accuracy
from gsplatform.markers.quality import call_statistics, marker_exclusions
from gsplatform.models.fitting import FEWEST_TRAINING_LINES, fit
from gsplatform.steps.checking import nan_as_infinite, run_suite
from gsplatform.steps.stored import digests, load_observations, model_arrays, scale_of, targeted, with_blues
from gsplatform.steps.work import Recipe, Step, Work
from gsplatform.store.digests import genotypes_digest
from gsplatform.store.versions import Output, Version
from gsplatform.trials.environments import in_target


def _recipe(work: Work, trait: str) -> Recipe | None:
    trials, genotypes = with_blues(work.so_far("trial_blues", trait)), work.find("genotypes")
    if not trials or genotypes is None:
        return None
    settings = work.intake.settings
    method = settings.traits[trait].model or settings.model
    target = settings.target_of(trait)
    tested = pd.concat([targeted(cycle, version, target)["line"] for cycle, version in trials.items()])
    # Candidates, and markers that only they were typed for, have no say in the model or in its version.
    everyone = genotypes.genotypes()
    training = everyone.take(everyone.lines.isin(tested))
    training = training.take(columns=np.flatnonzero(call_statistics(training, "markers")["call_rate"]))
    return Recipe(
        lambda: _compute(trait, training, trials, method, target, settings.markers),
        {"trait": trait, "model": method, "target": target, **settings.markers.model_dump()},
        [genotypes_digest(training), digests(trials)],
        [genotypes, *trials.values()],
    )


def _compute(
    trait: str, training: Genotypes, trials: Mapping[str, Version], method: str, target: list[str], filters: Markers
) -> Output:
    reasons = marker_exclusions(training, **filters.model_dump(exclude={"min_overlap", "imputation"}))
    usable = training.take(columns=np.flatnonzero(reasons.isna()))
    overlap = call_statistics(usable, "lines")["call_rate"]
    usable = usable.take(((overlap >= filters.min_overlap) & (overlap > 0)).to_numpy())
    if len(usable.lines) < FEWEST_TRAINING_LINES:
        reason = (
            f"it has no model: {len(training.lines)} lines have both values and a genotype, and "
            f"{len(usable.markers):,} markers pass the filters. It needs {FEWEST_TRAINING_LINES} lines and a marker"
        )
        return Output({"findings": findings_frame([Finding("trait", trait, "warning", "no model", reason)])})
    observations = load_observations(trials)
    model = fit(
        usable, observations.where(in_target(observations.records, target)), model=method, imputation=filters.imputation
    )
    recipe = model.recipe
    learned = pd.DataFrame({"centre": recipe.means, "dosage_variance": recipe.variances}, recipe.panel.index)
    markers = training.panel[["counted", "other"]].join([learned, model.marker_effects])
    markers["excluded_reason"] = reasons.mask(reasons.isna() & markers["centre"].isna(), "no calls")
    accuracy = imputation_accuracy(usable, method=filters.imputation) if overlap.min() < 1 else None
    summary = {
        "method": model.method,
        "n_lines": len(model.training_lines),
        "n_markers": len(recipe.means),
        "genetic_variance": model.genetic_variance,
        "genomic_heritability": model.heritability,
        "imputation": filters.imputation,
        "imputation_rmse": accuracy.rmse if accuracy else np.nan,
        "imputation_error": accuracy.error if accuracy else np.nan,
        "commonest_call_error": accuracy.commonest_call_error if accuracy else np.nan,
    }
    checked = pd.DataFrame([summary], [trait]).assign(largest_effect=np.abs(model.marker_effects.to_numpy()).max())
    tables = {"models": pd.DataFrame([summary]), "markers": markers.reset_index()}
    tables["training"] = pd.DataFrame({"line": model.training_lines})
    return Output(
        tables,
        model_arrays(model),
        facts={"method": model.method, "scale": asdict(scale_of(trials))},
        checks=run_suite("models", nan_as_infinite(checked)),
    )


STEP = Step("models", "1", "traits so far", _recipe)
