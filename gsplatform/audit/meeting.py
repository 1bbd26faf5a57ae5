"""The meeting sheet: its rows on the way out, and its marks as changes by hand on the way back."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from gsplatform.analyses.analysis import read
from gsplatform.analyses.naming import UNKNOWN_LINE, all_lines, as_lines, renamed_since, with_names
from gsplatform.analyses.select import ANALYSIS, parentage, predicted_traits, predictions_of
from gsplatform.audit.integrity import ID
from gsplatform.errors import InputError, count_of, some_of
from gsplatform.inputs.line_lists import KEEP, LINE, RANK, REASON, SHEET_ID, MarkedSheet, read_marked_sheet
from gsplatform.inputs.text import Source
from gsplatform.selection.alleles import spelt_calls
from gsplatform.steps.work import Work
from gsplatform.store.digests import frame_digest
from gsplatform.store.versions import Version

ID_PREFIX = "sheet-"
"""Without it, a spreadsheet could read an id as a number."""
UNSTATED_REASON = "marked in the meeting"
PLOTS = """SELECT trait, line, count(*) AS n FROM phenotypes JOIN cycles USING (cycle)
JOIN (SELECT cycle, trial, trait FROM trials WHERE excluded_reason IS NULL) USING (cycle, trial, trait)
WHERE excluded_reason IS NULL AND cycle_number <= ? GROUP BY ALL"""
LATEST_CHECKS = """SELECT DISTINCT trait, line FROM trial_blues JOIN cycles USING (cycle)
WHERE is_check AND cycle_number <= ? QUALIFY cycle_number = max(cycle_number) OVER (PARTITION BY trait) ORDER BY ALL"""


def for_meeting(work: Work, request: dict[str, Any], markers: Sequence[str]) -> dict[str, Any]:
    """Add what the sheet shows to a request, since the meeting may go by any of it."""
    shown = [*request.get("markers", ()), *markers, *request["rule"]["alleles"]]
    return request | {"shown": predicted_traits(work), "markers": list(dict.fromkeys(shown))}


def sheet_rows(work: Work, proposal: Version) -> tuple[pd.DataFrame, list[tuple[str, str]]]:
    """Return a row for each candidate, and what the meeting should know of how they were made."""
    request, facts, up_to = proposal.manifest["settings"], proposal.facts, [len(work.earlier) + 1]
    rule, lines = request["rule"], proposal.table("decision_lines").set_index("line")
    reasons = pd.Series(rule["add"] | rule["strike"], dtype="str")
    columns = {KEEP: lines["selected"].map({True: "yes"}), REASON: reasons, RANK: lines["rank"]}
    columns |= {"rank in family": lines["family_rank"], **parentage(work)}
    if rule["goal"]["kind"] != "trait":
        columns |= {"index": _rounded(lines["value"]), "index reliability": lines["reliability"].round(2)}
    about = [("Cycle", work.cycle), ("Pool", facts["pool"]), ("Rule", facts["rule"])]
    plots, usual = read(work, PLOTS, up_to), read(work, LATEST_CHECKS, up_to)
    for trait in facts["traits"]:
        values = predictions_of(work, trait)
        checks = [each for each in rule["checks"] or usual["line"][usual["trait"] == trait] if each in values.index]
        columns[f"{trait} predicted"] = _rounded(values["predicted"])
        if rule["additive"]:
            columns[f"{trait} additive"] = _rounded(values["gebv_additive"])
        columns[f"{trait} reliability"] = values["reliability"].round(2)
        in_family = values.reindex(lines.index, columns=["reliability_in_family"])["reliability_in_family"]
        if in_family.notna().any():
            columns[f"{trait} reliability in family"] = in_family.round(2)
        if checks and (standard := values.loc[checks, "predicted"].mean()) > 0:
            columns[f"{trait} % of checks"] = (100 * values["predicted"] / standard).round(1)
            about.append((f"Checks for {trait}", f"{some_of(checks, 30)}: predicted at {standard:.5g} on average"))
        # For a line with no genotype, this is all that the meeting has to go by.
        blues = work.find("blues", trait)
        if blues and (own := blues.table("blues").set_index("line")["blue"]).index.isin(lines.index).any():
            columns[f"{trait} BLUE"] = _rounded(own)
        counts = plots[plots["trait"] == trait].set_index("line")["n"]
        columns[f"{trait} plots"] = counts.reindex(lines.index, fill_value=0)
    if request["markers"]:
        genotypes = work.get("genotypes").genotypes().select(markers=request["markers"])
        columns |= {f"marker {name}": spelt_calls(genotypes, name) for name in request["markers"]}
    columns["outcome"] = lines["outcome"]
    rows = pd.DataFrame({name: column.reindex(lines.index) for name, column in columns.items()})
    rows = rows.rename_axis(LINE).reset_index().assign(**{SHEET_ID: ID_PREFIX + proposal.id})
    about += [("Note", note) for note in facts["notes"]]
    about.append(("To mark", f"Under {KEEP}, write yes for each line to keep. Say why under {REASON}. Delete no row."))
    about.append(("To record", 'gsplatform select NAME --from-sheet FILE --reason "WHY"'))
    return rows, about


def _rounded(values: pd.Series) -> pd.Series:
    """Keep three digits of the spread between lines."""
    return values.round(2 - int(f"{values.std():e}".partition("e")[2] or 0))


def request_from_sheet(work: Work, path: Path, *, reissue: bool) -> dict[str, Any]:
    """Return the request that gives the list as marked. Only a new sheet may be made from outdated numbers."""
    sheet = read_marked_sheet(Source.at(path))
    version_id = sheet.sheet_id.removeprefix(ID_PREFIX)
    proposal = Version(work.intake.store, version_id)
    if not (ID.fullmatch(version_id) and proposal.folder.exists() and proposal.manifest["step"] == ANALYSIS.name):
        raise InputError(f"{path} was not written by this programme: it knows no {SHEET_ID} {sheet.sheet_id}.")
    proposed = proposal.table("decision_lines").set_index("line")
    marks = _marks(work, sheet, proposed)
    # Aliases can have come since. A line that now has two rows is kept if either says so.
    renamed = renamed_since(work, [*proposed.index, *proposal.manifest["settings"]["rule"]["checks"]])
    request, marks = with_names(proposal.manifest["settings"], renamed), marks.rename(index=renamed)
    marks = marks.sort_values("keep", kind="stable").groupby(level=0).last()
    today = ANALYSIS.compute(work, request).tables["decision_values"]
    if not reissue and frame_digest(today) != frame_digest(proposal.table("decision_values")):
        raise InputError(
            f"The predictions have changed since {path} was written. To carry its marks over to a sheet with today's "
            "numbers, add --sheet NEW.xlsx; look that over, and record it. If it was written with --cycle, give that "
            "again. Nothing was recorded."
        )
    bare = request | {"rule": request["rule"] | {"add": {}, "strike": {}}}
    by_rule = ANALYSIS.compute(work, bare).tables["decision_lines"].set_index("line")["selected"]
    changed = marks[marks["keep"] != by_rule.reindex(marks.index, fill_value=False)].sort_index()
    reasons = changed["reason"].replace("", UNSTATED_REASON)
    by_hand = {"add": reasons[changed["keep"]].to_dict(), "strike": reasons[~changed["keep"]].to_dict()}
    return request | {"rule": request["rule"] | by_hand}


def _marks(work: Work, sheet: MarkedSheet, proposed: pd.DataFrame) -> pd.DataFrame:
    """Return the marks by line, unless the sheet has lost a row or come apart."""
    table, marks = sheet.table, sheet.marks
    known = all_lines(work).union(proposed.index)
    lines = as_lines(work, marks["name"], known)
    table.refuse(~lines.isin(known), UNKNOWN_LINE, marks["name"])
    table.refuse(lines.duplicated(), "{cell} has a row further up. Keep one of the two.", marks["name"])
    if len(gone := proposed.index.difference(lines)):
        raise InputError(
            f"{table.place()} has no row for {count_of(len(gone), 'candidate')}: {some_of(gone)}. "
            f"Put the rows back, with {KEEP} empty for a line that is dropped."
        )
    written = lines.map(proposed["rank"].astype("float64"))
    table.refuse(
        marks["rank"].notna() & written.notna() & (marks["rank"] != written),
        "{cell} had another rank when the sheet was written. If some columns were sorted without the others, "
        "the marks may be beside the wrong names. Undo that, or mark a new sheet.",
        marks["name"],
    )
    if not marks["keep"].any():
        raise InputError(f"{table.place()} keeps no line. Write yes under {KEEP} for each line to keep.")
    return marks.set_axis(lines)
