"""From stored versions back to the objects that computation takes."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from gsplatform.markers.genotypes import Genotypes, marker_panel
from gsplatform.markers.recipe import MarkerRecipe
from gsplatform.markers.relationship import Relationship
from gsplatform.models.fitting import model_named
from gsplatform.models.protocol import Model
from gsplatform.store.versions import Version
from gsplatform.trials.observations import Observations

OBSERVED = ["line", "trial", "value", "variance", "is_check", "genetic_variance"]


def with_blues(versions: Mapping[str, Version]) -> dict[str, Version]:
    """Keep the cycles' versions of trial_blues in which some trial could be used."""
    return {cycle: version for cycle, version in versions.items() if version.has("trial_blues")}


def load_observations(versions: Mapping[str, Version]) -> Observations:
    """Join the trial BLUEs of some cycles."""
    records, loadings = [], []
    for cycle, version in versions.items():
        locations = version.table("trials").set_index("trial")["location"].fillna("")
        blues, arrays = version.table("trial_blues")[OBSERVED], version.arrays()
        records.append(blues.assign(cycle=cycle, location=blues["trial"].map(locations)))
        loadings += [arrays[trial] for trial in version.facts["trials"]]
    return Observations.from_trials(records, loadings)


def load_model(version: Version, genotypes: Version) -> Model:
    """Restore a model, given the genotypes of its own cycle."""
    markers = version.table("markers").query("excluded_reason.isna()")
    panel = marker_panel(markers["marker"], counted=markers["counted"].to_numpy(), other=markers["other"].to_numpy())
    lines = pd.Index(version.table("training")["line"])
    training = genotypes.genotypes().select(lines)
    recipe = MarkerRecipe(panel, markers["centre"].to_numpy(), markers["dosage_variance"].to_numpy(), training.ploidy)
    relationship = Relationship(recipe, recipe.aligned(training))
    return model_named(version.facts["method"]).restore(lines, relationship, version.arrays())


def predictable(model: Model, genotypes: Genotypes, min_overlap: float) -> tuple[Genotypes, pd.Series]:
    """Split off the lines with calls at too few of a model's markers. Return the rest, and those lines' shares."""
    overlap = pd.Series(model.recipe.overlap(genotypes), genotypes.lines)
    enough = ((overlap >= min_overlap) & (overlap > 0)).to_numpy()
    return genotypes if enough.all() else genotypes.take(np.flatnonzero(enough)), overlap[~enough]
