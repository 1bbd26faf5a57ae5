import re

import numpy as np
import pandas as pd
import pytest

import gsplatform as gs
from gsplatform.markers.pedigree_kinship import Descent
from gsplatform.models.fitting import MODELS
from gsplatform.models.single_step import BASE_VARIANCE, SingleStep
from gsplatform.simulate.programme import Scheme, simulate
from gsplatform.trials.policy import TrainingPolicy
from support import REPOSITORY, dense_projection, dense_reml


def family_data(seed, lines=40):
    scheme = Scheme(cycles=2, lines_per_cycle=lines, candidates=lines, markers=200, traits=1, missing_calls=0)
    simulation = simulate(scheme, seed=seed)
    truth, cohort = simulation.true_values["yield"] / 400, simulation.lines["cohort"].astype(str)
    values = (truth + np.random.default_rng(seed).normal(size=len(truth)))[cohort != "2023"]
    pedigree = simulation.lines[["parent1", "parent2"]].dropna().rename_axis("line").reset_index()
    return simulation.genotypes, values, pedigree, truth


def test_relationships_by_descent():
    rows = [("A/B", "A", "B"), ("S1", "A", "B"), ("S2", "A", "B"), ("BC", "A/B", "A"), ("K", "S1", "S2")]
    pedigree, lines = pd.DataFrame(rows, columns=["line", "parent1", "parent2"]), pd.Index(["S1", "S2", "BC", "K"])
    for inbreeding, expected in [(1.0, [2, 1, 1, 1.5, 2, 1]), (0.0, [1, 0.5, 0.5, 0.75, 1.25, 1])]:
        descent, names = Descent.of(pedigree, lines, inbreeding)
        kinship = pd.DataFrame(descent.kinship(), names, names)
        pairs = [("S1", "S1"), ("S1", "S2"), ("S1", "A"), ("BC", "A"), ("K", "K"), ("A/B", "A/B")]
        assert [kinship.loc[pair] for pair in pairs] == expected


def test_it_is_blup_with_the_joint_relationship_matrix():
    genotypes, values, pedigree, _ = family_data(1)
    typed = genotypes.lines[genotypes.lines.isin(values.index)][::2].sort_values()
    model = gs.fit(genotypes.select(typed), values, model="single-step", pedigree=pedigree)
    genomic = gs.kinship(genotypes.select(typed))
    descent, names = Descent.of(pedigree, values.index, min(1, np.diag(genomic).mean() - 1))
    at = names.get_indexer(typed)
    kinship, inverse = descent.kinship(), np.linalg.inv(descent.kinship())
    # Henderson's inverse form, with the founders' distance from the genotyped lines as a further random effect.
    inverse[np.ix_(at, at)] += np.linalg.inv(genomic + 1e-7 * np.eye(len(at))) - np.linalg.inv(kinship[np.ix_(at, at)])
    base = 1 - kinship[:, at] @ np.linalg.solve(kinship[np.ix_(at, at)], np.ones(len(at)))
    joint = np.linalg.inv(inverse) + BASE_VARIANCE * np.outer(base, base)
    rows = np.flatnonzero(names.isin(values.index) & (names.isin(typed) | names.isin(pedigree.stack())))
    y, ones, own = values[names[rows]].to_numpy(), np.ones((len(rows), 1)), joint[np.ix_(rows, rows)]
    genetic, noise = dense_reml(y, ones, [own, np.eye(len(rows))])
    across, projection = (
        genetic * joint[np.ix_(at, rows)],
        dense_projection(genetic * own + noise * np.eye(len(y)), ones),
    )
    found = model.predict(genotypes.select(typed))
    np.testing.assert_allclose(found["gebv"], across @ projection @ y, atol=1e-3)
    np.testing.assert_allclose(
        found["pev"], genetic * np.diag(genomic) - np.diag(across @ projection @ across.T), atol=1e-3
    )
    arrays = {name: array.astype(float) for name, array in model.arrays().items()}
    restored = SingleStep.restore(model.training_lines, model.relationship, arrays)
    pd.testing.assert_frame_equal(restored.predict(genotypes), model.predict(genotypes))


def test_ungenotyped_progeny_tell_what_their_parents_are_worth():
    gains = []
    for seed in range(6):
        genotypes, values, pedigree, truth = family_data(seed, 80)
        parents = pedigree[pedigree["line"].isin(values.index)][["parent1", "parent2"]].stack().unique()
        known = genotypes.select(sorted({*values.index[::8], *parents}))
        joined, alone = (
            gs.fit(known, values, model=name, pedigree=pedigree).values(known).set_index("line")["gebv"]
            for name in ("single-step", "gblup")
        )
        gains.append((alone - truth)[parents].var() - (joined - truth)[parents].var())
    assert np.mean(gains) > 2 * np.std(gains) / np.sqrt(len(gains))


def test_a_missing_or_circular_pedigree_is_refused():
    genotypes, values, pedigree, _ = family_data(1)
    with pytest.raises(gs.InputError, match="needs a pedigree"):
        gs.fit(genotypes, values, model="single-step")
    line, parent, _ = pedigree.iloc[0]
    circular = pd.concat([pedigree, pd.DataFrame({"line": [parent], "parent1": [line]})])
    with pytest.raises(gs.InputError, match="own ancestor"):
        gs.fit(genotypes, values, model="single-step", pedigree=circular)


@pytest.mark.parametrize(
    ("policy", "kept"),
    [
        ({}, "PABCD"),
        ({"cycles": "base"}, "PA"),
        ({"cycles": 2}, "BCD"),
        ({"cycles": 1, "parents": "always"}, "PCD"),
        ({"parents": "never"}, "ABCD"),
        ({"trials": ["Y*"]}, "ABD"),
    ],
)
def test_a_training_policy(policy, kept):
    columns = {"line": list("PABCD"), "cycle": ["9", "9", "10", "11", "11"], "trial": ["X", "Y1", "Y2", "X", "Y1"]}
    records = pd.DataFrame(columns).assign(location="")
    assert "".join(records["line"][TrainingPolicy(**policy).keeps(records, {"P"})]) == kept


def test_what_the_manual_shows_runs():
    genotypes, values, pedigree, truth = family_data(1)
    page = (REPOSITORY / "docs" / "models.md").read_text(encoding="utf-8")
    names = {"genotypes": genotypes, "values": values, "heights": truth, "pedigree": pedigree}
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert sum(name.startswith("effect of") for name in names["with_hits"].parameters) == 3
    assert all(f"`{name}`" in page for name in MODELS)
