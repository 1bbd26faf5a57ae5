"""Score a genotype file with the stored models. Nothing is retrained, and nothing is stored."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from gsplatform.analyses.analysis import published_work
from gsplatform.errors import InputError, some_of
from gsplatform.inputs.batch import Hints
from gsplatform.inputs.genotype_files import read_where_it_lies
from gsplatform.inputs.names import Names
from gsplatform.inputs.settings import SETTINGS_FILE, read_settings
from gsplatform.inputs.text import Source
from gsplatform.markers.consensus import consensus
from gsplatform.markers.merge import UnknownAllelesError, conformed
from gsplatform.models.protocol import PREDICTION_COLUMNS
from gsplatform.steps.in_use import model_in_use
from gsplatform.steps.stored import predictable
from gsplatform.store.store import Store


def score_file(store: Store, path: Path, cycle: str | None, traits: list[str]) -> pd.DataFrame:
    """Return a row for each line and trait: its prediction, or why it has none."""
    work = published_work(store, cycle)
    models = {trait: each for trait in work.intake.traits_until(work.cycle) if (each := model_in_use(work, trait))}
    if not models or not models.keys() >= set(traits):
        raise InputError(f"Cycle {work.cycle} has models for: {some_of(models, 30) or 'no trait'}.")

    settings = read_settings(Source(store.programme / SETTINGS_FILE, SETTINGS_FILE))
    known, options = work.get("genotypes").genotypes(), settings.for_file(path.as_posix())
    batch = read_where_it_lies(path, Hints(options, known.ploidy, settings.missing, known.lines, known.markers))
    if batch.coding == "0/1" and not options.coding and any((calls == 1).any() for calls in known.calls):
        raise InputError(f"{path} has no call above 1, unlike the programme's genotypes. Write it as dosages.")
    names = Names(work.intake.version.facts["aliases"], settings.rename)
    samples = replace(batch.samples, lines=pd.Index(names.lines(batch.samples.lines.to_series())))
    try:
        samples, _ = conformed(known, samples, options.alleles)
    except UnknownAllelesError as error:
        raise InputError(
            f"{path} may count other alleles than the programme's genotypes: {error}. Give it as letters or VCF."
        ) from None
    del known, batch
    lines = consensus(samples, overwrite=True).genotypes

    parts, everyone = [], pd.Index(samples.lines.unique(), name="line")
    for trait in traits or models:
        model, stored = models[trait].load(), models[trait].version
        usable, left_out = predictable(model, lines, stored)
        table = model.predict(usable).set_index("line").reindex(everyone)
        reasons = (
            left_out.reindex(everyone).astype("str").mask(~everyone.isin(lines.lines), "its samples cannot be one line")
        )
        parts.append(table.assign(trait=trait, model_version=stored.id, excluded_reason=reasons).reset_index())
    return pd.concat(parts, ignore_index=True)[["trait", *PREDICTION_COLUMNS, "model_version", "excluded_reason"]]
