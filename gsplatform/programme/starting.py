"""Start a programme from its first files. Nothing is written until all of them have been understood."""

import shutil
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from gsplatform.errors import InputError, some_of
from gsplatform.inputs import layout
from gsplatform.inputs.batch import Hints
from gsplatform.inputs.draft import describe_columns, propose, render
from gsplatform.inputs.genotype_files import companions_on_disk, read_batch
from gsplatform.inputs.genotype_table import UnknownLayoutError
from gsplatform.inputs.headers import find_column
from gsplatform.inputs.partners import likely_partners
from gsplatform.inputs.plink import COMPANIONS
from gsplatform.inputs.settings import SETTINGS_FILE, Settings, validate_settings
from gsplatform.inputs.text import Source
from gsplatform.inputs.trial_tables import TrialTable, read_trial_tables
from gsplatform.models.fitting import model_named

FOLDERS = {"trials": layout.TRIALS, "genotypes": layout.GENOTYPES, "maps": layout.MAPS}
SINGLE_FILES = {"pedigree": layout.PEDIGREE, "aliases": layout.ALIASES}
LIST_PARTNERS = f"gsplatform names >> {layout.ALIASES}.csv"


def start(folder: Path, given: Mapping[str, Any], options: dict[str, Any]) -> list[str]:
    """Copy the files, write the settings, and return what each file and column was taken for."""
    if (folder / SETTINGS_FILE).exists():
        raise InputError(f"{folder} is a programme already. Add files to its inputs/ folder, and run `gsplatform run`.")
    settings = validate_settings({key: value for key, value in options.items() if value is not None}, "The options")
    model_named(settings.model)
    copies = {kind: _destinations(kind, paths) for kind, paths in given.items()}
    if not copies["trials"]:
        raise InputError("There are no trial files. Give at least one, or a folder of them, with --trials.")
    tables, _ = read_trial_tables(map(Source.at, copies["trials"].values()), settings)
    _refuse_unknown_headers(tables, settings)
    settings = propose(tables, settings)
    hints = Hints(
        ploidy=options["ploidy"],
        missing=settings.missing,
        lines={name for each in tables for name in each.column("line")},
    )
    notes, ploidy, typed = _survey_genotypes([Source.at(path) for path in copies["genotypes"].values()], hints)
    settings = settings.model_copy(update={"ploidy": ploidy})

    targets = {folder / name: path for files in copies.values() for name, path in files.items()}
    if taken := [target for target, path in targets.items() if target.exists() and not target.samefile(path)]:
        raise InputError(f"{taken[0]} exists already. Move it away, or choose another folder.")
    for name in FOLDERS.values():
        (folder / name).mkdir(parents=True, exist_ok=True)
    for target, path in targets.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        if not target.exists():
            shutil.copyfile(path, target)
    (folder / SETTINGS_FILE).write_text(render(settings, tables), encoding="utf-8")
    if settings.cycle_pattern:
        notes.append("There is no cycle column, so two digits in a trial's name were taken for its year.")
    if typed and not copies["aliases"]:
        notes += _unmatched(set(hints.lines) - {""}, typed)
    return describe_columns(tables, settings) + notes


def _destinations(kind: str, given: str | Path | Iterable[str | Path]) -> dict[str, Path]:
    """Return each file by its name in the programme. A folder keeps its subfolders."""
    copies: dict[str, Path] = {}
    for path in map(Path, [given] if isinstance(given, str | Path) else given):
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the name given for the {kind}.")
        if kind in SINGLE_FILES:
            copies[SINGLE_FILES[kind] + (Source.at(path).suffix or ".csv")] = path
            continue
        alone = [path, *(each.path for each in companions_on_disk(path).values())]
        for file in layout.data_files(path) if path.is_dir() else alone:
            inner = file.relative_to(path).as_posix() if path.is_dir() else file.name
            # Two files of one name, as in 2021/plots.csv and 2022/plots.csv, keep their folders.
            names = [f"{FOLDERS[kind]}/{inner}", f"{FOLDERS[kind]}/{file.resolve().parent.name}/{inner}"]
            name = next((name for name in names if copies.setdefault(name, file).samefile(file)), None)
            if name is None:
                raise InputError(f"Two of the files are called {inner}. Rename one.")
    return copies


def _refuse_unknown_headers(tables: list[TrialTable], settings: Settings) -> None:
    headers = list(dict.fromkeys(header for each in tables for header in each.table.headers))
    for role, stated in settings.columns.items():
        for header in stated:
            if find_column(headers, [header]) is None:
                raise InputError(
                    f"No trial file has a column {header} to be the {role}. They have: {some_of(headers, 30)}."
                )


def _survey_genotypes(sources: list[Source], hints: Hints) -> tuple[list[str], int, set[str]]:
    notes, ploidies, markers, typed = [], [hints.ploidy or 0], set[str](), set[str]()
    for source in sources:
        if source.suffix in COMPANIONS:
            continue
        try:
            batch = read_batch(source, replace(hints, markers=markers, companions=companions_on_disk(source.path)))
        except UnknownLayoutError:
            notes.append(f"{source.name}\n  its layout is not proved yet; `run` will ask if it has to")
            continue
        samples = batch.samples
        markers |= set(samples.markers)
        typed |= set(samples.lines)
        ploidies.append(samples.ploidy)
        matched = samples.lines.unique().isin(hints.lines).sum()
        notes.append(
            f"{source.name}\n  {batch.description}, ploidy {samples.ploidy}\n"
            f"  {len(samples.lines):,} samples by {len(samples.markers):,} markers; {matched:,} names are in the trials"
        )
    return notes, max(ploidies) or 2, typed


def _unmatched(tested: set[str], typed: set[str]) -> list[str]:
    """Say if names can be matched now, since a model of only the lines that match as written wastes the rest."""
    found = likely_partners(tested - typed, typed, typed - tested)
    if not (partnered := (found["line"] != "").sum()):
        return []
    return [
        f"\n{len(found):,} of the {len(tested):,} names in the trials have no genotype, "
        f"but {partnered:,} have a likely partner under another spelling.\n"
        f"Before you run, list them and check the list:\n  {LIST_PARTNERS}"
    ]
