"""The mixed-model equations, with the largest factor absorbed.

Records fall into groups (lines). Terms nested in the groups make a block-diagonal covariance, whose
inverse is Q. All other effects are the columns of one matrix W. With C = W'QW plus the priors, the
REML projection is P = Q - QW C^-1 W'Q, so the dense work grows with W and not with the lines.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from gsplatform.arrays import BoolArray, FloatArray, IntArray, Matrix
from gsplatform.mixed.groups import Groups

ALIASED = 1e-9


def dense(matrix: Matrix) -> FloatArray:
    """Return a dense or sparse matrix as an array."""
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def indicators(levels: IntArray) -> sparse.csr_array:
    """Return one column for each level of a factor. Negative levels are in none."""
    rows = np.flatnonzero(levels >= 0)
    shape = (len(levels), int(levels.max()) + 1)
    return sparse.csr_array((np.ones(len(rows)), (rows, levels[rows])), shape=shape)


@dataclass(frozen=True)
class MixedModel:
    """Records and the terms that explain them. The residual is a nested term with a level for each record."""

    response: FloatArray
    groups: IntArray
    fixed_groups: BoolArray
    """For each group, whether its mean is a fixed effect."""
    nested: Mapping[str, IntArray]
    """Random factors whose levels lie within groups."""
    fixed: Matrix
    crossed: Mapping[str, Matrix] = field(default_factory=dict)
    """Columns of the other random terms."""
    known_variance: FloatArray | None = None
    known_loadings: Matrix | None = None
    """Errors of known covariance: diag(known_variance) + known_loadings known_loadings'."""

    @property
    def terms(self) -> list[str]:
        """Names of the variances to estimate."""
        return [*self.nested, *self.crossed]


class Equations:
    """What stays the same about a model while its variances change."""

    def __init__(self, model: MixedModel) -> None:
        self.model = model
        self.groups = Groups(model.groups)
        self.nested = {name: self.groups.sharing(levels) for name, levels in model.nested.items()}
        self.nested_matrices = {name: self.groups.matrix(pairs) for name, pairs in self.nested.items()}
        known = np.zeros(len(model.response)) if model.known_variance is None else model.known_variance
        self.known = self.groups.diagonal(known)
        self.estimable = self._estimable_columns()
        parts = [model.fixed[:, self.estimable], *model.crossed.values()]
        parts += [] if model.known_loadings is None else [model.known_loadings]
        if sparse.issparse(model.fixed):
            self.design: Matrix = sparse.hstack(parts, format="csr")
        else:
            self.design = np.hstack([dense(part) for part in parts])
        ends = np.cumsum([part.shape[1] for part in parts])
        self.columns = {name: slice(ends[k], ends[k + 1]) for k, name in enumerate(model.crossed)}
        self.is_random = np.arange(ends[-1]) >= ends[0]
        self.degrees_of_freedom = len(model.response) - int(model.fixed_groups.sum()) - len(self.estimable)

    def _estimable_columns(self) -> IntArray:
        """Drop fixed columns that are aliased with each other or with the fixed groups."""
        fixed = self.model.fixed
        if not fixed.shape[1]:
            return np.arange(0)
        identity = self.groups.diagonal(np.ones(len(self.model.response)))
        within, _ = self.groups.absorb_means(identity, self.model.fixed_groups)
        sizes = np.sqrt(np.maximum((fixed * fixed).sum(axis=0), np.finfo(float).tiny))
        products = dense(fixed.T @ (self.groups.matrix(within) @ fixed)) / sizes / sizes[:, None]
        if products.diagonal().max() <= ALIASED:
            return np.arange(0)
        _, pivots, rank, _ = linalg.lapack.dpstrf(products, tol=ALIASED)
        return np.sort(pivots[:rank] - 1).astype(np.intp)

    def block_inverse(self, variances: Mapping[str, float]) -> tuple[FloatArray, float]:
        """Invert the block-diagonal part of the covariance."""
        return self.groups.invert(self.known + sum(variances[k] * pairs for k, pairs in self.nested.items()))


class Solution:
    """The equations solved at given variances."""

    def __init__(self, equations: Equations, variances: Mapping[str, float]) -> None:
        self.equations, self.variances = equations, dict(variances)
        model, groups, design = equations.model, equations.groups, equations.design
        self._inverse, log_determinant = equations.block_inverse(variances)
        self._pairs, absorbed = groups.absorb_means(self._inverse, model.fixed_groups)
        self._precision = groups.matrix(self._pairs)
        self._weighted = self._precision @ design
        # Random columns are scaled to unit variance, which keeps C regular as a variance nears zero.
        self._scales = np.ones(design.shape[1])
        for name, place in equations.columns.items():
            self._scales[place] = np.sqrt(variances[name])
        coefficients = dense(design.T @ self._weighted) * self._scales * self._scales[:, None]
        coefficients[np.diag_indices_from(coefficients)] += equations.is_random
        self._factor = linalg.cholesky(coefficients, lower=True, check_finite=False)
        self.effects = self._solve(self._weighted.T @ model.response)
        self.projected = self._precision @ model.response - self._weighted @ self.effects
        log_determinant += absorbed + 2 * np.log(self._factor.diagonal()).sum()
        self.log_likelihood = -0.5 * float(log_determinant + model.response @ self.projected)

    def _solve(self, right: FloatArray) -> FloatArray:
        scales = self._scales if right.ndim == 1 else self._scales[:, None]
        return scales * linalg.cho_solve((self._factor, True), scales * right, check_finite=False)

    @cached_property
    def effects_root(self) -> FloatArray:
        """A matrix R such that R R' is the error covariance of the effects."""
        if not len(self._factor):
            return self._factor
        return linalg.lapack.dtrtri(self._factor, lower=True)[0].T * self._scales[:, None]

    @cached_property
    def _projection_within_groups(self) -> FloatArray:
        return self._pairs - self.equations.groups.sandwich(self._pairs, self.equations.design, self.effects_root)

    def project(self, vectors: FloatArray) -> FloatArray:
        """Return P times the vectors."""
        return self._precision @ vectors - self._weighted @ self._solve(self._weighted.T @ vectors)

    def trace(self, term: str) -> float:
        """Return tr(P V), where V is the covariance that one unit of the term's variance adds."""
        if term in self.equations.columns:
            variance, errors = self.variances[term], self.effects_root[self.equations.columns[term]]
            return (len(errors) - float(np.square(errors).sum()) / variance) / variance
        return float(self._projection_within_groups @ self.equations.nested[term])

    def effective_dimension(self, term: str) -> float:
        """Return how many degrees of freedom a random term takes up."""
        return self.variances[term] * self.trace(term)

    def working_variate(self, term: str) -> FloatArray:
        """Return V P y. Times the term's variance, this is its BLUP for each record."""
        if term in self.equations.columns:
            place = self.equations.columns[term]
            return self.equations.design[:, place] @ self.effects[place] / self.variances[term]
        return self.equations.nested_matrices[term] @ self.projected

    def studentised_residuals(self) -> FloatArray:
        """Return each residual over its standard error; zero where a record fits by construction."""
        variance = self.equations.groups.matrix(self._projection_within_groups).diagonal()
        free = variance > 1e-8 * self._inverse.max()
        return np.where(free, self.projected, 0.0) / np.sqrt(np.where(free, variance, 1.0))

    def group_means(self, columns: Matrix | None = None) -> tuple[FloatArray, FloatArray, Matrix]:
        """Return each group's weighted mean response, that mean's variance, and its mean row of W.

        A fixed group's estimate is its mean less its row times the effects; the two are independent.
        Other `columns` can stand in for W.
        """
        groups = self.equations.groups
        shares, precision = groups.weights(self._inverse)
        averaging = sparse.csr_array((shares, (groups.codes, np.arange(len(shares)))))
        columns = self.equations.design if columns is None else columns
        return averaging @ self.equations.model.response, 1 / precision, averaging @ columns

    def normal_equations(self, columns: Matrix) -> tuple[FloatArray, FloatArray]:
        """Return X'QX and X'Qy for any columns X."""
        weighted = self._precision @ columns
        return dense(columns.T @ weighted), weighted.T @ self.equations.model.response
