"""From what a user asks of `design` and `crosses` to their requests, and from their results to tables to read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from gsplatform.analyses.analysis import read
from gsplatform.analyses.naming import known_lines
from gsplatform.analyses.pools import Pool, listed_lines
from gsplatform.errors import InputError, some_of
from gsplatform.inputs.cross_lists import read_crosses
from gsplatform.inputs.text import Source
from gsplatform.markers.parentage import parent_shares
from gsplatform.selection.index import Goal
from gsplatform.selection.mating import USUAL_USES
from gsplatform.selection.training_sets import ON_PREDICTIONS
from gsplatform.steps.work import Work
from gsplatform.store.versions import Version

USUAL_PARENTS = {"two-way": 200, "backcross": 140, "three-way": 35}
"""Each makes about 20,000 crosses."""
HERITABILITY = """SELECT median(heritability) FROM trials JOIN cycles USING (cycle)
WHERE cycle_number <= ? AND trait IN ? AND excluded_reason IS NULL"""
Lines = Sequence[str | Path] | str | Path
"""Names; a Path is a file of them."""
Crosses = Sequence[Sequence[str] | Path] | str | Path
"""Tuples of names; a Path, or a lone string, is a file of them."""


def _goal(work: Work, words: Mapping[str, Any]) -> dict[str, Any]:
    directions = {name: each.better for name, each in work.intake.settings.traits.items()}
    return Goal.stated(directions=directions, **words).model_dump(mode="json")


def _genotyped(work: Work) -> pd.Index:
    if (genotypes := work.find("genotypes")) is None:
        raise InputError(f"Cycle {work.cycle} has no genotypes. Put them in inputs/genotypes, and run.")
    return pd.Index(genotypes.table("lines")["line"])


def _lines(work: Work, given: Lines) -> list[str]:
    items = [given] if isinstance(given, str | Path) else list(given)
    listed = [line for each in items if isinstance(each, Path) for line in listed_lines(work, each)[0]]
    names = [each for each in items if not isinstance(each, Path)]
    return sorted({*listed, *(known_lines(work, names) if names else ())})


def _crosses(work: Work, given: Crosses) -> list[list[str]]:
    rows: list[list[str]] = []
    for each in [Path(given)] if isinstance(given, str | Path) else given:
        if isinstance(each, str):
            raise InputError(f'Give a cross as its parents, as in ("A", "B"), not as "{each}".')
        rows += read_crosses(Source.at(each)) if isinstance(each, Path) else [[str(name) for name in each]]
    names = sorted({name for row in rows for name in row})
    lines = dict(zip(names, known_lines(work, names), strict=True)) if names else {}
    return sorted([lines[name] for name in row] for row in rows)


def design_request(
    work: Work,
    pool: Pool,
    budget: int,
    *,
    method: str = "cdmean",
    trait: str | None = None,
    target_cohort: str | Sequence[str] = (),
    target_lines: str | Path | Sequence[str] | None = None,
    target_where: str | None = None,
    include: Lines = (),
    exclude: Lines = (),
    add_parents: bool = False,
    retest: bool = False,
    heritability: float | None = None,
    clusters: int | None = None,
    seed: int = 1,
    **index: Any,
) -> dict[str, Any]:
    """Settle every name, direction and default."""
    genotyped, measured, method = _genotyped(work), work.intake.traits_until(work.cycle), method.lower()
    if method not in ON_PREDICTIONS and any(index.values()):
        raise InputError(f"{method} takes no direction or index. Those are for {', '.join(ON_PREDICTIONS)}.")
    if trait is not None and trait not in measured:
        raise InputError(f"Cycle {work.cycle} has no data of {trait}. It has: {some_of(measured, 30)}.")
    goal = _goal(work, {"trait": trait, **index}) if method in ON_PREDICTIONS else None
    traits = list(goal["sizes"]) if goal else [trait] if trait else []
    candidates, description = pool.find(work, next(iter(traits), None))
    targets = None
    if target_cohort or target_lines is not None or target_where:
        aimed_at, words = Pool(target_cohort, (), target_lines, target_where).find(work, next(iter(traits), None))
        targets, description = sorted(genotyped.intersection(aimed_at)), f"{description}; to predict {words}"
    excluded, parents = _lines(work, exclude), list[str]()
    if add_parents:
        found = parent_shares(work.intake.version.table("pedigree"), pd.Series("", candidates), genotyped)["parent"]
        if not (parents := sorted(genotyped.intersection(found).difference(excluded))):
            raise InputError("No parent of the candidates is genotyped and in the pedigree, so none can be added.")
    if heritability is None:
        usual = read(work, HERITABILITY, [len(work.earlier) + 1, traits or measured]).iloc[0]
        heritability = float(usual.astype(float).fillna(0.5).clip(0.1, 0.9).round(2).iloc[0])
    return {
        "budget": int(budget),
        "method": method,
        "goal": goal,
        "traits": traits,
        "pool": description,
        "candidates": candidates,
        "targets": targets,
        "include": _lines(work, include),
        "exclude": excluded,
        "parents": parents,
        "retest": retest,
        "heritability": heritability,
        "clusters": clusters,
        "seed": seed,
    }


def crosses_request(
    work: Work,
    pool: Pool,
    *,
    parents: int | None = None,
    crosses: Crosses = (),
    kind: str = "two-way",
    progeny: str | None = None,
    fraction: float = 0.1,
    alleles: Mapping[str, str] | None = None,
    forbidden: Crosses = (),
    plan: int | None = None,
    max_coancestry: float | None = None,
    max_uses: int | None = None,
    **index: Any,
) -> dict[str, Any]:
    """Settle every name, direction and default."""
    _genotyped(work)
    goal, listed, barred = _goal(work, index), _crosses(work, crosses), _crosses(work, forbidden)
    if plan is None and (max_coancestry, max_uses) != (None, None):
        raise InputError("Limits on coancestry and uses go with a plan. Say how many crosses to make, with --plan N.")
    if crosses and (not listed or pool != Pool() or parents or kind != "two-way"):
        raise InputError("Either list at least one cross, or say which parents and kind of cross to score; not both.")
    if long := [row for row in barred if len(row) != 2]:
        raise InputError(f"{' and '.join(long[0])} is no pair. A forbidden pair has two parents.")
    if parents is not None and parents < 2:
        raise InputError("Crosses need two parents or more.")
    if listed:
        candidates, description = sorted({line for row in listed for line in row}), "the parents of the listed crosses"
    else:
        candidates, description = pool.find(work, next(iter(goal["sizes"])))
    return {
        "goal": goal,
        "pool": description,
        "candidates": candidates,
        "parents": None if listed else parents or USUAL_PARENTS.get(kind),
        "crosses": listed or None,
        "kind": kind,
        "progeny": progeny,
        "fraction": fraction,
        "alleles": dict(alleles or {}),
        "forbidden": barred,
        "plan": plan,
        "max_coancestry": max_coancestry,
        "max_uses": USUAL_USES if max_uses is None else max_uses,
    }


@dataclass(frozen=True)
class Planned:
    """What `design` or `crosses` gave. The tables are also in the warehouse, under `version`."""

    version: str
    pool: str
    rule: str
    notes: list[str]
    table: pd.DataFrame = field(repr=False)
    """Every line that could be chosen, or every cross that was scored."""
    curve: pd.DataFrame | None = field(repr=False)
    """Reliability against the budget, or the frontier of gain against coancestry."""

    @property
    def selected(self) -> pd.DataFrame:
        """The rows of the lines to phenotype, or of the crosses to make."""
        return self.table[self.table["selected"]]


def planned(result: Version) -> Planned:
    """Read a result. Each cross gets every trait's mean in its selected progeny."""
    described = result.id, result.facts["pool"], result.facts["rule"], result.facts["notes"]
    if result.has("design_lines"):
        return Planned(*described, result.table("design_lines"), result.table("design_curve"))
    responses = result.table("cross_responses").pivot(index="rank", columns="trait", values="selected_progeny_mean")
    crosses = result.table("crosses").set_index("rank").join(responses.add_prefix("selected ")).reset_index()
    return Planned(*described, crosses, result.table("cross_frontier") if result.has("cross_frontier") else None)
