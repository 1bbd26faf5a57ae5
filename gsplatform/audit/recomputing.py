"""Ask a decision's question again, of replayed results or of today's, and compare the answers."""

import math
from typing import Any

import numpy as np
import pandas as pd

from gsplatform.analyses.analysis import analysis_named, published_work
from gsplatform.analyses.pools import names_of
from gsplatform.audit.basis import software
from gsplatform.audit.decisions import Decision
from gsplatform.steps import intake
from gsplatform.steps.plan import STEPS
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
        name: _difference(then.table(name), now.table(name)) if now.has(name) else math.inf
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


def _difference(then: pd.DataFrame, now: pd.DataFrame) -> float:
    """Return the largest difference as a share of its column's largest value, or infinity if rows do not match."""
    then = then.drop(columns=IDS, errors="ignore")
    if len(then) != len(now) or not set(then) <= set(now):
        return math.inf
    key = [name for name in ("trait", "line") if name in then]
    then, now = (frame.sort_values(key, kind="stable", ignore_index=True)[list(then)] for frame in (then, now))
    numbers = list(then.select_dtypes("floating"))
    # Ranks and outcomes follow from the values, and the lists are compared apart.
    labels = key if "selected" in then else [name for name in then if name not in numbers]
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
    # Earlier cycles are not remade after an upgrade, so their libraries can be older than the decision's.
    used = [decision.basis.facts["software"], *(each.manifest["software"] for each in versions)]
    libraries = sorted({pair for each in used for pair in each.items()})
    return changes + [
        f"{name} {was} -> {software()[name]}" for name, was in libraries if software().get(name, was) != was
    ]


def compare_today(decision: Decision, work: Work) -> dict[str, list[str]]:
    """Return the lines that a decision's rule would now bring in and leave out, under the names that they now have."""
    known = {*work.intake.records["line"].unique(), *work.intake.samples["line"]}
    names = names_of(work)

    def today(line: str) -> str:
        return line if line in known else names.line(line)

    request = dict(decision.result.manifest["settings"])
    if "candidates" in request:
        request["candidates"] = sorted(set(map(today, request["candidates"])))
    if decision.entry["analysis"] == "select":
        rule = request["rule"]
        by_hand = {verb: {today(line): why for line, why in rule[verb].items()} for verb in ("add", "strike")}
        request["rule"] = rule | by_hand | {"checks": list(map(today, rule["checks"]))}
    lines = analysis_named(decision.entry["analysis"]).compute(work, request).tables["decision_lines"]
    return _list_changes(list(map(today, decision.selected)), lines)
