import numpy as np
import pytest
from several import alike, families, simulate_traits

import gsplatform as gs
from gsplatform.models.covariate_search import RATIOS, SLOPE_VARIANCE, CovariateSearch
from gsplatform.models.fitting import prepare
from gsplatform.models.joint import of_traits
from support import dense_projection


def fit(genotypes, records, **options):
    return gs.fit(genotypes, records["a"], model="trait-covariates", secondary=records.drop(columns="a"), **options)


def test_slopes_and_errors_are_those_of_generalised_least_squares():
    genotypes = families(50)
    records = simulate_traits(1, genotypes, alike(2, 0.7), np.eye(2), [0.5, 0.5])[0]
    joint = of_traits(prepare(genotypes, records["a"], secondary=records[["b"]]))
    kinship, values = joint.relationship.within, records["a"].to_numpy()
    columns = np.column_stack([records["b"], np.random.default_rng(1).normal(size=50)])
    found = CovariateSearch(joint.margins[0], kinship, columns[:, None], columns.std(axis=0)[None]).regress([0])
    ones, slope_variances = np.ones((50, 1)), SLOPE_VARIANCE / columns.var(axis=0)

    def covariance(ratio):
        by_slopes = (1 + ratio) * columns * slope_variances @ columns.T
        return np.eye(50) + ratio * kinship * 49 / np.trace(kinship) + by_slopes

    def deviance(ratio):
        matrix = covariance(ratio)
        squares = values @ dense_projection(matrix, ones) @ values
        return np.linalg.slogdet(matrix)[1] + np.log(np.linalg.inv(matrix).sum()) + 49 * np.log(squares)

    ratio = min(RATIOS, key=deviance)
    matrix = covariance(ratio)

    def error(line):
        rows = np.delete(np.arange(50), line)
        inverse = np.linalg.inv(matrix[np.ix_(rows, rows)])
        deviations = values - (inverse @ values[rows]).sum() / inverse.sum()
        return deviations[line] - matrix[line, rows] @ inverse @ deviations[rows]

    slopes = (1 + ratio) * slope_variances * (columns.T @ dense_projection(matrix, ones) @ values)
    assert np.allclose(found.slopes[0], slopes, atol=1e-5)
    assert np.allclose(found.errors, np.square([error(line) for line in range(50)]), atol=1e-4)


def test_the_search_keeps_the_useful_traits_alone():
    genotypes, genetic = families(250), np.eye(6)
    genetic[0, [2, 4]] = genetic[[2, 4], 0] = 0.65, -0.65
    records = simulate_traits(2, genotypes, genetic, np.eye(6), [0.7, *[0.8] * 5])[0]
    found = fit(genotypes, records).parameters
    slopes = {name[-1]: slope for name, slope in found.items() if name.startswith("genetic slope")}
    assert slopes == pytest.approx({"c": 0.65, "e": -0.65}, abs=0.2)
    assert fit(genotypes, records, search=False).parameters["covariates"] == 5
    useless = fit(genotypes, records[["a", "b", "d"]]).predict(genotypes)
    plain = gs.fit(genotypes, records["a"], model="gblup").predict(genotypes)
    assert np.allclose(useless.drop(columns="line"), plain.drop(columns="line"))


@pytest.mark.whole
@pytest.mark.parametrize(("genetic", "residual"), [(0.9, 0.7), (0, 0.8)])
@pytest.mark.parametrize("measured", [False, True])
def test_a_covariate_neither_takes_genetic_value_out_nor_puts_its_errors_in(genetic, residual, measured):
    genotypes, gains = families(200), []
    new = genotypes.take(slice(130, None))
    for seed in range(8):
        records, truth = simulate_traits(seed, genotypes, alike(2, genetic), alike(2, residual), [0.5, 0.5])
        records.loc[new.lines, ["a"] if measured else ["a", "b"]] = np.nan
        models = fit(genotypes, records, search=False), gs.fit(genotypes, records["a"], model="gblup")
        errors = [np.var(each.values(new)["gebv"].to_numpy() - truth["a"][new.lines]) for each in models]
        gains.append(errors)
    with_covariate, without = np.mean(gains, axis=0)
    assert with_covariate < 1.1 * without
