"""From what a user asks of `select` to its request, and from its result to a list to read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from gsplatform.analyses.naming import known_lines
from gsplatform.analyses.pools import Pool
from gsplatform.errors import InputError
from gsplatform.selection.index import Better, Goal, direction
from gsplatform.selection.rules import Rule
from gsplatform.steps.work import Work
from gsplatform.store.versions import Output, Version


def state_request(
    work: Work, pool: Pool, words: dict[str, Any], *, recording: bool, for_meeting: bool
) -> dict[str, Any]:
    """Return the request for a rule in a user's words. It names the candidates, so the pool can never drift."""
    rule = _state_rule(work, **words)
    if not rule.narrows:
        if recording:
            raise InputError("The rule keeps every line. Say how many to keep, with --top N or --discard FRACTION.")
        rule = rule.model_copy(update={"by_hand_only": for_meeting})
    candidates, description = pool.find(work, rule.traits[0])
    return {"rule": rule.model_dump(mode="json"), "pool": description, "candidates": candidates}


def _state_rule(
    work: Work,
    *,
    trait: str | None = None,
    better: Better = None,
    weights: Mapping[str, float] | None = None,
    gains: Mapping[str, float] | None = None,
    per_unit: bool = False,
    within: Mapping[str, float | tuple[float, float]] | None = None,
    checks: Sequence[str] = (),
    discard: float | Mapping[str | None, float] | None = None,
    add: Mapping[str, str] | None = None,
    strike: Mapping[str, str] | None = None,
    **bars: Any,
) -> Rule:
    """Settle every direction and name, so that the rule means the same whatever the settings say later."""
    directions = {name: each.better for name, each in work.intake.settings.traits.items()}
    goal = Goal.stated(
        trait=trait, better=better, weights=weights, gains=gains, per_unit=per_unit, directions=directions
    )
    ways = {**goal.better, **(better if isinstance(better, Mapping) else {})}
    fractions = dict(discard) if isinstance(discard, Mapping) else {None: discard}
    windows = {name: size if isinstance(size, Sequence) else (-size, size) for name, size in (within or {}).items()}
    if windows and not checks:
        raise InputError("Name the check that --within goes by, with --check NAME.")
    if backwards := [name for name, (low, high) in windows.items() if low >= high]:
        raise InputError(f"The window of {backwards[0]} is empty. Give a width, as in =2, or its ends, as in =-3:1.")

    def by_line(reasons: Mapping[str, str] | None) -> dict[str, str]:
        return dict(zip(known_lines(work, list(reasons)), reasons.values(), strict=True)) if reasons else {}

    return Rule.checked(
        goal=goal,
        within=windows,
        checks=known_lines(work, [checks] if isinstance(checks, str) else checks).tolist() if checks else [],
        discard=fractions.pop(None, None),
        discard_by_trait={
            name: {"fraction": fraction, "better": direction(str(name), ways, directions)}
            for name, fraction in fractions.items()
        },
        add=by_line(add),
        strike=by_line(strike),
        **{name: value for name, value in bars.items() if value is not None},
    )


@dataclass(frozen=True)
class Selection:
    """What a rule gave."""

    cycle: str
    pool: str
    rule: str
    lines: pd.DataFrame = field(repr=False)
    """Every candidate, best first, with its prediction of each trait of the rule."""
    notes: list[str]
    decision: str | None = None
    """The name under which it was recorded; None after a dry run."""

    @property
    def selected(self) -> list[str]:
        """The lines that are kept, best first."""
        return self.lines["line"][self.lines["selected"]].tolist()


def selection_of(cycle: str, result: Version | Output, decision: str | None = None) -> Selection:
    """Read the result of `select`, stored or not."""
    table = result.table if isinstance(result, Version) else result.tables.__getitem__
    lines, facts = table("decision_lines"), result.facts
    for trait, values in table("decision_values").groupby("trait", sort=False):
        lines[f"predicted {trait}"] = lines["line"].map(values.set_index("line")["predicted"])
    return Selection(cycle, facts["pool"], facts["rule"], lines, facts["notes"], decision)
