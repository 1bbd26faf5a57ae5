"""What the gate has stopped or could not judge, in words for `run` and `status`."""

from dataclasses import dataclass, field
from itertools import groupby

from gsplatform.errors import count_of, some_of
from gsplatform.store.query import read_only
from gsplatform.store.store import Store

NEWEST = "(SELECT arg_max(cycle, cycle_number) FROM cycles)"
FAILED = """
    SELECT g.cycle, g.trial, g.trait, g.reason, verdict, quarantined,
        string_agg(DISTINCT source_file, ', ' ORDER BY source_file)
    FROM gate g JOIN phenotypes USING (cycle, trait, trial) JOIN cycles USING (cycle)
    WHERE verdict = 'fail' OR g.reason LIKE 'doubtful%'
    GROUP BY g.cycle, g.trial, g.trait, g.reason, verdict, quarantined, cycle_number
    ORDER BY cycle_number, g.trial, g.trait"""
HELD = f"SELECT cycle, trait, reason, trained_in FROM promotions WHERE status = 'held' AND cycle = {NEWEST} ORDER BY 2"
# The least convincing come first.
UNSURE = """
    SELECT cycle, trait, trial FROM gate JOIN cycles USING (cycle)
    WHERE verdict = 'cannot tell' AND reason NOT LIKE 'doubtful%' ORDER BY cycle_number, trait, evidence, trial"""


@dataclass(frozen=True)
class Alerts:
    """The gate's state in the published results, a line for each thing."""

    quarantined: list[str] = field(default_factory=list)
    held: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Trials in use that did not pass."""

    def __bool__(self) -> bool:
        return bool(self.quarantined or self.held)

    def __str__(self) -> str:
        parts = []
        if self.quarantined:
            remedy = 'Correct the file and run again, or: gsplatform accept TRIAL --reason "WHY"'
            parts.append(["QUARANTINED: no model learns from these trials", *self.quarantined, remedy])
        if self.held:
            remedy = 'See `gsplatform diff --trait T`. To use it anyway: gsplatform promote --trait T --reason "WHY"'
            parts.append(["HELD: these new models are not in use", *self.held, remedy])
        if self.notes:
            parts.append(["In use, but not vouched for by the gate (table gate has the figures)", *self.notes])
        return "\n\n".join("\n  ".join(lines) for lines in parts)


def read_alerts(store: Store) -> Alerts:
    """Describe the results in use."""
    alerts = Alerts()
    if store.pointer()["snapshot"] is None:
        return alerts
    with read_only(store) as connection:
        failed, held, unsure = (connection.execute(sql).fetchall() for sql in (FAILED, HELD, UNSURE))
    for cycle, trial, trait, reason, verdict, quarantined, files in failed:
        which = f"{trial} of {cycle}, {trait} ({files})"
        if quarantined:
            alerts.quarantined.append(f"{which}: {reason}")
        else:
            alerts.notes.append(f"{which} {'failed, but was let through:' if verdict == 'fail' else 'is'} {reason}")
    for cycle, trait, reason, trained_in in held:
        instead = f"Predictions stay with the model of {trained_in}" if trained_in else "There are no predictions"
        alerts.held.append(f"{trait} in {cycle}: {reason.rstrip('.')}. {instead}.")
    for (cycle, trait), rows in groupby(unsure, lambda row: row[:2]):
        trials = [row[2] for row in rows]
        alerts.notes.append(f"{trait} in {cycle}: cannot tell for {count_of(len(trials), 'trial')} ({some_of(trials)})")
    return alerts
