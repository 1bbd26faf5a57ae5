"""Do without what a model's options name and one cycle or fold lacks.

A marker that was first typed last year must not stop the years before it.
"""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from gsplatform.errors import some_of
from gsplatform.markers.genotypes import Genotypes
from gsplatform.models.fitting import FEWEST_TRAINING_LINES
from gsplatform.trials.observations import Observations

GENE_OPTIONS = ("major_genes", "hits", "hits_of", "scan")


def named_genes(options: Mapping[str, Any]) -> list[str]:
    """Return the markers that are to be fixed effects. Settings can give a name as a number."""
    return list(dict.fromkeys(map(str, options.get("major_genes", []))))


def within_reach(
    model: Any,
    options: Mapping[str, Any],
    genotypes: Genotypes,
    tested: pd.Series,
    secondary: Mapping[str, Observations],
) -> tuple[Any, dict[str, Any], list[str]]:
    """Return the model and options that the `tested` lines allow, and a sentence on each thing that was left out."""
    kept, notes = dict(options), []
    if genes := named_genes(options):
        calls = genotypes.select(markers=genotypes.markers.intersection(genes)).to_frame().reindex(columns=genes)
        differs = calls[calls.index.isin(tested)].nunique() > 1
        kept["major_genes"] = list(differs.index[differs])
        if absent := some_of(differs.index[~differs]):
            notes.append(f"Major genes left out, since the training lines' calls do not differ: {absent}.")
    if (scanned := options.get("hits_of")) and options.get("hits"):
        measured = secondary[scanned].records["line"] if scanned in secondary else []
        if genotypes.lines.isin(measured).sum() < FEWEST_TRAINING_LINES:
            kept |= {"hits": 0, "hits_of": None}
            notes.append(f"No hits were taken, since too few genotyped lines have values of {scanned}.")
    if notes and model == "major-genes" and not (kept.get("major_genes") or kept.get("hits")):
        return "gblup", {name: each for name, each in kept.items() if name not in GENE_OPTIONS}, notes
    return model, kept, notes
