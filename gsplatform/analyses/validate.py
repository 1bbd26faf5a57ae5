"""Validate models and training sets on a programme's own trials, trained as the pipeline would train them."""

import json
from collections.abc import Mapping
from dataclasses import fields, replace
from functools import partial
from typing import Any

import pandas as pd
from natsort import natsorted

from gsplatform.analyses.analysis import Analysis, published_work
from gsplatform.errors import InputError, some_of
from gsplatform.markers.genotypes import Genotypes
from gsplatform.models.fitting import model_named
from gsplatform.steps.families import line_facts, with_heritability
from gsplatform.steps.in_use import trials_in_use
from gsplatform.steps.training import filter_for_training, known_pedigree, target_observations
from gsplatform.steps.trial_blues import analyse_plots
from gsplatform.steps.work import Work
from gsplatform.store.digests import frame_digest
from gsplatform.store.store import Store
from gsplatform.store.versions import Output, Version
from gsplatform.trials.observations import Observations
from gsplatform.validation.hiding import is_among, permuted
from gsplatform.validation.results import Progress, Validation, validate
from gsplatform.validation.rivals import named_rivals, varied, with_training_sets
from gsplatform.validation.schemes import Scheme
from gsplatform.validation.scores import Selection
from gsplatform.validation.study import Rival, Study


def compute(work: Work, request: dict[str, Any], progress: Progress | None = None) -> Output:
    """Run a request as `Programme.validate` makes it."""
    trait = request["trait"]
    scheme = Scheme(request["scheme"], **{each.name: request[each.name] for each in fields(Scheme)[1:]})
    study = _study(work, trait, scheme.seed)
    selection = Selection(request["better"], request["selected"], request["discarded"])
    rivals = _rivals(work, request, study)
    if request["permute"]:
        study = replace(study, observations=permuted(study.observations, scheme.seed))
    result = validate(_without_candidates(study, rivals), scheme, rivals, selection, progress)
    tables = _tables(result, scheme.name + " permuted" * request["permute"])
    skipped = [str(fold) for fold in result.skipped]
    return Output({name: table.assign(trait=trait) for name, table in tables.items()}, facts={"skipped": skipped})


def run_and_store(store: Store, request: dict[str, Any], cycle: str | None, progress: Progress | None) -> Version:
    """Return the stored result of a request, computing it if need be."""
    if all(isinstance(given.get("model", ""), str) for _, given in request["models"]):
        return replace(ANALYSIS, compute=partial(compute, progress=progress)).run(store, request, cycle)
    # No text can say all that a regressor is. So it is always fitted, and its predictions name the version.
    work = published_work(store, cycle)
    output = compute(work, request, progress)
    described = [
        (label, given if isinstance(given.get("model", ""), str) else given | {"model": repr(given["model"])})
        for label, given in request["models"]
    ]
    stored = request | {"models": described, "predictions": frame_digest(output.tables["validation_predictions"])}

    def computed(now: Work, _: dict[str, Any]) -> Output:
        if now.upstream != work.upstream:
            raise InputError("New results were published while this validation was at work. Run it again.")
        return output

    return replace(ANALYSIS, compute=computed).run(store, stored, work.cycle)


def _observations(work: Work, trait: str) -> Observations:
    known = work.intake.traits_until(work.cycle)
    if trait not in known:
        raise InputError(f"There is no trait {trait} by cycle {work.cycle}. There are: {some_of(known, 30)}.")
    if (found := target_observations(work, trait)) is None or found.records.empty:
        raise InputError(f"No trial of {trait} can be used by cycle {work.cycle}. Table trials says why.")
    return found


def _study(work: Work, trait: str, seed: int) -> Study:
    observations, trials = _observations(work, trait), trials_in_use(work, trait)
    if trials is None or (typed := work.find("genotypes")) is None:
        raise InputError(f"There are no genotypes by cycle {work.cycle}, so there is no model to validate.")
    records = with_heritability(observations.records, trials).join(line_facts(work.intake), on="line")
    records["cohort"] = records["cohort"].fillna(records.groupby("line")["cycle"].transform("first"))
    pedigree, filters = known_pedigree(work), work.intake.settings.markers

    def usable(genotypes: Genotypes, tested: pd.Series, options: Mapping[str, Any]) -> Genotypes:
        return filter_for_training(genotypes, tested, filters, options).genotypes

    observations = replace(observations, records=records)
    return Study(typed.genotypes(), observations, pedigree if len(pedigree) else None, seed, trials.scale, usable)


def _without_candidates(study: Study, rivals: Mapping[str, Rival]) -> Study:
    """Lines with no record would only slow every fit, unless a model reaches them through the pedigree."""
    if any(isinstance(each.model, str) and model_named(each.model).uses_pedigree for each in rivals.values()):
        return study
    traits = [study.observations, *(each for rival in rivals.values() for each in rival.secondary.values())]
    grown = pd.concat([each.records["line"] for each in traits])
    return replace(study, genotypes=study.genotypes.take(study.genotypes.lines.isin(grown)))


def _rivals(work: Work, request: dict[str, Any], study: Study) -> dict[str, Rival]:
    trait, settings = request["trait"], work.intake.settings
    own, own_options = settings.model_of(trait)
    models = {}
    for label, given in request["models"] or [(own, {})]:
        model = given.get("model", own)
        options = {"model": model, "imputation": settings.markers.imputation, "measured": request["measured"]}
        options |= (own_options if model == own else {}) | given
        names = given.get("secondary", request["secondary"] or settings.traits[trait].secondary)
        names = [names] if isinstance(names, str) else names
        if trait in names:
            raise InputError(f"{trait} cannot be its own secondary trait.")
        models[label] = options | {"secondary": {name: _observations(work, name) for name in names}}
    rivals = varied(named_rivals(models, {}, request["seed"]), "policy", {"": settings.training})
    rivals = with_training_sets(rivals, request["policies"], request["training_sizes"], request["marker_counts"])
    if not request["one_replicate"]:
        return rivals
    if request["permute"]:
        raise InputError("Values are permuted among BLUEs, not plots, so a permuted run cannot take one replicate.")
    return varied(rivals, "observations", {"all replicates": None, "one replicate": _one_replicate(work, trait, study)})


def _one_replicate(work: Work, trait: str, study: Study) -> Observations:
    """Analyse each trial again from its first replicate, or where it names none, from one plot of each entry."""
    in_use, records, loadings = study.observations.records, [], []
    for cycle, version in work.so_far("phenotypes", trait).items():
        plots = version.table("plots").assign(cycle=cycle).set_index("record")
        plots = plots[plots["excluded_reason"].isna() & is_among(plots, in_use, ["cycle", "trial"])]
        if plots.empty:
            continue
        first = pd.concat([_first_plots(rows, study.seed) for _, rows in plots.groupby("trial")])
        analyses, _ = analyse_plots(first, work.intake.settings.trials, study.scale, [])
        locations = in_use[in_use["cycle"] == cycle].groupby("trial")["location"].first()
        for trial, analysis in analyses.items():
            records.append(analysis.records().assign(cycle=cycle, trial=trial, location=locations[trial]))
            loadings.append(analysis.loadings)
    if not records:
        raise InputError(f"No trial of {trait} can be analysed from one replicate.")
    return Observations.from_trials(records, loadings)


def _first_plots(plots: pd.DataFrame, seed: int) -> pd.DataFrame:
    reps = plots["rep"].replace("", None).dropna().unique()
    if len(reps) > 1:
        return plots[plots["rep"] == natsorted(reps)[0]]
    # Records can lie in order of their values, and a line's first would then be its lowest.
    shuffled = plots.sample(frac=1, random_state=seed)
    return plots[plots["is_check"] | ~shuffled["line"].duplicated().reindex(plots.index)]


def _tables(result: Validation, scheme: str) -> dict[str, pd.DataFrame]:
    policies = [
        "\n".join(f"{name} = {json.dumps(each, ensure_ascii=False)}" for name, each in rival.policy)
        for rival in result.rivals.values()
    ]
    predictions = result.predictions.rename(columns={"cycle": "trial_cycle", "observed": "blue"})
    return {
        "validation_scores": result.scores.assign(scheme=scheme, training_policy=policies),
        "validation_folds": result.by_fold.astype({"fold": "str"}),
        "validation_comparisons": result.comparisons,
        "validation_predictions": predictions.astype({"fold": "str"}),
    }


ANALYSIS = Analysis("validate", "1", compute)
