"""Validate models on a programme's own data."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from gsplatform.errors import InputError, some_of
from gsplatform.programme.folder import Folder

if TYPE_CHECKING:
    import pandas as pd

    from gsplatform.validation.splits import NamedSet


@dataclass(frozen=True, eq=False)
class Validated:
    """The tables validation_scores, validation_folds, validation_comparisons and validation_predictions of one run."""

    version: str
    skipped: list[str]
    """Folds that left some rival too few lines to train on."""
    scores: pd.DataFrame
    by_fold: pd.DataFrame
    comparisons: pd.DataFrame
    predictions: pd.DataFrame

    def __repr__(self) -> str:
        shown = ["rival", "n_lines", "predictive_ability", "ability_low", "ability_high", "lsd_group"]
        note = f"\nLeft out, with too few lines to train on: {some_of(self.skipped)}." * bool(self.skipped)
        return self.scores[shown].to_string(index=False, float_format="%.3f") + note


class Validating(Folder):
    """Part of `Programme`."""

    def validate(
        self,
        trait: str | None = None,
        *,
        models: Any = (),
        scheme: str | None = None,
        folds: int = 5,
        repeats: int = 1,
        seed: int = 1,
        holdout: float = 0.2,
        train: NamedSet | None = None,
        test: NamedSet | None = None,
        reverse: bool = False,
        keep_lines: bool = False,
        policies: Sequence[str] = (),
        training_sizes: Sequence[int] = (),
        marker_counts: Sequence[int] = (),
        one_replicate: bool = False,
        secondary: Sequence[str] = (),
        measured: bool = False,
        better: str | None = None,
        selected: float = 0.2,
        discarded: float = 0.25,
        permute: bool = False,
        cycle: str | None = None,
        progress: Callable[[str, float], None] | None = None,
    ) -> Validated:
        """Validate on the trials up to a cycle, and store the result. The keywords are those of `gs.cross_validate`.

        Model, options, training policy, secondary traits and direction default to the settings.
        `one_replicate` adds rivals that train on the first replicate alone.
        """
        from gsplatform.analyses.analysis import published_work
        from gsplatform.analyses.validate import run_and_store
        from gsplatform.validation.rivals import labelled

        work = published_work(self.store, cycle)
        traits, settings = work.intake.traits_until(work.cycle), work.intake.settings
        if trait is None and len(traits) != 1:
            raise InputError(f"Name the trait to validate, with --trait: {some_of(traits, 30)}.")
        if not isinstance(folds, int):
            raise InputError("In a programme, `folds` is a number. For groups, use the scheme family, trial or sets.")
        trait = traits[0] if trait is None else trait
        request = {
            "trait": trait,
            # Pairs, since the order of a dict is lost in the stored request.
            "models": list(labelled(models).items()),
            "scheme": scheme or ("folds" if test is None else "sets"),
            "folds": folds,
            "repeats": repeats,
            "seed": seed,
            "holdout": holdout,
            "train": _named_set(train),
            "test": _named_set(test),
            "reverse": reverse,
            "keep_lines": keep_lines,
            "policies": _texts(policies),
            "training_sizes": [int(size) for size in training_sizes],
            "marker_counts": [int(count) for count in marker_counts],
            "one_replicate": one_replicate,
            "secondary": _texts(secondary),
            "measured": measured,
            "better": better or (settings.traits[trait].better if trait in traits else None),
            "selected": selected,
            "discarded": discarded,
            "permute": permute,
        }
        names = [f"validation_{name}" for name in ("scores", "folds", "comparisons", "predictions")]
        version = run_and_store(self.store, request, cycle, progress)
        return Validated(version.id, version.facts["skipped"], *map(version.table, names))


def _texts(given: Iterable[object] | str | int) -> list[str]:
    return [str(given)] if isinstance(given, str | int) else [str(each) for each in given]


def _named_set(named: NamedSet | None) -> dict[str, list[str]] | None:
    if named is None:
        return None
    kinds = named if isinstance(named, Mapping) else {"line": named}
    return {kind: sorted(_texts(names)) for kind, names in kinds.items()}
