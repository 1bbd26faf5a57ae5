"""What a model is trained on, and the options that it takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from gsplatform.errors import InputError
from gsplatform.markers.genotypes import Genotypes
from gsplatform.markers.relationship import Relationship
from gsplatform.mixed.whitening import PlainProblem
from gsplatform.trials.observations import Observations


class TooFewLinesError(InputError):
    """A model needs more lines than it has. A programme goes on without it, and a validation skips the fold."""


class Options(BaseModel):
    """The keywords of `fit` that one model takes, which are also its settings."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    seed: int = Field(1, ge=0)


@dataclass(frozen=True, eq=False)
class Training:
    """Most models need only the relationship and the plain problem, whose rows are the lines."""

    lines: pd.Index
    """The genotyped lines that have a record of the trait, in order of name."""
    relationship: Relationship
    problem: PlainProblem
    observations: Observations
    """All records of the trait, with those of lines that have no genotype."""
    genotypes: Genotypes
    """The training lines, and every line that has a record of a secondary trait."""
    secondary: Mapping[str, Observations] = field(default_factory=dict)
    """Other traits by name. They can have records of lines that are to be predicted."""
    pedigree: pd.DataFrame | None = None
    """line, parent1, parent2"""
