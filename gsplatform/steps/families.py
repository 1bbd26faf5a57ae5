"""What validation needs to know of lines and trials beside their values."""

import pandas as pd

from gsplatform.steps.in_use import TrialsInUse
from gsplatform.steps.intake import Intake


def line_facts(intake: Intake) -> pd.DataFrame:
    """Return family and cohort by line, as stated. Lines of the same two parents are a family unless one is stated."""
    stated = intake.version.table("line_facts").set_index("line")[["family", "cohort"]]
    pedigree = intake.version.table("pedigree").dropna().set_index("line")
    crosses = [" / ".join(sorted(pair)) for pair in pedigree[["parent1", "parent2"]].to_numpy()]
    return stated.combine_first(pd.DataFrame({"family": crosses}, pedigree.index, dtype="str")).astype("str")


def with_heritability(records: pd.DataFrame, trials: TrialsInUse) -> pd.DataFrame:
    """Add the heritability of each record's trial, or NaN where its error was borrowed."""
    tables = {cycle: trials.by_cycle[cycle].table("trials").set_index("trial") for cycle in records["cycle"].unique()}
    facts = pd.concat(tables).reindex(pd.MultiIndex.from_frame(records[["cycle", "trial"]]))
    return records.assign(heritability=facts["heritability"].mask(facts["heritability_borrowed"].fillna(True)).array)
