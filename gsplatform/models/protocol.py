"""What every genomic model offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from gsplatform.arrays import AnyArray, FloatArray, blas_threads
from gsplatform.markers.genotypes import Genotypes, is_missing
from gsplatform.markers.recipe import MarkerRecipe
from gsplatform.markers.relationship import Relationship
from gsplatform.models.training import Options, Training
from gsplatform.trials.scales import Scale

PREDICTION_COLUMNS = ["line", "gebv", "gebv_additive", "predicted", "reliability", "pev", "u_bound"]
CROSS_KINSHIP_CELLS = 40_000_000
SQUARE_MATRICES = 3.5
"""How many a fit and its reliabilities hold at once: the kinship, two factors, and one in single precision."""
LARGEST_FAMILY = 2000
"""A larger one is cut into parts, whose means are as good as its own."""


@dataclass(frozen=True, eq=False, repr=False)
class Model(ABC):
    """A fitted model. With its training lines' genotypes, `arrays` is all that it takes to restore it."""

    method: ClassVar[str]
    options: ClassVar[type[Options]] = Options
    uses_pedigree: ClassVar[bool] = False
    uses_secondary: ClassVar[bool] = False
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

    @property
    def tested_lines(self) -> pd.Index:
        """The training lines that have a record of the trait itself."""
        return self.training_lines

    @property
    def _lines_in_block(self) -> int:
        return max(1, CROSS_KINSHIP_CELLS // min(self.relationship.calls.shape))

    def _deviations(self, genotypes: Genotypes) -> pd.DataFrame:
        parts = [pd.DataFrame(self._values(calls)) for _, calls in self.recipe.align(genotypes, self._lines_in_block)]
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

    def _certainties(self, genotypes: Genotypes) -> pd.DataFrame:
        parts = [
            pd.DataFrame(self._uncertainty(calls)) for _, calls in self.recipe.align(genotypes, self._lines_in_block)
        ]
        return _by_line(genotypes, parts, ["reliability", "pev", "u_bound"])

    def _trust(self, genotypes: Genotypes) -> FloatArray:
        """Return the factor on each line's reliability for imputed calls, which the equations took for observed."""
        if not self.recipe.imputer:
            return np.ones(len(genotypes.lines))
        imputed = self.recipe.overlap(genotypes, impute=True) - self.recipe.overlap(genotypes)
        return 1 - imputed * self.recipe.imputed_doubt

    def uncertainty(self, genotypes: Genotypes) -> pd.DataFrame:
        """Return line, reliability, pev and u_bound."""
        with blas_threads(self.relationship.work + self.relationship.calls.size * len(genotypes.lines)):
            frame = self._certainties(genotypes)
        if self.recipe.imputer:
            reliability = frame["reliability"] * self._trust(genotypes)
            frame["pev"] *= (1 - reliability) / np.maximum(1 - frame["reliability"], 1e-12)
            frame["reliability"] = reliability
        if self.scale.name != "plain":
            frame["pev"] *= np.square(self.scale.slope(self.mean + self._deviations(genotypes)["gebv"]))
        return frame

    def reliability_in_family(self, genotypes: Genotypes, families: pd.Series) -> pd.Series:
        """Return the reliability of each line's difference from the mean of its sibs among these lines.

        `families` is indexed by line. A line with no family, or no sib, gets NaN.
        """
        labels = families[~families.index.duplicated()].reindex(genotypes.lines).dropna()
        result = pd.Series(np.nan, genotypes.lines, name="reliability_in_family")
        groups = [
            part
            for names in labels.groupby(labels).groups.values()
            if len(names) > 1
            for part in np.array_split(np.sort(names), -(-len(names) // LARGEST_FAMILY))
        ]
        sizes = np.array([len(group) for group in groups], np.intp)
        batches = np.cumsum(sizes) // min(self._lines_in_block, CROSS_KINSHIP_CELLS // len(self.recipe.means) + 1)
        with blas_threads(self.relationship.work + self.relationship.calls.size * len(labels)):
            for batch in np.unique(batches):
                members = np.flatnonzero(batches == batch)
                names, ends = np.concatenate([groups[at] for at in members]), np.cumsum(sizes[members])
                slices = [slice(start, end) for start, end in zip(ends - sizes[members], ends, strict=True)]
                sibs = genotypes.select(names)
                result[names] = self._reliability_in_family(self.recipe.aligned(sibs), slices, sibs.lines)
        return result * self._trust(genotypes)

    def _reliability_in_family(self, calls: AnyArray, families: Sequence[slice], names: pd.Index) -> FloatArray:
        """In an additive model, a difference from the family is as reliable as a line that differs so from the mean."""
        deviations = family_deviations(self.recipe.centre(calls, dtype=np.float32), families)
        alike = np.abs(deviations).max(axis=1) < 1e-4
        shifted = np.where(is_missing(calls), np.nan, deviations + self.recipe.means).astype(np.float32)
        return np.where(alike, 0.0, self._uncertainty(shifted)["reliability"])

    def predict(self, genotypes: Genotypes, families: pd.Series | None = None) -> pd.DataFrame:
        """Return each line's prediction and its reliability, and with `families` that within its family too.

        `u_bound` is the additive reliability that error-free phenotypes would give. It is a ceiling,
        not a confidence score, and is 1 for every line once the training lines span the markers.
        """
        frame = self.values(genotypes).join(self.uncertainty(genotypes).drop(columns="line"))
        if families is None:
            return frame[PREDICTION_COLUMNS]
        within = self.reliability_in_family(genotypes, families).to_numpy()
        return frame[PREDICTION_COLUMNS].assign(reliability_in_family=within)

    def __repr__(self) -> str:
        lines, markers = self.relationship.calls.shape
        return f"<{self.method} on {lines:,} lines and {markers:,} markers, heritability {self.heritability:.2f}>"


def family_deviations(matrix: AnyArray, families: Sequence[slice]) -> AnyArray:
    """Subtract from each row the mean of its family's rows, in place."""
    for rows in families:
        matrix[rows] -= matrix[rows].mean(axis=0)
    return matrix


def contrast_variances(among: FloatArray, own: FloatArray) -> FloatArray:
    """Return the variance of each sib's difference from their mean, given their covariances and own variances."""
    np.fill_diagonal(among, own)
    return own + among.mean() - 2 * among.mean(axis=0)


def parameter_arrays(parameters: Mapping[str, float]) -> dict[str, AnyArray]:
    """Return named estimates in a form that can be stored."""
    return {"parameters": np.array(list(parameters), str), "estimates": np.array(list(parameters.values()), float)}


def stored_parameters(arrays: Mapping[str, AnyArray]) -> dict[str, float]:
    """Return the named estimates among a model's arrays."""
    return dict(zip(map(str, arrays["parameters"]), map(float, arrays["estimates"]), strict=True))


def _by_line(genotypes: Genotypes, parts: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    frame = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(np.zeros((0, len(columns))), columns=columns)
    return frame.assign(line=genotypes.lines)[["line", *columns]]
