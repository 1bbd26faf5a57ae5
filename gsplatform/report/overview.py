"""The first screen, in words: can I trust the model, what changed, and what needs attention."""

import math
from dataclasses import dataclass
from typing import Literal

from gsplatform.errors import count_of
from gsplatform.report.data import Results, Row

Light = Literal["good", "fair", "bad", "unknown", "info"]
USEFUL_ABILITY = 0.3
USEFUL_ACCURACY = 0.5
OVERSTATED = 0.2
"""By how much the accuracy that reliabilities imply must exceed that found, for the first screen to say so."""
LIGHTS: list[Light] = ["bad", "fair", "unknown", "info", "good"]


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
    if row["is_held"]:
        instead = "An earlier model's predictions are shown." if row["n_trained"] else "There are no predictions."
        return Item("The new model is held back", instead, "bad", row["trait"], "accuracy")
    if row["n_trained"] is None:
        text = "A model needs lines that have both plots and a genotype. The trials' results are below."
        return Item("No genomic model", text, "unknown", row["trait"], "trials")
    light: Light = "unknown"
    title, text = "Not yet tested", "No later trial of new lines has scored a model yet."
    if row["predictive_ability"] is not None:
        light, title = verdict(row["predictive_ability"], row["accuracy"], row["low"], row["high"])
        text = (
            f"Earlier predictions correlated {row['predictive_ability']:.2f} ({row['low']:.2f} to {row['high']:.2f}) "
            f"with the results of {count_of(row['n_scored'], 'new line')} in {row['scored_in']}."
        )
    return Item(title, " ".join([text, _further_evidence(row, light)]).strip(), light, row["trait"], "accuracy")


def _further_evidence(row: Row, light: Light) -> str:
    if light == "unknown" and (ability := row["held_out_ability"]) is not None:
        return f"On lines held out of these same trials, the model {row['validated']} reached {ability:.2f}."
    if light == "unknown":
        explained = row["explained"]
        return "" if explained is None else f"Markers explain {explained:.0%} of the differences among tested lines."
    claimed, found, untested = row["stated_accuracy"], row["accuracy"], row["untested_reliability"]
    if claimed is not None and found is not None and claimed - found > OVERSTATED:
        return f"Reliabilities were too hopeful: they implied an accuracy of {claimed:.2f}, and it was {found:.2f}."
    return "" if untested is None else f"Untested lines now have a mean reliability of {untested:.2f}."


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
            items.append(
                Item(
                    "Model carried forward",
                    "The predictions are from the same model as last cycle.",
                    subject=row["trait"],
                )
            )
            continue
        text = f"Retrained on {count_of(row['n_after'], 'line')}"
        text += f", against {row['n_before']:,}." if row["n_before"] != row["n_after"] else "."
        if row["correlation"] is not None and math.isfinite(row["correlation"]):
            text += f" Old and new predictions correlate {row['correlation']:.2f}."
        title = f"{row['n_stayed']} of last cycle's {row['n_top']} {row['top']} still lead"
        title += " the older lines" * bool(new["n_genotyped"])
        items.append(Item(title, text, subject=row["trait"], section="candidates"))
    return items


def attention(results: Results) -> list[Item]:
    """List what someone should look at, the worst first."""
    items = [Item(**row) for row in results.rows("overview_attention")]
    return sorted(items, key=lambda item: LIGHTS.index(item.light or "good"))
