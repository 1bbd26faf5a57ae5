"""A programme's folder. Heavy libraries are imported only by the methods that need them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

from gsplatform.errors import InputError
from gsplatform.store.query import query
from gsplatform.store.store import Store

if TYPE_CHECKING:
    import pandas as pd

    from gsplatform.programme.status import Status
    from gsplatform.programme.summary import RunSummary

Paths = str | Path | Iterable[str | Path]
Progress = Callable[[str, float], None]
"""Takes what is being done, and the share of the run that is finished."""


class Programme:
    """One breeding programme: its settings, inputs, store and warehouse."""

    def __init__(self, folder: str | Path = ".") -> None:
        self.folder = Path(folder).resolve()
        if not (self.folder / "gsplatform.toml").is_file():
            raise InputError(
                f"{folder} is not a programme: it has no gsplatform.toml. "
                "Name the programme's folder with -C DIR, or start one with `gsplatform init`."
            )
        self.store = Store(self.folder)
        self.notes: list[str] = []
        """What `init` took each file and column for."""

    @classmethod
    def init(
        cls,
        folder: str | Path,
        *,
        trials: Paths,
        genotypes: Paths = (),
        maps: Paths = (),
        pedigree: str | Path | None = None,
        aliases: str | Path | None = None,
        ploidy: int | None = None,
        columns: Mapping[str, str | Sequence[str]] | None = None,
        missing: Sequence[str] = (),
        model: str = "auto",
    ) -> Self:
        """Start a programme: copy files or folders into its inputs, and draft its settings from them."""
        from gsplatform.programme.starting import start

        notes = start(
            Path(folder),
            {
                "trials": trials,
                "genotypes": genotypes,
                "maps": maps,
                "pedigree": pedigree or (),
                "aliases": aliases or (),
            },
            {"ploidy": ploidy, "columns": dict(columns or {}), "missing": missing, "model": model},
        )
        programme = cls(folder)
        programme.notes = notes
        return programme

    def run(
        self, *, rebuild: bool = False, accept_removal: str | None = None, progress: Progress = lambda doing, done: None
    ) -> RunSummary:
        """Bring every cycle up to date.

        `rebuild` remakes earlier cycles too after an upgrade. `accept_removal` is the reason why records
        of the last run are gone from the inputs.
        """
        progress("Reading the inputs", 0)
        from gsplatform.programme.summary import summarise
        from gsplatform.steps.intake import take_in
        from gsplatform.steps.plan import STEPS, Plan, publish

        plan = Plan(take_in(self.store), rebuild=rebuild)
        if accept_removal is not None:
            plan.accept_removals(accept_removal)
        plan.refuse_removals()
        if plan.is_published:
            publish(plan.intake)
        else:
            from gsplatform.programme.runner import materialise

            order = [(each.cycle, step) for each in plan.stale for step in STEPS]
            started: list[str] = []

            def on_step(cycle: str, step: str) -> None:
                progress(f"Cycle {cycle}: {step.replace('_', ' ')}", len(started) / len(order))
                started.append(step)

            materialise(plan, on_step)
        progress("Done", 1)
        return summarise(plan)

    def status(self) -> Status:
        """Say which cycles are current, stale or failed, and why."""
        from gsplatform.programme.status import read_status

        return read_status(self.store)

    def sql(self, statement: str, parameters: Sequence[object] = ()) -> pd.DataFrame:
        """Run one statement that only reads. Each ? in it takes one of the parameters."""
        with query(self.store, statement, parameters) as result:
            return result.df()

    def predict(self, path: str | Path, *, cycle: str | None = None, traits: Sequence[str] = ()) -> pd.DataFrame:
        """Score a genotype file with a cycle's stored models, by default the newest. Nothing is retrained."""
        from gsplatform.programme.scoring import score_file

        return score_file(self.store, Path(path), cycle, list(traits))

    def compare(self, trait: str, lines: Sequence[str], *, cycle: str | None = None) -> pd.DataFrame:
        """Return the first line's BLUE less that of each other line, with the difference's standard error."""
        from gsplatform.programme.comparing import compare_lines

        return compare_lines(self.store, trait, list(lines), cycle)

    def unmatched_names(self) -> pd.DataFrame:
        """Return the lines with plots but no sample, each with a likely partner if it has one: alias, line, why."""
        from gsplatform.inputs.partners import likely_partners
        from gsplatform.steps.intake import take_in

        intake = take_in(self.store)
        tested, typed = set(intake.records["line"].unique()) - {""}, set(intake.samples["line"])
        return likely_partners(tested - typed, typed)

    def serve(self, port: int = 3000) -> int:
        """Run Dagster's UI and daemon on 127.0.0.1 until interrupted, and return their exit status."""
        from gsplatform.programme.runner import serve
        from gsplatform.steps.intake import take_in

        try:
            cycles = list(take_in(self.store).cycles)
        except InputError:
            # A broken input must not hide the results that are in use.
            if (snapshot := self.store.current()) is None:
                raise
            cycles = [result.cycle for result in snapshot.results]
        return serve(self.store, cycles, port)

    def __repr__(self) -> str:
        return f"Programme({str(self.folder)!r})"
