"""The first screen, in words: can I trust the model, what changed, and what needs attention."""

import math
from dataclasses import dataclass
from typing import Literal

from gsplatform.errors import count_of
from gsplatform.report.data import Results, Row

Light = Literal["good", "fair", "bad", "unknown"]
USEFUL_ABILITY = 0.3
USEFUL_ACCURACY = 0.5
LIGHTS: list[Light] = ["bad", "fair", "unknown", "good"]


@dataclass(frozen=True)
class Item:
    """One statement, and the section that shows more."""

    title: str
    text: str = ""
    light: Light | None = None
    subject: str = ""
    section: str = ""


def verdict(ability: float, accuracy: float | None, low: float, high: float) -> tuple[Light, str]:
    """Judge a forward validation by its predictive ability and that figure's 95% interval."""
    if low > 0 and (ability >= USEFUL_ABILITY or (accuracy or 0) >= USEFUL_ACCURACY):
        return "good", "Held up well"
    if low > 0:
        return "fair", "Weak, but better than chance"
    return ("bad", "No better than chance") if high < USEFUL_ABILITY else ("unknown", "Too few lines to tell")


def trust(results: Results) -> list[Item]:
    """Say for each trait how its predictions last held up."""
    return [_trust(row) for row in results.rows("overview_trust")]


def _trust(row: Row) -> Item:
    if row["n_trained"] is None:
        text = "A model needs lines that have both plots and a genotype. The trials' results are below."
        return Item("No genomic model", text, "unknown", row["trait"], "trials")
    light: Light = "unknown"
    title, text = "Not yet tested", "No later trial of new lines has scored a model yet."
    if (ability := row["predictive_ability"]) is not None:
        margin, centre = 1.96 / math.sqrt(max(row["n_scored"] - 3, 1)), math.atanh(max(min(ability, 0.999), -0.999))
        low, high = math.tanh(centre - margin), math.tanh(centre + margin)
        light, title = verdict(ability, row["accuracy"], low, high)
        text = (
            f"Earlier predictions correlated {ability:.2f} ({low:.2f} to {high:.2f}) with the results of "
            f"{count_of(row['n_scored'], 'new line')} in {row['scored_in']}."
        )
    text += f" Now trained on {count_of(row['n_trained'], 'line')}"
    if row["untested_reliability"] is not None:
        text += f"; untested lines have a mean reliability of {row['untested_reliability']:.2f}"
    return Item(title, text + ".", light, row["trait"], "accuracy")


def changes(results: Results) -> list[Item]:
    """Say what came in, and how far the ranking moved."""
    (new,) = results.rows("overview_arrivals")
    trials = (
        f"{count_of(new['n_values'], 'value')} of {count_of(new['n_lines'], 'line')}, "
        f"of which {new['n_new_lines']:,} had no plots before."
    )
    items = [Item(count_of(new["n_trials"], "new trial"), trials if new["n_trials"] else "", section="trials")]
    if new["n_genotyped"]:
        items.append(Item(f"{count_of(new['n_genotyped'], 'line')} newly genotyped", section="candidates"))
    for row in results.rows("overview_moves"):
        if not row["retrained"]:
            items.append(Item("Model carried forward", "No new data reached it.", subject=row["trait"]))
            continue
        text = f"Training went from {row['n_before']:,} to {count_of(row['n_after'], 'line')}."
        if row["correlation"] is not None and math.isfinite(row["correlation"]):
            text += f" Old and new predictions correlate {row['correlation']:.2f}."
        title = f"{row['n_stayed']} of the {row['n_top']} {row['top']} lines stayed so"
        items.append(Item(title, text, subject=row["trait"], section="candidates"))
    return items


def attention(results: Results) -> list[Item]:
    """List what someone should look at, the worst first."""
    items = [Item(**row) for row in results.rows("overview_attention")]
    return sorted(items, key=lambda item: LIGHTS.index(item.light or "good"))
