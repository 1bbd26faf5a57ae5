"""Simulated traits and environments with known genetic values, and the slow formulas for them."""

from functools import cache

import numpy as np
import pandas as pd
from scipy import linalg

import gsplatform as gs
from support import dense_projection


@cache
def families(lines, markers=300, seed=0):
    """Inbred lines from crosses among eight parents, in linkage blocks of ten markers."""
    rng = np.random.default_rng(seed)
    parents = 2 * rng.integers(2, size=(8, markers))
    pairs = np.array([rng.choice(8, 2, replace=False) for _ in range(lines)])
    sides = rng.integers(2, size=(lines, markers // 10)).repeat(10, axis=1)
    calls = parents[np.take_along_axis(pairs, sides, axis=1), np.arange(markers)]
    frame = pd.DataFrame(calls, [f"L{n:04}" for n in range(lines)], [f"M{n:04}" for n in range(markers)])
    return gs.Genotypes.from_frame(frame)


def alike(count, correlation):
    return np.full((count, count), float(correlation)) + (1 - correlation) * np.eye(count)


def simulate_traits(seed, genotypes, genetic, residual, heritabilities, unmarked=0.0):
    """Return records and true values, lines by traits a, b, c..., given their correlations."""
    rng, calls = np.random.default_rng(seed), genotypes.to_frame().to_numpy(float)
    calls = (calls - calls.mean(axis=0)) / np.sqrt(calls.var(axis=0).sum())

    def draw(count, correlations):
        return rng.multivariate_normal(np.zeros(len(correlations)), correlations, count)

    truth = calls @ draw(calls.shape[1], genetic) + np.sqrt(unmarked) * draw(len(calls), genetic)
    records = 10 + truth + draw(len(calls), residual) * np.sqrt(1 / np.array(heritabilities) - 1)
    names = [chr(97 + n) if len(genetic) <= 26 else f"e{n:02}" for n in range(len(genetic))]
    return pd.DataFrame(records, genotypes.lines, names), pd.DataFrame(truth, genotypes.lines, names)


def with_gaps(seed, records, share):
    return records.mask(np.random.default_rng(seed).random(records.shape) < share)


def kinship_of(model, genotypes):
    centred = model.recipe.centre(model.recipe.aligned(genotypes))
    return centred @ centred.T / model.recipe.scale


class Stacked:
    """All records in one vector, with a mean for each trait and every covariance written out."""

    def __init__(self, records, kinship, genetic, residual, unmarked=None):
        values = records.to_numpy().T.ravel()
        self.seen, self.lines = ~np.isnan(values), np.eye(len(kinship))
        self.genetic = np.kron(genetic, kinship) + (0 if unmarked is None else np.kron(unmarked, self.lines))
        covariance = self.genetic + np.kron(residual, self.lines)
        self.covariance, self.values = covariance[np.ix_(self.seen, self.seen)], values[self.seen]
        self.means = np.kron(np.eye(len(genetic)), np.ones((len(kinship), 1)))[self.seen]

    def log_likelihood(self):
        contrasts = linalg.null_space(self.means.T)
        covariance, errors = contrasts.T @ self.covariance @ contrasts, contrasts.T @ self.values
        return -(np.linalg.slogdet(covariance)[1] + errors @ np.linalg.solve(covariance, errors)) / 2

    def predict(self, weights):
        """Return the BLUP of a weighted sum of the traits, its error variance and its reliability."""
        summing = np.kron(weights, self.lines)
        shared = summing @ self.genetic[:, self.seen]
        weighted = shared @ dense_projection(self.covariance, self.means)
        total, explained = np.diag(summing @ self.genetic @ summing.T), (weighted * shared).sum(axis=1)
        return weighted @ self.values, total - explained, explained / total


def stacked(model, records, kinship, variances):
    noise = np.diag(variances.noise / [each.whitening.weights[0] ** 2 for each in model.margins])
    common = variances.loadings @ variances.loadings.T
    return Stacked(records, kinship, common + np.diag(variances.specific), noise, variances.unmarked * common)


def restored(model):
    """Make a model again as the store does, with numbers as floats and no cached equations."""
    arrays = {
        name: np.array(each, object if each.dtype.kind in "OU" else float) for name, each in model.arrays().items()
    }
    assert all(each.ndim <= 2 for each in arrays.values())
    relationship = type(model.relationship)(model.recipe, model.relationship.calls.copy())
    return type(model).restore(model.training_lines, relationship, arrays)
