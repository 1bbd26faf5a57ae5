"""Which lines are a family."""

import pandas as pd


def families_of(line_facts: pd.DataFrame, pedigree: pd.DataFrame) -> pd.Series:
    """Return the family by line: as stated, or else the line's two parents. Lines with neither are left out."""
    crossed = pedigree.dropna().set_index("line")
    crosses = [" / ".join(sorted(pair)) for pair in crossed[["parent1", "parent2"]].to_numpy()]
    stated = line_facts.set_index("line")["family"].dropna()
    return stated.combine_first(pd.Series(crosses, crossed.index, "str", "family")).astype("str")
