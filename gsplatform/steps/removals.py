"""Records that were published and are no longer in the inputs."""

from gsplatform.errors import count_of, some_of
from gsplatform.inputs.text import place
from gsplatform.steps.intake import Intake
from gsplatform.steps.samples import SAME_SAMPLE, pair_up, typed_markers

TRIAL = ["cycle", "trial_name", "trait"]
# A record is still there if just one thing about it was corrected: its value, its name, its place or its trial.
SAME_RECORD = [
    [*TRIAL, "location", "name", "value"],
    [*TRIAL, "location", "plot_key"],
    [*TRIAL, "location", "line"],
    ["trait", "name", "value"],
    [*TRIAL, "value"],
    ["cycle", "trial_name", "name", "value"],
]


def removals(before: Intake, now: Intake) -> list[str]:
    """Describe what is gone, file by file."""
    if before.version.id == now.version.id:
        return []
    # Taking a trait out of the settings says plainly enough that it is not wanted.
    measured = [name for name, trait in now.settings.traits.items() if trait.formula is None]
    old, new = (
        each.records[each.records["record"].notna() & each.records["trait"].isin(measured)] for each in (before, now)
    )
    gone = old.drop(pair_up(old, new, SAME_RECORD).index).sort_values("source_row")
    lines = [
        f"{place(file, sheet)}: {count_of(len(rows), 'value')} of {some_of(sorted(set(rows['trait'])))}, "
        f"once in rows {some_of(rows['source_row'].unique())}"
        for (file, sheet), rows in gone.groupby(["source_file", "source_sheet"], dropna=False)
    ]
    lost = before.samples.drop(pair_up(before.samples, now.samples, SAME_SAMPLE).index)
    lines += [
        f"{file}: {count_of(len(rows), 'sample')} ({some_of(rows['name'])})"
        for file, rows in lost.groupby("source_file")
    ]
    if set(before.samples["batch"]) - set(now.samples["batch"]) and (
        markers := sorted(typed_markers(now.store, before.samples) - typed_markers(now.store, now.samples))
    ):
        lines.append(f"{count_of(len(markers), 'marker')} ({some_of(markers)})")
    return lines
