"""Trial effects are fitted together with the markers."""

import numpy as np
import pandas as pd
import pytest

import gsplatform as gs
from gsplatform.mixed.whitening import whiten
from gsplatform.trials.observations import Observations
from support import dense_projection, one_hot, random_genotypes, random_values


def test_whitening_keeps_the_reml_likelihood():
    rng = np.random.default_rng(0)
    nuisance, elsewhere = one_hot(rng.integers(4, size=30)), np.array([[1.0, -1, 0, 0], [0, 2, -2, 0], [3, 0, -3, 0]])
    values, variances, heard = rng.normal(size=30), rng.uniform(0.5, 2, 30), rng.normal(size=3)
    problem = whiten(values, variances, nuisance, information=elsewhere.T @ elsewhere, scores=elsewhere.T @ heard)

    genetic = rng.normal(size=30)
    errors = np.concatenate([values - genetic, heard])
    projection = dense_projection(np.diag([*variances, 1, 1, 1]), np.vstack([nuisance, elsewhere]))
    left = problem.response - problem.whitening.apply(genetic[:, None])[:, 0]
    # One combination of the three statements from elsewhere concerns no effect, and so is not kept.
    unused = heard @ dense_projection(np.eye(3), elsewhere) @ heard
    assert left @ left + problem.other_squares + unused == pytest.approx(errors @ projection @ errors)
    assert problem.degrees_of_freedom == 30 + 2 - 4


def trial(name, values, error, seed, genetic=1.0):
    noisy = values + np.random.default_rng(seed).normal(0, np.sqrt(error), len(values))
    records = pd.DataFrame({"line": values.index, "value": noisy.to_numpy(), "variance": error})
    return records.assign(cycle="1", trial=name, location="", is_check=False, genetic_variance=genetic, borrowed=False)


def gebv(genotypes, *trials):
    observations = Observations.from_trials(trials, [np.zeros((len(each), 0)) for each in trials])
    return gs.fit(genotypes, observations, model="gblup").predict(genotypes).set_index("line")["gebv"]


GENOTYPES = random_genotypes(1, 200, 50)
TRUTH = random_values(1, GENOTYPES, 1)


@pytest.mark.parametrize("shared", [0, 1, 20])
def test_a_good_year_is_not_taken_for_good_lines(shared):
    first = trial("first", TRUTH[: 100 + shared], 0.5, 1)
    plain, lifted = (gebv(GENOTYPES, first, trial("second", TRUTH[100:] + lift, 0.5, 2)) for lift in (0, 1000))
    assert lifted.to_numpy() == pytest.approx(plain.to_numpy(), abs=1e-5)
    assert plain.corr(TRUTH) > 0.88


def test_one_bad_link_between_years_does_not_spoil_the_model():
    first, second = trial("first", TRUTH[:101], 0.5, 1), trial("second", TRUTH[100:], 0.5, 2)
    sound = gebv(GENOTYPES, first, second).corr(TRUTH)
    second.loc[0, "value"] += 5
    assert gebv(GENOTYPES, first, second).corr(TRUTH) > sound - 0.02


def test_entries_with_no_genotype_inform_the_trial_effects():
    """Only the best of one trial were genotyped, and a cross-section of another."""
    best, rest = TRUTH[:120].nlargest(25).index, TRUTH.index[120:]
    typed = GENOTYPES.select([*best, *rest[:25]])
    first, second = trial("first", TRUTH[:120], 0.3, 1), trial("second", TRUTH[120:] + 7, 0.3, 2)

    def lead(*trials):
        values = gebv(typed, *trials)
        return values[best].mean() - values[rest[:25]].mean()

    true_lead = TRUTH[best].mean() - TRUTH[rest[:25]].mean()
    assert lead(first, second) > 0.75 * true_lead
    assert lead(*(each[each["line"].isin(typed.lines)] for each in (first, second))) < 0.5 * true_lead


def test_a_nursery_with_little_disease_does_not_dominate():
    """Its errors are tiny, but so is everything else in it."""
    severe = trial("severe", TRUTH, 0.3, 1)
    mild = trial("mild", TRUTH / 20, 4 / 400, 2, genetic=1 / 400)
    alone, both = gebv(GENOTYPES, severe), gebv(GENOTYPES, severe, mild)
    assert both.corr(TRUTH) > alone.corr(TRUTH) - 0.003
    assert both.corr(alone) > 0.99
