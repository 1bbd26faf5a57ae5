"""What every genomic model offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from gsplatform.arrays import AnyArray, blas_threads
from gsplatform.markers.genotypes import Genotypes
from gsplatform.markers.recipe import MarkerRecipe
from gsplatform.markers.relationship import Relationship
from gsplatform.models.training import Options, Training
from gsplatform.trials.scales import Scale

PREDICTION_COLUMNS = ["line", "gebv", "gebv_additive", "predicted", "reliability", "pev", "u_bound"]
CROSS_KINSHIP_CELLS = 40_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Model(ABC):
    """A fitted model. With its training lines' genotypes, `arrays` is all that it takes to restore it."""

    method: ClassVar[str]
    options: ClassVar[type[Options]] = Options
    uses_pedigree: ClassVar[bool] = False
    reliability_from: ClassVar[str] = ""
    """The model whose reliability it borrows, if it has none of its own."""

    training_lines: pd.Index
    relationship: Relationship
    mean: float
    """Where a gebv of zero lies."""
    genetic_variance: float
    residual_variance: float
    heritability: float
    """The genetic share of the variance among training lines' means."""
    scale: Scale = field(default=Scale(), kw_only=True)
    """The scale of the mean, variances and marker effects. Predictions come back on the trait's own."""

    @classmethod
    @abstractmethod
    def fit(cls, training: Training, options: Any) -> Self:
        """Train, with an instance of the class's `options`."""

    @abstractmethod
    def arrays(self) -> dict[str, AnyArray]:
        """Return what was learned, as arrays of numbers or of text."""

    @classmethod
    @abstractmethod
    def restore(cls, lines: pd.Index, relationship: Relationship, arrays: Mapping[str, AnyArray]) -> Self:
        """Make the model again from its `arrays`."""

    @property
    @abstractmethod
    def marker_effects(self) -> pd.Series:
        """The additive effect of one more copy of each marker's counted allele."""

    @property
    def parameters(self) -> dict[str, float]:
        """What else was estimated, by name. `r_hat` and `effective_sample_size` are checked."""
        return {}

    def by_environment(self, genotypes: Genotypes) -> pd.DataFrame | None:
        """Return line, environment, gebv, predicted and reliability, if the model tells environments apart."""
        return None

    @abstractmethod
    def _values(self, calls: AnyArray) -> dict[str, AnyArray]:
        """Return gebv and gebv_additive for a block of aligned calls."""

    @abstractmethod
    def _uncertainty(self, calls: AnyArray) -> dict[str, AnyArray]:
        """Return reliability, pev and u_bound for a block of aligned calls."""

    @property
    def recipe(self) -> MarkerRecipe:
        """What was learned about markers."""
        return self.relationship.recipe

    def _deviations(self, genotypes: Genotypes) -> pd.DataFrame:
        parts = [pd.DataFrame(self._values(calls)) for _, calls in self.recipe.align(genotypes)]
        return _by_line(genotypes, parts, ["gebv", "gebv_additive"])

    def values(self, genotypes: Genotypes) -> pd.DataFrame:
        """Return line, gebv, gebv_additive and predicted, without the cost of reliabilities."""
        frame = self._deviations(genotypes)
        predicted = self.scale.back(self.mean + frame["gebv"])
        if self.scale.name != "plain":
            base = self.scale.back(np.array(self.mean))
            frame = frame.assign(
                gebv=predicted - base, gebv_additive=self.scale.back(self.mean + frame["gebv_additive"]) - base
            )
        return frame.assign(predicted=predicted)

    def uncertainty(self, genotypes: Genotypes) -> pd.DataFrame:
        """Return line, reliability, pev and u_bound."""
        lines_in_block = max(1, CROSS_KINSHIP_CELLS // min(self.relationship.calls.shape))
        aligned = self.recipe.align(genotypes, most_lines=lines_in_block)
        with blas_threads(self.relationship.work + self.relationship.calls.size * len(genotypes.lines)):
            parts = [pd.DataFrame(self._uncertainty(calls)) for _, calls in aligned]
        frame = _by_line(genotypes, parts, ["reliability", "pev", "u_bound"])
        if self.recipe.imputer:
            # The equations took imputed calls for observed ones.
            imputed = self.recipe.overlap(genotypes, impute=True) - self.recipe.overlap(genotypes)
            reliability = frame["reliability"] * (1 - imputed * self.recipe.imputed_doubt)
            frame["pev"] *= (1 - reliability) / np.maximum(1 - frame["reliability"], 1e-12)
            frame["reliability"] = reliability
        if self.scale.name != "plain":
            frame["pev"] *= np.square(self.scale.slope(self.mean + self._deviations(genotypes)["gebv"]))
        return frame

    def predict(self, genotypes: Genotypes) -> pd.DataFrame:
        """Return each line's prediction and its reliability.

        `u_bound` is the additive reliability that error-free phenotypes would give. It is a ceiling,
        not a confidence score, and is 1 for every line once the training lines span the markers.
        """
        frame = self.values(genotypes).join(self.uncertainty(genotypes).drop(columns="line"))
        return frame[PREDICTION_COLUMNS]

    def __repr__(self) -> str:
        lines, markers = self.relationship.calls.shape
        return f"<{self.method} on {lines:,} lines and {markers:,} markers, heritability {self.heritability:.2f}>"


def _by_line(genotypes: Genotypes, parts: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    frame = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(np.zeros((0, len(columns))), columns=columns)
    return frame.assign(line=genotypes.lines)[["line", *columns]]
