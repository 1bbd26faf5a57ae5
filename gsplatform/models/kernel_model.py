"""What all kernel models share: a weighted sum of kernels, beside a few markers with effects of their own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from scipy import linalg, sparse

from gsplatform.arrays import AnyArray, FloatArray, IntArray
from gsplatform.markers.relationship import Relationship
from gsplatform.memory import require_memory
from gsplatform.mixed.components import ComponentFit, SharePrior, covariance_factor, fit_components
from gsplatform.mixed.whitening import Whitening
from gsplatform.models.genes import GeneOptions, Genes, whitened_calls
from gsplatform.models.mixture import Mixture
from gsplatform.models.protocol import (
    CROSS_KINSHIP_CELLS,
    SQUARE_MATRICES,
    Model,
    contrast_variances,
    family_deviations,
    parameter_arrays,
    stored_parameters,
)
from gsplatform.models.similarity import Kernel, Pairs
from gsplatform.models.span import TrainingSpan, half_solved
from gsplatform.models.training import Training

TINY = np.finfo(float).tiny


def fit_variances(
    training: Training,
    mixture: Mixture,
    fixed: IntArray,
    prior: SharePrior | None = None,
    tolerance: float = 1e-6,
) -> ComponentFit:
    """Estimate the kernels' variances, by plain REML unless a prior is given. Ratios are of the raw kernels."""
    lines, with_dominance = len(training.lines), any(kernel.kind == "dominance" for kernel in mixture.kernels)
    require_memory(
        (SQUARE_MATRICES + with_dominance) * lines**2, lines, "use the model gblup with fewer markers than that"
    )
    problem, units = training.problem, mixture.units
    return fit_components(
        problem,
        mixture.rows,
        units / _typical(problem.whitening, mixture),
        prior or SharePrior(np.zeros(len(units))),
        fixed=whitened_calls(training, fixed),
        tolerance=tolerance,
    )


def _typical(whitening: Whitening, mixture: Mixture) -> float:
    """Return the variance of the whitened response that the additive kernel gives at a ratio of one."""
    return float(np.square(whitening.weights).mean()) * mixture.mean_distance / 2


@dataclass(frozen=True, eq=False, repr=False)
class KernelModel(Model):
    """A line's value is Σ ratio K(line, training) solution, plus its genes' effects, less the training mean."""

    options: ClassVar[type[GeneOptions]] = GeneOptions

    mixture: Mixture
    ratios: FloatArray
    solution: FloatArray
    offset: float
    genes: Genes
    effects: FloatArray
    whitening: Whitening
    estimates: dict[str, float]

    @classmethod
    def solved(
        cls, training: Training, mixture: Mixture, fit: ComponentFit, genes: Genes, named: Mapping[str, float]
    ) -> Self:
        """Make the model from its variances and its genes' effects. `named` are further estimates to report."""
        problem, relationship, count = training.problem, training.relationship, len(mixture.kernels)
        left = problem.response - whitened_calls(training, genes.markers) @ genes.effects
        solution = problem.whitening.apply_transposed(linalg.cho_solve((fit.factor, True), left, check_finite=False))
        effects = mixture.average_effects(fit.ratios, solution)
        effects[genes.markers] += genes.effects
        of_genes = relationship.recipe.centre(relationship.calls, genes.markers) @ genes.effects
        of_kernels = np.concatenate(
            [
                fit.ratios[:count] @ [each @ solution for each in mixture.rows(rows)[:count]]
                for rows in mixture.row_blocks()
            ]
        )
        offset = float(of_kernels.mean())

        variances = fit.residual_variance * mixture.on_one_scale(fit.ratios)
        parts = dict(zip((kernel.name for kernel in mixture.kernels), variances, strict=False))
        parts |= {"large effects": float(of_genes.var()) / (mixture.mean_distance / 2)} if len(genes.markers) else {}
        genetic, typical = float(sum(parts.values())), _typical(problem.whitening, mixture)
        shared = np.array([(each * each).sum(axis=1).mean() for each in mixture.exposures])
        noise = fit.residual_variance + typical * float(variances[count:] @ shared)
        estimates = {f"share of {name}": float(part / max(genetic, TINY)) for name, part in parts.items()}
        estimates |= {"variance of markers by trials": float(variances[count:].sum())} if mixture.exposures else {}
        summary = problem.level(of_kernels - offset + of_genes), genetic, fit.residual_variance
        heritability = genetic * typical / max(genetic * typical + noise, TINY)
        learned = mixture, fit.ratios, solution, offset, genes, effects, problem.whitening, estimates | dict(named)
        return cls(*(training.lines, relationship, *summary, heritability, *learned))

    def arrays(self) -> dict[str, AnyArray]:
        summary = [self.mean, self.genetic_variance, self.residual_variance, self.heritability, self.offset]
        exposures = [each.tocoo() for each in self.mixture.exposures]
        return {
            "summary": np.array(summary),
            "kinds": np.array([kernel.kind for kernel in self.mixture.kernels]),
            "bandwidths": np.array([kernel.bandwidth for kernel in self.mixture.kernels]),
            **parameter_arrays(self.estimates),
            **{name: getattr(self, name) for name in ("ratios", "solution", "effects")},
            **{f"gene_{name}": array for name, array in vars(self.genes).items()},
            **{f"exposure_{at}": np.array([each.data, *each.coords]) for at, each in enumerate(exposures)},
            **vars(self.whitening),
        }

    @classmethod
    def restore(cls, lines: pd.Index, relationship: Relationship, arrays: Mapping[str, AnyArray]) -> Self:
        mean, genetic, residual, heritability, offset = map(float, arrays["summary"])
        kernels = [
            Kernel(str(kind), float(each)) for kind, each in zip(arrays["kinds"], arrays["bandwidths"], strict=True)
        ]
        stored = (arrays[f"exposure_{at}"] for at in range(len(arrays["ratios"]) - len(kernels)))
        exposures = [sparse.csr_array((each[0], tuple(each[1:].astype(np.intp)))) for each in stored]
        return cls(
            *(lines, relationship, mean, genetic, residual, heritability),
            mixture=Mixture(kernels, relationship, exposures),
            ratios=arrays["ratios"],
            solution=arrays["solution"],
            offset=offset,
            genes=Genes(arrays["gene_markers"].astype(np.intp), arrays["gene_effects"], arrays["gene_errors"]),
            effects=arrays["effects"],
            whitening=Whitening.restore(arrays),
            estimates=stored_parameters(arrays),
        )

    @property
    def marker_effects(self) -> pd.Series:
        return pd.Series(self.effects, index=self.recipe.panel.index, name="effect")

    @property
    def parameters(self) -> dict[str, float]:
        return self.estimates

    @property
    def _lines_in_block(self) -> int:
        return max(1, CROSS_KINSHIP_CELLS // len(self.training_lines))

    def _values(self, calls: AnyArray) -> dict[str, AnyArray]:
        additive, mixture = self.recipe.combine(calls, self.effects), self.mixture
        if all(kernel.kind == "additive" for kernel in mixture.kernels):
            return {"gebv": additive, "gebv_additive": additive}
        covariance = mixture.covariance(mixture.with_others(mixture.lines.others(calls)), self.ratios)
        of_genes = self.recipe.centre(calls, self.genes.markers) @ self.genes.effects
        return {"gebv": self.solution @ covariance - self.offset + of_genes, "gebv_additive": additive}

    @cached_property
    def _equations(self) -> tuple[FloatArray, FloatArray]:
        """The factor of the response's covariance, and the genes' dosages standardised by it."""
        factor = covariance_factor(self.whitening, self.mixture.rows, self.ratios)
        dosages = self.whitening.apply(self.recipe.centre(self.relationship.calls, self.genes.markers))
        return factor, half_solved(factor, dosages)

    @cached_property
    def _span(self) -> TrainingSpan:
        return TrainingSpan(self.relationship)

    @cached_property
    def _unmarked(self) -> float:
        """The genetic variance that markers miss, as a share of what they capture."""
        return 0.0

    def _errors(
        self, covariance: FloatArray, own: FloatArray, dosages: FloatArray, calls: AnyArray
    ) -> dict[str, AnyArray]:
        """Return reliability and PEV of contrasts, given their kernels and their genes' dosages."""
        factor, of_training = self._equations
        solved = half_solved(factor, self.whitening.apply(covariance), roughly=True)
        unpredicted = dosages - solved @ of_training.T
        pev = self.residual_variance * np.maximum(own - np.einsum("ij,ij->i", solved, solved), 0)
        pev += np.einsum("ij,ij->i", unpredicted @ self.genes.errors, unpredicted)
        of_genes = np.square(dosages @ self.genes.effects) + np.einsum("ij,ij->i", dosages @ self.genes.errors, dosages)
        total = self.residual_variance * own + of_genes
        missed = self._unmarked * self.residual_variance * np.maximum(own, 0)
        # A tested line's own records tell of what markers miss, as they do of the rest.
        untold = np.where(self.relationship.places(calls) < 0, 1, pev / np.maximum(total, TINY))
        pev, total = pev + missed * untold, total + missed
        known = np.divide(total - pev, total, out=np.zeros_like(pev), where=total > 1e-9 * self.genetic_variance)
        return {"reliability": np.clip(known, 0, 1), "pev": pev}

    def _uncertainty(self, calls: AnyArray) -> dict[str, AnyArray]:
        mixture, lines = self.mixture, self.mixture.lines.others(calls)
        # This comes first, since it forms the training lines' kinship, which the pairs then need not repeat.
        means = self.ratios[: len(mixture.kernels)] @ mixture.row_means
        pairs = mixture.with_others(lines)
        covariance, own = (
            mixture.covariance(pairs, self.ratios),
            mixture.covariance(Pairs.with_self(lines), self.ratios),
        )
        # Values are deviations from the training lines' mean.
        own += means.mean() - 2 * covariance.mean(axis=0)
        covariance -= means[:, None]
        seen = lines.seen_and_unseen[0]
        bound = np.clip(self._span.spanned(calls, pairs.kinship, seen), 0, seen) / np.maximum(seen, TINY)
        return self._errors(covariance, own, self.recipe.centre(calls, self.genes.markers), calls) | {"u_bound": bound}

    def _reliability_in_family(self, calls: AnyArray, families: Sequence[slice], names: pd.Index) -> FloatArray:
        mixture, lines = self.mixture, self.mixture.lines.others(calls)
        covariance = mixture.covariance(mixture.with_others(lines), self.ratios)
        own = mixture.covariance(Pairs.with_self(lines), self.ratios)
        for rows in families:
            sibs = mixture.lines.others(calls[rows])
            among = mixture.covariance(Pairs.between(sibs, sibs), self.ratios)
            own[rows] = contrast_variances(among, own[rows])
        dosages = family_deviations(self.recipe.centre(calls, self.genes.markers), families)
        return self._errors(family_deviations(covariance.T, families).T, own, dosages, calls)["reliability"]
