"""Any scikit-learn regressor as a model, to be compared in validation. It cannot be stored."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from gsplatform.arrays import AnyArray
from gsplatform.errors import InputError
from gsplatform.markers.relationship import Relationship
from gsplatform.models.gblup import Gblup
from gsplatform.models.protocol import Model
from gsplatform.models.training import Options, Training

NOT_STORED = "A scikit-learn regressor cannot be stored. Use it from Python, in `fit` or in validation."


@dataclass(frozen=True, eq=False, repr=False)
class Rival(Model):
    """Learns from centred dosages. Trial effects, the additive part and reliabilities are GBLUP's."""

    method, reliability_from = "scikit-learn", "gblup"

    regressor: Any
    offset: float
    gblup: Gblup

    @classmethod
    def of(cls, regressor: Any, training: Training, options: Options) -> Self:
        """Train a copy of the regressor, seeded unless it has a seed, with the lines' weights if it takes any."""
        from sklearn import base, utils

        if not isinstance(regressor, base.BaseEstimator) or not base.is_regressor(regressor):
            raise InputError(f"A model is a name or a scikit-learn regressor, and {regressor!r} is neither.")
        regressor = base.clone(regressor)
        seeds = {key for key, seed in regressor.get_params().items() if key.endswith("random_state") and seed is None}
        regressor.set_params(**dict.fromkeys(seeds, options.seed))

        gblup, whitening = Gblup.fit(training, options), training.problem.whitening
        genetic = gblup.recipe.combine(gblup.relationship.calls, gblup.effects)
        left = training.problem.response - whitening.apply(genetic[:, None])[:, 0]
        weights = np.square(whitening.weights)
        weighted = np.ptp(weights) > 0 and utils.validation.has_fit_parameter(regressor, "sample_weight")
        dosages = gblup.recipe.centre(gblup.relationship.calls, dtype=np.float32)
        adjusted = genetic + whitening.apply_transposed(left) / weights
        regressor.fit(dosages, adjusted, **({"sample_weight": weights / weights.mean()} if weighted else {}))
        offset = float(regressor.predict(dosages).mean())
        summary = gblup.mean + offset, gblup.genetic_variance, gblup.residual_variance, gblup.heritability
        return cls(training.lines, training.relationship, *summary, regressor, offset, gblup)

    @classmethod
    def fit(cls, training: Training, options: Options) -> Self:
        raise InputError("Give the regressor itself as the model.")

    def arrays(self) -> dict[str, AnyArray]:
        raise InputError(NOT_STORED)

    @classmethod
    def restore(cls, lines: pd.Index, relationship: Relationship, arrays: Mapping[str, AnyArray]) -> Self:
        raise InputError(NOT_STORED)

    @property
    def marker_effects(self) -> pd.Series:
        return self.gblup.marker_effects

    def _values(self, calls: AnyArray) -> dict[str, AnyArray]:
        gebv = np.ravel(self.regressor.predict(self.recipe.centre(calls, dtype=np.float32))).astype(float)
        return self.gblup._values(calls) | {"gebv": gebv - self.offset}

    def _uncertainty(self, calls: AnyArray) -> dict[str, AnyArray]:
        return self.gblup._uncertainty(calls)
