"""Why one line was kept or dropped."""

import math
from typing import Any

import duckdb
import pandas as pd

from gsplatform.analyses.naming import as_lines
from gsplatform.analyses.select import predicted_traits, predictions_of
from gsplatform.audit.basis import traits_of
from gsplatform.audit.chain import LINES, Rows, rows
from gsplatform.audit.decisions import Decision
from gsplatform.audit.weights import record_weights
from gsplatform.errors import InputError
from gsplatform.steps.work import Work

RELATIVES = 8
PLOTS = """SELECT cycle, trial, trait, p.plot, p.rep, p.value,
    coalesce(p.excluded_reason, t.excluded_reason) AS excluded_reason, source_file, source_sheet, source_row
FROM phenotypes p JOIN decision_trials t USING (cycle, trial, trait) JOIN cycles USING (cycle)
WHERE line = ? ORDER BY trait, cycle_number, trial, source_file, source_row"""
SAMPLES = """SELECT name, call_rate, excluded_reason, source_file, source_row FROM samples JOIN cycles USING (cycle)
WHERE line = ? AND cycle_number <= ? ORDER BY source_file, source_row"""
KNOWN = "SELECT line FROM lines"
LINE_SQL = "\n".join([PLOTS, SAMPLES, KNOWN, LINES])
SHOWN = ["gebv", "gebv_additive", "predicted", "reliability", "reliability_in_family", "in_training", "model_version"]


def explain_line(decision: Decision, connection: duckdb.DuckDBPyConnection, name: str) -> dict[str, Any]:
    """Return a line's outcome and margin, its own plots and samples, and the relatives that weighed most."""
    work, known = decision.work, pd.Index(connection.execute(KNOWN).df()["line"])
    (line,) = as_lines(work, pd.Series([name], dtype="str"), known)
    if line not in known:
        raise InputError(f"The programme had no line {name} when {decision.name} was decided. Check the spelling.")
    candidates = rows(connection, LINES)
    outside = dict.fromkeys(candidates[0]) | {"line": line, "selected": False, "outcome": "it was not in the pool"}
    own = next((row for row in candidates if row["line"] == line), outside)
    traits = sorted(set(predicted_traits(work)) & set(traits_of(work, decision.result)))
    predictions = {trait: frame for trait in traits if line in (frame := predictions_of(work, trait)).index}
    return own | {
        "candidate": own is not outside,
        "n_ranked": sum(row["rank"] is not None for row in candidates),
        # A plan has no cut to measure from.
        **_margin(own, candidates if decision.entry["analysis"] == "select" else []),
        "predictions": [
            {"trait": trait, "se": math.sqrt(frame["pev"][line]), **_plain(frame.loc[[line]].filter(SHOWN))[0]}
            for trait, frame in predictions.items()
        ],
        "plots": rows(connection, PLOTS, [line]),
        "samples": rows(connection, SAMPLES, [line, len(work.earlier) + 1]),
        "relatives": [row for trait, frame in predictions.items() for row in _relatives(work, line, trait, frame)],
    }


def _plain(frame: pd.DataFrame) -> Rows:
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def _margin(own: dict[str, Any], candidates: Rows) -> dict[str, Any]:
    """Measure a kept line against the first below the cut, and any other against the last above it."""
    ranked = [row for row in candidates if None not in (row["rank"], row["value"]) and not row["by_hand"]]
    last = [row for row in ranked if row["selected"]][-1:]
    if own["selected"] and not own["by_hand"]:
        others = [row for row in ranked if last and row["rank"] > last[0]["rank"]][:1]
    else:
        others = last
    if not others or None in (own["rank"], own["value"]):
        return {"margin": None, "margin_over": None}
    lead = abs(own["value"] - others[0]["value"])
    return {"margin": lead if own["rank"] < others[0]["rank"] else -lead, "margin_over": others[0]["line"]}


def _relatives(work: Work, line: str, trait: str, predictions: pd.DataFrame) -> Rows:
    found = record_weights(work, trait, line).drop(line, errors="ignore")
    found = found.loc[found["weight"].abs().nlargest(RELATIVES).index].join(predictions["gebv"])
    if blues := work.find("blues", trait):
        found = found.join(blues.table("blues").set_index("line")[["blue", "n_trials"]].astype({"n_trials": "Int64"}))
    return _plain(found.rename_axis("line").reset_index().assign(trait=trait))
