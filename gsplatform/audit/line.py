"""Why one line was kept or dropped."""

from typing import Any

import duckdb
import numpy as np
import pandas as pd

from gsplatform.analyses.pools import names_of
from gsplatform.audit.chain import Rows, rows
from gsplatform.audit.decisions import Decision
from gsplatform.errors import InputError
from gsplatform.steps.in_use import model_in_use

RELATIVES = 8
PLOTS = """SELECT cycle, trial, trait, p.plot, p.rep, p.value,
    coalesce(p.excluded_reason, t.excluded_reason) AS excluded_reason, source_file, source_sheet, source_row
FROM phenotypes p JOIN decision_trials t USING (cycle, trial, trait) JOIN cycles USING (cycle)
WHERE line = ? ORDER BY trait, cycle_number, trial, source_file, source_row"""
SAMPLES = """SELECT name, call_rate, excluded_reason, source_file, source_row FROM samples JOIN cycles USING (cycle)
WHERE line = ? AND cycle_number <= ? ORDER BY source_file, source_row"""
PREDICTIONS = """SELECT trait, gebv, predicted, reliability, reliability_in_family, sqrt(pev) AS se,
    in_training, model_version
FROM predictions WHERE line = ? AND cycle = ? AND trait IN (SELECT trait FROM decision_trials) ORDER BY trait"""
RECORDS = """SELECT line, gebv, blue, n_trials FROM predictions LEFT JOIN blues USING (cycle, trait, line)
WHERE cycle = ? AND trait = ? AND line IN ?"""


def explain_line(decision: Decision, connection: duckdb.DuckDBPyConnection, name: str) -> dict[str, Any]:
    """Return a line's outcome and margin, its own plots and samples, and its closest relatives in each model."""
    work, known = decision.work, "SELECT line FROM lines WHERE line = ?"
    line = name if rows(connection, known, [name]) else names_of(work).line(name)
    if not rows(connection, known, [line]):
        raise InputError(f"The programme had no line {name} when {decision.name} was decided. Check the spelling.")
    candidates = rows(connection, "SELECT * EXCLUDE (decision) FROM decision_lines ORDER BY rank")
    outside = dict.fromkeys(candidates[0]) | {"line": line, "selected": False, "outcome": "it was not in the pool"}
    own = next((row for row in candidates if row["line"] == line), outside)
    predictions = rows(connection, PREDICTIONS, [line, work.cycle])
    traits = [row["trait"] for row in predictions if row["trait"] in decision.result.facts.get("traits", ())]
    return own | {
        "candidate": own is not outside,
        "n_ranked": sum(row["rank"] is not None for row in candidates),
        **_margin(own, candidates),
        "predictions": predictions,
        "plots": rows(connection, PLOTS, [line]),
        "samples": rows(connection, SAMPLES, [line, len(work.earlier) + 1]),
        "relatives": [row for trait in traits for row in _relatives(decision, connection, line, trait)],
    }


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


def _relatives(decision: Decision, connection: duckdb.DuckDBPyConnection, line: str, trait: str) -> Rows:
    """A prediction is a sum over the training lines, each weighted by its kinship with the line."""
    work = decision.work
    if (stored := model_in_use(work, trait)) is None:
        return []
    model = stored.load()
    calls = model.recipe.aligned(work.get("genotypes").genotypes([line]))
    kinship = pd.Series(np.ravel(model.relationship.across(calls)), model.training_lines)
    closest = kinship.drop(line, errors="ignore").nlargest(RELATIVES)
    records = {row["line"]: row for row in rows(connection, RECORDS, [work.cycle, trait, closest.index.tolist()])}
    return [{"trait": trait, "line": name, "kinship": each} | records.get(name, {}) for name, each in closest.items()]
