"""The default model: every common kind of effect at once, each weighed by the data."""

from functools import cached_property
from typing import Self

import numpy as np

from gsplatform.arrays import blocks
from gsplatform.markers.relationship import Relationship
from gsplatform.mixed.components import SharePrior
from gsplatform.models.genes import GeneOptions, Genes, major_genes
from gsplatform.models.kernel_model import KernelModel, fit_variances
from gsplatform.models.kernels import NOISE_WEIGHT, SIGNAL_WEIGHT
from gsplatform.models.mixture import Mixture, exposures
from gsplatform.models.similarity import Kernel
from gsplatform.models.training import Training

PRIOR_WEIGHTS = {Kernel("additive"): 1.0, Kernel("gaussian", 1.0): 0.5, Kernel("gaussian", 3.0): 0.5}
DOMINANCE_WEIGHTS = {Kernel("dominance"): 0.25, Kernel("heterosis"): 0.1}
INTERACTION_WEIGHT = 0.1
HETEROZYGOUS = 0.15
"""The share of heterozygous calls from which lines are not taken for inbred."""
MOST_UNMARKED = 0.1
TOLERANCE = 0.02


class Auto(KernelModel):
    """Additive and Gaussian kernels, a few large effects, and markers by trials as a nuisance."""

    method = "auto"

    @classmethod
    def fit(cls, training: Training, options: GeneOptions) -> Self:
        weights = PRIOR_WEIGHTS | (DOMINANCE_WEIGHTS if _heterozygous(training.relationship) > HETEROZYGOUS else {})
        exposed = list(exposures(training.observations.records, training.lines).values())
        mixture, fixed = Mixture(list(weights), training.relationship, exposed), major_genes(training, options)
        shares = [*weights.values(), *(INTERACTION_WEIGHT / len(exposed) for _ in exposed)]
        prior = SharePrior(np.array(shares), SIGNAL_WEIGHT, NOISE_WEIGHT)
        fit = fit_variances(training, mixture, fixed, prior, TOLERANCE)
        genetic = fit.residual_variance * mixture.spread(fit.ratios)
        genes = Genes.estimate(training, fit, fixed, search_beside=genetic)
        return cls.solved(training, mixture, fit, genes, genes.named(training, len(fixed)))

    @cached_property
    def _unmarked(self) -> float:
        """Independent segments per marker (Goddard, Hayes and Meuwissen 2011), from how much kinships vary."""
        kinship = self.relationship.within
        own, pairs = kinship.diagonal(), len(kinship) * (len(kinship) - 1)
        variance = (np.vdot(kinship, kinship) - own @ own) / pairs
        segments = own.mean() ** 2 / variance if variance > 0 else 0.0
        return float(min(segments / len(self.recipe.means), MOST_UNMARKED))


def _heterozygous(relationship: Relationship) -> float:
    """Return the share of calls that are heterozygous. Fractional dosages are rounded."""
    calls, ploidy = relationship.calls, relationship.recipe.ploidy
    parts = (calls[rows] for rows in blocks(*calls.shape))
    return sum(np.count_nonzero((part > 0.5) & (part < ploidy - 0.5)) for part in parts) / calls.size
