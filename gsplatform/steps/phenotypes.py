"""One cycle's plots of one trait, screened for values that cannot be right."""

import sys
from dataclasses import asdict

import numpy as np
import pandas as pd

from gsplatform.inputs.phenotypes import VALUE_COLUMNS
from gsplatform.steps.checking import run_suite
from gsplatform.steps.work import Recipe, Step, Work
from gsplatform.store.files import identify
from gsplatform.store.versions import Output
from gsplatform.trials.screening import gross_values


def _recipe(work: Work, trait: str) -> Recipe:
    intake, genotypes = work.intake, work.find("genotypes")
    records = intake.records
    plots = records[(records["cycle"] == work.cycle) & (records["trait"] == trait) & records["record"].notna()]
    plots = plots[["record", *VALUE_COLUMNS]].reset_index(drop=True)
    typed = plots["line"].isin(genotypes.table("lines")["line"] if genotypes else plots["line"])
    limits, names_match = (
        intake.settings.traits[trait].model_dump(include={"min", "max"}),
        intake.version.facts["names_match"],
    )
    lowest = -sys.float_info.max if limits["min"] is None else limits["min"]
    highest = sys.float_info.max if limits["max"] is None else limits["max"]

    scale = intake.settings.traits[trait].analysis_scale

    def compute() -> Output:
        used = plots["exclusion"].isna()
        implausible = _implausible(plots[used], lowest, highest).mask(plots["is_kept"]).reindex(plots.index)
        frame = pd.DataFrame(
            {
                "plot_key": (plots["trial"] + "\x1f" + plots["plot_key"]).where(used),
                # One value alone is set aside, however few the others are.
                "value": plots["value"].where(used & ~plots["is_kept"] & (implausible.notna().sum() > 1)),
                "implausible": implausible,
                "on_scale": np.isfinite(scale.forward(plots["value"])) | ~used | implausible.notna(),
                "names_match": int(names_match),
                "genotyped": typed.astype(float).mask(plots["line"].duplicated()),
            }
        )
        checks = run_suite("phenotypes", frame, lowest=lowest, highest=highest)
        reasons = ("excluded in the settings: " + plots["exclusion"]).fillna(implausible)
        return Output({"plots": plots.drop(columns="exclusion").assign(excluded_reason=reasons)}, checks=checks)

    values = [intake.cycles[work.cycle]["traits"][trait], identify(typed.tolist()), names_match]
    return Recipe(compute, limits | {"scale": asdict(scale)}, values)


def _implausible(plots: pd.DataFrame, lowest: float, highest: float) -> pd.Series:
    reasons = pd.Series(None, index=plots.index, dtype="str")
    reasons[plots["value"] < lowest] = f"out of range: below {lowest:g}"
    reasons[plots["value"] > highest] = f"out of range: above {highest:g}"
    for _, trial in plots[reasons.isna()].groupby("trial"):
        values = trial["value"].to_numpy()
        if (gross := gross_values(values, trial["line"])).any():
            others = f"{np.min(values[~gross]):,.6g} to {np.max(values[~gross]):,.6g}"
            reasons.loc[trial.index[gross]] = f"gross value: the trial's other plots run from {others}"
    return reasons


STEP = Step("phenotypes", "1", "traits measured", _recipe)
