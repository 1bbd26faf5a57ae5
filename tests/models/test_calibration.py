"""Stated reliability against the truth of simulated programmes."""

import numpy as np
import pandas as pd
import pytest

import gsplatform as gs
from gsplatform.simulate.programme import Scheme, simulate
from support import observe


def against_truth(scheme, seed):
    """Return each line's prediction and true value, both as deviations from the training lines' mean.

    The loci of the trait are not among the markers, and the trials have trends and interactions.
    """
    simulation = simulate(scheme, seed=seed)
    plots = simulation.plots.rename(columns={"yield": "value"}).assign(cycle=simulation.plots["year"].astype(str))
    plots = plots.assign(is_check=plots["check"].astype(bool))
    sibs = simulation.lines.query("cohort != 'founders'").index[::3] if not scheme.candidates else []
    columns = ["cycle", "trial", "location", "line", "rep", "row", "col", "value", "is_check"]
    model = gs.fit(simulation.genotypes, observe(plots.loc[~plots["line"].isin(sibs), columns]))
    truth, families = simulation.true_values["yield"], simulation.lines["family"].dropna()
    is_new = ~families.index.isin(model.training_lines)
    found = model.predict(simulation.genotypes, families + is_new.astype(str)).set_index("line").loc[families.index]
    found = found.assign(truth=truth - truth[model.training_lines].mean(), family=families, seed=seed)
    return found.assign(group=np.where(is_new, "new", "tested"))


def summary(rows):
    errors, both = rows["gebv"] - rows["truth"], ["gebv", "truth"]
    among_sibs = rows[both] - rows.groupby(["seed", "family"])[both].transform("mean")
    figures = {
        "lines": len(rows),
        "coverage": (errors.abs() < 1.645 * np.sqrt(rows["pev"])).mean(),
        "stated": rows["reliability"].mean(),
        "realised": rows["gebv"].corr(rows["truth"]) ** 2,
        "stated_in_family": rows["reliability_in_family"].mean(),
        "realised_in_family": among_sibs["gebv"].corr(among_sibs["truth"]) ** 2,
    }
    return pd.Series(figures)


def calibration(scheme, seeds):
    found = pd.concat([against_truth(scheme, seed) for seed in range(seeds)]).groupby("group").apply(summary)
    print(found.round(3).to_string())
    return found


@pytest.mark.slow
@pytest.mark.parametrize(("lines", "error"), [(120, 6.0), (240, 1.5), (480, 0.5)])
def test_reliability_tracks_squared_accuracy_and_intervals_cover(lines, error):
    found = calibration(Scheme(cycles=1, lines_per_cycle=lines, candidates=0, traits=1, error_variance=error), 20)
    assert found["coverage"].between(0.85, 0.95).all()
    np.testing.assert_allclose(found["stated"], found["realised"], atol=0.15)
    np.testing.assert_allclose(found["stated_in_family"], found["realised_in_family"], atol=0.15)


@pytest.mark.slow
def test_after_two_rounds_of_selection():
    found = calibration(Scheme(cycles=2, traits=1), 30)
    assert 0.85 < np.average(found["coverage"], weights=found["lines"]) < 0.95
    np.testing.assert_allclose(found["stated_in_family"], found["realised_in_family"], atol=0.15)
    assert (found["stated_in_family"] < found["stated"] - 0.1).all()


def test_lines_unlike_the_training_set_are_less_reliable():
    scheme = Scheme(cycles=1, lines_per_cycle=150, candidates=0, markers=300, traits=1)
    own, strangers = simulate(scheme, seed=1), simulate(scheme, seed=2).genotypes
    lines = own.lines.dropna(subset="family").index
    values = own.true_values["yield"][lines[::2]] + np.random.default_rng(1).normal(0, 400, 75)
    model = gs.fit(own.genotypes, values)
    tested, sibs = (model.predict(own.genotypes.select(lines[at::2]))["reliability"].mean() for at in (0, 1))
    assert tested > sibs > 2 * model.predict(strangers)["reliability"].mean()


@pytest.mark.slow
@pytest.mark.parametrize("heritability", [0.2, 0.5])
def test_kernel_models_in_a_small_set(heritability):
    scheme, rows = Scheme(cycles=1, lines_per_cycle=160, candidates=0, markers=500, traits=1, locations=1, reps=1), []
    for seed in range(100, 140):
        simulation = simulate(scheme, seed=seed)
        truth = simulation.true_values["yield"][simulation.lines.dropna(subset="family").index]
        truth = (truth - truth[::2].mean()) / truth.std() * np.sqrt(heritability)
        values = truth[::2] + np.random.default_rng(seed).normal(0, np.sqrt(1 - heritability), 80)
        genotypes = simulation.genotypes.select(truth.index)
        for name in ("auto", "gaussian", "exponential", "rkhs", "egblup", "dominance", "gblup"):
            found = gs.fit(genotypes, values, model=name).predict(genotypes).set_index("line")
            covered = (found["gebv"] - truth).abs() < 1.645 * np.sqrt(found["pev"])
            rows.append((name, covered[::2].mean(), covered[1::2].mean()))
    found = pd.DataFrame(rows, columns=["model", "tested", "new"]).groupby("model").mean()
    print(found.round(2))
    assert found.drop("gblup").stack().between(0.8, 0.97).all()
