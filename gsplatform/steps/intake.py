"""Archive the inputs, read only that copy, and say what each cycle's results depend on.

File names and row numbers stay here. Later steps see values alone.
"""

from functools import cached_property
from typing import Any

import pandas as pd

from gsplatform.errors import InputError, some_of
from gsplatform.findings import Finding, findings_frame
from gsplatform.inputs import layout
from gsplatform.inputs.cycles import in_order
from gsplatform.inputs.maps import read_maps
from gsplatform.inputs.names import Names, read_aliases, read_line_facts
from gsplatform.inputs.pedigree import read_pedigree
from gsplatform.inputs.phenotypes import VALUE_COLUMNS, read_phenotypes
from gsplatform.inputs.settings import SETTINGS_FILE, Settings, file_matches, read_settings
from gsplatform.inputs.text import Source
from gsplatform.models.fitting import model_named
from gsplatform.steps.samples import date_samples, read_samples, typed_markers
from gsplatform.store.digests import frame_digest
from gsplatform.store.files import identify
from gsplatform.store.store import Store
from gsplatform.store.versions import Output, Version, make_version
from gsplatform.trials.environments import in_target

CODE_VERSION = "1"
ANALYSED = {"min", "max", "scale", "offset", "model", "target"}
"""The settings of a trait that act after its values are read."""


class Intake:
    """The inputs of one run, as read."""

    def __init__(self, store: Store, version_id: str) -> None:
        self.store, self.version = store, Version(store, version_id)

    @cached_property
    def settings(self) -> Settings:
        """The settings as they were archived."""
        return read_settings(Source(self.store.raw(self.version.facts["files"][SETTINGS_FILE]), SETTINGS_FILE))

    @cached_property
    def records(self) -> pd.DataFrame:
        """Every value of every trial file."""
        return self.version.table("records")

    @cached_property
    def samples(self) -> pd.DataFrame:
        """Every genotyped sample."""
        return self.version.table("samples")

    @property
    def cycles(self) -> dict[str, dict[str, Any]]:
        """For each cycle in order: digests of its `traits`, its `batches` so far, and its `fingerprint`."""
        return self.version.facts["cycles"]

    def traits_until(self, cycle: str) -> list[str]:
        """Return the traits that have values in a cycle or an earlier one."""
        labels = list(self.cycles)
        return sorted({trait for label in labels[: labels.index(cycle) + 1] for trait in self.cycles[label]["traits"]})


def take_in(store: Store) -> Intake:
    """Archive the settings and inputs as they are now, and read them unless that was done before."""
    paths = [store.programme / SETTINGS_FILE, *layout.data_files(store.programme / "inputs")]
    files = {path.relative_to(store.programme).as_posix(): store.archive(path) for path in paths}
    snapshot = store.current()
    last = Intake(store, snapshot.intake) if snapshot else None
    if last and (last.version.facts["files"], last.version.manifest["code_version"]) == (files, CODE_VERSION):
        return last
    arrivals = last and last.version.id
    version = make_version(store, "intake", CODE_VERSION, lambda: _read(store, files, last), values=[files, arrivals])
    return Intake(store, version.id)


def _read(store: Store, files: dict[str, str], last: Intake | None) -> Output:
    unread = {name: Source(store.raw(sha256), name) for name, sha256 in files.items()}

    def claim(prefix: str) -> list[Source]:
        return [unread.pop(name) for name in list(unread) if name.lower().startswith(prefix)]

    def claim_one(stem: str) -> Source | None:
        if len(found := claim(stem + ".")) > 1:
            raise InputError(f"Keep just one of {some_of(source.name for source in found)}.")
        return found[0] if found else None

    settings = read_settings(unread.pop(SETTINGS_FILE))
    _check_references(settings, list(files))
    aliases = claim_one(layout.ALIASES)
    names = Names(read_aliases(aliases) if aliases else {}, settings.rename)
    line_facts = read_line_facts(claim_one(layout.LINES), names)
    checks = set(line_facts["line"][line_facts["is_check"]])
    records, findings = read_phenotypes(claim(layout.TRIALS + "/"), settings, names.lines, checks)
    _check_targets(settings, records)
    known = {*records["name"], *records["line"], *names.aliases}
    samples, more = read_samples(store, claim(layout.GENOTYPES + "/"), settings, names, known)
    samples = date_samples(samples, last.samples if last else None, set(records["cycle"]), settings)
    cycles = in_order([*records["cycle"], *samples["counts_from"].dropna()], settings)
    maps = claim(layout.MAPS + "/")
    marker_map, placed = read_maps(maps, typed_markers(store, samples) if maps else ())
    families = dict.fromkeys([*records["line"].unique(), *samples["line"]])
    families |= dict(line_facts[["line", "family"]].dropna().to_numpy())
    pedigree = read_pedigree(claim_one(layout.PEDIGREE), names, families)
    reason = "it was not read. Move it into inputs/trials, inputs/genotypes or inputs/maps"
    findings += (
        more + placed + [Finding("file", name, "warning", "file not read", reason, source_file=name) for name in unread]
    )
    # A slip that unmatches every name is an error, but a cycle of ungenotyped lines is not.
    names_match = samples.empty or bool(records["line"].isin(samples["line"]).any())
    tables = {"records": records, "samples": samples, "line_facts": line_facts, "map": marker_map, "pedigree": pedigree}
    facts = {
        "files": files,
        "names_match": names_match,
        "aliases": names.aliases,
        "cycles": _summarise(cycles, records, samples, settings, names_match),
    }
    return Output(tables | {"findings": findings_frame(findings)}, facts=facts)


def _check_references(settings: Settings, files: list[str]) -> None:
    for name in [settings.model, *filter(None, (trait.model for trait in settings.traits.values()))]:
        model_named(name)
    for pattern in settings.files:
        if not any(file_matches(name, pattern) for name in files):
            raise InputError(f'{SETTINGS_FILE}: [files."{pattern}"] matches no file in inputs/. Correct or remove it.')


def _check_targets(settings: Settings, records: pd.DataFrame) -> None:
    trials = records[["cycle", "trial", "location"]].drop_duplicates()
    for name in dict.fromkeys(name for trait in settings.traits for name in settings.target_of(trait)):
        if not in_target(trials, [name]).any():
            raise InputError(f'{SETTINGS_FILE}: the target "{name}" is no trial, location or environment. Correct it.')


def _summarise(
    cycles: list[str], records: pd.DataFrame, samples: pd.DataFrame, settings: Settings, names_match: bool
) -> dict[str, dict[str, Any]]:
    counted = records[records["record"].notna()]
    digests: dict[str, dict[str, str]] = {cycle: {} for cycle in cycles}
    for (cycle, trait), rows in counted.groupby(["cycle", "trait"]):
        digests[cycle][trait] = frame_digest(rows[VALUE_COLUMNS])
    shared = settings.model_dump(
        mode="json", include={"ploidy", "model", "target", "samples", "markers", "trials"}, exclude_defaults=True
    )
    summary, fingerprint = {}, None
    for cycle in cycles:
        batches = [batch_digest(rows) for rows in batches_until(samples, cycles, cycle)]
        own = {
            name: settings.traits[name].model_dump(include=ANALYSED, exclude_defaults=True) for name in digests[cycle]
        }
        facts = {
            "traits": digests[cycle],
            "batches": batches,
            "settings": identify(shared, {name: each for name, each in own.items() if each}),
        }
        fingerprint = identify(fingerprint, cycle, facts, names_match)
        summary[cycle] = facts | {"fingerprint": fingerprint}
    return summary


def batches_until(samples: pd.DataFrame, cycles: list[str], cycle: str) -> list[pd.DataFrame]:
    """Return each file's samples that count by a cycle. The first batch, the oldest and largest, sets the alleles."""
    since = samples["counts_from"].map({label: at for at, label in enumerate(cycles)}).astype("float64").fillna(0)
    counting = samples.assign(since=since)[since <= cycles.index(cycle)].sort_values("sample_key")

    def seniority(rows: pd.DataFrame) -> tuple[float, int, list[str]]:
        founders = rows["sample_key"][rows["since"] == rows["since"].min()]
        return rows["since"].min(), -len(founders), founders.tolist()

    return sorted((rows for _, rows in counting.groupby("source_file")), key=seniority)


def batch_digest(samples: pd.DataFrame) -> str:
    """Hash the lines and calls of one batch, and what the settings say of its alleles."""
    return frame_digest(samples[["sample_key", "alleles"]])
