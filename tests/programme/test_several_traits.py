"""What the page on several traits and environments shows, runs."""

import re
import tomllib
from dataclasses import replace

import numpy as np
import pytest
from several import alike, families, simulate_traits, with_gaps

import gsplatform as gs
from gsplatform.simulate.programme import simulate
from support import REPOSITORY, SMALL, add_settings, write_inputs

PAGE = (REPOSITORY / "docs" / "traits-and-environments.md").read_text(encoding="utf-8")


def shown(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_python():
    genotypes = families(60)
    records = with_gaps(1, simulate_traits(1, genotypes, alike(3, 0.7), np.eye(3), [0.7] * 3)[0], 0.2)
    names = {
        "genotypes": genotypes,
        "yields": records,
        "traits": records.set_axis(["yield", "height", "protein"], axis=1),
    }
    exec(*shown("python"), names)
    assert len(names["predictions"]) == len(names["overall"]) == names["in_each"]["line"].nunique() == 60


@pytest.mark.whole
@pytest.mark.parametrize("models", [{}, {"yield": "trait-covariates", "height": "environment-covariates"}])
def test_a_programme_whose_newest_lines_have_only_the_secondary_trait(tmp_path, models):
    scheme = replace(SMALL, cycles=2, traits=2, lines_per_cycle=80, trait_correlation=0.9, error_variance=0.5)
    simulation = simulate(replace(scheme, markers=400), seed=3)
    plots = simulation.plots.assign(**{"yield": simulation.plots["yield"].where(simulation.plots["year"] == 2020)})
    programme = gs.Programme.init(tmp_path / "programme", **write_inputs(tmp_path, plots, simulation.genotypes))
    for block in shown("toml")[0].strip().split("\n\n"):
        header, text = block.split("\n", 1)
        ((trait, settings),) = tomllib.loads(block)["traits"].items()
        if models:
            text = text.replace(settings["model"], models[trait]).replace("factors = 2", "search = false")
        add_settings(programme, text, under=header)
    programme.run()

    for query in shown("sql")[bool(models) :]:
        assert not programme.sql(query).empty, query
    measured = set(plots["line"][plots["year"] == 2021]) - set(plots["line"][plots["year"] == 2020])
    predictions = programme.sql("SELECT * FROM predictions WHERE trait = 'yield'").query("line in @measured")
    reliability = predictions.groupby("cycle")["reliability"].mean()
    assert len(measured) > 20 and reliability["2021"] > reliability["2020"] + 0.05
    means = programme.sql(
        "SELECT avg(each.predicted) AS mean, any_value(predictions.predicted) AS overall, count(*) AS environments "
        "FROM environment_predictions AS each JOIN predictions USING (cycle, trait, line) "
        "WHERE cycle = '2021' GROUP BY line"
    )
    assert (means["environments"] == 2).all() and np.allclose(means["mean"], means["overall"])
