"""A crossing plan by optimal contributions: the most merit within a limit on the parents' coancestry.

Contributions come in whole crosses, so the plan is sought among the crosses themselves. That also keeps to the
permitted pairs and the limit on uses, which rounding continuous contributions would not.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import optimize, sparse

from gsplatform.arrays import AnyArray, FloatArray, IntArray, single_threaded
from gsplatform.errors import InputError
from gsplatform.markers.genotypes import Genotypes
from gsplatform.markers.recipe import MarkerRecipe
from gsplatform.markers.relationship import Relationship
from gsplatform.markers.sampling import sample_of
from gsplatform.selection.crosses import PARENTS
from gsplatform.selection.exchange import first_best
from gsplatform.selection.progeny import parent_contributions, shares
from gsplatform.selection.training_sets import named

PENALTIES = np.r_[0, np.geomspace(0.1, 1000, 17)]
"""What one unit of coancestry costs, in standard deviations of the crosses' merit."""
MOST_PASSES = 20
MOST_PLANNED = 500
USUAL_USES = 4


class _Search:
    """Plans are arrays of positions among the crosses."""

    def __init__(self, crosses: IntArray, merit: FloatArray, coancestry: FloatArray, size: int, max_uses: int) -> None:
        given, rows = shares(crosses), np.repeat(np.arange(len(crosses)), 3)
        shape = (len(crosses), len(coancestry))
        self.gives = sparse.csr_array((given.ravel() / size, (rows, np.maximum(crosses, 0).ravel())), shape)
        self.uses = (self.gives > 0).astype(float)
        self.own = np.einsum("ci,cj,cij->c", given, given, coancestry[crosses[:, :, None], crosses[:, None]]) / size**2
        self.merit = (merit - merit.max()) / (merit.std() or 1) / size
        self.coancestry, self.size, self.max_uses = coancestry, size, max_uses

    def _parents(self, plan: IntArray) -> tuple[AnyArray, AnyArray]:
        """Return each parent's contribution, and its uses."""
        rows = self.gives[plan]
        count = len(self.coancestry)
        return np.bincount(rows.indices, rows.data, count), np.bincount(rows.indices, rows.data > 0, count)

    def coancestry_of(self, plan: IntArray) -> float:
        contributions = self._parents(plan)[0]
        return float(contributions @ self.coancestry @ contributions)

    def _additions(self, plan: IntArray, penalty: float, limit: float) -> FloatArray:
        """Score each cross as the next of a plan; minus infinity if it breaks a limit."""
        contributions, uses = self._parents(plan)
        with_plan = self.coancestry @ contributions
        added = self.own + self.gives @ (2 * with_plan)
        barred = (self.uses @ (uses >= self.max_uses) > 0) | (added + contributions @ with_plan > limit + 1e-12)
        barred[plan] = True
        return np.where(barred, -np.inf, self.merit - penalty * added)

    def start(self) -> IntArray:
        """Take the best crosses in turn or, if that uses up the parents too soon, solve for the best that fit."""
        plan = np.zeros(0, np.intp)
        while len(plan) < self.size and np.isfinite((scores := self._additions(plan, 0, np.inf)).max()):
            plan = np.append(plan, first_best(scores))
        if len(plan) == self.size:
            return plan
        if min(len(self.merit), len(self.coancestry) * self.max_uses // 2) >= self.size:
            limits = [(self.uses.T, 0, self.max_uses), (np.ones((1, len(self.merit))), self.size, self.size)]
            solved = optimize.milp(-self.merit, constraints=limits, integrality=1, bounds=(0, 1))
            if solved.success:
                return np.flatnonzero(solved.x > 0.5)
        raise InputError(
            f"{self.size:,} crosses cannot be made from the {len(self.merit):,} that were scored, with each parent in "
            f"at most {self.max_uses}. Plan fewer, take more parents, or allow more uses."
        )

    def improved(self, plan: IntArray, penalty: float, limit: float = np.inf) -> IntArray:
        """Exchange one cross at a time for the best other, until none is better."""
        plan, unchanged = plan.copy(), 0
        for step in range(MOST_PASSES * self.size):
            slot = step % self.size
            scores = self._additions(np.delete(plan, slot), penalty, limit)
            unchanged += 1
            if scores[best := first_best(scores)] > scores[plan[slot]] + 1e-9:
                plan[slot], unchanged = best, 1
            if unchanged >= self.size:
                break
        return np.sort(plan)


@dataclass(frozen=True)
class CrossingPlan:
    """The crosses to make."""

    crosses: pd.DataFrame = field(repr=False)
    """Their rows of the scored crosses."""
    contributions: pd.DataFrame = field(repr=False)
    """parent, contribution and n_crosses"""
    frontier: pd.DataFrame = field(repr=False)
    """The best plans found from low coancestry to high: coancestry, progeny_mean, usefulness, n_parents, selected."""
    coancestry: float
    max_coancestry: float


@single_threaded
def plan_crosses(
    genotypes: Genotypes,
    scored: pd.DataFrame,
    size: int,
    *,
    max_coancestry: float | None = None,
    max_uses: int = USUAL_USES,
    population: Iterable[str] | None = None,
) -> CrossingPlan:
    """Choose `size` of the crosses that `score_crosses` returned, each parent being in at most `max_uses`.

    Coancestry is measured from the allele frequencies of `population`, by default all the lines. Without a limit, it
    is held to half that of the plan which ignores it, or as near as it can be.
    """
    if size not in range(1, MOST_PLANNED + 1) or max_uses < 1:
        raise InputError(f"A plan has from 1 to {MOST_PLANNED} crosses, and each parent may be used at least once.")
    lines = named(genotypes, pd.concat([scored[name] for name in PARENTS]).dropna().unique(), "parents")
    base = named(genotypes, genotypes.lines if population is None else population, "lines of the population")
    recipe = MarkerRecipe.learn(sample_of(genotypes, base))
    coancestry = Relationship(recipe, recipe.aligned(genotypes.select(lines))).within / genotypes.ploidy
    crosses = np.column_stack([lines.get_indexer(scored[name]) for name in PARENTS])
    search = _Search(crosses, scored["merit"].to_numpy(), coancestry, size, max_uses)
    plans = [search.start()]
    for penalty in PENALTIES:
        plans.append(search.improved(plans[-1], penalty))
    reached = [search.coancestry_of(plan) for plan in plans]
    limit = max(reached[1] / 2, min(reached)) if max_coancestry is None else max_coancestry
    if not min(reached) <= limit:
        lowest = np.ceil(min(reached) * 1e4) / 1e4
        raise InputError(
            f"No plan was found with coancestry of at most {limit:g}: the lowest is {lowest:g}. "
            "Raise the limit, plan more crosses, or take more parents."
        )
    # A penalty finds only the frontier's corners, so what is left of the limit is then spent on merit.
    within = {tuple(plan): None for plan, each in zip(plans, reached, strict=True) if each <= limit}
    plans += [search.improved(np.array(plan), 0, limit) for plan in list(within)[:4]]
    frontier = pd.DataFrame(
        {"coancestry": search.coancestry_of(plan), "merit": round(search.merit[plan].sum(), 9)}
        | scored.iloc[plan][["progeny_mean", "usefulness"]].mean().to_dict()
        | {"n_parents": len(set(crosses[plan].ravel()) - {-1})}
        for plan in plans
    ).sort_values(["coancestry", "merit"], ascending=[True, False], kind="stable", key=lambda each: each.round(12))
    frontier = frontier[frontier["merit"] > frontier["merit"].cummax().shift(fill_value=-np.inf)]
    best = frontier.index[frontier["coancestry"] <= limit + 1e-12][-1]
    made = scored.iloc[np.sort(plans[best])]
    return CrossingPlan(
        made,
        parent_contributions(made[PARENTS]),
        frontier.drop(columns="merit").assign(selected=frontier.index == best).reset_index(drop=True),
        float(frontier["coancestry"][best]),
        float(limit),
    )
