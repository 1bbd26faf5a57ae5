"""What validation needs to know of lines and trials beside their values."""

import pandas as pd

from gsplatform.inputs.families import families_of
from gsplatform.steps.in_use import TrialsInUse
from gsplatform.steps.intake import Intake


def line_facts(intake: Intake) -> pd.DataFrame:
    """Return family and cohort by line, where they are known."""
    stated = intake.version.table("line_facts")
    families = families_of(stated, intake.version.table("pedigree"))
    return pd.DataFrame({"family": families, "cohort": stated.set_index("line")["cohort"]}).astype("str")


def with_heritability(records: pd.DataFrame, trials: TrialsInUse) -> pd.DataFrame:
    """Add the heritability of each record's trial, or NaN where its error was borrowed."""
    tables = {cycle: trials.by_cycle[cycle].table("trials").set_index("trial") for cycle in records["cycle"].unique()}
    facts = pd.concat(tables).reindex(pd.MultiIndex.from_frame(records[["cycle", "trial"]]))
    return records.assign(heritability=facts["heritability"].mask(facts["heritability_borrowed"].fillna(True)).array)
