"""Train one rival on one split, and predict what was held out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gsplatform.arrays import BoolArray, FloatArray, IntArray, blas_threads
from gsplatform.markers.genotypes import Genotypes
from gsplatform.markers.recipe import MarkerRecipe
from gsplatform.markers.relationship import Relationship
from gsplatform.models.fitting import FEWEST_TRAINING_LINES, fit
from gsplatform.models.protocol import Model
from gsplatform.models.reach import named_genes, within_reach
from gsplatform.models.training import TooFewLinesError
from gsplatform.trials.environments import environment_names
from gsplatform.trials.observations import Observations
from gsplatform.trials.policy import TrainingPolicy, parents_in
from gsplatform.trials.scales import Scale
from gsplatform.validation import fast_gblup
from gsplatform.validation.hiding import is_among, secondary_known, without
from gsplatform.validation.scores import prediction_errors
from gsplatform.validation.splits import Records, Split

PLAIN_GBLUP = ("gblup", "rr-blup")
SIZE_STREAM, MARKER_STREAM = 1, 2


@dataclass(frozen=True, eq=False)
class Rival:
    """A model, and what it may learn from within the training side of a split."""

    model: Any = "auto"
    """A name, or a scikit-learn regressor."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """Further keywords of `fit`."""
    policy: TrainingPolicy = field(default_factory=TrainingPolicy)
    training_size: int | None = None
    marker_count: int | None = None
    secondary: Mapping[str, Observations] = field(default_factory=dict)
    measured: bool = False
    """Whether held-out lines have been measured for the secondary traits."""
    observations: Observations | None = None
    """Another analysis of the same trials to train on, such as that of one replicate."""

    @property
    def method(self) -> str:
        """The model's name."""
        return self.model if isinstance(self.model, str) else type(self.model).__name__


@dataclass(frozen=True, eq=False)
class Predicted:
    """What one model made of the records at some positions."""

    rows: IntArray
    gebv: FloatArray
    predicted: FloatArray
    prediction_error: FloatArray
    spread: float
    """The standard deviation of the model's gebv among its training lines."""
    n_training: int
    n_markers: int


@dataclass(frozen=True, eq=False)
class Study:
    """The data of a validation. Its records can have the further columns family, cohort and heritability."""

    genotypes: Genotypes
    observations: Observations
    pedigree: pd.DataFrame | None = None
    seed: int = 1
    scale: Scale = field(default_factory=Scale)
    usable: Callable[[Genotypes, pd.Series, Mapping[str, Any]], Genotypes] | None = None
    """Filters markers and lines, given the training lines and the model's options."""

    @cached_property
    def records(self) -> Records:
        """The records, each with its `observed` value on the trait's own scale."""
        table = self.observations.records
        absent = dict.fromkeys({"family", "cohort", "heritability"} - {*table}, np.nan)
        observed = table.groupby(["line", "cycle", "trial"])["value"].transform("mean").to_numpy()
        return Records(table.assign(observed=self.scale.back(observed), **absent), self.genotypes.lines)

    @cached_property
    def _first(self) -> BoolArray:
        """A line that a Series names twice is scored once, by its mean."""
        return ~self.records.table.duplicated(["line", "cycle", "trial"]).to_numpy()

    @cached_property
    def _is_one_trial(self) -> bool:
        return not self.observations.trials.any()

    def predict(self, rival: Rival, split: Split, number: int) -> Predicted | None:
        """Return None if too few lines are left to train on. The split's `number` seeds the subsets of curves."""
        training = self.training(rival, split, number)
        if training.records.empty:
            return None
        tested = training.records["line"]
        secondary = self._secondary(rival, split, tested)
        method, options, _ = within_reach(rival.model, rival.options, self.genotypes, tested, secondary)
        genotypes = self.usable(self.genotypes, tested, options) if self.usable else self.genotypes
        trained = genotypes.lines[genotypes.lines.isin(tested)]
        if len(trained) < FEWEST_TRAINING_LINES:
            return None
        if rival.marker_count:
            places = np.random.default_rng([self.seed, MARKER_STREAM, number]).permutation(len(genotypes.markers))
            chosen = genotypes.markers.argsort()[places[: rival.marker_count]]
            named = np.flatnonzero(genotypes.markers.isin(named_genes(options)))
            genotypes = genotypes.take(columns=np.union1d(chosen, named))
        try:
            model = fit(genotypes, training, model=method, secondary=secondary, pedigree=self.pedigree, **options)
        except TooFewLinesError:
            return None
        return self._held_out(replace(model, scale=self.scale), genotypes, split, trained)

    def _secondary(self, rival: Rival, split: Split, tested: pd.Series) -> dict[str, Observations]:
        """A line that the policy or a curve takes out of training loses its secondary traits too."""
        lines, found = self.records.table["line"], {}
        for name, each in rival.secondary.items():
            left_out = lines[split.train & ~self.records.of_lines(split.test) & ~lines.isin(tested)]
            known = secondary_known(each, self.records, split, measured=rival.measured)
            found[name] = without(known, known.records["line"].isin(left_out).to_numpy())
        return {name: each for name, each in found.items() if len(each.records)}

    def training(self, rival: Rival, split: Split, number: int) -> Observations:
        """Return the records that a rival learns from in a split."""
        source, kept = rival.observations or self.observations, split.train.copy()
        table = source.records
        if rival.observations:
            kept = is_among(table, self.records.table[kept], ["line", "cycle", "trial"])
        if kept.any():
            kept[kept] = self._under_policy(table[kept], rival.policy, split)
        if rival.training_size:
            # Checks come first, since they link the trials. A smaller set lies within each larger one.
            checks = table[kept & table["line"].isin(self.genotypes.lines)].groupby("line")["is_check"].any()
            places = np.random.default_rng([self.seed, SIZE_STREAM, number]).permutation(len(checks))
            left_out = checks.index[np.lexsort([places, ~checks.to_numpy()])[rival.training_size :]]
            kept &= ~table["line"].isin(left_out).to_numpy()
        return without(source, ~kept)

    def _under_policy(self, table: pd.DataFrame, policy: TrainingPolicy, split: Split) -> BoolArray:
        parents = set() if policy.parents == "as others" else self._parents(split)
        if not split.cohorts or policy.cycles == "all":
            return policy.keeps(table, parents)
        cohorts = split.cohorts[:1] if policy.cycles == "base" else split.cohorts[-policy.cycles :]
        known = self.records.table
        lines = {*known["line"][known["cohort"].isin(cohorts) | ~self.records.is_entry]}
        chosen = table["line"].isin(lines | parents if policy.parents == "always" else lines).to_numpy()
        return chosen & policy.model_copy(update={"cycles": "all"}).keeps(table, parents)

    def _parents(self, split: Split) -> set[str]:
        """Return the parents, but not those of lines that are first grown after the split."""
        later = self.records.table["line"][~self.records.of_lines(split.train | split.test)]
        return parents_in(None if self.pedigree is None else self.pedigree[~self.pedigree["line"].isin(later)])

    def _held_out(self, model: Model, genotypes: Genotypes, split: Split, trained: pd.Index) -> Predicted:
        table = self.records.table
        rows = table[self._first & is_among(table, table[split.test], ["cycle", "trial"])]
        typed = genotypes.take(genotypes.lines.isin(rows["line"]) | genotypes.lines.isin(trained))
        rows = rows[rows["line"].isin(typed.lines)]
        values = model.values(typed).set_index("line")
        found = values.loc[rows["line"], ["gebv", "predicted"]].set_axis(rows.index)
        if (local := model.by_environment(typed)) is not None:
            cells = pd.MultiIndex.from_arrays([rows["line"], environment_names(rows).str.strip()])
            local = local.assign(environment=local["environment"].str.strip()).set_index(["line", "environment"])
            found = local[["gebv", "predicted"]].reindex(cells).set_axis(rows.index).fillna(found)
        rows, held = rows.assign(gebv=found["gebv"], predicted=found["predicted"]), split.test[rows.index]
        if self._is_one_trial:
            errors = rows["predicted"] - rows["observed"]
        else:
            errors = prediction_errors(rows, rows["line"].isin(trained) & ~held)
        gebv, predicted, error = (each.to_numpy(float)[held] for each in (rows["gebv"], rows["predicted"], errors))
        spread = float(values["gebv"].reindex(trained).std())
        return Predicted(
            rows.index[held].to_numpy(), gebv, predicted, error, spread, len(trained), len(model.recipe.means)
        )

    def predict_at_once(self, rival: Rival, splits: Sequence[Split]) -> list[Predicted | None] | None:
        """Return what `predict` would for every split, if the shortcut for GBLUP on line means applies."""
        table = self.records.table
        is_plain = isinstance(rival.model, str) and rival.model in PLAIN_GBLUP and rival.policy == TrainingPolicy()
        options = {name: each for name, each in rival.options.items() if (name, each) != ("imputation", "mean")}
        if not is_plain or options.keys() - {"seed"} or rival.training_size or rival.marker_count or rival.observations:
            return None
        equal_errors = not self.observations.loadings.shape[1] and np.allclose(table["variance"], table["variance"][0])
        if not (self._is_one_trial and equal_errors and self._first.all()):
            return None
        genotypes = self.usable(self.genotypes, table["line"], {}) if self.usable else self.genotypes
        rows = np.flatnonzero(table["line"].isin(genotypes.lines))
        rows = rows[np.argsort(self.records.lines[rows])]
        held_out = [np.flatnonzero(~split.train[rows]) for split in splits]
        sizes = [len(lines) for lines in held_out]
        if not min(sizes) or len(rows) - max(sizes) < FEWEST_TRAINING_LINES:
            return None
        if not fast_gblup.is_faster(len(rows), len(genotypes.markers), sizes):
            return None
        typed, values = genotypes.select(table["line"].iloc[rows]), table["value"].to_numpy()[rows]
        recipe = MarkerRecipe.learn(typed)
        relationship = Relationship(recipe, recipe.aligned(typed))
        with blas_threads(relationship.work):
            kinship = relationship.within
        with blas_threads(max(sizes) ** 3):
            gebvs = fast_gblup.held_out_predictions(kinship, values, held_out)
        found: list[Predicted | None] = []
        observed, total, back = table["observed"].to_numpy(), values.sum(), self.scale.back
        for split, lines, (gebv, spread) in zip(splits, held_out, gebvs, strict=True):
            count, scored = len(rows) - len(lines), split.test[rows[lines]]
            mean, at = (total - values[lines].sum()) / count, rows[lines[scored]]
            predicted = back(mean + gebv[scored])
            errors = predicted - observed[at]
            found.append(Predicted(at, predicted - back(mean), predicted, errors, spread, count, len(recipe.means)))
        return found
