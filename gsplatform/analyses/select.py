"""Apply a selection rule to a cycle's predictions."""

from typing import Any

import numpy as np
import pandas as pd

from gsplatform.analyses.analysis import Analysis, read
from gsplatform.errors import InputError, count_of, some_of
from gsplatform.selection.alleles import carries
from gsplatform.selection.index import Goal
from gsplatform.selection.rules import Evidence, Rule, apply_rule, is_flat, levels
from gsplatform.steps.families import line_facts
from gsplatform.steps.work import Work
from gsplatform.store.versions import Output

VALUES = ["gebv", "gebv_additive", "predicted", "reliability", "pev", "model_version"]


def predicted_traits(work: Work) -> list[str]:
    """Return the traits that have predictions in a cycle."""
    return [ref.trait for ref in work.upstream if ref.asset == "reliability" and ref.trait]


def predictions_of(work: Work, trait: str) -> pd.DataFrame:
    """Return a trait's predictions with their reliabilities, by line."""
    if trait not in (traits := predicted_traits(work)):
        raise InputError(f"Cycle {work.cycle} has no predictions of {trait}. It has: {some_of(traits, 30) or 'none'}.")
    values, reliability = (work.get(name, trait).table(name) for name in ("predictions", "reliability"))
    return values.merge(reliability, on="line").set_index("line")


def genetic_spread(predictions: pd.DataFrame) -> float:
    """Return the standard deviation of the training lines' true values: what is predicted, plus what is not."""
    training = predictions[predictions["in_training"]] if predictions["in_training"].sum() > 1 else predictions
    return float(np.sqrt(training["gebv"].var() + np.nan_to_num(training["pev"].mean())))


def parentage(work: Work) -> pd.DataFrame:
    """Return the family and the pedigree of each line that has either."""
    parents = work.intake.version.table("pedigree").set_index("line").dropna(how="all").fillna("?")
    pedigree = parents["parent1"] + " / " + parents["parent2"]
    return pd.DataFrame({"family": line_facts(work.intake)["family"], "pedigree": pedigree}, dtype="str")


def _compute(work: Work, request: dict[str, Any]) -> Output:
    rule, candidates = Rule.checked(**request["rule"]), pd.Index(request["candidates"], dtype="str", name="line")
    traits = list(dict.fromkeys([*rule.traits, *request.get("shown", ())]))
    predictions = {trait: predictions_of(work, trait) for trait in traits}
    evidence = _evidence(work, rule, candidates, predictions)
    lines, coefficients = apply_rule(rule, evidence)
    values = [
        frame.loc[frame.index.isin(lines["line"]), VALUES].reset_index().assign(trait=trait)
        for trait, frame in predictions.items()
    ]
    facts = {
        "traits": traits,
        "rule": str(rule),
        "pool": request["pool"],
        "coefficients": coefficients.to_dict(),
        "notes": [
            *trait_notes(work, rule.goal, traits),
            *(
                f"The model of {name} tells no candidates apart."
                for name in rule.traits
                if is_flat(evidence.gebv[name])
            ),
            *_list_notes(rule, lines),
        ],
    }
    return Output({"decision_lines": lines, "decision_values": pd.concat(values, ignore_index=True)}, facts=facts)


def _evidence(work: Work, rule: Rule, candidates: pd.Index, predictions: dict[str, pd.DataFrame]) -> Evidence:
    def by_trait(column: str) -> pd.DataFrame:
        return pd.DataFrame({trait: frame[column].reindex(candidates) for trait, frame in predictions.items()})

    for trait in rule.within:
        if absent := [check for check in rule.checks if check not in predictions[trait].index]:
            raise InputError(f"{absent[0]} has no prediction of {trait}. Name a check that is genotyped.")
    markers = work.get("genotypes").genotypes().select(markers=rule.alleles) if rule.alleles else None
    carried = {name: carries(markers, name, wanted) for name, wanted in rule.alleles.items()} if markers else {}
    return Evidence(
        parentage(work)["family"].reindex(candidates),
        by_trait("gebv_additive" if rule.additive else "gebv"),
        by_trait("predicted"),
        by_trait("reliability"),
        pd.Series({trait: genetic_spread(frame) for trait, frame in predictions.items()}),
        pd.Series({trait: predictions[trait].loc[rule.checks, "predicted"].mean() for trait in rule.within}),
        pd.DataFrame(carried).reindex(candidates),
    )


def trait_notes(work: Work, goal: Goal, traits: list[str]) -> list[str]:
    """Say where predictions do not rest on all the newest data, or a direction goes against the settings."""
    notes = []
    for trait in traits:
        measured = [cycle for cycle, facts in work.intake.cycles.items() if trait in facts["traits"]]
        if work.cycle not in measured:
            last = [result.cycle for result in work.earlier if result.cycle in measured][-1]
            notes.append(f"No {trait} data of {work.cycle} have come in. Its model is carried forward from {last}.")
        usual, stated = work.intake.settings.traits[trait].better, goal.better.get(trait)
        if usual and stated and usual != stated:
            notes.append(f"This ranks {stated} {trait} as better, and the settings say {usual}.")
    known = [work.cycle, traits]
    held = read(work, "SELECT trait FROM models WHERE cycle = ? AND trait IN ? AND status = 'held' ORDER BY 1", known)
    notes += [f"The newest model of {trait} is held, so an earlier one predicts." for trait in held["trait"]]
    unused = (
        "SELECT trait, trial FROM trials WHERE cycle = ? AND trait IN ? AND excluded_reason IS NOT NULL ORDER BY ALL"
    )
    for trait, trials in read(work, unused, known).groupby("trait")["trial"]:
        notes.append(f"The model of {trait} leaves out these trials of {work.cycle}: {some_of(trials)}.")
    return notes


def _list_notes(rule: Rule, lines: pd.DataFrame) -> list[str]:
    notes, ruled = [], lines[~lines["by_hand"]]
    if len(unranked := ruled["line"][ruled["rank"].isna()]):
        notes.append(
            f"{count_of(len(unranked), 'candidate')} cannot be ranked, for want of a usable genotype: "
            f"{some_of(unranked)}. To keep one, use --add."
        )
    if rule.top and lines["selected"].sum() - len(rule.add) + len(rule.strike) < rule.top:
        notes.append(f"Fewer than {rule.top} lines meet the rule.")
    if rule.per_family and (free := (ruled["selected"] & ruled["family"].isna()).sum()):
        notes.append(f"The cap does not apply to {count_of(free, 'selected line')} with no family.")
    level = levels(ruled["value"].dropna())
    cut = ruled["outcome"].str.startswith(("not among", "in the worst", "its family's"))
    tied = ruled["line"][cut & level.isin(level[ruled["selected"]]).reindex(ruled.index, fill_value=False)]
    if len(tied):
        notes.append(f"Ties are broken by name. These lines have the value of one that was kept: {some_of(tied)}.")
    return notes


ANALYSIS = Analysis("select", "1", _compute)
