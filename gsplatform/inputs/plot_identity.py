"""Which records are of one trial, and which of one plot. Equal values alone never decide it."""

import numpy as np
import pandas as pd

from gsplatform.errors import InputError
from gsplatform.findings import Finding
from gsplatform.inputs.settings import Settings

PLACES = (["plot"], ["row", "col"], ["plot", "rep", "block"], ["row", "col", "rep", "block"])
LAYOUT = ["plot", "block", "row", "col"]
MOST_CLASHES = 0.05
TRIAL = ["cycle", "trial"]
ORIGIN = ["source_file", "source_sheet", "source_row"]


def joined(frame: pd.DataFrame, columns: list[str]) -> pd.Series:
    """Join some columns into one text key."""
    first, *rest = (frame[column].astype("str").fillna("") for column in columns)
    return first.str.cat(rest, sep="\x1f") if rest else first


def identify_plots(records: pd.DataFrame) -> tuple[pd.DataFrame, list[Finding]]:
    """Add `trial`, unique in its cycle, and `plot_key`, unique in its trial."""
    sites = records["location"].mask(records["location"] == "").groupby([records["cycle"], records["trial_name"]])
    apart = (sites.transform("nunique") > 1) & (records["location"] != "")
    records = records.assign(
        trial=records["trial_name"].mask(apart, records["trial_name"] + " @ " + records["location"]),
        table=joined(records, ORIGIN[:2]),
    )
    records["field"] = records.groupby(TRIAL).ngroup()
    several = records.groupby("field")["table"].transform("nunique") > 1
    parts, findings = [records[~several]], []
    for (cycle, trial), plots in records[several].groupby(TRIAL):
        layouts = _layouts(plots)
        fields = _fields(layouts)
        if len(fields) < len(layouts):
            used = fields[0]["table"].iloc[0].replace("\x1f", " ").strip()
            reason = f"in {cycle}, tables give the same plots different places. They count once, as placed in {used}"
            findings.append(Finding("trial", trial, "warning", "one field, two layouts", reason))
        if len(fields) > 1:
            fields = _named_apart(trial, fields)
            reason = f"in {cycle}, files give this name to different layouts, so it is {len(fields)} trials"
            findings.append(Finding("trial", trial, "warning", "one name, two fields", reason))
        parts += [field.assign(field=-len(parts) - at) for at, field in enumerate(fields)]
    # From here on all fields go together, since pandas takes milliseconds for each step however few the plots.
    records = pd.concat(parts).sort_index()
    locations = records.groupby("field")["location"].transform("max")
    return records.assign(plot_key=_plot_keys(records), location=locations).drop(columns="field"), findings


def _is_placed(plots: pd.DataFrame, columns: list[str]) -> pd.Series:
    return plots[columns[: 1 + (columns[0] == "row")]].notna().all(axis=1)


def _places(plots: pd.DataFrame) -> pd.Series:
    """Return which of PLACES has the fewest columns that tell each field's plots apart, or -1."""
    plots = plots.drop_duplicates(["field", "line", "plot", "rep", "block", "row", "col"])
    sizes = plots.groupby("field").size()
    clashes = pd.DataFrame(np.inf, sizes.index, range(len(PLACES)))
    for at, columns in enumerate(PLACES):
        enough = _is_placed(plots, columns).groupby(plots["field"]).sum() >= 0.9 * sizes
        placed = plots[_is_placed(plots, columns) & plots["field"].map(enough & (clashes.min(axis=1) > 0))]
        if len(placed):
            entries = placed.groupby(["field", joined(placed, columns).rename("place")])[["line", "rep", "block"]]
            shares = (entries.nunique() > 1).any(axis=1).groupby("field").mean()
            clashes.loc[shares.index, at] = shares
    return clashes.idxmin(axis=1).where(clashes.min(axis=1) <= MOST_CLASHES, -1)


def _layouts(plots: pd.DataFrame) -> list[pd.DataFrame]:
    """Split a trial's records where tables put different lines in the same places. The best attested come first."""
    fields: list[pd.DataFrame] = []
    for _, table in plots.groupby("table"):
        at = next((at for at, field in enumerate(fields) if not _contradict(field, table)), None)
        if at is None:
            fields.append(table)
        else:
            fields[at] = pd.concat([fields[at], table])
    return sorted(fields, key=lambda field: -field["table"].nunique())


def _fields(layouts: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """Join layouts in which the same lines, in the same replicates, have the same values: one field, renumbered."""
    fields = layouts[:1]
    for layout in layouts[1:]:
        for at, field in enumerate(fields):
            there = _by_entry(field)
            both = _by_entry(layout).join(there[~there.index.duplicated()], rsuffix="_there")
            if _mostly_equal(both["value"], both["value_there"]):
                moved = {name: both.set_index("at")[f"{name}_there"] for name in LAYOUT}
                fields[at] = pd.concat([field, layout.assign(**moved)])
                break
        else:
            fields.append(layout)
    return fields


def _by_entry(plots: pd.DataFrame) -> pd.DataFrame:
    plots = plots.sort_values("value").assign(
        at=lambda rows: rows.index, entry=lambda rows: joined(rows, ["line", "rep", "trait"])
    )
    keyed = plots.set_index(["entry", plots.groupby(["table", "entry"]).cumcount().rename("copy")])
    return keyed[[*LAYOUT, "value", "at"]]


def _mostly_equal(first: pd.Series, second: pd.Series) -> bool:
    """Tell whether values agree far more often than scores on a short scale would by chance."""
    first, second = first[second.notna()], second.dropna()
    chance = float(first.value_counts(normalize=True).pow(2).sum())
    return len(first) > 0 and bool((first == second).mean() > 0.8 + 0.2 * chance)


def _contradict(first: pd.DataFrame, second: pd.DataFrame) -> bool:
    for columns in PLACES[:2]:
        keys = [
            *columns,
            *(name for name in ("rep", "block") if first[name].notna().all() and second[name].notna().all()),
        ]
        left, right = (part.dropna(subset=columns).drop_duplicates(keys) for part in (first, second))
        both = left.merge(right, on=keys)
        if len(both) and (both["line_x"] != both["line_y"]).mean() > 0.5:
            # The same values in the same places under other names are one field, with its names out of order.
            values = first.dropna(subset=columns).merge(second, on=[*keys, "trait"])
            return not _mostly_equal(values["value_x"], values["value_y"])
    return False


def _named_apart(trial: str, fields: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """Tell fields apart by their traits if they share none, since files get renamed; otherwise by file."""
    traits = [sorted(set(field["trait"])) for field in fields]
    tags = [names[0] for names in traits]
    if len({name for names in traits for name in names}) < sum(map(len, traits)):
        tags = [field["table"].min().removeprefix("inputs/trials/").replace("\x1f", " ").strip() for field in fields]
    return [field.assign(trial=f"{trial} ({tag})") for field, tag in zip(fields, tags, strict=True)]


def _plot_keys(plots: pd.DataFrame) -> pd.Series:
    """Key plots by their place. Those with none go by line and replicate, numbered within their table."""
    field, table, entry = plots["field"], plots["table"], joined(plots, ["line"])
    for name in ("rep", "block"):
        in_every_table = plots[name].notna().groupby([field, table]).transform("any").groupby(field).transform("all")
        entry = entry.mask(in_every_table, entry + "\x1f" + joined(plots, [name]))
    wide = (
        plots.groupby(["field", *ORIGIN], dropna=False)["trait"].transform("size").gt(1).groupby(field).transform("any")
    )
    # Rows are numbered by their values, so that their order in the file does not matter.
    number = plots["value"].groupby([field, table, entry, plots["trait"]]).rank(method="first")
    if wide.any():
        row = plots[wide].groupby(["field", "table", "source_row"]).ngroup()
        values = plots[wide].assign(at=row).pivot(index="at", columns="trait", values="value")
        rank = pd.Series(np.argsort(values.sort_values(list(values.columns)).index)[row], row.index)
        number[wide] = rank.groupby([field[wide], table[wide], entry[wide]]).rank(method="dense")
    keys, places = entry + "\x1f#" + number.astype(int).astype("str"), field.map(_places(plots))
    for at, columns in enumerate(PLACES):
        if (placed := (places == at) & _is_placed(plots, columns)).any():
            keys = keys.mask(placed, joined(plots[placed], columns))
    return keys


def count_once(records: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Give a `passed_over` reason to second copies, and to repeated measures once a record combines them.

    Two different values for one plot both stay, and fail the check on keys.
    """
    records = records.sort_values(ORIGIN, kind="stable", ignore_index=True)
    rules = records["trait"].map({name: trait.repeated for name, trait in settings.traits.items()})
    plot = [*TRIAL, "trait", "plot_key"]
    same = [*plot, "line", "value"]
    visit = records.groupby([*same, "time", "table"], dropna=False).cumcount().where(rules.notna(), 0)
    measures = records.assign(visit=visit, time=records["time"].where(rules.notna()))
    copies = measures.duplicated([*same, "time", "visit"])
    reasons = pd.Series(None, index=records.index, dtype="str").mask(records["line"] == "", "it has no line name")
    records = records.assign(passed_over=reasons.mask(copies, "second copy of a plot that was read already"))

    counted = records[records["passed_over"].isna() & rules.notna()]
    repeats = counted[counted.duplicated([*plot, "line"], keep=False)]
    combined = []
    for rule, rows in repeats.groupby(rules):
        if rule in ("first", "last"):
            rows = _in_time_order(rows, rule)
        by_plot = rows.groupby([*plot, "line"])
        combined.append(rows.assign(value=by_plot["value"].transform(rule), se=float("nan"))[by_plot.cumcount() == 0])
        records.loc[rows.index, "passed_over"] = f"repeated measure; the plot counts by their {rule}"
    return pd.concat([records, *combined], ignore_index=True)


def _in_time_order(rows: pd.DataFrame, rule: str) -> pd.DataFrame:
    times = pd.to_datetime(rows["time"], format="ISO8601", utc=True, errors="coerce")
    if times.isna().any():
        file, row, trait = rows.loc[times.isna().idxmax(), ["source_file", "source_row", "trait"]]
        raise InputError(
            f'{file}, row {row}: {trait} has repeated = "{rule}", which needs a timestamp such as 2024-06-30 '
            "on each measure. Add one, or choose another rule."
        )
    return rows.assign(time=times).sort_values(["time", "value"]).assign(time=rows["time"])
