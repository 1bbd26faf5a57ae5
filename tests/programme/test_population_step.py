"""The population step: odd data, the drift warning, and no look-ahead."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gsplatform as gs
from gsplatform.inputs.maps import read_maps
from gsplatform.steps import population
from gsplatform.steps.population_inputs import background_digest
from support import random_genotypes, small_simulation

NO_PEDIGREE = pd.DataFrame(columns=["line", "parent1", "parent2"], dtype="str")


def describe(genotypes, cohort, trained, marker_map=None):
    lines = pd.DataFrame({"cohort": pd.Categorical(cohort), "in_training": trained}, genotypes.lines)
    known = {"map": read_maps([], ())[0] if marker_map is None else marker_map, "pedigree": NO_PEDIGREE}
    return population._compute(genotypes, lines.assign(is_candidate=~lines["in_training"]), known, {})


@pytest.mark.filterwarnings("error")
@settings(max_examples=10)
@given(st.integers(1, 14), st.integers(1, 6), st.sampled_from([1, 2, 4]), st.sampled_from([0, 0.6]), st.booleans())
def test_odd_data_never_fails(lines, markers, ploidy, missing, mapped):
    genotypes = random_genotypes(lines, lines, markers, ploidy=ploidy, missing=missing)
    genotypes.calls[0, 0] = 1
    places = pd.DataFrame({"marker": genotypes.markers, "chromosome": "1", "position": 1.0, "centimorgans": np.nan})
    cohort, trained = (np.arange(lines) % markers).astype(str), np.arange(lines) < markers - 1
    tables = describe(genotypes, cohort, trained, places if mapped else None).tables
    assert tables["cohorts"]["n_lines"].sum() == len(tables["population_lines"]) == tables["tree"]["line"].count()
    assert not any(np.isinf(each.select_dtypes(float)).any(axis=None) for each in tables.values())


def test_the_warning_names_the_cohort_that_drifted():
    home, away = random_genotypes(1, 80, 100).to_frame(), random_genotypes(2, 30, 100).to_frame()
    home.iloc[:, :40] = 0
    genotypes = gs.Genotypes.from_frame(pd.concat([home, away], ignore_index=True))
    output = describe(genotypes, np.repeat(["old", "kin", "exotic"], [50, 30, 30]), np.arange(110) < 50)
    failed = {check.name: check.subjects for check in output.checks if not check.passed}
    assert failed == {"candidate_drift": ["cohort exotic"], "unseen_alleles": ["cohort exotic"]}
    assert {check.severity for check in output.checks} == {"warning"}


def test_later_rows_of_the_pedigree_map_and_lines_leave_a_cycle_alone():
    simulation = small_simulation()
    lines, markers = simulation.lines.reset_index(), simulation.genotypes.markers
    early = lines["line"][lines["cohort"].isin(["founders", "2020"])]

    def digest(rows, mapped):
        marker_map = pd.DataFrame({"marker": mapped, "chromosome": "1"})
        tables = {"pedigree": rows[NO_PEDIGREE.columns], "line_facts": rows.assign(active=True), "map": marker_map}
        return background_digest(tables, early, markers[:50])

    assert digest(lines[::-1], markers) == digest(lines[lines["line"].isin(early)], markers[:50])
    assert digest(lines, markers) not in (digest(lines.assign(parent1="F01"), markers), digest(lines, markers[1:]))
    assert digest(lines[:0], markers[:0]) is None


def test_a_cycle_knows_no_later_trial(two_years):
    cohorts = two_years.sql("SELECT cycle, cohort FROM cohorts ORDER BY cycle, cohort_number")
    assert cohorts.groupby("cycle")["cohort"].agg(list).to_dict() == {
        "2020": ["2020", "untested"],
        "2021": ["2020", "2021", "untested"],
    }
    trend = two_years.sql(
        "SELECT t.gebv, t.gebv_variance, avg(p.gebv) AS mean, var_samp(p.gebv) AS variance FROM cohort_traits t "
        "JOIN population_lines USING (cycle, cohort) JOIN predictions p USING (cycle, trait, line) GROUP BY ALL"
    )
    assert len(trend) == 5
    np.testing.assert_allclose(trend[["gebv", "gebv_variance"]], trend[["mean", "variance"]], atol=1e-6)
