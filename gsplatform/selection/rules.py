"""A selection rule, and what it makes of each candidate."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from gsplatform.errors import InputError, some_of
from gsplatform.selection.index import SIGNS, Goal, Statement, index_reliability

Fraction = Annotated[float, Field(gt=0, lt=1)]
Reason = Annotated[str, Field(pattern=r"\S")]
Failures = Iterator[tuple[pd.Series, str]]
SIGNIFICANT_DIGITS = 12
"""Values that agree this far are a tie, so that rounding cannot order lines with one genotype."""


class Worst(Statement):
    """The worst part of the pool for one trait."""

    fraction: Fraction
    better: Literal["higher", "lower"]


class Rule(Statement):
    """Every bar is judged on the whole pool. Then come the cap for families, `top`, and changes by hand."""

    goal: Goal
    additive: bool = False
    top: int | None = Field(None, ge=1)
    at_least: dict[str, float] = {}
    at_most: dict[str, float] = {}
    within: dict[str, tuple[float, float]] = {}
    """The least and the greatest difference from the mean of `checks`."""
    checks: list[str] = []
    alleles: dict[str, str] = {}
    discard: Fraction | None = None
    discard_by_trait: dict[str, Worst] = {}
    min_reliability: float | None = Field(None, ge=0, le=1)
    per_family: int | None = Field(None, ge=1)
    by_hand_only: bool = False
    """The rule only ranks, and a meeting chooses."""
    add: dict[str, Reason] = {}
    strike: dict[str, Reason] = {}

    @property
    def traits(self) -> list[str]:
        """The traits that it needs."""
        return list(
            dict.fromkeys([*self.goal.traits, *self.at_least, *self.at_most, *self.within, *self.discard_by_trait])
        )

    @property
    def narrows(self) -> bool:
        """Whether it does more than rank."""
        return bool(self.model_dump(exclude_defaults=True, exclude={"goal", "additive", "checks", "add"}))

    def __str__(self) -> str:
        parts = [f"rank on {'the additive value of ' * self.additive}{self.goal}"]
        parts += [f"{trait} at least {limit:g}" for trait, limit in self.at_least.items()]
        parts += [f"{trait} at most {limit:g}" for trait, limit in self.at_most.items()]
        parts += [f"{trait} {self.window(trait)}" for trait in self.within]
        parts += [f"{marker} has {wanted}" for marker, wanted in self.alleles.items()]
        parts += [f"discard {_worst(each.fraction)} for {trait}" for trait, each in self.discard_by_trait.items()]
        parts += [f"discard {_worst(self.discard)}"] if self.discard else []
        parts += [f"reliability at least {self.min_reliability:g}"] if self.min_reliability else []
        parts += [f"at most {self.per_family} of a family"] if self.per_family else []
        parts += [f"keep the best {self.top}"] if self.top else []
        parts += ["choose by hand"] * self.by_hand_only
        parts += [
            f"{len(lines)} {verb} by hand" for verb, lines in (("added", self.add), ("struck", self.strike)) if lines
        ]
        return "; ".join(parts)

    def window(self, trait: str) -> str:
        """Describe a trait's window."""
        low, high = self.within[trait]
        return f"within {f'{high:g}' if low == -high else f'{low:+g} to {high:+g}'} of {' and '.join(self.checks)}"


def _worst(fraction: float) -> str:
    return f"the worst {100 * fraction:g}%"


@dataclass(frozen=True)
class Evidence:
    """What is known of the candidates. Frames have a row for each, and a column for each trait or marker."""

    families: pd.Series
    gebv: pd.DataFrame
    predicted: pd.DataFrame
    reliability: pd.DataFrame
    spreads: pd.Series
    """Each trait's genetic standard deviation."""
    check_means: pd.Series
    carries: pd.DataFrame
    """1 where a line has the required alleles, 0 where not, and NaN where it has no call."""


def apply_rule(rule: Rule, evidence: Evidence) -> tuple[pd.DataFrame, pd.Series]:
    """Return a row for each candidate, best first, and the coefficients of the traits."""
    goal = rule.goal
    coefficients = goal.coefficients(evidence.gebv, evidence.spreads)
    score = evidence.gebv[goal.traits] @ coefficients
    if score.isna().all():
        raise InputError("No candidate has a prediction. Choose another pool, or see `gsplatform names`.")
    cuts = {some_of(goal.traits): score} if rule.top or rule.discard or rule.per_family else {}
    for name, values in (cuts | {trait: evidence.gebv[trait] for trait in rule.discard_by_trait}).items():
        refuse_flat(values, name)
    lines = pd.DataFrame(
        {
            "family": evidence.families,
            "value": evidence.gebv[goal.traits[0]] if goal.kind == "trait" else score,
            "reliability": index_reliability(evidence.reliability, coefficients, evidence.spreads),
            "rank": ranks(score),
        }
    )
    lines = lines.rename_axis("line").sort_values(["rank", "line"])
    lines["family_rank"] = lines.groupby("family")["rank"].rank().astype("Int64")
    faults = pd.Series("", lines.index, dtype="str")
    for fails, why in _bars(rule, evidence, lines):
        faults = faults.mask(fails.reindex(lines.index), faults + "; " + why)
    faults = faults.str.removeprefix("; ").mask(lines["rank"].isna(), "it has no prediction")
    if rule.per_family:
        if lines["family"].isna().all():
            raise InputError("No candidate has a family. Give families in inputs/lines.csv, or a pedigree, and run.")
        crowded = (faults == "").groupby(lines["family"]).cumsum() > rule.per_family
        faults = faults.mask(crowded & (faults == ""), f"its family's {rule.per_family} places went to better lines")
    if rule.top:
        faults = faults.mask((faults == "") & ((faults == "").cumsum() > rule.top), f"not among the best {rule.top}")
    passing = f"among the best {rule.top}" if rule.top else "it meets the rule"
    lines = lines.assign(selected=faults == "", by_hand=False, outcome=faults.mask(faults == "", passing))
    return _by_hand(rule, lines).reset_index(), coefficients


def levels(score: pd.Series) -> pd.Series:
    """Return numbers in the order of the scores, and equal where those tie."""
    return (score / (score.abs().max() or 1)).round(SIGNIFICANT_DIGITS)


def is_flat(score: pd.Series) -> bool:
    """Tell whether several lines have a score, and all tie."""
    return score.count() > 1 and levels(score).nunique() == 1


def refuse_flat(score: pd.Series, traits: str) -> None:
    """Refuse to choose among lines that all tie."""
    if is_flat(score):
        raise InputError(
            f"All candidates have the same prediction of {traits}, so their names alone would decide. "
            "The model found no genetic differences: see the tables models and trials. Go by another trait, "
            "or choose by hand, as on a `select --sheet` with no cut."
        )


def ranks(score: pd.Series) -> pd.Series:
    """Rank from the highest, and ties by name. A line with no score has no rank."""
    return levels(score).sort_index().rank(method="first", ascending=False).astype("Int64").reindex(score.index)


def _in_worst(rank: pd.Series, fraction: float) -> pd.Series:
    # Without the rounding, 0.29 of 100 lines would be 28.
    return (rank > rank.count() - math.floor(round(fraction * rank.count(), 9))).fillna(False).astype(bool)


def _bars(rule: Rule, evidence: Evidence, lines: pd.DataFrame) -> Failures:
    """Yield who fails each bar. What is not known to pass, fails."""
    predicted = evidence.predicted
    for trait in rule.traits:
        yield predicted[trait].isna(), f"it has no prediction of {trait}"
    for trait, limit in rule.at_least.items():
        yield predicted[trait] < limit, f"{trait} is below {limit:g}"
    for trait, limit in rule.at_most.items():
        yield predicted[trait] > limit, f"{trait} is above {limit:g}"
    for trait, (low, high) in rule.within.items():
        difference = predicted[trait] - evidence.check_means[trait]
        yield (difference < low) | (difference > high), f"{trait} is not {rule.window(trait)}"
    for marker, wanted in rule.alleles.items():
        yield evidence.carries[marker] == 0, f"{marker} is not {wanted}"
        yield evidence.carries[marker].isna(), f"it has no call at {marker}"
    for trait, worst in rule.discard_by_trait.items():
        rank = ranks(evidence.gebv[trait] * SIGNS[worst.better])
        yield _in_worst(rank, worst.fraction), f"in {_worst(worst.fraction)} for {trait}"
    if rule.discard:
        yield _in_worst(lines["rank"], rule.discard), f"in {_worst(rule.discard)}"
    if rule.by_hand_only:
        yield lines["rank"].notna(), "it was not chosen"
    if rule.min_reliability:
        yield lines["reliability"] < rule.min_reliability, f"its reliability is below {rule.min_reliability:g}"


def _by_hand(rule: Rule, lines: pd.DataFrame) -> pd.DataFrame:
    """A change by hand neither frees a place nor takes one, so it moves no other line."""
    if both := rule.add.keys() & rule.strike.keys():
        raise InputError(f"{min(both)} is both added and struck. Keep one of the two.")
    if strangers := [line for line in rule.strike if line not in lines.index]:
        raise InputError(f"{strangers[0]} is not among the candidates, so it cannot be struck.")
    if outsiders := sorted(set(rule.add) - set(lines.index)):
        extra = pd.DataFrame({"selected": False, "by_hand": False, "outcome": "it is not in the pool"}, outsiders)
        lines = pd.concat([lines, extra.rename_axis("line")])
    for verb, reasons in (("added", rule.add), ("struck", rule.strike)):
        named = list(reasons)
        before = np.where(lines.loc[named, "selected"], "kept", "dropped: " + lines.loc[named, "outcome"])
        outcomes = [
            f"{verb} by hand: {why} (by the rule, {was})" for why, was in zip(reasons.values(), before, strict=True)
        ]
        lines.loc[named, "outcome"] = pd.Series(outcomes, named, dtype="str")
        lines.loc[named, ["selected", "by_hand"]] = verb == "added", True
    return lines
