"""What differs between two models of a trait: the data that came in, and the lines that moved."""

from dataclasses import dataclass

import pandas as pd

from gsplatform.analyses.analysis import published_work
from gsplatform.errors import InputError, count_of, some_of
from gsplatform.programme.overruling import own_model
from gsplatform.steps.in_use import ModelInUse, model_in_use
from gsplatform.steps.intake import Intake
from gsplatform.steps.stored import predictable
from gsplatform.steps.training import target_observations
from gsplatform.steps.work import Work, finished_work
from gsplatform.store.digests import frame_digest
from gsplatform.store.store import Store

SHOWN_LINES = 10


@dataclass(frozen=True)
class ModelDifference:
    """Two models side by side. Printed, it is what the command line shows."""

    title: str
    changes: list[str]
    """In trials, training lines, markers and settings."""
    lines: pd.DataFrame
    """line, gebv_before, gebv, change, rank_before and rank (1 is the highest), the largest change first.

    Each model has its own zero, so `change` is net of the mean change.
    """

    def __str__(self) -> str:
        lines, tenth = self.lines, max(len(self.lines) // 10, 1)
        parts = [self.title, "\n  ".join(["Data", *(self.changes or ["the same"])])]
        if len(lines) > 1 and lines[["gebv", "gebv_before"]].std().min() > 0:
            ranks = lines[["rank", "rank_before"]]
            high, low = (ranks <= tenth).all(axis=1).sum(), (ranks > len(lines) - tenth).all(axis=1).sum()
            parts.append(
                f"Predictions of {len(lines):,} lines correlate {lines['gebv'].corr(lines['gebv_before']):.2f}. "
                f"{high:,} of the highest {tenth:,} stay there, and {low:,} of the lowest."
            )
        table = lines.head(SHOWN_LINES).to_string(index=False, float_format="{:.4g}".format)
        return "\n\n".join([*parts, f"The lines that moved most\n{table}"])


def diff_models(store: Store, trait: str, old: str | None, new: str | None) -> ModelDifference:
    """Compare two models, each named by its cycle or its id. By default: the newest, and the last other one in use."""
    newest = published_work(store)
    after = _named(newest, trait, new) if new else newest
    before = _named(newest, trait, old) if old else _last_other(after, trait)
    models = [ModelInUse(own_model(work, trait), work.get("genotypes"), work.cycle) for work in (before, after)]
    genotypes, values = newest.get("genotypes").genotypes(), []
    for each in models:
        model = each.load()
        values.append(model.values(predictable(model, genotypes, each.version)[0]).set_index("line")["gebv"])
    lines = pd.concat(values, axis=1, keys=["gebv_before", "gebv"]).dropna()
    moved, ranks = lines["gebv"] - lines["gebv_before"], lines.rank(ascending=False, method="min").astype(int)
    lines = lines.assign(change=moved - moved.mean(), rank_before=ranks["gebv_before"], rank=ranks["gebv"])
    return ModelDifference(
        f"{trait}: from " + " to ".join(f"the model of {each.cycle} ({each.version.id})" for each in models),
        [*_trial_changes(before, after, trait), *_model_changes(*models)],
        lines.sort_values("change", key=abs, ascending=False, kind="stable").reset_index(),
    )


def _named(newest: Work, trait: str, name: str) -> Work:
    if name in newest.intake.cycles:
        return newest.until(name)
    store = newest.intake.store
    for snapshot in store.history(store.pointer()["snapshot"]):
        for count, result in enumerate(snapshot.results, 1):
            if result.find("models", trait) == name:
                return finished_work(Intake(store, snapshot.intake), snapshot.results[:count])
    raise InputError(
        f"{name} is neither a cycle ({some_of(newest.intake.cycles, 30)}) nor the model_version of a model of {trait}."
    )


def _last_other(work: Work, trait: str) -> Work:
    own = own_model(work, trait)
    for cycle in [work.cycle, *(result.cycle for result in reversed(work.earlier))]:
        if (in_use := model_in_use(work.until(cycle), trait)) and in_use.version.id != own.id:
            return work.until(in_use.cycle)
    raise InputError(f"{trait} has no earlier model to compare with.")


def _trial_changes(before: Work, after: Work, trait: str) -> list[str]:
    old, new = _trials(before, trait), _trials(after, trait)
    groups = {
        "came in": [name for name in new if name not in old],
        "went out": [name for name in old if name not in new],
        "changed": [name for name in new if old.get(name, new[name]) != new[name]],
    }
    return [f"{count_of(len(names), 'trial')} {how}: {some_of(names, 20)}" for how, names in groups.items() if names]


def _trials(work: Work, trait: str) -> dict[str, str]:
    """Return a digest of each trial that a cycle's model learned from."""
    if (observations := target_observations(work, trait)) is None:
        return {}
    records = observations.records
    by_trial = records[work.intake.settings.training.keeps(records)].groupby(["cycle", "trial"], sort=False)
    return {f"{trial} ({cycle})": frame_digest(rows[["line", "value"]]) for (cycle, trial), rows in by_trial}


def _model_changes(before: ModelInUse, after: ModelInUse) -> list[str]:
    changes = []
    for noun, table, column in (("training line", "training", "line"), ("marker", "markers", "marker")):
        rows = (each.version.table(table) for each in (before, after))
        old, new = (
            set(part[column][part["excluded_reason"].isna()] if "excluded_reason" in part else part[column])
            for part in rows
        )
        for how, names in (("came in", new - old), ("went out", old - new)):
            changes += [f"{count_of(len(names), noun)} {how}: {some_of(sorted(names))}"] * bool(names)
    first, second = (each.version.manifest["settings"] for each in (before, after))
    shared = (name for name in second if name in first and first[name] != second[name])
    return changes + [f"the setting {name} went from {first[name]} to {second[name]}" for name in shared]
