"""Published analyses of real field trials."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from gsplatform.mixed.equations import MixedModel, indicators
from gsplatform.mixed.reml import fit_reml
from gsplatform.trials.across import analyse_across
from gsplatform.trials.design import levels_of
from gsplatform.trials.scales import Scale
from gsplatform.trials.single import TrialOptions, analyse_trial
from support import as_plots, observe


def design(shared, name, trait="yield"):
    plots = pd.read_csv(shared / f"data/designs-agridat/{name}.txt", sep="\t", dtype={"gen": str})
    return plots.rename(columns={"gen": "line", trait: "value"}).dropna(subset="value")


def beside_peer(shared, name, trait, reference):
    analysis = analyse_trial(as_plots(design(shared, name, trait)), TrialOptions())
    peer = pd.read_csv(shared / f"reference/{reference}.csv")
    both = analysis.lines.merge(peer, on="line", suffixes=("", "_peer"))
    assert len(both) == len(peer)
    return analysis, both


@pytest.mark.parametrize(("name", "trait"), [("john.alpha", "yield"), ("kling.augmented", "tsw")])
def test_blues_match_lme4(shared, name, trait):
    analysis, both = beside_peer(shared, name, trait, name.replace(".", "-") + "-blues")
    assert both[["value", "se"]].to_numpy() == pytest.approx(both[["blue", "se_peer"]].to_numpy(), abs=1e-3)
    assert name != "john.alpha" or analysis.heritability == pytest.approx(0.809, abs=5e-4)


@pytest.mark.parametrize(
    ("name", "least", "heritability"), [("gilmour.serpentine", 0.98, 0.76), ("stroup.nin", 0.95, 0.41)]
)
def test_field_trend_matches_spats(shared, name, least, heritability):
    analysis, both = beside_peer(shared, name, "yield", name.replace(".", "-") + "-spats-blues")
    assert both["value"].corr(both["blue"]) >= least
    assert analysis.heritability == pytest.approx(heritability, abs=0.01)


def by_site(plots, site, levels):
    """One variance for each site, of a factor nested in sites."""
    return {name: np.where(plots[site] == name, levels, -1) for name in plots[site].unique()}


def test_damesa_under_the_published_one_stage_model(shared):
    plots = design(shared, "damesa.maize")
    crossed = {"site": indicators(levels_of(plots, "site"))}
    for term in (["site", "rep"], ["site", "rep", "block"]):
        crossed |= {
            f"{term[-1]} {site}": indicators(levels)
            for site, levels in by_site(plots, "site", levels_of(plots, *term)).items()
        }
    nested = {"line by site": levels_of(plots, "line", "site"), **by_site(plots, "site", np.arange(len(plots)))}
    none = np.zeros((len(plots), 0))
    fit = fit_reml(
        MixedModel(plots["value"].to_numpy(), levels_of(plots, "line"), np.ones(22, bool), nested, none, crossed)
    )
    published = {"site": 10.45, "line by site": 0.1054, "S1": 1.346, "S2": 0.1936, "S3": 1.153, "S4": 0.1112}
    assert {name: fit.variances[name] for name in published} == pytest.approx(published, rel=0.1)


BARRERO = {"line": 0.505, "line by cycle": 0.05157, "line by location": 0.02283, "line by trial": 0.2068}


@pytest.mark.slow
def test_barrero_under_the_published_one_stage_model(shared):
    plots = design(shared, "barrero.maize")
    terms = zip(BARRERO, [[], ["year"], ["loc"], ["env"]], strict=True)
    nested = {name: levels_of(plots, "line", *columns) for name, columns in terms}
    nested |= by_site(plots, "env", np.arange(len(plots)))
    fixed, crossed = (
        sparse.csr_array(indicators(levels_of(plots, "env"))),
        {"rep": indicators(levels_of(plots, "env", "rep"))},
    )
    fit = fit_reml(MixedModel(plots["value"].to_numpy(), nested["line"], np.zeros(847, bool), nested, fixed, crossed))
    published = BARRERO | {"rep": 0.111}
    assert {name: fit.variances[name] for name in published} == pytest.approx(published, rel=0.1)


@pytest.mark.slow
def test_barrero_in_two_stages(shared):
    plots = design(shared, "barrero.maize").rename(columns={"env": "trial", "loc": "location"})
    variances = analyse_across(observe(plots.assign(cycle=plots["year"].astype(str)))).variances
    assert {name: variances[name] for name in BARRERO} == pytest.approx(BARRERO, rel=0.15)


def head_blight(shared, trait):
    """Return the values on the authors' scale, and a function that correlates BLUEs on it with theirs."""
    folder = shared / "data/wheat-fhb-nurseries"
    plots = pd.read_csv(folder / "dat_FHB_URSN_URNFHB.tsv", sep="\t")
    theirs = pd.read_csv(folder / "URN_URSN_FHB_geno_blues_lme4-values.tsv", sep="\t", index_col="GID")[trait]
    scale, power = Scale({"DON": "log", "HD": "plain", "INC": "plain"}.get(trait, "sqrt")), 2 if trait == "INC" else 1
    plots = plots.assign(line=plots["GID"], value=scale.forward(plots[trait] ** power), location=plots["LOC"])
    plots = plots.assign(cycle=plots["YEAR"].astype(str), trial=plots["ENV"])[np.isfinite(plots["value"])]
    return plots, lambda blues: (scale.back(blues) ** (1 / power)).corr(theirs)


@pytest.mark.parametrize("trait", ["DIS", "SEV", "VSK", "DON", "HD", "INC"])
def test_head_blight_nurseries_under_the_published_model(shared, trait):
    plots, agreement = head_blight(shared, trait)
    lines, fixed = (
        levels_of(plots, "line"),
        sparse.hstack([indicators(levels_of(plots, each)) for each in ("NURSERY", "YEAR")]),
    )
    crossed = {"site": indicators(levels_of(plots, "LOC")), "site in year": indicators(levels_of(plots, "YEAR", "LOC"))}
    nested = {"error": np.arange(len(plots))}
    model = MixedModel(plots["value"].to_numpy(), lines, np.ones(lines.max() + 1, bool), nested, fixed.tocsr(), crossed)
    solution = fit_reml(model).solution
    means, _, rows = solution.group_means()
    blues = pd.Series(means - rows @ solution.effects, sorted(set(plots["line"])))
    assert agreement(blues - blues.mean() + plots["value"].mean()) >= 0.98


@pytest.mark.slow
@pytest.mark.parametrize("trait", ["DIS", "SEV", "VSK", "DON"])
def test_head_blight_nurseries_in_two_stages(shared, trait):
    plots, agreement = head_blight(shared, trait)
    assert agreement(analyse_across(observe(plots)).lines.set_index("line")["blue"]) >= 0.98
