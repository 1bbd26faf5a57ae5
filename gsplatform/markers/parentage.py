"""What parents gave to groups of lines, by the pedigree."""

from collections.abc import Collection, Iterable

import pandas as pd


def ancestry(pedigree: pd.DataFrame, lines: Iterable[str]) -> pd.DataFrame:
    """Return the rows of some lines and of their ancestors."""
    wanted = pedigree["line"].isin(set(lines))
    while (more := pedigree["line"].isin(pedigree.loc[wanted, ["parent1", "parent2"]].stack()) & ~wanted).any():
        wanted |= more
    return pedigree[wanted]


def parent_shares(pedigree: pd.DataFrame, groups: pd.Series, known: Collection[str]) -> pd.DataFrame:
    """Return cohort, parent and contribution: each parent's share of a group's known parentage.

    A parent that is no `known` line but has parents itself, such as the F1 of a three-way cross, passes its share on.
    """
    links = pedigree.melt("line", ["parent1", "parent2"], value_name="parent")[["line", "parent"]].dropna()
    waiting = pd.DataFrame({"cohort": groups.array, "line": groups.index, "contribution": 1.0})
    settled: list[pd.DataFrame] = []
    while not settled or len(waiting):
        shares = waiting.merge(links, on="line").groupby(["cohort", "parent"], as_index=False)["contribution"].sum()
        shares["contribution"] /= 2
        passes_on = shares["parent"].isin(links["line"]) & ~shares["parent"].isin(known)
        settled.append(shares[~passes_on])
        waiting = shares[passes_on].rename(columns={"parent": "line"})
    total = pd.concat(settled).groupby(["cohort", "parent"], as_index=False)["contribution"].sum()
    return total.assign(contribution=total["contribution"] / total.groupby("cohort")["contribution"].transform("sum"))
