"""Line by environment GBLUP, with a factor-analytic genetic covariance among environments."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field

from gsplatform.arrays import AnyArray, FloatArray, IntArray, blas_threads
from gsplatform.markers.genotypes import Genotypes
from gsplatform.markers.relationship import Relationship
from gsplatform.memory import require_memory
from gsplatform.mixed.factor_reml import fit_factors
from gsplatform.mixed.factors import FactorSolution, FactorVariances, factor_cells
from gsplatform.mixed.margins import Margin, margin_arrays, restore_margins
from gsplatform.models.by_environment import ByEnvironment
from gsplatform.models.joint import of_environments
from gsplatform.models.protocol import CROSS_KINSHIP_CELLS, contrast_variances, family_deviations
from gsplatform.models.span import LineSpan, reliabilities
from gsplatform.models.training import Options, Training
from gsplatform.trials.environments import mega_environments


class EnvironmentOptions(Options):
    factors: int = Field(2, ge=1, le=10)
    """How many patterns of response the environments have in common."""
    by: Literal["environment", "mega-environment"] = "environment"


@dataclass(frozen=True, eq=False, repr=False)
class MultiEnvironment(ByEnvironment):
    """Every line in every environment, whether or not it was grown there."""

    method = "multi-environment"
    options = EnvironmentOptions

    margins: list[Margin]
    variances: FactorVariances
    heritabilities: FloatArray
    members: IntArray
    """The number of the group that each environment is predicted in."""
    converged: bool

    @classmethod
    def fit(cls, training: Training, options: EnvironmentOptions) -> Self:
        joint = of_environments(training)
        margins, relationship, count = joint.margins, joint.relationship, len(joint.margins)
        # More factors than this would have more parameters than G has entries (Ledermann's bound).
        factors = max(
            [1, *(each for each in range(min(options.factors + 1, count)) if (count - each) ** 2 >= count + each)]
        )
        cells = factor_cells(margins, len(joint.lines), factors)
        require_memory(cells, len(joint.lines), "use fewer factors or the model environment-covariates")
        with blas_threads((len(joint.lines) * factors) ** 3):
            solution, converged = fit_factors(margins, relationship.within, factors)
        variances = solution.variances
        weights = solution.line_weights @ variances.genetic
        unmarked = variances.unmarked * solution.line_weights @ variances.common
        values = relationship.within @ weights + unmarked
        whole = relationship.within + variances.unmarked * np.eye(len(weights))
        signals = variances.common.diagonal() * [each.reach(whole) for each in margins]
        signals += variances.specific * [each.reach(relationship.within) for each in margins]
        arrays = {
            "environments": np.array(joint.names, object),
            "levels": np.array([each.problem.level(values[each.rows, at]) for at, each in enumerate(margins)]),
            "effects": relationship.spread(weights) / relationship.recipe.scale,
            "unmarked": unmarked,
            **_variance_arrays(variances, converged),
            "heritabilities": signals / (signals + variances.noise),
            "members": np.arange(count) if options.by == "environment" else _mega_environments(variances.genetic),
        }
        model = cls.restore(joint.lines, relationship, arrays | margin_arrays(margins))
        vars(model)["_solution"] = solution
        return model

    def arrays(self) -> dict[str, AnyArray]:
        own = {"heritabilities": self.heritabilities, "members": self.members, **margin_arrays(self.margins)}
        return self._shared_arrays() | _variance_arrays(self.variances, self.converged) | own

    @classmethod
    def restore(cls, lines: pd.Index, relationship: Relationship, arrays: Mapping[str, AnyArray]) -> Self:
        unmarked, converged = map(float, arrays["summary"])
        levels, shares = arrays["levels"], arrays["heritabilities"]
        variances = FactorVariances(arrays["loadings"], arrays["specific"], arrays["noise"], unmarked)
        mean, genetic, noise, share = (
            float(each.mean()) for each in (levels, variances.genetic, variances.noise, shares)
        )
        shared = list(arrays["environments"]), levels, arrays["effects"], arrays["unmarked"]
        own = restore_margins(arrays, len(levels)), variances, shares, arrays["members"].astype(np.intp)
        return cls(lines, relationship, mean, genetic, noise, share, *shared, *own, bool(converged))

    @property
    def groups(self) -> tuple[list[str], FloatArray]:
        belongs = np.unique(self.members)[:, None] == self.members
        names = [" + ".join(np.array(self.environments)[row]) for row in belongs]
        return names, belongs / belongs.sum(axis=1, keepdims=True)

    @property
    def parameters(self) -> dict[str, float]:
        names, correlations = self.environments, _correlations(self.variances.genetic)
        marked = float(np.mean(self.recipe.self_kinship(self.relationship.calls)[0]))
        found = {"converged": self.converged, "unmarked share": 1 - marked / (marked + self.variances.unmarked)}
        found |= {f"heritability in {name}": share for name, share in zip(names, self.heritabilities, strict=True)}
        for one, other in combinations(range(len(names)), 2):
            found[f"genetic correlation of {names[one]} with {names[other]}"] = correlations[one, other]
        return {name: float(value) for name, value in found.items()}

    @cached_property
    def _solution(self) -> FactorSolution:
        return FactorSolution(self.margins, self.relationship.within, self.variances)

    @cached_property
    def _span(self) -> LineSpan:
        return LineSpan.of(self.relationship.within)

    @property
    def _lines_in_block(self) -> int:
        return max(1, CROSS_KINSHIP_CELLS // (len(self.training_lines) * (self.variances.loadings.shape[1] + 1) ** 2))

    def _blocks(self, genotypes: Genotypes) -> Iterator[tuple[slice, AnyArray, IntArray]]:
        """Yield blocks of lines with their calls, and their places among the training lines or else -1."""
        places = self.training_lines.get_indexer(genotypes.lines)
        for rows, calls in self.recipe.align(genotypes, self._lines_in_block):
            yield rows, calls, places[rows]

    def _totals(self, averages: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return each average's variance for one unit of kinship, and the variance of its unmarked part."""
        marked, common = (
            ((averages @ each) * averages).sum(axis=1) for each in (self.variances.genetic, self.variances.common)
        )
        return marked, self.variances.unmarked * common

    def _identity(self, places: IntArray) -> FloatArray:
        return (np.arange(len(self.training_lines))[:, None] == places).astype(float)

    def _of_mean(self, kinship: FloatArray, identity: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return, for the mean over environments and in units of kinship, what is explained and what markers miss."""
        average = np.full((1, len(self.environments)), 1 / len(self.environments))
        explained = self._solution.explained(kinship, identity, average)[0]
        return explained / self.genetic_variance, self._totals(average)[1] / self.genetic_variance

    def _reliability_in_family(self, calls: AnyArray, families: Sequence[slice], names: pd.Index) -> FloatArray:
        columns = self.relationship.across(calls), self._identity(self.training_lines.get_indexer(names))
        explained, unmarked = self._of_mean(*(family_deviations(each.T, families).T for each in columns))
        own = np.add(*self.recipe.self_kinship(calls)) + unmarked
        for rows in families:
            own[rows] = contrast_variances(Relationship(self.recipe, calls[rows]).within, own[rows])
        return np.clip(explained / own, 0, 1)

    def _uncertainty(self, calls: AnyArray, places: IntArray | None = None) -> dict[str, AnyArray]:
        kinship, (seen, unseen) = self.relationship.across(calls), self.recipe.self_kinship(calls)
        explained, unmarked = self._of_mean(
            kinship, self._identity(np.full(len(calls), -1) if places is None else places)
        )
        spanned = self._span.spanned(kinship)
        whole = reliabilities(self.genetic_variance, explained, spanned + unmarked, seen + unmarked, unseen)
        return whole | {"u_bound": reliabilities(0.0, explained, spanned, seen, unseen)["u_bound"]}

    def _certainties(self, genotypes: Genotypes) -> pd.DataFrame:
        columns = {name: np.zeros(len(genotypes.lines)) for name in ("reliability", "pev", "u_bound")}
        for rows, calls, places in self._blocks(genotypes):
            for name, values in self._uncertainty(calls, places).items():
                columns[name][rows] = values
        return pd.DataFrame({"line": genotypes.lines, **columns})

    def _reliabilities(self, genotypes: Genotypes) -> FloatArray:
        averages = self.groups[1]
        (marked, unmarked), shares = self._totals(averages), np.zeros((len(genotypes.lines), len(averages)))
        for rows, calls, places in self._blocks(genotypes):
            own = np.outer(np.add(*self.recipe.self_kinship(calls)), marked) + unmarked
            kinship = self.relationship.across(calls)
            shares[rows] = self._solution.explained(kinship, self._identity(places), averages).T / own
        return np.clip(shares, 0, 1) * self._trust(genotypes)[:, None]


def _variance_arrays(variances: FactorVariances, converged: bool) -> dict[str, AnyArray]:
    arrays = {"loadings": variances.loadings, "specific": variances.specific, "noise": variances.noise}
    return arrays | {"summary": np.array([variances.unmarked, converged])}


def _correlations(covariance: FloatArray) -> FloatArray:
    return covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))


def _mega_environments(genetic: FloatArray) -> IntArray:
    # The model has already weighed each pair by its lines, so all count alike and need no further shrinking.
    return mega_environments(_correlations(genetic), np.full(genetic.shape, 1e6))
