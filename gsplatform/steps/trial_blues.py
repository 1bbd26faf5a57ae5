"""BLUEs within each of a cycle's trials."""

from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from gsplatform.findings import Finding, findings_frame
from gsplatform.inputs.settings import Trials
from gsplatform.steps.checking import nan_as_infinite, run_suite
from gsplatform.steps.work import Recipe, Step, Work
from gsplatform.store.versions import Output, Version
from gsplatform.trials.scales import Scale
from gsplatform.trials.screening import likely_unit_slips
from gsplatform.trials.single import TrialAnalysis, TrialOptions, UnusableTrialError, analyse_trial, shows_own_error

WEAK_HERITABILITY = 0.1


def _recipe(work: Work, trait: str) -> Recipe:
    phenotypes, settings = work.get("phenotypes", trait), work.intake.settings.trials
    earlier = list(work.before("trial_blues", trait).values())
    scale = work.intake.settings.traits[trait].analysis_scale
    return Recipe(
        lambda: _compute(phenotypes.table("plots"), earlier, settings, scale),
        settings.model_dump() | {"scale": asdict(scale)},
        inputs=[phenotypes, *earlier],
    )


def _compute(plots: pd.DataFrame, earlier: list[Version], settings: Trials, scale: Scale) -> Output:
    locations = plots.groupby("trial")["location"].first().replace("", None)
    first_reasons = plots.groupby("trial")["excluded_reason"].first()
    plots = plots[plots["excluded_reason"].isna()].set_index("record")
    shares = [share for version in earlier for share in version.facts["genetic_shares"]]
    analyses, excluded = analyse_plots(plots, settings, scale, shares)
    excluded |= first_reasons.drop(plots["trial"].unique()).to_dict()
    for trial, analysis in analyses.items():
        if not analysis.borrowed and analysis.heritability < settings.min_heritability:
            excluded[trial] = f"its heritability is below {settings.min_heritability:g}"
    used = {trial: analysis for trial, analysis in analyses.items() if trial not in excluded}

    details = _plot_details(plots, analyses, excluded)
    trials = _trial_table(plots[details["excluded_reason"].isna()], locations, analyses, excluded)
    tables = {"trials": trials, "plots": details.reset_index(), "findings": findings_frame(_findings(trials, earlier))}
    facts = {"trials": list(used), "genetic_shares": _genetic_shares(used), "scale": asdict(scale)}
    if not used:
        return Output(tables, facts=facts)
    blues = pd.concat(
        [each.records().assign(trial=trial) for trial, each in used.items()],
        ignore_index=True,
    )
    tables["trial_blues"] = blues.rename(columns={"plots": "n_plots"}).assign(
        blue=scale.back(blues["value"]), se=blues["se"] * scale.slope(blues["value"])
    )
    components = [(trial, *component) for trial, each in analyses.items() for component in each.variances.items()]
    tables["variance_components"] = pd.DataFrame(components, columns=["trial", "component", "variance"])
    checks = run_suite("trial_blues", nan_as_infinite(tables["trial_blues"].set_index("line")))
    return Output(tables, {trial: each.loadings for trial, each in used.items()}, facts=facts, checks=checks)


def analyse_plots(
    plots: pd.DataFrame, settings: Trials, scale: Scale, shares: list[float]
) -> tuple[dict[str, TrialAnalysis], dict[str, str]]:
    """Analyse the replicated trials, and then the others with the share of error that those showed."""
    values = scale.forward(plots["value"].to_numpy())
    plots = plots.assign(value=values, se=plots["se"] / scale.slope(values))
    options = TrialOptions(settings.spatial, settings.outlier_limit, settings.adjustment)
    analyses: dict[str, TrialAnalysis] = {}
    excluded = {}
    replicated = {trial: shows_own_error(rows) for trial, rows in plots.groupby("trial")}
    for trial, rows in sorted(plots.groupby("trial"), key=lambda pair: not replicated[pair[0]]):
        if known := shares + _genetic_shares(analyses):
            options = replace(options, borrowed_heritability=float(np.clip(np.median(known), 0.05, 0.95)))
        try:
            analyses[trial] = analyse_trial(rows, options)
        except UnusableTrialError as error:
            excluded[trial] = str(error)
        except np.linalg.LinAlgError as error:
            excluded[trial] = f"its analysis failed ({error})"
    return dict(sorted(analyses.items())), excluded


def _genetic_shares(analyses: dict[str, TrialAnalysis]) -> list[float]:
    own = [each.variances for each in analyses.values() if not each.borrowed]
    return [each["line"] / (each["line"] + each["error"]) for each in own if each["line"] + each["error"]]


def _plot_details(plots: pd.DataFrame, analyses: dict[str, TrialAnalysis], excluded: dict[str, str]) -> pd.DataFrame:
    empty = pd.DataFrame({"trend": [], "residual": [], "outlier": []})
    details = pd.concat([each.plots for each in analyses.values()] or [empty]).reindex(plots.index)
    outliers = details["residual"][details["outlier"].eq(True)]
    reasons = "trial set aside: " + plots["trial"].map(excluded).astype("str")
    reasons = reasons.fillna(outliers.map("outlier: studentised residual {:.1f}".format).astype("str"))
    return details[["trend", "residual"]].assign(excluded_reason=reasons)


def _trial_table(
    plots: pd.DataFrame, locations: pd.Series, analyses: dict[str, TrialAnalysis], excluded: dict[str, str]
) -> pd.DataFrame:
    sizes = plots.groupby("trial").agg(n_plots=("value", "size"), n_lines=("line", "nunique"), mean=("value", "mean"))
    sizes["spread"] = plots.groupby("trial")["value"].std()
    fits = pd.DataFrame(
        [(each.heritability, each.borrowed, each.model, each.converged) for each in analyses.values()],
        index=pd.Index(list(analyses), dtype="str"),
        columns=["heritability", "heritability_borrowed", "terms", "converged"],
    )
    trials = locations.to_frame().join([sizes, fits]).fillna({"n_plots": 0, "n_lines": 0}).rename_axis("trial")
    types = {
        "n_plots": "int64",
        "n_lines": "int64",
        "heritability": "float64",
        "heritability_borrowed": "boolean",
        "converged": "boolean",
    }
    return trials.assign(excluded_reason=pd.Series(excluded, dtype="str")).astype(types).reset_index()


def _findings(trials: pd.DataFrame, earlier: list[Version]) -> list[Finding]:
    findings = []
    before = pd.concat([version.table("trials") for version in earlier] or [trials.iloc[:0]])
    slips = likely_unit_slips(trials[["mean", "spread"]], before[["mean", "spread"]])
    for trial, ratio in zip(trials.itertuples(), slips, strict=True):
        if isinstance(trial.excluded_reason, str):
            findings.append(Finding("trial", trial.trial, "excluded", "trial set aside", trial.excluded_reason))
            continue
        if not np.isnan(ratio):
            reason = f"its mean is {ratio:.3g} times the others'. If its unit differs, give its header a factor"
            findings.append(Finding("trial", trial.trial, "warning", "likely slip of unit", reason, ratio))
        if trial.heritability < WEAK_HERITABILITY and not trial.heritability_borrowed:
            reason = f"its heritability is {trial.heritability:.2f}, so it carries little weight"
            findings.append(Finding("trial", trial.trial, "warning", "no genetic signal", reason, trial.heritability))
        if not trial.converged:
            findings.append(
                Finding("trial", trial.trial, "warning", "not converged", "its variances are the last ones reached")
            )
    return findings


STEP = Step("trial_blues", "1", "traits measured", _recipe)
