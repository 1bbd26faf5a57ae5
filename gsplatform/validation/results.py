"""Run rivals on the same splits, and score and compare what they predicted."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from gsplatform.errors import InputError, some_of
from gsplatform.models.reach import named_genes
from gsplatform.trials.policy import parents_in
from gsplatform.validation.comparison import compare, lsd_groups
from gsplatform.validation.schemes import Scheme
from gsplatform.validation.scores import FEWEST_LINES, Ability, Selection, ability, score
from gsplatform.validation.splits import Split, sharing
from gsplatform.validation.study import Predicted, Rival, Study

LEAST_SCORED_APART = 0.75
"""A repeat's folds are scored together if, apart, fewer than this share of their records could be scored."""
FOLD_SCORES = ["n_lines", "predictive_ability", "ability_low", "ability_high", "accuracy", "bias", "calibration_slope"]
Progress = Callable[[str, float], None]


def validate(
    study: Study, scheme: Scheme, rivals: Mapping[str, Rival], selection: Selection, progress: Progress | None = None
) -> "Validation":
    """Score every rival on the records that all of them could predict."""
    for rival in rivals.values():
        if unknown := sorted({*named_genes(rival.options)}.difference(study.genotypes.markers)):
            raise InputError(f"major_genes names {some_of(unknown)}, which the genotypes do not have.")
        if (scanned := rival.options.get("hits_of")) and scanned not in rival.secondary:
            raise InputError(f"hits_of names {scanned}, which is not among the secondary traits.")
        if rival.policy.trials:
            study.records.matching({"trial": rival.policy.trials})
        if rival.policy.parents != "as others" and not parents_in(study.pedigree):
            raise InputError("Training with or without parents needs a pedigree, and there is none.")
    splits, found = scheme.splits(study.records), dict[str, list[Predicted | None]]()
    for name, rival in rivals.items():
        found[name] = study.predict_at_once(rival, splits) or []
        for number in range(len(found[name]), len(splits)):
            if progress:
                progress(f"{name}: split {number + 1}", (len(found) - 1 + number / len(splits)) / len(rivals))
            found[name].append(study.predict(rival, splits[number], number))
    usable = [at for at in range(len(splits)) if all(each[at] for each in found.values())]
    if not usable:
        short = [name for name, each in found.items() if not all(each)]
        shared_lines = scheme.name in ("trial", "cycle", "sets") and not scheme.keep_lines
        raise InputError(
            f"The scheme {scheme.name} leaves {some_of(short)} too few lines to train on."
            + " Held-out lines lose their records in every trial: to keep those, use --keep-lines (keep_lines=True)."
            * shared_lines
        )
    skipped = list(
        dict.fromkeys(split.fold for at, split in enumerate(splits) if not all(f[at] for f in found.values()))
    )
    kept = {name: [part for at in usable if (part := each[at])] for name, each in found.items()}
    result = Validation(study, scheme, rivals, selection, [splits[at] for at in usable], kept, skipped)
    result.abilities  # noqa: B018  # Refuse now if there is nothing to score.
    return result


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """Held-out predictions, and their scores."""

    study: Study
    scheme: Scheme
    rivals: Mapping[str, Rival]
    selection: Selection
    splits: Sequence[Split]
    predicted: Mapping[str, Sequence[Predicted]]
    skipped: Sequence[object]
    """Folds that left some rival too few lines to train on. No rival is scored on them."""

    @cached_property
    def _matched(self) -> dict[str, pd.DataFrame]:
        """Each rival's predictions, with line and trial as numbers, which are quick to group by."""
        records, pairs = self.study.records, {}
        trials, repeats = self.study.observations.trials, np.array([split.repeat for split in self.splits])
        for name, parts in self.predicted.items():
            columns = ("rows", "gebv", "predicted", "prediction_error")
            found = {column: np.concatenate([getattr(part, column) for part in parts]) for column in columns}
            rows, splits = found["rows"], np.repeat(np.arange(len(parts)), [len(part.rows) for part in parts])
            found |= {"split": splits, "repeat": repeats[splits], "line": records.lines[rows], "trial": trials[rows]}
            found |= {column: records.table[column].to_numpy(float)[rows] for column in ("observed", "heritability")}
            families = pd.factorize(records.table["family"])[0][rows]
            found["family"] = np.where(families < 0, np.nan, families)
            pairs[name] = pd.DataFrame(found, splits * len(trials) + rows, copy=False)
        common, *others = (each.index for each in pairs.values())
        for index in others:
            common = common.intersection(index)
        return {name: (each.loc[common] if others else each).reset_index(drop=True) for name, each in pairs.items()}

    @cached_property
    def _cells(self) -> list[str]:
        pairs = next(iter(self._matched.values()))
        sizes = (pairs.groupby([key, "trial"]).size() for key in ("split", "repeat"))
        apart, together = (each[each >= FEWEST_LINES].sum() for each in sizes)
        too_small = apart < LEAST_SCORED_APART * together and self.scheme.name != "sets"
        # Apart, each family's fold would show only the ability within families.
        return ["repeat" if too_small or self.scheme.name == "family" else "split", "trial"]

    @cached_property
    def _pairs(self) -> dict[str, pd.DataFrame]:
        if "split" in self._cells:
            return self._matched
        spreads = {name: np.array([part.spread for part in parts]) for name, parts in self.predicted.items()}
        return {name: pairs.assign(spread=spreads[name][pairs["split"]]) for name, pairs in self._matched.items()}

    @cached_property
    def _sharing(self) -> float:
        return sharing(self.study.records, self.splits)

    @cached_property
    def abilities(self) -> dict[str, Ability]:
        """Each rival's predictive ability."""
        found = {name: ability(pairs, self._cells, sharing=self._sharing) for name, pairs in self._pairs.items()}
        if not all(found.values()):
            raise InputError(f"There is nothing to score: no trial has {FEWEST_LINES} held-out lines that differ.")
        return {name: each for name, each in found.items() if each}

    @property
    def predictive_ability(self) -> "float | pd.Series":
        """The correlation of held-out predictions with their values: a number, or a Series for several rivals."""
        values = pd.Series({name: each.value for name, each in self.abilities.items()}, name="predictive_ability")
        return values.rename_axis("rival") if len(values) > 1 else float(values.iloc[0])

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """line, repeat, fold, predicted, gebv, observed, cycle, trial and rival"""
        table, folds = self.study.records.table, pd.Series([split.fold for split in self.splits])
        parts = []
        for name, pairs in self._pairs.items():
            named = table[["line", "cycle", "trial"]].take(pairs["rows"]).reset_index(drop=True)
            parts.append(pairs.assign(**named, fold=folds.take(pairs["split"]).reset_index(drop=True), rival=name))
        columns = ["line", "repeat", "fold", "predicted", "gebv", "observed", "cycle", "trial", "rival"]
        return pd.concat(parts, ignore_index=True)[columns]

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """A paired test of every two rivals."""
        return compare(self.abilities)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Every score of each rival. Those that share a letter in lsd_group do not differ at the 5% level."""
        groups, rows = lsd_groups(self.abilities, self.comparisons), []
        for name, rival in self.rivals.items():
            sizes = np.rint(np.mean([(each.n_training, each.n_markers) for each in self.predicted[name]], axis=0))
            row = {"rival": name, "method": rival.method, "scheme": self.scheme.name, "n_splits": len(self.splits)}
            row |= {"training_size": rival.training_size, "marker_count": rival.marker_count}
            row |= {"n_training": int(sizes[0]), "n_markers": int(sizes[1])}
            found = score(self._pairs[name], self._cells, sharing=self._sharing, selection=self.selection) or {}
            rows.append(row | found | {"lsd_group": groups[name]})
        return pd.DataFrame(rows).astype({"training_size": "Int64", "marker_count": "Int64"})

    @cached_property
    def by_fold(self) -> pd.DataFrame:
        """Scores of each named fold, such as a family or a cycle. Random folds are too alike to be worth listing."""
        rows, (codes, labels) = [], pd.factorize(pd.Series([split.fold for split in self.splits]))
        for name, pairs in {} if self.scheme.is_random else self._pairs.items():
            for code, part in pairs.groupby(codes[pairs["split"]]):
                trained = np.mean([self.predicted[name][at].n_training for at in part["split"].unique()])
                if len(part) >= FEWEST_LINES and (found := score(part, ["split", "trial"])):
                    rows.append([name, labels[code], round(trained), *(found[column] for column in FOLD_SCORES)])
        return pd.DataFrame(rows, columns=["rival", "fold", "n_training", *FOLD_SCORES])

    def __repr__(self) -> str:
        shown = ["rival", "n_lines", "predictive_ability", "ability_low", "ability_high", "lsd_group"]
        return self.scores[shown[: 5 + (len(self.rivals) > 1)]].to_string(index=False, float_format="%.3f")
