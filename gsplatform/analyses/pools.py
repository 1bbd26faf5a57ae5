"""Which lines are the candidates."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from natsort import natsorted

from gsplatform.analyses.analysis import read
from gsplatform.errors import InputError, some_of
from gsplatform.inputs.line_lists import read_line_list
from gsplatform.inputs.names import Names
from gsplatform.inputs.text import Source
from gsplatform.steps.work import Work

UNKNOWN_LINE = "{cell} is no line of this programme. Correct it; the table lines has the names."
IN_TRIAL = """SELECT DISTINCT line, cycle FROM phenotypes JOIN cycles USING (cycle)
WHERE trial = ? AND line IS NOT NULL AND cycle_number <= ? QUALIFY cycle_number = max(cycle_number) OVER ()"""
WITH_PREDICTIONS = """SELECT line FROM (
    SELECT lines.*, gebv, gebv_additive, predicted, reliability, coalesce(in_training, false) AS in_training
    FROM lines LEFT JOIN (FROM predictions WHERE cycle = ? AND trait = ?) USING (line)
) AS lines WHERE (
"""


def names_of(work: Work) -> Names:
    """Return the aliases and renaming rules of a cycle's inputs."""
    return Names(work.intake.version.facts["aliases"], work.intake.settings.rename)


@dataclass(frozen=True)
class Pool:
    """The lines that meet all that is stated; with nothing stated, the newest cohort.

    Checks and inactive lines are left out, unless they are named in `lines`.
    """

    cohort: str | Sequence[str] = ()
    trial: str | Sequence[str] = ()
    lines: str | Path | Sequence[str] | None = None
    """Names, or a file of them."""
    where: str | None = None
    with_checks: bool = False

    def find(self, work: Work, trait: str | None = None) -> tuple[list[str], str]:
        """Return the lines' names and a description. `where` sees the predictions of `trait`."""
        known = read(work, "FROM lines").set_index("line")
        stated = self.cohort or self.trial or self.lines is not None or self.where
        cohorts = _several(self.cohort) if stated else [_newest_cohort(work, known)]
        parts: list[tuple[pd.Series, str]] = []
        if cohorts:
            labels = natsorted(known["cohort"].dropna().unique())
            if absent := [each for each in cohorts if each not in labels]:
                raise InputError(f"There is no cohort {absent[0]}. There are: {some_of(labels, 30)}.")
            parts.append((known.index[known["cohort"].isin(cohorts)], f"cohort {' or '.join(cohorts)}"))
        if self.trial:
            entries = {trial: _entries(work, trial) for trial in _several(self.trial)}
            named = " or ".join(f"{trial} ({rows['cycle'][0]})" for trial, rows in entries.items())
            parts.append((pd.concat(entries.values())["line"], f"in trial {named}"))
        if self.lines is not None:
            parts.append(_listed(work, self.lines, known.index))
        if self.where:
            meeting = read(work, f"{WITH_PREDICTIONS}{self.where}\n)", [work.cycle, trait])
            parts.append((meeting["line"], f"where {self.where}"))
        for lines, _ in parts:
            known = known[known.index.isin(lines)]
        words = [description for _, description in parts]
        if self.lines is None:
            left_out = {"checks": known["is_check"] & (not self.with_checks), "inactive lines": ~known["active"]}
            words += [f"{kind} left out" for kind, lines in left_out.items() if lines.any()]
            known = known[~left_out["checks"] & known["active"]]
        if known.empty:
            raise InputError(f"No line is in the pool: {', '.join(words)}.")
        return sorted(known.index), ", ".join(words)


def _several(labels: str | Sequence[str]) -> list[str]:
    return [str(each) for each in ([labels] if isinstance(labels, str | int) else labels)]


def _newest_cohort(work: Work, known: pd.DataFrame) -> str:
    """Only labels that can be put in order count, such as cycles, years, or C1 and C2."""
    cycles = list(work.intake.cycles)
    entries = known[~known["is_check"] & known["active"] & known["genotyped"]]
    labels = set(entries["cohort"].dropna())
    if work.cycle != cycles[-1]:
        labels -= set(cycles[cycles.index(work.cycle) + 1 :])
    ordered = {label for label in labels if label in cycles or re.search(r"\d", label)} or labels
    if ordered and ordered <= set(cycles):
        return max(ordered, key=cycles.index)
    if len({re.sub(r"\d+", "0", label) for label in ordered}) != 1 or work.cycle != cycles[-1]:
        raise InputError(
            f"Say which lines are the candidates, with --cohort, --trial, --lines or --where. "
            f"The cohorts with genotypes are: {some_of(natsorted(labels), 30) or 'none'}."
        )
    return natsorted(ordered)[-1]


def _entries(work: Work, trial: str) -> pd.DataFrame:
    """A name that recurs means the newest trial to bear it."""
    rows = read(work, IN_TRIAL, [trial, len(work.earlier) + 1])
    if rows.empty:
        recent = read(work, "SELECT DISTINCT trial FROM trials WHERE cycle = ? ORDER BY 1", [work.cycle])["trial"]
        raise InputError(f"There is no trial {trial} up to {work.cycle}. That cycle has: {some_of(recent, 30)}.")
    return rows


def _listed(work: Work, given: str | Path | Sequence[str], known: pd.Index) -> tuple[pd.Series, str]:
    if isinstance(given, str | Path):
        table, names = read_line_list(Source.at(given))
        lines = as_lines(work, names, known)
        table.refuse(~lines.isin(known), UNKNOWN_LINE, names)
        return lines, f"listed in {Path(given).name}"
    return known_lines(work, given), "listed by name"


def as_lines(work: Work, names: pd.Series, known: pd.Index) -> pd.Series:
    """Return the line of each name. One that is a line already is not renamed a second time."""
    lines = names.where(names.isin(known), names_of(work).lines(names))
    return lines.where(lines.isin(known), lines.str.replace("\N{NO-BREAK SPACE}", " "))


def known_lines(work: Work, names: Sequence[str]) -> pd.Series:
    """Return the line of each name, and refuse a name that the programme lacks."""
    known = pd.Index(read(work, "SELECT line FROM lines")["line"])
    lines = as_lines(work, pd.Series(list(names), dtype="str"), known)
    if len(unknown := lines[~lines.isin(known)]):
        raise InputError(UNKNOWN_LINE.format(cell=some_of(unknown)))
    return lines
