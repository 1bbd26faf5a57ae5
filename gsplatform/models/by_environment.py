"""What the models of several environments share: a value in each environment, and their mean."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gsplatform.arrays import AnyArray, FloatArray, blas_threads
from gsplatform.markers.genotypes import Genotypes
from gsplatform.models.protocol import Model


@dataclass(frozen=True, eq=False, repr=False)
class ByEnvironment(Model):
    """`gebv` holds what a line's own records show of genes that the markers miss. `gebv_additive` does not."""

    environments: list[str]
    levels: FloatArray
    """Where a gebv of zero lies in each environment."""
    effects: FloatArray
    """Markers by environments."""
    unmarked: FloatArray
    """Training lines by environments."""

    @property
    def groups(self) -> tuple[list[str], FloatArray]:
        """The names that predictions are given for, and for each its weights on the environments."""
        return self.environments, np.eye(len(self.environments))

    @abstractmethod
    def _reliabilities(self, genotypes: Genotypes) -> FloatArray:
        """Return lines by groups."""

    def _shared_arrays(self) -> dict[str, AnyArray]:
        names = np.array(self.environments, object)
        return {"environments": names, "levels": self.levels, "effects": self.effects, "unmarked": self.unmarked}

    @property
    def marker_effects(self) -> pd.Series:
        return pd.Series(self.effects.mean(axis=1), index=self.recipe.panel.index, name="effect")

    def _values(self, calls: AnyArray) -> dict[str, AnyArray]:
        gebv = self.recipe.combine(calls, self.effects.mean(axis=1))
        return {"gebv": gebv, "gebv_additive": gebv}

    def _unmarked_of(self, lines: pd.Index) -> FloatArray:
        places = self.training_lines.get_indexer(lines)
        return self.unmarked[places] * (places >= 0)[:, None]

    def _deviations(self, genotypes: Genotypes) -> pd.DataFrame:
        frame = super()._deviations(genotypes)
        return frame.assign(gebv=frame["gebv"] + self._unmarked_of(genotypes.lines).mean(axis=1))

    def by_environment(self, genotypes: Genotypes) -> pd.DataFrame:
        (names, averages), gebv = self.groups, self._unmarked_of(genotypes.lines)
        with blas_threads(self.relationship.work + self.relationship.calls.size * len(genotypes.lines)):
            for rows, calls in self.recipe.align(genotypes):
                gebv[rows] += self.recipe.combine(calls, self.effects)
            reliability = self._reliabilities(genotypes)
        predicted = self.scale.back((self.levels + gebv) @ averages.T)
        columns = {
            "line": genotypes.lines.repeat(len(names)),
            "environment": pd.array(np.tile(np.array(names, object), len(gebv)), dtype="str"),
            "gebv": (predicted - self.scale.back(averages @ self.levels)).ravel(),
            "predicted": predicted.ravel(),
            "reliability": reliability.ravel(),
        }
        return pd.DataFrame(columns)
