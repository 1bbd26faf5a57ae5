"""From the names that a user types or lists to the lines of a programme."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from gsplatform.analyses.analysis import read
from gsplatform.errors import InputError, some_of
from gsplatform.inputs.names import Names
from gsplatform.steps.work import Work

UNKNOWN_LINE = "{cell} is no line of this programme. Correct it; the table lines has the names."
NO_WIDTH = "[\N{ZERO WIDTH SPACE}\N{WORD JOINER}\N{ZERO WIDTH NO-BREAK SPACE}]"


def names_of(work: Work) -> Names:
    """Return the aliases and renaming rules of a cycle's inputs."""
    return Names(work.intake.version.facts["aliases"], work.intake.settings.rename)


def as_lines(work: Work, names: pd.Series, known: pd.Index) -> pd.Series:
    """Return the line of each name. One that is a line already is not renamed a second time."""
    renaming = names_of(work)
    names = as_spelt(names, known.union(list(renaming.aliases)))
    return names.where(names.isin(known), as_spelt(renaming.lines(names), known))


def as_spelt(names: pd.Series, known: pd.Index) -> pd.Series:
    """Give each unknown name the spelling of the one known name that looks the same, if there is just one."""
    if names.isin(known).all():
        return names
    alike = pd.Series(known, known.map(_as_seen), dtype="str")
    seen = names.map(_as_seen).astype("str")
    return names.where(names.isin(known), seen.map(alike[~alike.index.duplicated(keep=False)]).fillna(seen))


def _as_seen(name: str) -> str:
    """Text that is pasted from a page or a document brings spaces of other kinds, and some with no width."""
    return re.sub(r"\s", " ", re.sub(NO_WIDTH, "", unicodedata.normalize("NFC", name))).strip()


def all_lines(work: Work) -> pd.Index:
    """Return the names of the table lines."""
    return pd.Index(read(work, "SELECT line FROM lines")["line"])


def known_lines(work: Work, names: Sequence[str]) -> pd.Series:
    """Return the line of each name, and refuse a name that the programme lacks."""
    known = all_lines(work)
    lines = as_lines(work, pd.Series(list(names), dtype="str"), known)
    if len(unknown := lines[~lines.isin(known)]):
        raise InputError(UNKNOWN_LINE.format(cell=some_of(unknown)))
    return lines


def renamed_since(work: Work, lines: Iterable[str]) -> dict[str, str]:
    """Return the names that later aliases have given to some lines."""
    names, known = names_of(work), lines_read(work)
    return {line: names.line(line) for line in lines if line not in known}


def lines_read(work: Work) -> set[str]:
    """Return the lines that the inputs of a snapshot name, which need not be the warehouse's."""
    intake = work.intake
    return {*intake.records["line"].unique(), *intake.samples["line"], *intake.version.table("line_facts")["line"]}


def with_names(value: Any, renamed: dict[str, str]) -> Any:
    """Rename lines wherever a request has them. Two candidates that prove to be one line count once."""
    if isinstance(value, dict):
        found = {renamed.get(key, key): with_names(each, renamed) for key, each in value.items()}
        if {"pool", "candidates"} <= found.keys():
            found["candidates"] = sorted(set(found["candidates"]))
        return found
    if isinstance(value, list):
        return [renamed.get(each, each) if isinstance(each, str) else with_names(each, renamed) for each in value]
    return value
