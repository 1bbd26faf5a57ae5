"""What each training line's records add to one line's prediction."""

import numpy as np
import pandas as pd

from gsplatform.arrays import AnyArray, FloatArray
from gsplatform.models.kernel_model import KernelModel
from gsplatform.models.protocol import Model
from gsplatform.steps.in_use import model_in_use
from gsplatform.steps.training import known_pedigree, target_observations, under_policy
from gsplatform.steps.work import Work
from gsplatform.trials.training import training_set


def record_weights(work: Work, trait: str, line: str) -> pd.DataFrame:
    """Return each training line's additive kinship with a predicted line, and its weight in the line's gebv."""
    if (stored := model_in_use(work, trait)) is None:
        raise LookupError(f"no model predicts {trait} in cycle {work.cycle}")
    model, genotypes = stored.load(), work.get("genotypes").genotypes().select([line])
    calls = model.recipe.aligned(genotypes)
    kinship = pd.Series(np.ravel(model.relationship.across(calls)), model.training_lines)
    if isinstance(model, KernelModel):
        weights = pd.Series(model.solution * _covariances(model, calls), kinship.index)
    else:
        weights = (kinship * _surprises(model, work.until(stored.cycle), trait)).dropna()
    level = model.scale.forward(model.values(genotypes)["predicted"].to_numpy())
    return pd.DataFrame({"kinship": kinship[weights.index], "weight": weights * model.scale.slope(level)[0]})


def _covariances(model: KernelModel, calls: AnyArray) -> FloatArray:
    """Return how much more each training line is like the line than like the training lines on average."""
    mixture, ratios = model.mixture, model.ratios
    with_line = mixture.covariance(mixture.with_others(mixture.lines.others(calls)), ratios)
    return np.ravel(with_line) - ratios[: len(mixture.kernels)] @ mixture.row_means


def _surprises(model: Model, work: Work, trait: str) -> pd.Series:
    """Return the a of GBLUP's gebv = K a: how far each line's records lie from its fitted value, over their error."""
    observations = target_observations(work, trait)
    if observations is None or not model.residual_variance > 0:
        return pd.Series(dtype=float)
    observations = under_policy(observations, work.intake.settings.training, known_pedigree(work))
    training = training_set(observations, model.training_lines)
    predicted = model.values(work.get("genotypes").genotypes().select(training.lines))["predicted"].to_numpy()
    problem, fitted = training.problem, model.scale.forward(predicted) - model.mean
    left = problem.response - problem.whitening.apply(fitted[:, None])[:, 0]
    ratio = model.genetic_variance / model.residual_variance
    return pd.Series(ratio * problem.whitening.apply_transposed(left), training.lines)
