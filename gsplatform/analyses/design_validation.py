"""Score the predictions that a design was made on, at high and low U, once its lines have been grown."""

from typing import Any

import pandas as pd

from gsplatform.analyses.analysis import Analysis
from gsplatform.analyses.naming import as_lines
from gsplatform.errors import InputError, some_of
from gsplatform.selection.samples import trust_column
from gsplatform.steps.in_use import trials_in_use
from gsplatform.steps.work import Work
from gsplatform.store import journal
from gsplatform.store.store import Store
from gsplatform.store.versions import Output, Version
from gsplatform.validation.gradient import along_gradient
from gsplatform.validation.scores import FEWEST_LINES

APART = {"random": ["random"], "extremes": ["best", "worst"]}
"""Extremes raise a correlation by their spread alone, so only the random lines estimate accuracy fairly."""


def find_design(store: Store, name: str | None) -> str:
    """Return the version of a design, given that or its decision's name; by default the newest."""
    entries = [
        entry for event in (journal.ANALYSIS_EVENT, journal.DECISION_EVENT) for entry in journal.entries(store, event)
    ]
    designs = sorted((entry for entry in entries if entry["analysis"] == "design"), key=lambda entry: -entry["number"])
    for entry in designs:
        if name in (None, entry["version"], entry.get("decision")):
            return entry["version"]
    known = some_of(dict.fromkeys(entry.get("decision", entry["version"]) for entry in designs))
    raise InputError(f"There is no design {name}. There are: {known}." if known else "Make a design first.")


def _compute(work: Work, request: dict[str, Any]) -> Output:
    design, parts = Version(work.intake.store, request["design"]), []
    if not design.has("design_values"):
        raise InputError("There were no predictions when that design was made, so there are none to score.")
    values = design.table("design_values").merge(design.table("design_lines")[["line", "role"]], on="line")
    values["line"] = as_lines(work, values["line"], pd.Index(work.intake.records["line"].unique()))
    for trait, lines in values.drop_duplicates(["trait", "line"]).groupby("trait"):
        if (trials := trials_in_use(work, trait)) is None:
            continue
        blues = trials.blues(work.intake.settings.target_of(trait))[["cycle", "trial", "line", "blue"]]
        pairs, column = blues.rename(columns={"blue": "observed"}).merge(lines, on="line"), trust_column(lines)
        kinds = {"all": pairs} | {kind: pairs[pairs["role"].isin(roles)] for kind, roles in APART.items()}
        for kind, rows in kinds.items():
            if len(found := along_gradient(rows, lines.set_index("line")[column])):
                parts.append(
                    pd.DataFrame({"trait": trait, "line_kind": kind, "split_by": column}, found.index).join(found)
                )
    if not parts:
        raise InputError(
            f"Too few of the design's untested lines have been grown: a trial needs {2 * FEWEST_LINES} of them. "
            "Put their plots in inputs/trials, and run."
        )
    return Output({"design_validation": pd.concat(parts, ignore_index=True).assign(design_version=design.id)})


ANALYSIS = Analysis("design_validation", "1", _compute)
