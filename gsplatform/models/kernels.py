"""The kernel models of the papers, with variances by REML under a weak prior."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from pydantic import Field
from scipy import optimize

from gsplatform.arrays import IntArray
from gsplatform.errors import InputError
from gsplatform.mixed.components import ComponentFit, SharePrior
from gsplatform.models.genes import GeneOptions, Genes, major_genes
from gsplatform.models.kernel_model import KernelModel, fit_variances
from gsplatform.models.mixture import Mixture
from gsplatform.models.similarity import Kernel
from gsplatform.models.training import Training

BANDWIDTH_LIMITS = (0.05, 10.0)
SIGNAL_WEIGHT, NOISE_WEIGHT = 0.5, 2.0
"""A narrow kernel looks just like noise, so in a small set plain REML often finds a heritability of 0 or 1."""


def _variances(training: Training, mixture: Mixture, fixed: IntArray, tolerance: float = 1e-6) -> ComponentFit:
    count = len(mixture.kernels)
    prior = SharePrior(np.full(count, SIGNAL_WEIGHT / count), SIGNAL_WEIGHT, NOISE_WEIGHT)
    is_gblup = mixture.kernels == [Kernel("additive")]
    return fit_variances(training, mixture, fixed, None if is_gblup else prior, tolerance)


@dataclass(frozen=True, eq=False, repr=False)
class _ByReml(KernelModel):
    kernels: ClassVar[list[Kernel]]

    @classmethod
    def fit(cls, training: Training, options: GeneOptions) -> Self:
        return cls._with(training, cls.kernels, major_genes(training, options), {})

    @classmethod
    def _with(cls, training: Training, kernels: list[Kernel], fixed: IntArray, named: dict[str, float]) -> Self:
        mixture = Mixture(kernels, training.relationship)
        fit = _variances(training, mixture, fixed)
        genes = Genes.estimate(training, fit, fixed)
        return cls.solved(training, mixture, fit, genes, named | genes.named(training, len(fixed)))


class MajorGenes(_ByReml):
    """GBLUP, with some markers as fixed effects."""

    method, kernels = "major-genes", [Kernel("additive")]

    @classmethod
    def fit(cls, training: Training, options: GeneOptions) -> Self:
        if not options.major_genes and not options.hits:
            raise InputError("The model major-genes needs the option major_genes, or hits, or both.")
        return super().fit(training, options)


class Egblup(_ByReml):
    """Additive and additive by additive effects (Jiang and Reif 2015)."""

    method, kernels = "egblup", [Kernel("additive"), Kernel("epistatic")]


class Dominance(_ByReml):
    """Additive effects, digenic dominance, and a slope on a line's overall heterozygosity."""

    method, kernels = "dominance", [Kernel("additive"), Kernel("dominance"), Kernel("heterosis")]


class Rkhs(_ByReml):
    """Kernel averaging over a wide, a middling and a narrow Gaussian (de los Campos et al. 2010)."""

    method, kernels = "rkhs", [Kernel("gaussian", bandwidth) for bandwidth in (0.2, 1.0, 5.0)]


class BandwidthOptions(GeneOptions):
    """The bandwidth is estimated unless it is given."""

    bandwidth: float | None = Field(None, gt=0, le=100)


class Gaussian(_ByReml):
    """exp(-h d), for the squared distance d over its mean."""

    method, options = "gaussian", BandwidthOptions

    @classmethod
    def fit(cls, training: Training, options: BandwidthOptions) -> Self:  # type: ignore[override]
        fixed = major_genes(training, options)

        def deviance(log_bandwidth: float) -> float:
            mixture = Mixture([Kernel(cls.method, np.exp(log_bandwidth))], training.relationship)
            return -_variances(training, mixture, fixed, tolerance=1e-2).log_likelihood

        bandwidth = options.bandwidth or float(
            np.exp(optimize.minimize_scalar(deviance, bounds=np.log(BANDWIDTH_LIMITS), options={"xatol": 0.05}).x)
        )
        return cls._with(training, [Kernel(cls.method, bandwidth)], fixed, {"bandwidth": bandwidth})


class Exponential(Gaussian):
    """exp(-h √d)."""

    method = "exponential"
