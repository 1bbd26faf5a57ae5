"""People's word against the gate's: kept in the journal, carried by the intake, and in force for the plots it saw."""

from typing import Any, Literal

import pandas as pd

from gsplatform.errors import InputError
from gsplatform.store import journal
from gsplatform.store.digests import frame_digest
from gsplatform.store.files import identify
from gsplatform.store.store import Store

EVENT = "overruled"
Action = Literal["accept", "promote", "rollback"]
Overruling = dict[str, Any]
"""action, cycle, trait, the `trial` accepted or the cycle to go back `to`, what it `covers`; user, time and reason."""


def recorded(store: Store) -> list[Overruling]:
    """Return every overruling, oldest first."""
    return [
        entry["overruling"] | {key: entry[key] for key in ("user", "time", "reason")}
        for entry in journal.entries(store, EVENT)
    ]


def record(store: Store, overruling: Overruling, reason: str) -> None:
    """Add one to the journal. It takes effect in the next run."""
    if not reason.strip():
        raise InputError('Say why, with --reason "WHY". It goes in the journal.')
    journal.append(store, EVENT, overruling=overruling, reason=reason)


def covered(overruling: Overruling, records: pd.DataFrame, cycles: dict[str, dict[str, Any]]) -> str:
    """Hash what an overruling is about, given the cycles up to its own. It lapses when that changes.

    Only raw values count, so that another machine or release finds the same.
    """
    cycle, trait = overruling["cycle"], overruling["trait"]
    if overruling["action"] == "accept":
        own = (records["cycle"] == cycle) & (records["trait"] == trait) & (records["trial"] == overruling["trial"])
        return frame_digest(records.loc[own, ["name", "value"]].sort_values(["name", "value"]))
    labels = list(cycles)
    plots = [cycles[label]["traits"].get(trait) for label in labels[: labels.index(cycle) + 1]]
    # Other settings make another model, which nobody has vouched for. A rollback is not undone so quietly.
    return identify(plots, cycles[cycle]["settings"] if overruling["action"] == "promote" else None)


def in_force(
    overrulings: list[Overruling], records: pd.DataFrame, cycles: dict[str, dict[str, Any]]
) -> list[Overruling]:
    """Return those of the last of some cycles that still cover its data, less who made them, when and why."""
    own = (each for each in overrulings if each["cycle"] == list(cycles)[-1])
    return [
        {key: each[key] for key in ("action", "trait", "trial", "to") if key in each}
        for each in own
        if each["covers"] == covered(each, records, cycles)
    ]
