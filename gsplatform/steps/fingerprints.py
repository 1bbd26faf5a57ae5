"""What each cycle's results depend on, as digests. A key is absent where it has nothing to say."""

from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from gsplatform.inputs.families import families_of
from gsplatform.inputs.phenotypes import VALUE_COLUMNS
from gsplatform.inputs.settings import Settings
from gsplatform.markers.parentage import ancestry
from gsplatform.models.fitting import model_named
from gsplatform.steps.overrulings import Overruling, in_force
from gsplatform.steps.population_inputs import background_digest
from gsplatform.steps.samples import batches_until, typed_markers
from gsplatform.store.digests import frame_digest
from gsplatform.store.files import identify
from gsplatform.store.store import Store

SHARED = {"ploidy", "model", "options", "target", "samples", "markers", "trials", "training", "gate"}
ANALYSED = {"min", "max", "scale", "offset", "model", "options", "secondary", "target"}
"""The settings of a trait that act after its values are read."""


def summarise_cycles(
    store: Store,
    cycles: list[str],
    tables: Mapping[str, pd.DataFrame],
    settings: Settings,
    overrulings: list[Overruling],
    names_match: bool,
) -> dict[str, dict[str, Any]]:
    """Return each cycle's digests, and its `fingerprint`: a hash of them and of those before."""
    records = tables["records"]
    digests: dict[str, dict[str, str]] = {cycle: {} for cycle in cycles}
    for (cycle, trait), rows in records[records["record"].notna()].groupby(["cycle", "trait"]):
        digests[cycle][trait] = frame_digest(rows[VALUE_COLUMNS])
    shared = settings.model_dump(mode="json", include=SHARED, exclude_defaults=True)
    families = families_of(tables["line_facts"], tables["pedigree"])
    summary: dict[str, dict[str, Any]] = {}
    fingerprint, known = None, set[str]()
    for cycle in cycles:
        batches = batches_until(tables["samples"], cycles, cycle)
        typed = pd.concat(batches or [tables["samples"][:0]])
        known |= {*records["line"][records["cycle"] == cycle].unique(), *typed["line"]}
        own = {
            name: settings.traits[name].model_dump(mode="json", include=ANALYSED, exclude_defaults=True)
            for name in digests[cycle]
        }
        facts = summary[cycle] = {
            "traits": digests[cycle],
            "batches": [frame_digest(rows[["sample_key", "alleles"]]) for rows in batches],
            "settings": identify(shared, {name: each for name, each in own.items() if each}),
        }
        optional = {
            "pedigree": _pedigree_digest(tables["pedigree"], known, settings),
            "overrulings": in_force(overrulings, records, summary),
        }
        facts |= {key: value for key, value in optional.items() if value}
        facts["fingerprint"] = fingerprint = identify(fingerprint, cycle, facts, names_match)
        # No model reads the map, the families or the cohorts, so they stay out of the fingerprint.
        markers = typed_markers(store, typed) if len(tables["map"]) else ()
        related = families[families.index.isin(known)].to_dict()
        facts["background"] = identify(background_digest(tables, set(typed["line"]), markers), related)
    return summary


def _pedigree_digest(pedigree: pd.DataFrame, lines: Collection[str], settings: Settings) -> str | None:
    by_model = any(model_named(settings.model_of(trait)[0]).uses_pedigree for trait in settings.traits)
    if not by_model and settings.training.parents == "as others":
        return None
    return frame_digest(ancestry(pedigree, lines)[["line", "parent1", "parent2"]].sort_values("line"))
