"""Which of a trait's records a model trains on."""

from collections.abc import Collection
from typing import Literal

import pandas as pd
from pydantic import BaseModel, ConfigDict, PositiveInt

from gsplatform.arrays import BoolArray
from gsplatform.trials.environments import in_target


class TrainingPolicy(BaseModel):
    """The section [training] of the settings."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    cycles: Literal["all", "base"] | PositiveInt = "all"
    """All so far, the first alone, or the last few. Only cycles with records of the trait in `trials` count."""
    trials: list[str] = []
    """Trials, locations or environments, where * stands for any text. None means all."""
    parents: Literal["as others", "always", "never"] = "as others"
    """Whether the pedigree's parents are in, whatever their cycle and trial."""

    def keeps(self, records: pd.DataFrame, parents: Collection[str] = ()) -> BoolArray:
        """Tell which rows of line, cycle, trial and location to train on. They must be in the order of cycles."""
        named = in_target(records, self.trials)
        labels = list(records["cycle"][named].unique())
        chosen = labels if self.cycles == "all" else labels[:1] if self.cycles == "base" else labels[-self.cycles :]
        kept = records["cycle"].isin(chosen).to_numpy() & named
        if self.parents == "as others":
            return kept
        is_parent = records["line"].isin(parents).to_numpy()
        return kept | is_parent if self.parents == "always" else kept & ~is_parent


def parents_in(pedigree: pd.DataFrame | None) -> set[str]:
    """Return the lines that are a parent of another."""
    return set() if pedigree is None else {*pedigree["parent1"].dropna(), *pedigree["parent2"].dropna()}
