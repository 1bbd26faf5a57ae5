"""Which lines to phenotype."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gsplatform.errors import InputError, some_of
from gsplatform.markers.genotypes import Genotypes
from gsplatform.markers.recipe import MarkerRecipe
from gsplatform.markers.sampling import at_most, sample_of
from gsplatform.markers.structure import Structure
from gsplatform.selection import samples
from gsplatform.selection.exchange import search
from gsplatform.selection.information import Information

SEARCHED = ("cdmean", "pevmean")
ON_PREDICTIONS = ("exploit", "explore", "validation")
METHODS = (*SEARCHED, "gmean", "stratified", "family", "random", *ON_PREDICTIONS)
MOST_LINES = 5000
"""The largest budget, and the most candidates that are searched. Of more, a sample is."""
MOST_TARGETS = 3000
RANDOM_SETS = 50
BUDGET_SHARES = (0.1, 0.25, 0.5, 0.75, 1, 1.5, 2)
Names = Iterable[str]


def named(genotypes: Genotypes, names: Names, kind: str) -> pd.Index:
    """Return names in order and once each, and refuse those that have no genotype."""
    lines = pd.Index([names] if isinstance(names, str) else list(names), dtype="str", name="line").unique()
    if len(absent := lines.difference(genotypes.lines)):
        raise InputError(f"These {kind} have no genotype: {some_of(absent)}. Correct the names, or leave them out.")
    return lines.sort_values()


class _Chooser:
    """One question, which can be answered for any budget. See `design_training_set` for the keywords."""

    def __init__(
        self,
        genotypes: Genotypes,
        size: int,
        *,
        method: str = "cdmean",
        candidates: Names | None = None,
        targets: Names | None = None,
        tested: Names = (),
        include: Names = (),
        exclude: Names = (),
        retest: bool = False,
        heritability: float = 0.5,
        clusters: int | None = None,
        families: pd.Series | None = None,
        predictions: pd.DataFrame | None = None,
        seed: int = 1,
    ) -> None:
        self.genotypes, self.method, self.heritability, self.seed = genotypes, method.lower(), heritability, seed
        self.clusters, self.families, self.predictions = clusters, families, predictions
        pool = named(genotypes, genotypes.lines if candidates is None else candidates, "candidates")
        self.fixed, out = named(genotypes, include, "lines to include"), named(genotypes, exclude, "lines to exclude")
        counts = pd.Series([tested] if isinstance(tested, str) else list(tested), dtype="str").value_counts()
        self.trials = counts[counts.index.isin(genotypes.lines)].sort_index()
        untested = pool if retest else pool.difference(self.trials.index)
        self.targets = untested if targets is None else named(genotypes, targets, "targets")
        self.free = untested.difference(out).difference(self.fixed)
        self.pool = self.free.union(self.fixed.intersection(pool))
        self._check(size, self.fixed.intersection(out), len(pool) - len(untested))

    def _check(self, size: int, torn: pd.Index, with_data: int) -> None:
        most = len(self.free) + len(self.fixed)
        retest = f" {with_data:,} more have data already; allow them with retest." * bool(with_data)
        problems = {
            f"There is no method {self.method}. Choose from: {', '.join(METHODS)}.": self.method not in METHODS,
            f"These lines are both included and excluded: {some_of(torn)}.": len(torn),
            f"The budget must be a whole number from 1 to {MOST_LINES:,}.": size not in range(1, MOST_LINES + 1),
            f"The budget is {size:,} lines, but {len(self.fixed):,} must be included.": size < len(self.fixed),
            f"The budget is {size:,} lines, but there are {most:,} to choose from.{retest}": size > most,
            "Name two targets or more: reliability is that of their differences.": len(self.targets) < 2,
            "The heritability must be from 0.01 to 0.99.": not 0.01 <= self.heritability <= 0.99,
            "The number of clusters must be from 1 to 100.": self.clusters not in (None, *range(1, 101)),
            "The seed must be 0 or more.": self.seed < 0,
        }
        if problem := next((message for message, found in problems.items() if found), None):
            raise InputError(problem)

    @cached_property
    def recipe(self) -> MarkerRecipe:
        involved = self.free.union(self.fixed).union(self.targets).union(self.trials.index)
        return MarkerRecipe.learn(sample_of(self.genotypes, involved))

    @cached_property
    def facts(self) -> pd.DataFrame:
        """What the method goes by, for each line of the pool."""
        facts = pd.DataFrame(index=self.pool)
        if self.method == "stratified":
            structure = Structure.learn(sample_of(self.genotypes, self.pool), self.clusters)
            facts["cluster"] = structure.place(self.genotypes)["cluster"]
        elif self.method == "family":
            facts["family"] = self.families
            if facts["family"].isna().all():
                raise InputError("No candidate has a family. Give families in lines.csv, or a pedigree.")
        elif self.method in ON_PREDICTIONS:
            if self.predictions is None:
                raise InputError(f"The method {self.method} needs predictions, as `model.predict` returns them.")
            given = self.predictions.set_index("line").reindex(self.pool)[["gebv", "u_bound", "reliability"]]
            if len(absent := given.index[given.isna().any(axis=1)].difference(self.fixed)):
                raise InputError(f"These candidates have no prediction: {some_of(absent)}. Exclude them.")
            facts = given.join(samples.upper_half(given.dropna()).rename("upper_half"))
        return facts

    @cached_property
    def _order(self) -> pd.Index:
        rng, facts = np.random.default_rng(self.seed), self.facts
        if self.method == "gmean":
            return samples.by_relationship(self.genotypes, self.recipe, self.free, self.targets)
        if self.method == "random":
            return self.free[rng.permutation(len(self.free))]
        if self.method in ON_PREDICTIONS:
            return samples.doubly_selected(facts["gebv"][self.free], facts["upper_half"] == (self.method == "exploit"))
        order = samples.in_proportion(facts.iloc[:, 0], self.fixed, rng, each_once=self.method == "family")
        return order[~order.isin(self.fixed)]

    def sample(self, size: int) -> pd.Series:
        """Return the role of each line that a method with no search chooses."""
        if (count := size - len(self.fixed)) and self.method == "validation":
            values, rng = self.facts["gebv"][self.free], np.random.default_rng(self.seed)
            return self.with_fixed(samples.validation_set(values, self.facts["upper_half"], count, rng))
        return self.with_fixed(pd.Series("chosen", self._order[:count] if count else self.free[:0]))

    def with_fixed(self, roles: pd.Series) -> pd.Series:
        return pd.concat([pd.Series("included", self.fixed), roles]).astype("str")

    @cached_property
    def shortlist(self) -> pd.Index:
        return self.fixed.append(self.free[np.sort(at_most(self.free, MOST_LINES))])

    def information(self, also: Iterable[pd.Index] = ()) -> Information:
        lines = self.shortlist.append(list(also)).unique()
        targets = self.targets[np.sort(at_most(self.targets, MOST_TARGETS))]
        return Information.of(self.genotypes, self.recipe, lines, targets, self.trials, self.heritability)

    def search(self, known: Information, size: int, *, exchange: bool = True) -> pd.Series:
        products = known.for_reliability if self.method == "cdmean" else known.for_error
        found = search(known.among, products, known.noise, size, len(self.fixed), exchange=exchange)
        return self.with_fixed(pd.Series("chosen", known.lines[found[len(self.fixed) :]]))


def choose_training_set(genotypes: Genotypes, size: int, *, method: str = "cdmean", **options: Any) -> list[str]:
    """Return the names of the lines to phenotype. The options are those of `design_training_set`."""
    chooser = _Chooser(genotypes, size, method=method, **options)
    roles = chooser.search(chooser.information(), size) if chooser.method in SEARCHED else chooser.sample(size)
    return roles.index.tolist()


@dataclass(frozen=True)
class TrainingDesign:
    """A training set, and what to expect of it."""

    lines: pd.DataFrame = field(repr=False)
    """Every line that could be chosen: line, selected, role, and what the method went by."""
    curve: pd.DataFrame = field(repr=False)
    """By budget: expected_reliability, and the mean and central 95% of that of random sets."""
    expected_reliability: float
    random_reliability: float

    @property
    def selected(self) -> list[str]:
        """The lines to phenotype."""
        return self.lines["line"][self.lines["selected"]].tolist()


def design_training_set(genotypes: Genotypes, size: int, **options: Any) -> TrainingDesign:
    """Choose `size` lines by a `method`, and compare their expected reliability with that of random sets.

    `candidates` can be chosen, and are all lines by default. `targets` are to be predicted, and are by default the
    candidates that have no data. `tested` names each line once for each trial that it has been in; those lines count
    as data, and are chosen again only with `retest`. `include` counts towards the size. `heritability` is of a line's
    mean in one trial. `clusters` is for stratified, `families` (a Series by line) for family, and `predictions` (of
    `model.predict`; a higher gebv is taken as better) for exploit, explore and validation.
    """
    chooser = _Chooser(genotypes, size, **options)
    fixed, most = len(chooser.fixed), min(len(chooser.shortlist), MOST_LINES)
    budgets = sorted({int(np.clip(round(size * share), max(fixed, 1), most)) for share in BUDGET_SHARES})
    if chooser.method in SEARCHED:
        known = chooser.information()
        in_turn = chooser.search(known, budgets[-1], exchange=False)
        sets = {budget: in_turn[:budget] for budget in budgets} | {size: chooser.search(known, size)}
    else:
        sets = {budget: chooser.sample(budget) for budget in budgets}
        known = chooser.information(roles.index for roles in sets.values())
    rng, count = np.random.default_rng([chooser.seed, 1]), int(np.clip(5e10 / budgets[-1] ** 3, 5, RANDOM_SETS))
    draws = (np.r_[:fixed, fixed + rng.permutation(len(chooser.shortlist) - fixed)] for _ in range(count))
    random = np.array([known.reliabilities(draw[: budgets[-1]])[[0, *budgets]] for draw in draws])
    expected = [known.reliabilities(known.lines.get_indexer(roles.index))[-1] for roles in sets.values()]
    low, high = np.percentile(random, [2.5, 97.5], axis=0)
    curve = pd.DataFrame({"budget": [0, *budgets], "expected_reliability": [random[0, 0], *expected]})
    curve = curve.assign(random_reliability=random.mean(axis=0), random_low=low, random_high=high)
    roles, here = sets[size], curve.set_index("budget").loc[size]
    lines = roles.reindex(roles.index.append(chooser.free.difference(roles.index))).rename("role").rename_axis("line")
    table = pd.DataFrame({"selected": lines.notna(), "role": lines}).join(chooser.facts).reset_index()
    return TrainingDesign(table, curve, float(here["expected_reliability"]), float(here["random_reliability"]))
