"""Reliability within a family, where it is not that of a line which differs so from the mean."""

import numpy as np
import pandas as pd
from several import alike, families, kinship_of, simulate_traits, stacked, with_gaps

import gsplatform as gs
from support import dense_projection, random_genotypes, random_values


def within(labels, total, explained):
    same = labels.to_numpy()[:, None] == labels.to_numpy()
    contrasts = np.eye(len(same)) - same / same.sum(axis=0)
    return np.diag(contrasts @ explained @ contrasts) / np.diag(contrasts @ total @ contrasts)


def test_multi_environment_counts_what_a_sibs_own_records_show():
    genotypes = families(48)
    records = with_gaps(1, simulate_traits(1, genotypes, alike(3, 0.8), np.eye(3), [0.6] * 3, unmarked=1)[0], 0.2)
    records.iloc[-8:] = np.nan
    model, labels = gs.fit(genotypes, records, model="multi-environment"), pd.Series(np.arange(48) // 6, records.index)
    dense = stacked(model, records, kinship_of(model, genotypes), model.variances)
    averaging = np.kron(np.full(3, 1 / 3), dense.lines)
    shared = averaging @ dense.genetic[:, dense.seen]
    explained = shared @ dense_projection(dense.covariance, dense.means) @ shared.T
    expected = within(labels, averaging @ dense.genetic @ averaging.T, explained)
    np.testing.assert_allclose(model.reliability_in_family(genotypes, labels), expected, atol=1e-4)


def test_by_cluster_takes_sibs_in_their_own_clusters():
    frame = pd.concat([random_genotypes(seed, 30, 60).to_frame() for seed in (1, 2)], ignore_index=True)
    genotypes, trained = gs.Genotypes.from_frame(frame), np.arange(60) % 30 < 24
    model = gs.fit(genotypes, random_values(1, genotypes, 0.8)[trained], model="by-cluster", clusters=2)
    z, cluster = (frame - frame[trained].mean()).to_numpy(float), np.arange(60) // 30
    centres = np.array([z[trained & (cluster == each)].mean(axis=0) for each in cluster])
    kinship = centres @ centres.T + (z - centres) @ (z - centres).T * (cluster[:, None] == cluster)
    total = model.genetic_variance * kinship / model.recipe.scale
    noise = model.residual_variance / model.whitening.weights[0] ** 2 * np.eye(48)
    projection = dense_projection(total[np.ix_(trained, trained)] + noise, np.ones((48, 1)))
    labels = pd.Series(np.arange(60) // 12, genotypes.lines)
    expected = within(labels, total, total[:, trained] @ projection @ total[trained])
    np.testing.assert_allclose(model.reliability_in_family(genotypes, labels), expected, atol=1e-4)
