from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from gsplatform.mixed.equations import Equations, MixedModel, Solution
from gsplatform.mixed.reml import fit_reml
from support import dense_projection, dense_reml, one_hot


def unbalanced(seed, as_matrix=np.asarray, block_variance=1.0):
    """Lines with one to many records, three of them fixed, aliased fixed columns, and errors partly known."""
    rng = np.random.default_rng(seed)
    lines = np.concatenate([np.arange(25), rng.integers(25, size=45)])
    reps, blocks = one_hot(rng.integers(3, size=70)), one_hot(rng.integers(9, size=70))
    known, loadings = rng.uniform(0.05, 0.3, 70), rng.normal(0, 0.3, (70, 2))
    response = rng.normal(size=25)[lines] + np.sqrt(block_variance) * blocks @ rng.normal(size=blocks.shape[1])
    response += rng.normal(size=70)
    fixed = np.column_stack([np.ones(70), reps])
    nested = {"line": lines, "error": np.arange(70)}
    crossed = {"block": as_matrix(blocks)}
    model = MixedModel(
        response, lines, np.arange(25) < 3, nested, as_matrix(fixed), crossed, known, as_matrix(loadings)
    )
    covariances = {"line": one_hot(lines) @ one_hot(lines).T, "error": np.eye(70), "block": blocks @ blocks.T}
    return model, np.column_stack([fixed, one_hot(lines)[:, :3]]), covariances, np.diag(known) + loadings @ loadings.T


@given(st.integers(0, 1000), st.sampled_from([np.asarray, sparse.csr_array]), st.floats(1e-4, 10), st.floats(1e-4, 10))
def test_projection_and_traces_match_the_dense_formulas(seed, as_matrix, line, block):
    model, fixed, covariances, known = unbalanced(seed, as_matrix)
    variances = {"line": line, "error": 0.7, "block": block}
    solution = Solution(Equations(model), variances)
    projection = dense_projection(known + sum(variances[name] * covariances[name] for name in variances), fixed)

    assert solution.projected == pytest.approx(projection @ model.response, abs=1e-8)
    for name, covariance in covariances.items():
        assert solution.trace(name) == pytest.approx(np.trace(projection @ covariance), rel=1e-6)
    free = projection.diagonal() > 1e-9
    expected = (projection @ model.response)[free] / np.sqrt(projection.diagonal()[free])
    assert solution.studentised_residuals()[free] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("block_variance", [0, 1])
def test_variances_maximise_the_dense_likelihood(seed, block_variance):
    model, fixed, covariances, known = unbalanced(seed, block_variance=block_variance)
    fit = fit_reml(model)
    assert fit.converged
    expected = dense_reml(model.response, fixed, list(covariances.values()), known)
    assert [fit.variances[name] for name in covariances] == pytest.approx(expected, abs=2e-3)


def test_a_term_aliased_with_another_shares_its_variance():
    lines = np.repeat(np.arange(20), 3)
    response = np.random.default_rng(0).normal(size=(20, 4)) @ np.vstack([np.ones(3), np.eye(3)])

    def variances(**nested):
        model = MixedModel(
            response.ravel(), lines, np.zeros(20, bool), nested | {"error": np.arange(60)}, np.ones((60, 1))
        )
        return fit_reml(model).variances

    twice = variances(line=lines, twin=lines)
    assert twice["line"] + twice["twin"] == pytest.approx(variances(line=lines)["line"], rel=1e-3)


def test_a_term_aliased_with_fixed_effects_is_zero_unless_given():
    model = unbalanced(0)[0]
    aliased = replace(model, crossed={**model.crossed, "rep": model.fixed[:, 1:]})
    assert fit_reml(aliased).variances == pytest.approx(fit_reml(model).variances | {"rep": 0}, abs=1e-3)
    assert fit_reml(aliased, start={"rep": 2}).variances["rep"] == 2
