"""`Programme`, put together from its topics."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

from gsplatform.programme.associating import Associating
from gsplatform.programme.deciding import Deciding
from gsplatform.programme.planning import Planning
from gsplatform.programme.reporting import Reporting
from gsplatform.programme.retraining import Retraining
from gsplatform.programme.validating import Validating

if TYPE_CHECKING:
    import pandas as pd


Paths = str | Path | Iterable[str | Path]


class Programme(Validating, Associating, Deciding, Retraining, Planning, Reporting):
    """One breeding programme: its settings, inputs, store and warehouse."""

    def __init__(self, folder: str | Path = ".") -> None:
        super().__init__(folder)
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
        return likely_partners(tested - typed, typed, untested=typed - tested)

    def __repr__(self) -> str:
        return f"Programme({str(self.folder)!r})"
