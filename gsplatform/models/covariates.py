"""GBLUP with other traits, or other environments, as covariates, after Larkin's dissertation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from gsplatform.arrays import AnyArray, FloatArray
from gsplatform.markers.genotypes import Genotypes
from gsplatform.markers.relationship import Relationship
from gsplatform.memory import require_memory
from gsplatform.mixed.margins import Margin
from gsplatform.mixed.whitening import whiten
from gsplatform.models.by_environment import ByEnvironment
from gsplatform.models.covariate_search import LINES_PER_COVARIATE
from gsplatform.models.covariate_sums import Covariates, Sums
from gsplatform.models.gblup import Gblup
from gsplatform.models.joint import of_environments, of_traits, with_doubts
from gsplatform.models.protocol import Model, parameter_arrays, stored_parameters
from gsplatform.models.training import Options, TooFewLinesError, Training
from gsplatform.trials.training import UNMARKED_SHARE

SQUARE_MATRICES = 6
"""How many matrices of lines by lines the search holds at once."""
OTHERS = "all other environments"


class CovariateOptions(Options):
    search: bool = True
    """Whether to keep only the covariates that improve prediction within the training set."""


def _slopes(names: Sequence[str], slopes: FloatArray, of: str = "") -> dict[str, float]:
    chosen = [(name, pair) for name, pair in zip(names, slopes, strict=True) if pair.any()]
    return {
        f"{kind} slope {of}on {name}": float(slope)
        for name, pair in chosen
        for kind, slope in zip(("genetic", "residual"), pair, strict=True)
    }


@dataclass(frozen=True, eq=False, repr=False)
class TraitCovariates(Model):
    """A candidate with records of the covariates is one of the training lines, and any other is a new line."""

    method, uses_secondary = "trait-covariates", True
    options = CovariateOptions

    sums: Sums
    doubts: FloatArray
    estimates: dict[str, float]

    @classmethod
    def fit(cls, training: Training, options: CovariateOptions) -> Self:
        joint = of_traits(training)
        offered = range(1, len(joint.margins))
        if not options.search and len(offered) > (most := len(training.lines) // LINES_PER_COVARIATE):
            raise TooFewLinesError(
                f"{len(training.lines)} lines can bear {most} covariates, not {len(offered)}. "
                "Name fewer secondary traits, or leave the option search on."
            )
        cells = (SQUARE_MATRICES + min(len(offered), 5)) * len(joint.lines) ** 2
        require_memory(cells, len(joint.lines), "use the model gblup")
        covariates = Covariates(training, joint, joint.margins)
        adjusted = covariates.adjust(0, [offered], search=options.search)
        sums, plain = covariates.sums([adjusted]), adjusted.plain
        mean = training.problem.level(plain.recipe.combine(plain.relationship.calls, sums.effects[:, 0]))
        # Covariates that are correlated add up to more than the sum of their variances.
        genetic = max(plain.genetic_variance, float(sums.variances.sum()))
        estimates = {"covariates": float(adjusted.slopes.any(axis=1).sum()), "heritability": plain.heritability}
        for name, fit in zip(joint.names[1:], covariates.fits[1:], strict=True):
            estimates[f"heritability of {name}"] = fit.heritability
        estimates |= _slopes(joint.names, adjusted.slopes)
        summary = mean, genetic, plain.residual_variance, plain.heritability
        return cls(joint.lines, joint.relationship, *summary, sums, adjusted.doubts, estimates)

    def arrays(self) -> dict[str, AnyArray]:
        summary = np.array([self.mean, self.genetic_variance, self.residual_variance, self.heritability])
        return {
            "summary": summary,
            "doubts": self.doubts,
            **self.sums.arrays(self.training_lines),
            **parameter_arrays(self.estimates),
        }

    @classmethod
    def restore(cls, lines: pd.Index, relationship: Relationship, arrays: Mapping[str, AnyArray]) -> Self:
        mean, genetic, residual, heritability = map(float, arrays["summary"])
        own = Sums.restore(lines, relationship, arrays), arrays["doubts"], stored_parameters(arrays)
        return cls(lines, relationship, mean, genetic, residual, heritability, *own)

    @property
    def tested_lines(self) -> pd.Index:
        return self.sums.parts[0].training_lines

    @property
    def parameters(self) -> dict[str, float]:
        return dict(self.estimates)

    @property
    def marker_effects(self) -> pd.Series:
        return pd.Series(self.sums.effects[:, 0], index=self.recipe.panel.index, name="effect")

    def _values(self, calls: AnyArray) -> dict[str, AnyArray]:
        gebv = self.recipe.combine(calls, self.sums.effects[:, 0])
        return {"gebv": gebv, "gebv_additive": gebv}

    def _uncertainty(self, calls: AnyArray) -> dict[str, AnyArray]:
        reliability, bound = (each[:, 0] for each in self.sums.uncertainty(calls))
        pev = self.genetic_variance * sum(self.recipe.self_kinship(calls)) * (1 - reliability)
        known = {"reliability": reliability, "pev": pev, "u_bound": bound}
        return with_doubts(known, self.recipe.combine(calls, self.doubts).T)


@dataclass(frozen=True, eq=False, repr=False)
class EnvironmentCovariates(ByEnvironment):
    """Each environment by itself, with single other environments, or the mean of them all, as covariates."""

    method = "environment-covariates"
    options = CovariateOptions
    reliability_from = "gblup"

    sums: Sums
    pooled: Gblup
    """All environments as one, for the reliability of their mean."""
    estimates: dict[str, float]

    @classmethod
    def fit(cls, training: Training, options: CovariateOptions) -> Self:
        joint = of_environments(training)
        margins, count, lines = joint.margins, len(joint.margins), len(joint.lines)
        cells = SQUARE_MATRICES * lines**2 + 4 * sum(len(each.rows) ** 2 for each in margins)
        require_memory(cells, len(joint.lines), "use the model gblup")
        means = [_mean_of([*margins[:at], *margins[at + 1 :]], lines) for at in range(count if count > 2 else 0)]
        covariates, targets, estimates = Covariates(training, joint, margins + means), [], {}
        for at, name in enumerate(joint.names):
            singles, mean = [each for each in range(count) if each != at], [count + at] if means else []
            targets.append(covariates.adjust(at, [mean, singles] if mean else [singles], search=options.search))
            estimates[f"heritability in {name}"] = targets[-1].plain.heritability
            estimates |= _slopes(joint.names + [OTHERS] * len(means), targets[-1].slopes, f"of {name} ")
        # Other fields share no errors with this one, so whatever they foretell is genetic.
        unmarked = covariates.split[:, :, 1] @ np.array([each.slopes[:, 1] for each in targets]).T
        sums = covariates.sums(targets)
        values = joint.relationship.recipe.combine(joint.relationship.calls, sums.effects) + unmarked
        levels = np.array([each.problem.level(values[each.rows, at]) for at, each in enumerate(margins)])
        pooled = Gblup.fit(training, Options(seed=1))
        return cls._of(joint.names, levels, unmarked, sums, pooled, estimates)

    @classmethod
    def _of(
        cls,
        names: list[str],
        levels: FloatArray,
        unmarked: FloatArray,
        sums: Sums,
        pooled: Gblup,
        estimates: dict[str, float],
    ) -> Self:
        summary = float(levels.mean()), pooled.genetic_variance, pooled.residual_variance, pooled.heritability
        shared = names, levels, sums.effects, unmarked
        return cls(pooled.training_lines, pooled.relationship, *summary, *shared, sums, pooled, estimates)

    def arrays(self) -> dict[str, AnyArray]:
        own = self.sums.arrays(self.training_lines) | parameter_arrays(self.estimates)
        # The effects in each environment follow from the sums, and give way to those of the pooled model.
        return self._shared_arrays() | own | self.pooled.arrays()

    @classmethod
    def restore(cls, lines: pd.Index, relationship: Relationship, arrays: Mapping[str, AnyArray]) -> Self:
        sums, pooled = Sums.restore(lines, relationship, arrays), Gblup.restore(lines, relationship, arrays)
        names, estimates = list(arrays["environments"]), stored_parameters(arrays)
        return cls._of(names, arrays["levels"], arrays["unmarked"], sums, pooled, estimates)

    @property
    def parameters(self) -> dict[str, float]:
        return dict(self.estimates)

    def _uncertainty(self, calls: AnyArray) -> dict[str, AnyArray]:
        # Under the pooled model, any other prediction errs by its distance from that model's too.
        apart = self.recipe.combine(calls, self.effects.mean(axis=1) - self.pooled.effects)
        return with_doubts(self.pooled._uncertainty(calls), apart[None])

    def _reliabilities(self, genotypes: Genotypes) -> FloatArray:
        reliability = np.zeros((len(genotypes.lines), len(self.environments)))
        for rows, calls in self.recipe.align(genotypes, self._lines_in_block):
            reliability[rows] = self.sums.uncertainty(calls)[0]
        return reliability * self._trust(genotypes)[:, None]


def _mean_of(margins: Sequence[Margin], lines: int) -> Margin:
    """Average each line's deviations in some environments, each in units of its own spread."""
    totals, counts = np.zeros((2, lines))
    for margin in margins:
        deviations = margin.problem.response / margin.whitening.weights
        totals[margin.rows] += deviations / (deviations.std() or 1.0)
        counts[margin.rows] += 1
    rows = np.flatnonzero(counts)
    noise, ones = 1 / counts[rows] + UNMARKED_SHARE, np.ones((len(rows), 1))
    return Margin(
        rows, whiten(totals[rows] / counts[rows], noise, ones, information=np.zeros((1, 1)), scores=np.zeros(1))
    )
