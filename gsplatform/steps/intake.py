"""Archive the inputs, read only that copy, and say what each cycle's results depend on.

File names and row numbers stay here. Later steps see values alone.
"""

from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from gsplatform.errors import InputError, some_of
from gsplatform.findings import Finding, findings_frame
from gsplatform.inputs import layout
from gsplatform.inputs.cycles import in_order
from gsplatform.inputs.maps import read_maps
from gsplatform.inputs.names import Names, read_aliases, read_line_facts
from gsplatform.inputs.pedigree import read_pedigree
from gsplatform.inputs.phenotypes import read_phenotypes
from gsplatform.inputs.settings import SETTINGS_FILE, Settings, file_matches, read_settings
from gsplatform.inputs.text import Source
from gsplatform.models.fitting import model_named, options_of
from gsplatform.steps.fingerprints import summarise_cycles
from gsplatform.steps.overrulings import Overruling, recorded
from gsplatform.steps.samples import date_samples, read_samples, typed_markers
from gsplatform.store.store import Store
from gsplatform.store.versions import Output, Version, make_version
from gsplatform.trials.environments import in_target

CODE_VERSION = "2"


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

    @property
    def overrulings(self) -> list[Overruling]:
        """Every overruling made by then. Those in force are with their cycles."""
        return self.version.facts.get("overrulings", [])

    def is_of(self, files: dict[str, str], overrulings: list[Overruling]) -> bool:
        """Tell whether it was read from files with these hashes, under these overrulings."""
        return (self.version.facts["files"], self.overrulings) == (files, overrulings)

    def traits_until(self, cycle: str) -> list[str]:
        """Return the traits that have values in a cycle or an earlier one."""
        labels = list(self.cycles)
        return sorted({trait for label in labels[: labels.index(cycle) + 1] for trait in self.cycles[label]["traits"]})


def take_in(store: Store) -> Intake:
    """Archive the settings and inputs as they are now, and read them unless that was done before."""
    files = {path.relative_to(store.programme).as_posix(): store.archive(path) for path in input_paths(store)}
    overrulings, snapshot = recorded(store), store.current()
    last = Intake(store, snapshot.intake) if snapshot else None
    if last and last.version.manifest["code_version"] == CODE_VERSION and last.is_of(files, overrulings):
        return last
    return _take(store, files, overrulings, last)


def take_in_again(store: Store, original: Intake) -> Intake:
    """Read another intake's files from this store's archive, with its samples' dates and its overrulings."""
    return _take(store, original.version.facts["files"], original.overrulings, original)


def input_paths(store: Store) -> list[Path]:
    """Return the files that a run reads."""
    return [store.programme / SETTINGS_FILE, *layout.data_files(store.programme / "inputs")]


def _take(store: Store, files: dict[str, str], overrulings: list[Overruling], last: Intake | None) -> Intake:
    values = [files, overrulings, last and last.version.id]
    version = make_version(store, "intake", CODE_VERSION, lambda: _read(store, files, overrulings, last), values=values)
    return Intake(store, version.id)


def _read(store: Store, files: dict[str, str], overrulings: list[Overruling], last: Intake | None) -> Output:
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
        "overrulings": overrulings,
        "after": last and last.version.id,
        "cycles": summarise_cycles(store, cycles, tables, settings, overrulings, names_match),
    }
    return Output(tables | {"findings": findings_frame(findings)}, facts=facts)


def _check_references(settings: Settings, files: list[str]) -> None:
    model_named(settings.model)
    for trait in settings.traits:
        options_of(*settings.model_of(trait))
    for pattern in settings.files:
        if not any(file_matches(name, pattern) for name in files):
            raise InputError(f'{SETTINGS_FILE}: [files."{pattern}"] matches no file in inputs/. Correct or remove it.')


def _check_targets(settings: Settings, records: pd.DataFrame) -> None:
    trials = records[["cycle", "trial", "location"]].drop_duplicates()
    named = {name: "the target" for trait in settings.traits for name in settings.target_of(trait)}
    for name, role in (dict.fromkeys(settings.training.trials, "training.trials:") | named).items():
        if not in_target(trials, [name]).any():
            raise InputError(f'{SETTINGS_FILE}: {role} "{name}" is no trial, location or environment. Correct it.')
