"""Genetic values as sums of single-trait GBLUPs: covariates' genetic values times their slopes, and the rest.

A plain fixed covariate takes its genetic value out of the trait, and its errors into the prediction. So each is split
into its own GBLUP and the remainder, with a slope for either, and the genetic part is added back.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from gsplatform.arrays import AnyArray, FloatArray, IntArray
from gsplatform.markers.relationship import Relationship
from gsplatform.mixed.margins import Margin
from gsplatform.models.covariate_search import CovariateSearch
from gsplatform.models.gblup import Gblup
from gsplatform.models.joint import Joint
from gsplatform.models.training import Options, Training


@dataclass(frozen=True, eq=False)
class Sums:
    """Each target's genetic value is a row of `slopes` times the values of the `parts`."""

    parts: list[Gblup]
    slopes: FloatArray

    @property
    def effects(self) -> FloatArray:
        """Markers by targets."""
        return np.column_stack([each.effects for each in self.parts]) @ self.slopes.T

    @property
    def variances(self) -> FloatArray:
        """What each part (columns) adds to each target's genetic variance, taking parts as independent."""
        return np.square(self.slopes) * [each.genetic_variance for each in self.parts]

    def uncertainty(self, calls: AnyArray) -> tuple[FloatArray, FloatArray]:
        """Return reliabilities and the largest u_bound of any part, as lines by targets."""
        parts, variances = [each._uncertainty(calls) for each in self.parts], self.variances
        shares = variances / np.maximum(variances.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        reliability, bound = (np.column_stack([each[name] for each in parts]) for name in ("reliability", "u_bound"))
        return reliability @ shares.T, np.column_stack([bound[:, row != 0].max(axis=1) for row in self.slopes])

    def arrays(self, lines: pd.Index) -> dict[str, AnyArray]:
        """Return the sums as arrays of numbers."""
        arrays = {"slopes": self.slopes}
        for number, part in enumerate(self.parts):
            own = part.arrays() | {"rows": lines.get_indexer(part.training_lines)}
            arrays |= {f"{number}:{name}": array for name, array in own.items()}
        return arrays

    @classmethod
    def restore(cls, lines: pd.Index, relationship: Relationship, arrays: Mapping[str, AnyArray]) -> Self:
        """Make the sums again from their arrays."""
        parts = []
        for number in range(arrays["slopes"].shape[1]):
            own = {name.partition(":")[2]: each for name, each in arrays.items() if name.startswith(f"{number}:")}
            rows = own["rows"].astype(np.intp)
            parts.append(Gblup.restore(lines[rows], _among(relationship, rows), own))
        return cls(parts, arrays["slopes"])


def _among(relationship: Relationship, rows: IntArray) -> Relationship:
    whole = len(rows) == len(relationship.calls)
    return relationship if whole else Relationship(relationship.recipe, relationship.calls[rows])


@dataclass(frozen=True, eq=False)
class Adjusted:
    """One target, regressed on covariates."""

    plain: Gblup
    """The target without them."""
    rest: Gblup
    slopes: FloatArray
    """A row for each covariate, of zeros unless it was chosen: on its genetic part, and on the remainder."""
    doubts: FloatArray
    """What each independent error in the slopes and variances (columns) adds to the markers' effects."""


class Covariates:
    """Margins, each fitted by itself and split into its genetic values and the remainder."""

    def __init__(self, training: Training, joint: Joint, margins: Sequence[Margin]) -> None:
        self.training, self.joint, self.margins = training, joint, margins
        self.fits = [self._gblup(each) for each in margins]
        recipe, calls = joint.relationship.recipe, joint.relationship.calls
        self.split = np.zeros((len(calls), len(margins), 2))
        self.effects = np.column_stack([each.effects for each in self.fits])
        self.split[:, :, 0] = recipe.combine(calls, self.effects)
        for number, margin in enumerate(margins):
            fitted = margin.whitening.apply(self.split[margin.rows, number, :1])[:, 0]
            self.split[margin.rows, number, 1] = (margin.problem.response - fitted) / margin.whitening.weights
        self.spreads = np.array([self.split[each.rows, at].std(axis=0) for at, each in enumerate(margins)])

    def _gblup(self, margin: Margin) -> Gblup:
        lines, relationship = self.joint.lines[margin.rows], _among(self.joint.relationship, margin.rows)
        fit = Gblup.fit(
            replace(self.training, lines=lines, relationship=relationship, problem=margin.problem), Options(seed=1)
        )
        # A fresh relationship lets go of the kinship, of which there would be one for every environment.
        return replace(fit, relationship=_among(self.joint.relationship, margin.rows))

    def adjust(self, target: int, offered: Sequence[Sequence[int]], *, search: bool) -> Adjusted:
        """Regress one margin on the useful ones of those offered, or with no search on all of the first kind."""
        margin, slopes = self.margins[target], np.zeros((len(self.margins), 2))
        searcher = CovariateSearch(margin, self.joint.relationship.within, self.split, self.spreads)
        if not (chosen := searcher.useful(offered) if search else list(offered[0])):
            return Adjusted(self.fits[target], self.fits[target], slopes, np.zeros((len(self.effects), 0)))
        regression, problem = searcher.regress(chosen), margin.problem
        slopes[chosen] = regression.slopes
        fitted = margin.whitening.apply(np.tensordot(self.split[margin.rows], slopes)[:, None])[:, 0]
        freedom = problem.degrees_of_freedom - regression.slopes.size
        left = replace(problem, response=problem.response - fitted, degrees_of_freedom=freedom)
        rest = self._gblup(Margin(margin.rows, left))
        doubts = rest.relationship.spread(searcher.basis.spread(regression.weight_doubts)) / rest.recipe.scale
        return Adjusted(self.fits[target], rest, slopes, doubts + self.effects[:, chosen] @ regression.slope_doubts)

    def sums(self, targets: Sequence[Adjusted]) -> Sums:
        """Return the targets' genetic values, from only the fits that they need."""
        slopes = np.hstack([np.eye(len(targets)), [each.slopes[:, 0] for each in targets]])
        parts, needed = [*(each.rest for each in targets), *self.fits], np.flatnonzero(slopes.any(axis=0))
        return Sums([parts[each] for each in needed], slopes[:, needed])
