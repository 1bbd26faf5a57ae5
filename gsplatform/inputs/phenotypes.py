"""All of a programme's trial files as one table of records, in an order that their layout cannot change."""

from collections.abc import Callable, Collection, Iterable

import numpy as np
import pandas as pd

from gsplatform.errors import InputError, some_of
from gsplatform.findings import Finding
from gsplatform.inputs.formulas import Formula
from gsplatform.inputs.plot_identity import TRIAL, count_once, identify_plots
from gsplatform.inputs.records import read_records
from gsplatform.inputs.settings import SETTINGS_FILE, PlotRule, Settings
from gsplatform.inputs.text import Source
from gsplatform.inputs.trial_tables import read_trial_tables

PLOT = [*TRIAL, "plot_key"]
VALUE_COLUMNS = [
    "trial", "location", "line", "plot_key", "plot", "rep", "block", "row", "col", "is_check", "value", "se",
    "covariates", "exclusion", "is_kept",
]  # fmt: skip
"""What results depend on. File names and rows are not among them."""


def read_phenotypes(
    sources: Iterable[Source], settings: Settings, line_of: Callable[[pd.Series], pd.Series], checks: Collection[str]
) -> tuple[pd.DataFrame, list[Finding]]:
    """Return every record read. Those that count have a `record` number within their cycle and trait."""
    tables, findings = read_trial_tables(sources, settings)
    records, unread = read_records(tables, settings)
    records["line"] = line_of(records["name"])
    records["is_check"] |= records["line"].isin(checks)
    records, doubts = identify_plots(records)
    records = count_once(records, settings)
    records["exclusion"] = _reasons(records, settings.exclude, "exclude")
    for name, trait in settings.traits.items():
        if trait.formula is not None:
            derived = _derive(name, Formula(trait.formula), records, settings)
            records = pd.concat([records, derived], ignore_index=True)
    records["exclusion"] = _reasons(records, settings.exclude, "exclude", strict=True).fillna(records["exclusion"])
    records["kept_reason"] = _reasons(records, settings.keep, "keep", strict=True)
    records["is_kept"] = records["kept_reason"].notna()
    records["covariates"] = _covariates(records, settings)
    records = records.sort_values(["cycle", "trait", "trial", "line", "plot_key", "value"], ignore_index=True)
    counted = records[records["passed_over"].isna()]
    records["record"] = counted.groupby(["cycle", "trait"]).cumcount().astype("Int64")
    return records.drop(columns="table"), findings + unread + doubts


def _by_plot(records: pd.DataFrame, trait: str, needed_by: str, settings: Settings) -> pd.DataFrame:
    if trait not in settings.traits:
        raise InputError(
            f"{SETTINGS_FILE}: traits.{needed_by} uses {trait}, which is not among the traits: "
            f"{some_of(settings.traits, 20)}."
        )
    usable = records["passed_over"].isna() & records["exclusion"].isna()
    return records[usable & (records["trait"] == trait)].drop_duplicates(PLOT).set_index(PLOT)


def _derive(name: str, formula: Formula, records: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Return a record for each plot that has all the formula's traits, credited to the row of the first."""
    order = list(settings.traits)
    later = [
        other for other in formula.traits if other in order[order.index(name) :] and settings.traits[other].formula
    ]
    if later or not formula.traits:
        raise InputError(f"{SETTINGS_FILE}: the formula of {name} must use measured traits, or derived ones above it.")
    operands = {trait: _by_plot(records, trait, name, settings) for trait in formula.traits}
    values = pd.concat({trait: rows["value"] for trait, rows in operands.items()}, axis=1, join="inner")
    results = formula.evaluate({trait: values[trait].to_numpy() for trait in operands})
    derived = operands[formula.traits[0]].loc[values.index].reset_index()
    defined = np.isfinite(results)
    derived["passed_over"] = derived["passed_over"].where(defined, "its formula has no value here")
    return derived.assign(trait=name, value=np.where(defined, results, np.nan), se=np.nan)


def _covariates(records: pd.DataFrame, settings: Settings) -> pd.Series:
    covariates = pd.Series([[]] * len(records), index=records.index, dtype=object)
    for name, trait in settings.traits.items():
        if trait.covariates:
            own = records[records["trait"] == name]
            plots = pd.MultiIndex.from_frame(own[PLOT])
            columns = [_by_plot(records, other, name, settings)["value"].reindex(plots) for other in trait.covariates]
            covariates.update(pd.Series(np.column_stack(columns).tolist(), index=own.index))
    return covariates


def _reasons(records: pd.DataFrame, rules: list[PlotRule], section: str, *, strict: bool = False) -> pd.Series:
    """Return the reason of the rule that each record falls under. If `strict`, a rule must match something."""
    reasons = pd.Series(None, index=records.index, dtype="str")
    for rule in rules:
        wanted = rule.model_dump(exclude_none=True, exclude={"reason"})
        matches = (records["trial"] == rule.trial) | (records["trial_name"] == rule.trial)
        for column in wanted.keys() - {"trial"}:
            matches &= records[column].eq(wanted[column]).fillna(False).astype(bool)
        if strict and not matches.any():
            described = ", ".join(f"{key} = {value}" for key, value in wanted.items())
            raise InputError(
                f"{SETTINGS_FILE}: no plot matches the [[{section}]] with {described}. Correct or remove it."
            )
        reasons[matches] = rule.reason
    return reasons
