"""From stored versions back to the objects that computation takes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from gsplatform.arrays import AnyArray
from gsplatform.errors import InputError
from gsplatform.markers.genotypes import Genotypes, marker_panel
from gsplatform.markers.imputation import Imputer
from gsplatform.markers.in_place import keep_lines
from gsplatform.markers.recipe import MarkerRecipe
from gsplatform.markers.relationship import Relationship
from gsplatform.models.fitting import model_named
from gsplatform.models.protocol import Model
from gsplatform.store.store import CycleResult, Store
from gsplatform.store.versions import Version
from gsplatform.trials.environments import in_target
from gsplatform.trials.observations import Observations
from gsplatform.trials.scales import Scale

OBSERVED = ["line", "trial", "value", "variance", "is_check", "genetic_variance", "borrowed"]


def published_results(store: Store, cycle: str | None) -> list[CycleResult]:
    """Return the results in use, up to a cycle or else the newest."""
    if (snapshot := store.current()) is None:
        raise InputError("There are no results yet. Run `gsplatform run` first.")
    labels = [result.cycle for result in snapshot.results]
    if cycle is not None and cycle not in labels:
        raise InputError(f"There is no cycle {cycle}. There are: {', '.join(labels)}.")
    return snapshot.results[: labels.index(cycle or labels[-1]) + 1]


def with_blues(versions: Mapping[str, Version]) -> dict[str, Version]:
    """Keep the cycles' versions of trial_blues in which some trial could be used."""
    return {cycle: version for cycle, version in versions.items() if version.has("trial_blues")}


def digests(versions: Mapping[str, Version]) -> list[tuple[str, str]]:
    """Return each cycle with its version's digest."""
    return [(cycle, version.digest) for cycle, version in versions.items()]


def scale_of(versions: Mapping[str, Version]) -> Scale:
    """Return the scale on which some cycles' trials were analysed."""
    return Scale(**list(versions.values())[-1].facts["scale"])


def targeted(cycle: str, version: Version, target: Sequence[str]) -> pd.DataFrame:
    """Return a cycle's trial BLUEs in the target environments."""
    trials, blues = version.table("trials").fillna({"location": ""}).assign(cycle=cycle), version.table("trial_blues")
    return blues[blues["trial"].isin(trials["trial"][in_target(trials, target)])]


def load_observations(versions: Mapping[str, Version]) -> Observations:
    """Join the trial BLUEs of some cycles."""
    records, loadings = [], []
    for cycle, version in versions.items():
        locations = version.table("trials").set_index("trial")["location"].fillna("")
        blues, arrays = version.table("trial_blues")[OBSERVED], version.arrays()
        records.append(blues.assign(cycle=cycle, location=blues["trial"].map(locations)))
        loadings += [arrays[trial] for trial in version.facts["trials"]]
    return Observations.from_trials(records, loadings)


def model_arrays(model: Model) -> tuple[dict[str, AnyArray], dict[str, list[str]]]:
    """Return the arrays of a model and of its imputer: those of numbers, and those of text."""
    recipe, arrays = model.recipe, model.arrays()
    if recipe.imputer:
        arrays |= {"linked": recipe.imputer.linked, "linkage": recipe.imputer.weights}
        arrays["imputed_doubt"] = np.array([recipe.imputed_doubt])
    labels = {name: array.tolist() for name, array in arrays.items() if array.dtype.kind in "OUT"}
    return {name: array for name, array in arrays.items() if name not in labels}, labels


def load_model(version: Version, genotypes: Version) -> Model:
    """Restore a model, given the genotypes of its own cycle."""
    markers, arrays = version.table("markers").query("excluded_reason.isna()"), version.arrays()
    arrays |= {name: np.array(text, object) for name, text in version.facts.get("labels", {}).items()}
    panel = marker_panel(markers["marker"], counted=markers["counted"].to_numpy(), other=markers["other"].to_numpy())
    lines = pd.Index(version.table("training")["line"])
    training = genotypes.genotypes(lines)
    recipe = MarkerRecipe(panel, markers["centre"].to_numpy(), markers["dosage_variance"].to_numpy(), training.ploidy)
    if "linked" in arrays:
        linkage = arrays["linked"].astype(np.intp), arrays["linkage"].astype(np.float32)
        imputer = Imputer(recipe.aligned(training), *linkage, training.ploidy)
        recipe = replace(recipe, imputer=imputer, imputed_doubt=float(arrays["imputed_doubt"][0]))
    relationship = Relationship(recipe, recipe.aligned(training))
    model = model_named(version.facts["method"]).restore(lines, relationship, arrays)
    return replace(model, scale=Scale(**version.facts["scale"]))


def predictable(
    model: Model, genotypes: Genotypes, stored: Version, *, overwrite: bool = False
) -> tuple[Genotypes, pd.Series]:
    """Return the lines with calls at enough of a stored model's markers, and the reason for each of the others.

    With `overwrite`, they take over the memory of the genotypes given.
    """
    overlap = pd.Series(model.recipe.overlap(genotypes), genotypes.lines)
    enough = ((overlap >= stored.manifest["settings"]["min_overlap"]) & (overlap > 0)).to_numpy()
    reasons = overlap[~enough].map("it has calls at only {:.0%} of the model's markers".format)
    return keep_lines(genotypes, enough) if overwrite or enough.all() else genotypes.take(enough), reasons
