"""Which lines are the candidates."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from natsort import natsorted

from gsplatform.analyses.analysis import read
from gsplatform.analyses.naming import UNKNOWN_LINE, all_lines, as_lines, as_spelt, known_lines
from gsplatform.errors import InputError, count_of, some_of
from gsplatform.inputs.line_lists import read_line_list
from gsplatform.inputs.text import Source
from gsplatform.steps.work import Work

OLD_COHORT = re.compile("founder|parent|check|base", re.IGNORECASE)
UNTESTED = """SELECT line FROM lines WHERE line NOT IN (
    SELECT line FROM phenotypes JOIN cycles USING (cycle) WHERE line IS NOT NULL AND cycle_number <= ?)"""
IN_TRIAL = """SELECT DISTINCT line, cycle FROM phenotypes JOIN cycles USING (cycle)
WHERE trial = ? AND line IS NOT NULL AND cycle_number <= ? QUALIFY cycle_number = max(cycle_number) OVER ()"""
WITH_PREDICTIONS = """SELECT line FROM (
    SELECT lines.*, gebv, gebv_additive, predicted, reliability, coalesce(in_training, false) AS in_training
    FROM lines LEFT JOIN (FROM predictions WHERE cycle = ? AND trait = ?) USING (line)
) AS lines WHERE (
"""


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
            cohorts = as_spelt(pd.Series(cohorts, dtype="str"), pd.Index(labels, dtype="str")).tolist()
            if absent := [each for each in cohorts if each not in labels]:
                raise InputError(f"There is no cohort {absent[0]}. There are: {some_of(labels, 30)}.")
            parts.append((known.index[known["cohort"].isin(cohorts)], f"cohort {' or '.join(cohorts)}"))
        if self.trial:
            entries = {trial: _entries(work, trial) for trial in _several(self.trial)}
            named = " or ".join(f"{trial} ({rows['cycle'][0]})" for trial, rows in entries.items())
            parts.append((pd.concat(entries.values())["line"], f"in trial {named}"))
        if self.lines is not None:
            parts.append(listed_lines(work, self.lines))
        if self.where:
            meeting = read(work, f"{WITH_PREDICTIONS}{self.where}\n)", [work.cycle, trait])
            parts.append((meeting["line"], f"where {self.where}"))
        if not stated and len(founders := _founders(work, known, cohorts[0])):
            parts.append((known.index.difference(founders), f"untested founders left out ({some_of(founders)})"))
        for lines, _ in parts:
            known = known[known.index.isin(lines)]
        words = [description for _, description in parts]
        if self.lines is None:
            left_out = {"checks": known["is_check"] & (not self.with_checks), "inactive lines": ~known["active"]}
            words += [f"{kind} left out" for kind, lines in left_out.items() if lines.any()]
            known = known[~left_out["checks"] & known["active"]]
        if not stated and 0 < len(mixed_in := known.index.intersection(_undated(work))) < len(known):
            words.append(f"with {count_of(len(mixed_in), 'untested line')} genotyped by then ({some_of(mixed_in)})")
        if known.empty:
            raise InputError(f"No line is in the pool: {', '.join(words)}.")
        return sorted(known.index), ", ".join(words)


def _several(labels: str | Sequence[str]) -> list[str]:
    return [str(each) for each in ([labels] if isinstance(labels, str | int) else labels)]


def _newest_cohort(work: Work, known: pd.DataFrame) -> str:
    """Only labels that can be put in order count, such as cycles, years, or C1 and C2."""
    cycles = list(work.intake.cycles)
    typed = genotypes.table("lines")["line"] if (genotypes := work.find("genotypes")) else []
    entries = known[~known["is_check"] & known["active"] & known.index.isin(typed)]
    labels = set(entries["cohort"].dropna())
    if work.cycle != cycles[-1]:
        labels -= set(cycles[cycles.index(work.cycle) + 1 :])
    ordered = {label for label in labels if label in cycles or re.search(r"\d", label)} or labels
    # Untested lines under a label such as "new" may well be the candidates.
    waiting = set(entries["cohort"][entries.index.isin(_untested(work))]) & (labels - ordered)
    unclear = any(not OLD_COHORT.search(label) for label in waiting)
    if ordered and ordered <= set(cycles) and not unclear:
        return max(ordered, key=cycles.index)
    if unclear or len({re.sub(r"\d+", "0", label) for label in ordered}) != 1 or work.cycle != cycles[-1]:
        raise InputError(
            f"Say which lines are the candidates, with --cohort, --trial, --lines or --where. "
            f"The cohorts with genotypes are: {some_of(natsorted(labels), 30) or 'none'}."
        )
    return natsorted(ordered)[-1]


def _untested(work: Work) -> pd.Index:
    return pd.Index(read(work, UNTESTED, [len(work.earlier) + 1])["line"])


def _undated(work: Work) -> pd.Index:
    """Return the lines whose cohort says only when their genotypes came: they have no plots, and none is stated."""
    return _untested(work).difference(work.intake.version.table("line_facts").dropna(subset="cohort")["line"])


def _founders(work: Work, known: pd.DataFrame, cohort: str) -> pd.Index:
    """Return a cohort's undated lines that the pedigree shows to be older than its others."""
    members = known.index[(known["cohort"] == cohort) & ~known["is_check"]]
    pedigree = work.intake.version.table("pedigree").set_index("line")
    bred = pedigree.dropna(how="all")
    # A cross that is only planned has no genotyped or tested progeny, and does not age its parents.
    progeny = bred[bred.index.isin(known.index[known["genotyped"]].union(known.index.difference(_untested(work))))]
    older = {*progeny["parent1"], *progeny["parent2"]}
    if members.isin(bred.index).any():
        older |= {*pedigree.index.difference(bred.index)}
    return members[members.isin(older) & members.isin(_undated(work))]


def _entries(work: Work, trial: str) -> pd.DataFrame:
    """A name that recurs means the newest trial to bear it."""
    (trial,) = as_spelt(
        pd.Series([trial], dtype="str"), pd.Index(read(work, "SELECT DISTINCT trial FROM trials")["trial"])
    )
    rows = read(work, IN_TRIAL, [trial, len(work.earlier) + 1])
    if rows.empty:
        recent = read(work, "SELECT DISTINCT trial FROM trials WHERE cycle = ? ORDER BY 1", [work.cycle])["trial"]
        raise InputError(f"There is no trial {trial} up to {work.cycle}. That cycle has: {some_of(recent, 30)}.")
    return rows


def listed_lines(work: Work, given: str | Path | Sequence[str]) -> tuple[pd.Series, str]:
    """Return the lines that a file or a list names, and a description."""
    if not isinstance(given, str | Path):
        return known_lines(work, given), "listed by name"
    table, names = read_line_list(Source.at(given))
    lines = as_lines(work, names, known := all_lines(work))
    table.refuse(~lines.isin(known), UNKNOWN_LINE, names)
    return lines, f"listed in {Path(given).name}"
