"""Choose the lines to phenotype, from a cycle's genotypes, trials and predictions."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from gsplatform.analyses.analysis import Analysis
from gsplatform.analyses.select import genetic_spread, parentage, predicted_traits, predictions_of, trait_notes
from gsplatform.errors import count_of, some_of
from gsplatform.selection.index import Goal, index_reliability
from gsplatform.selection.rules import refuse_flat
from gsplatform.selection.samples import trust_column
from gsplatform.selection.training_sets import MOST_LINES, SEARCHED, design_training_set
from gsplatform.steps.in_use import trials_in_use
from gsplatform.steps.work import Work
from gsplatform.store.versions import Output

AS_ASKED = ("method", "retest", "heritability", "clusters", "seed", "targets")


def index_of(work: Work, goal: Goal, lines: pd.Index, column: str) -> tuple[pd.DataFrame, pd.Series]:
    """Return value (higher is better), reliability and u_bound of the lines that have them, and the coefficients."""
    predictions = {trait: predictions_of(work, trait) for trait in goal.traits}
    both = pd.concat(predictions, axis=1, join="inner").swaplevel(axis=1)
    both, spreads = both[both.index.isin(lines)], pd.Series(predictions).map(genetic_spread)
    coefficients = goal.coefficients(both[column], spreads)
    trust = {name: index_reliability(both[name], coefficients, spreads) for name in ("reliability", "u_bound")}
    values = both[column][coefficients.index] @ coefficients
    refuse_flat(values, some_of(goal.traits))
    return pd.DataFrame({"value": values, **trust}), coefficients


def tested_lines(work: Work, traits: Sequence[str]) -> pd.Series:
    """Name each line once for each trial in use that it was in."""
    parts = [
        trials.blues(work.intake.settings.target_of(trait))[["cycle", "trial", "line"]]
        for trait in traits or work.intake.traits_until(work.cycle)
        if (trials := trials_in_use(work, trait))
    ]
    return pd.concat(parts).drop_duplicates()["line"] if parts else pd.Series(dtype="str")


def _compute(work: Work, request: dict[str, Any]) -> Output:
    genotypes, named = work.get("genotypes").genotypes(), pd.Index(request["candidates"], dtype="str")
    goal = request["goal"] and Goal.checked(**request["goal"])
    index = index_of(work, goal, named, "gebv")[0] if goal else None
    candidates = named.intersection(genotypes.lines if index is None else index.index)
    families, tested = parentage(work)["family"], tested_lines(work, request["traits"])
    design = design_training_set(
        genotypes,
        request["budget"],
        candidates=candidates,
        tested=tested,
        include=[*request["include"], *request["parents"]],
        exclude=[line for line in request["exclude"] if line in genotypes.lines],
        families=families,
        predictions=None if index is None else index.rename(columns={"value": "gebv"}).reset_index(),
        **{name: request[name] for name in AS_ASKED},
    )
    lines = design.lines.rename(columns={"gebv": "value"}).assign(family=design.lines["line"].map(families))
    lines["role"] = lines["role"].mask(lines["line"].isin(set(request["parents"]) - set(request["include"])), "parent")
    if goal and goal.kind == "trait" and goal.better[goal.traits[0]] == "lower":
        lines["value"] *= -1
    decided = lines.filter(["line", "family", "value", "reliability", "selected"]).assign(
        by_hand=lines["role"] == "included", outcome=lines["role"].fillna("not chosen")
    )
    tables = {"design_lines": lines, "design_curve": design.curve, "decision_lines": decided}
    if traits := predicted_traits(work):
        predictions = pd.concat({trait: predictions_of(work, trait) for trait in traits}, names=["trait"]).reset_index()
        unseen = predictions[predictions["line"].isin(design.selected) & ~predictions["in_training"]]
        tables["design_values"] = unseen[["trait", "line", "gebv", "reliability", "u_bound"]]
    notes = trait_notes(work, goal, goal.traits) if goal else []
    if len(unusable := named.difference(candidates)):
        notes.append(f"Left out, for want of a usable genotype: {some_of(unusable)}.")
    if index is not None and trust_column(lines.dropna(subset="u_bound")) != "u_bound":
        notes.append("U is 1 for most candidates, so the halves are by reliability.")
    if request["method"] in SEARCHED and len(lines) > MOST_LINES + len(request["include"]) + len(request["parents"]):
        notes.append(f"A sample of {MOST_LINES:,} of the candidates was searched.")
    with_data = count_of(int(genotypes.lines.isin(tested).sum()), "line")
    rule = (
        f"{count_of(request['budget'], 'line')} to phenotype, by {request['method']}{f' on {goal}' if goal else ''}, "
        f"given {with_data} with data and a heritability of {request['heritability']:g}"
    )
    facts = {"traits": request["traits"], "rule": rule, "pool": request["pool"], "notes": notes}
    tables["designs"] = design.curve[design.curve["budget"] == request["budget"]].assign(
        method=request["method"], heritability=request["heritability"], rule=rule, pool=request["pool"]
    )
    return Output(tables, facts=facts)


ANALYSIS = Analysis("design", "2", _compute)
