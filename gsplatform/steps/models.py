"""Train a trait's genomic model on the trials and batches up to a cycle."""

import warnings
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from gsplatform.findings import Finding, findings_frame
from gsplatform.inputs.settings import Markers
from gsplatform.markers.genotypes import Genotypes
from gsplatform.markers.imputation import imputation_accuracy
from gsplatform.markers.quality import call_statistics
from gsplatform.models.fitting import FEWEST_TRAINING_LINES, fit, model_named
from gsplatform.models.protocol import Model
from gsplatform.models.reach import within_reach
from gsplatform.models.training import TooFewLinesError
from gsplatform.steps.checking import nan_as_infinite, run_suite
from gsplatform.steps.in_use import trials_in_use
from gsplatform.steps.model_settings import refuse_mistakes, unused_secondary
from gsplatform.steps.stored import model_arrays
from gsplatform.steps.training import (
    Filtered,
    filter_for_training,
    known_pedigree,
    secondary_observations,
    target_observations,
    under_policy,
)
from gsplatform.steps.work import Recipe, Step, Work
from gsplatform.store.digests import frame_digest, genotypes_digest
from gsplatform.store.versions import Output
from gsplatform.trials.policy import parents_in


def _recipe(work: Work, trait: str) -> Recipe | None:
    trials, genotypes = trials_in_use(work, trait), work.find("genotypes")
    if trials is None or genotypes is None or (targeted := target_observations(work, trait)) is None:
        return None
    refuse_mistakes(work.intake, trait)
    settings = work.intake.settings
    method, options = settings.model_of(trait)
    with_relatives = model_named(method).uses_pedigree
    pedigree = known_pedigree(work) if with_relatives or settings.training.parents != "as others" else None
    observations = under_policy(targeted, settings.training, pedigree)
    tested = observations.records["line"]
    secondary = secondary_observations(work, trait, left_out={*targeted.records["line"].unique()} - {*tested.unique()})
    wanted = {*tested, *(line for each in secondary.values() for line in each.records["line"])}
    if with_relatives and pedigree is not None:
        wanted |= {*pedigree["line"], *parents_in(pedigree)}
    # Candidates, and markers that only they were typed for, have no say in the model or in its version.
    training = genotypes.genotypes_among(wanted)
    training = training.take(columns=np.flatnonzero(call_statistics(training, "markers")["call_rate"]))

    def compute() -> Output:
        name, reachable, notes = within_reach(method, options, training, tested, secondary)
        usable = filter_for_training(training, tested, settings.markers, reachable)
        if (count := usable.genotypes.lines.isin(tested).sum()) < FEWEST_TRAINING_LINES:
            return _no_model(
                trait,
                f"{count} lines have both values and a usable genotype, and "
                f"{len(usable.genotypes.markers):,} markers pass the filters. "
                f"It needs {FEWEST_TRAINING_LINES} lines and a marker",
            )
        given: dict[str, Any] = {"imputation": settings.markers.imputation, "secondary": secondary, **reachable}
        try:
            # A run can be unattended, so a model's warnings are kept with it.
            with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
                model = fit(usable.genotypes, observations, model=name, pedigree=pedigree, **given)
        except TooFewLinesError as error:
            return _no_model(trait, str(error).rstrip("."))
        notes += unused_secondary(settings, trait)
        notes += [str(each.message) for each in caught if each.category is UserWarning]
        output = _describe(trait, model, training, usable, settings.markers, {"scale": asdict(trials.scale)})
        findings = [Finding("trait", trait, "warning", "model settings", note.rstrip(".")) for note in notes]
        return replace(output, tables={**output.tables, "findings": findings_frame(findings)}) if notes else output

    others = {name: each for name in secondary if (each := trials_in_use(work, name))}
    read = {"trait": trait, "model": method, "options": options, "target": settings.target_of(trait)}
    read |= {"secondary": {name: settings.target_of(name) for name in others}}
    return Recipe(
        compute,
        read | {"training": settings.training.model_dump(), **settings.markers.model_dump()},
        [
            genotypes_digest(training),
            [each.digest for each in (trials, *others.values())],
            None if pedigree is None else frame_digest(pedigree),
        ],
        [genotypes, *(version for each in (trials, *others.values()) for version in each.inputs)],
    )


def _no_model(trait: str, reason: str) -> Output:
    finding = Finding("trait", trait, "warning", "no model", f"it has no model: {reason}")
    return Output({"findings": findings_frame([finding])})


def _describe(
    trait: str, model: Model, training: Genotypes, usable: Filtered, filters: Markers, facts: dict[str, Any]
) -> Output:
    recipe, reasons, effects = model.recipe, usable.reasons, model.marker_effects
    learned = pd.DataFrame({"centre": recipe.means, "dosage_variance": recipe.variances}, recipe.panel.index)
    markers = training.panel[["counted", "other"]].join([learned, effects])
    markers["excluded_reason"] = reasons.mask(reasons.isna() & markers["centre"].isna(), "no calls")
    has_gaps = call_statistics(usable.genotypes, "lines")["call_rate"].min() < 1
    accuracy = imputation_accuracy(usable.genotypes, method=filters.imputation) if has_gaps else None
    summary = {
        "method": model.method,
        "n_lines": len(model.tested_lines),
        "n_markers": len(recipe.means),
        "genetic_variance": model.genetic_variance,
        "genomic_heritability": model.heritability,
        "reliability_from": model.reliability_from or model.method,
        "imputation": filters.imputation,
        "imputation_rmse": accuracy.rmse if accuracy else np.nan,
        "imputation_error": accuracy.error if accuracy else np.nan,
        "commonest_call_error": accuracy.commonest_call_error if accuracy else np.nan,
    }
    checked = pd.DataFrame([summary], [trait]).assign(
        largest_effect=np.abs(effects.to_numpy()).max(),
        **{name: model.parameters.get(name, 1.0) for name in ("r_hat", "converged")},
    )
    tables = {
        "models": pd.DataFrame([summary]),
        "markers": markers.reset_index(),
        "training": pd.DataFrame({"line": model.training_lines}),
        "model_parameters": pd.DataFrame(model.parameters.items(), columns=["parameter", "estimate"]),
    }
    numbers, labels = model_arrays(model)
    facts = facts | {"method": model.method, "labels": labels}
    return Output(tables, numbers, facts=facts, checks=run_suite("models", nan_as_infinite(checked)))


STEP = Step("models", "2", "traits so far", _recipe)
