"""Read each genotype file once, and settle the cycle from which each of its samples counts."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from gsplatform.errors import InputError
from gsplatform.findings import Finding, findings_frame
from gsplatform.inputs.batch import Hints
from gsplatform.inputs.cycles import YEAR, in_order
from gsplatform.inputs.genotype_files import read_batch, stray_dosages
from gsplatform.inputs.genotype_table import UnknownLayoutError
from gsplatform.inputs.names import Names
from gsplatform.inputs.plink import companion_names
from gsplatform.inputs.settings import Settings, file_setting
from gsplatform.inputs.text import Source
from gsplatform.markers.in_place import keep_markers
from gsplatform.store.digests import line_digests
from gsplatform.store.files import identify
from gsplatform.store.store import Store
from gsplatform.store.versions import Output, Version, make_version

CODE_VERSION = "1"
SAME_SAMPLE = [["name", "digest"], ["name"], ["digest"]]
"""A sample is the same one if just its calls, or just its name, were corrected."""
COLUMNS = {
    "name": "str", "line": "str", "sample_key": "str", "digest": "str", "batch": "str", "number": "int64",
    "alleles": "str", "source_file": "str", "source_row": "Int64", "stray_dosage": "float64", "stray_marker": "str",
    "stray_row": "Int64",
}  # fmt: skip


def read_samples(
    store: Store, sources: list[Source], settings: Settings, names: Names, known_lines: Collection[str]
) -> tuple[pd.DataFrame, list[Finding]]:
    """Return one row for each sample, pointing into the stored version of its batch."""
    batches: dict[str, Version] = {}
    hints = Hints(ploidy=settings.ploidy, missing=settings.missing, lines=known_lines)
    by_name = {source.name: source for source in sources}
    companions = {
        source.name: {
            suffix: by_name[name]
            for suffix, names in companion_names(source.name).items()
            for name in names
            if name in by_name
        }
        for source in sources
    }
    sources = [source for source in sources if not any(source in each.values() for each in companions.values())]
    for last_try in (False, True):
        for source in sources:
            try:
                if source.name not in batches:
                    own = replace(hints, options=settings.for_file(source.name), companions=companions[source.name])
                    batches[source.name] = _batch(store, source, own)
            except UnknownLayoutError:
                if last_try:
                    raise
        if len(batches) < len(sources):
            # A file of untested candidates can still show its layout by the markers of the others.
            hints = replace(
                hints, markers={name for batch in batches.values() for name in batch.table("panel")["marker"]}
            )
    _refuse_unclear_coding(batches, settings)

    parts, findings, seen = [pd.DataFrame(columns=list(COLUMNS)).astype(COLUMNS)], [], dict[str, str]()
    for file, batch in sorted(batches.items()):
        if (original := seen.setdefault(batch.id, file)) != file:
            findings.append(
                Finding("file", file, "excluded", "second copy", f"it is a copy of {original}", source_file=file)
            )
            continue
        parts.append(
            batch.table("samples").assign(batch=batch.id, source_file=file, alleles=settings.for_file(file).alleles)
        )
        findings.append(Finding("file", file, "note", "format", batch.facts["description"], source_file=file))
        findings += [Finding(**row | {"source_file": file}) for row in batch.arrow("findings").to_pylist()]
    samples = pd.concat(parts, ignore_index=True)
    samples["line"] = names.lines(samples["name"])
    copy = samples.groupby(["line", "digest"]).cumcount()
    samples["sample_key"] = [identify(*key) for key in zip(samples["line"], samples["digest"], copy, strict=True)]
    return samples.astype(COLUMNS), findings


def _batch(store: Store, source: Source, hints: Hints) -> Version:
    def compute() -> Output:
        batch = read_batch(source, hints)
        read, strays = batch.samples, stray_dosages(batch.samples)
        genotypes = keep_markers(read, read.markers.argsort())
        rows = pd.Series(batch.sample_rows, index=strays.index, dtype="Int64")
        samples = {
            "name": read.lines,
            "number": np.arange(len(read.lines)),
            "digest": line_digests(genotypes),
            "source_row": rows,
            "stray_dosage": strays["dosage"],
            "stray_marker": strays["marker"].map(pd.Series(read.markers)).astype("str"),
            "stray_row": rows.fillna(strays["marker"].map(pd.Series(batch.marker_rows, dtype="Int64"))),
        }
        findings = findings_frame(replace(finding, source_file=None) for finding in batch.findings)
        description = f"{batch.description}; {len(read.lines):,} samples by {len(read.markers):,} markers"
        tables = {"samples": pd.DataFrame(samples), "findings": findings}
        return Output(tables, genotypes=genotypes, facts={"description": description, "coding": batch.coding})

    options = hints.options.model_dump(exclude_none=True, exclude={"cycle", "alleles"})
    read_as = {"ploidy": hints.ploidy, "missing": sorted(hints.missing), **options}
    return make_version(
        store,
        "batch",
        CODE_VERSION,
        compute,
        settings=read_as,
        values=[source.suffix, *(each.path.name for each in (source, *hints.companions.values()))],
    )


def _refuse_unclear_coding(batches: dict[str, Version], settings: Settings) -> None:
    """Alone, a file of 0 and 1 predicts the same however it is scaled. Beside others, it matters."""
    codings = {file: batch.facts["coding"] for file, batch in batches.items()}
    for file, coding in codings.items():
        if coding == "0/1" and set(codings.values()) != {"0/1"} and not settings.for_file(file).coding:
            remedy = file_setting(file, 'coding = "0/1" (1 is homozygous) or coding = "dosage" (1 is one copy)')
            raise InputError(f"{file} has no call above 1, unlike the other genotype files. To say why, {remedy}.")


def typed_markers(store: Store, samples: pd.DataFrame) -> set[str]:
    """Return the markers of all the samples' batches."""
    return {
        name for batch in samples["batch"].unique() for name in Version(store, batch).table("panel")["marker"].tolist()
    }


def date_samples(
    samples: pd.DataFrame, before: pd.DataFrame | None, trial_cycles: set[str], settings: Settings
) -> pd.DataFrame:
    """Add the newest cycle when each sample `arrived`, and the cycle it `counts_from`: null for the first.

    Samples keep their dates when their file is renamed, reordered, corrected or added to.
    """
    named = samples["source_file"].map(
        {file: _named_cycle(file, trial_cycles, settings) for file in set(samples["source_file"])}
    )
    newest = in_order(trial_cycles, settings)[-1]
    dates = pd.DataFrame(
        {"arrived": newest, "counts_from": None if before is None else newest}, samples.index, dtype="str"
    )
    if before is not None:
        pairs = pair_up(before, samples, SAME_SAMPLE)
        dates.loc[pairs.to_numpy()] = before.loc[pairs.index, list(dates)].to_numpy()
    dates = dates.mask(named.notna(), named, axis=0).astype("str")
    # A cycle with no trials exists only if a batch names it, and never comes before the first trials.
    order = in_order({*trial_cycles, *named.dropna()}, settings)
    later = order[min(map(order.index, trial_cycles)) :]
    gone = dates["counts_from"].notna() & ~dates["counts_from"].isin(order)
    dates["counts_from"] = dates["counts_from"].mask(gone, newest).where(gone | dates["counts_from"].isin(later))
    return samples.join(dates)


def _named_cycle(file: str, trial_cycles: set[str], settings: Settings) -> str | None:
    folders = PurePosixPath(file).parent.parts[2:]
    cycles = (name for name in folders if name in trial_cycles or name in settings.cycles or YEAR.fullmatch(name))
    return settings.for_file(file).cycle or next(cycles, None)


def pair_up(old: pd.DataFrame, new: pd.DataFrame, keys: list[list[str]]) -> pd.Series:
    """Match old rows to new ones, one to one, by each key in turn. Return the new index by the old."""
    pairs = []
    for key in keys:
        left, right = (
            part[key].assign(copy=part.groupby(key, dropna=False).cumcount(), at=part.index) for part in (old, new)
        )
        found = left.merge(right, on=[*key, "copy"], suffixes=("_old", "_new"))
        pairs.append(pd.Series(found["at_new"].to_numpy(), found["at_old"].to_numpy()))
        old, new = old.drop(found["at_old"]), new.drop(found["at_new"])
    return pd.concat(pairs)


def batches_until(samples: pd.DataFrame, cycles: list[str], cycle: str) -> list[pd.DataFrame]:
    """Return each file's samples that count by a cycle. The first batch, the oldest and largest, sets the alleles."""
    since = samples["counts_from"].map({label: at for at, label in enumerate(cycles)}).astype("float64").fillna(0)
    counting = samples.assign(since=since)[since <= cycles.index(cycle)].sort_values("sample_key")

    def seniority(rows: pd.DataFrame) -> tuple[float, int, list[str]]:
        founders = rows["sample_key"][rows["since"] == rows["since"].min()]
        return rows["since"].min(), -len(founders), founders.tolist()

    return sorted((rows for _, rows in counting.groupby("source_file")), key=seniority)
