"""Ask a decision's question again, of replayed results or of today's, and compare the answers."""

import math
from typing import Any

import numpy as np
import pandas as pd

from gsplatform.analyses.analysis import analysis_named, published_work
from gsplatform.analyses.design import tested_lines
from gsplatform.analyses.naming import lines_read, renamed_since, with_names
from gsplatform.audit.basis import software
from gsplatform.audit.decisions import Decision
from gsplatform.errors import count_of, some_of
from gsplatform.selection.crosses import PARENTS
from gsplatform.steps import intake
from gsplatform.steps.plan import STEPS, code_fingerprint
from gsplatform.steps.work import Work
from gsplatform.store.store import Store
from gsplatform.store.versions import Version

IDS = ["model_version", "version"]
"""Ids hash code versions and every bit of their inputs, so they can differ where no value does."""


def compare_replay(decision: Decision, replayed: Store, tolerance: float) -> dict[str, Any]:
    """Apply a decision's request to results that were made afresh, and say how the outcome compares."""
    work, then = published_work(replayed, decision.entry["cycle"]), decision.result
    now = analysis_named(decision.entry["analysis"]).version(work, then.manifest["settings"])
    differences = {
        name: _difference(name, then.table(name), now.table(name)) if now.has(name) else math.inf
        for name in then.manifest["rows"]
    }
    lists = _list_changes(decision.selected, now.table("decision_lines"))
    same_values, same_list = max(differences.values()) <= tolerance, not any(lists.values())
    return {
        "same": same_values and same_list,
        "same_values": same_values,
        "same_list": same_list,
        "tolerance": tolerance,
        "largest_difference": max(differences.values()),
        **lists,
        "code_changed": bool(changes := _code_changes(decision)),
        "code_changes": changes,
    }


def _difference(table: str, then: pd.DataFrame, now: pd.DataFrame) -> float:
    """Return the largest difference as a share of its column's largest value, or infinity if rows do not match."""
    then = then.drop(columns=IDS, errors="ignore")
    if len(then) != len(now) or not set(then) <= set(now):
        return math.inf
    key = [name for name in ("trait", "line") if name in then]
    then, now = (frame.sort_values(key, kind="stable", ignore_index=True)[list(then)] for frame in (then, now))
    numbers = list(then.select_dtypes("floating"))
    # Ranks and outcomes follow from the values, and the lists are compared apart.
    labels = key if table == "decision_lines" else [name for name in then if name not in numbers]
    if not (then[labels].equals(now[labels]) and then[numbers].isna().equals(now[numbers].isna())):
        return math.inf
    groups = then["trait"] if "trait" in then else np.zeros(len(then))
    shares = (then[numbers] - now[numbers]).abs() / then[numbers].abs().groupby(groups).transform("max")
    return float(shares.fillna(0).to_numpy(float).max(initial=0))


def _list_changes(selected: list[str], lines: pd.DataFrame) -> dict[str, list[str]]:
    now = set(lines["line"][lines["selected"]])
    return {"lines_in": sorted(now - set(selected)), "lines_out": sorted(set(selected) - now)}


def _code_changes(decision: Decision) -> list[str]:
    edges = decision.basis.table("rests_on").query("input_asset != 'file'")
    versions = [decision.work.intake.version, decision.result]
    versions += [Version(decision.store, each) for each in edges["input_version"]]
    today = {name: step.code_version for name, step in STEPS.items()} | {"intake": intake.CODE_VERSION}
    today[decision.entry["analysis"]] = analysis_named(decision.entry["analysis"]).code_version
    steps = {(each.manifest["step"], each.manifest["code_version"]) for each in versions}
    changes = [f"step {name} {was} -> {today.get(name)}" for name, was in sorted(steps) if today.get(name) != was]
    results = decision.store.snapshot(decision.work.snapshot).results[: len(decision.work.earlier) + 1]
    if older := [result.cycle for result in results if result.code != code_fingerprint()]:
        changes.append(f"the pipeline that made {some_of(older)}")
    # Earlier cycles are not remade after an upgrade, so their libraries can be older than the decision's.
    used = [decision.basis.facts["software"], *(each.manifest["software"] for each in versions)]
    libraries = sorted({pair for each in used for pair in each.items()})
    return changes + [
        f"{name} {was} -> {software()[name]}" for name, was in libraries if software().get(name, was) != was
    ]


def compare_today(decision: Decision, work: Work) -> dict[str, Any]:
    """Say whether a decision's request gives another answer now, and which lines it brings in and leaves out."""
    renamed = renamed_since(work, lines_read(decision.work))
    request = with_names(decision.result.manifest["settings"], renamed)
    selected = with_names(decision.selected, renamed)
    if decision.entry["analysis"] == "design":
        then, now = (tested_lines(each, request["traits"]) for each in (decision.work, work))
        more = now.value_counts().sub(then.replace(renamed).value_counts(), fill_value=0)
        if grown := sum(more.reindex(selected) > 0):
            return {"note": f"It has been carried out: {grown:,} of its {count_of(len(selected), 'line')} got plots."}
    tables = analysis_named(decision.entry["analysis"]).compute(work, request).tables
    changes = _list_changes(selected, tables["decision_lines"])
    if (
        not any(changes.values())
        and "crosses" in tables
        and _crosses(decision.result.table("crosses"), renamed) != _crosses(tables["crosses"], {})
    ):
        return {"would_change": True, **changes, "note": "The parents are the same, and the crosses are not."}
    return {"would_change": any(changes.values()), **changes}


def _crosses(table: pd.DataFrame, renamed: dict[str, str]) -> set[tuple[frozenset[str], str]]:
    rows = with_names(table.loc[table["selected"], PARENTS].fillna("").to_numpy().tolist(), renamed)
    return {(frozenset(pair), third) for *pair, third in rows}
