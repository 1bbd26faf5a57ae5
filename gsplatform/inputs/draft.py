"""Draft a programme's settings from its first files."""

import json
from collections.abc import Iterable
from datetime import date

from gsplatform.errors import InputError, some_of
from gsplatform.inputs.cycles import CENTURY_TURNS_AT, SHORT_YEAR, cycle_in
from gsplatform.inputs.headers import trait_key, trait_name, unit_in
from gsplatform.inputs.section import Section
from gsplatform.inputs.settings import Markers, Samples, Settings, Trait, Trials
from gsplatform.inputs.trial_tables import FORMATS, TrialTable

EARLIEST_SHORT_YEAR = 10
"""Below this, two digits in a name are more likely a serial number."""


def propose(tables: list[TrialTable], settings: Settings) -> Settings:
    """Add the traits that the tables seem to hold and, where it is needed, how to find the cycle."""
    headers: dict[str, dict[str, str]] = {}
    for table in tables:
        found = {trait_key(header): header for header in table.likely_traits()}
        for key, header in found.items():
            name, copy = trait_name(header), 1
            # Two columns of one table are two traits, however alike their headers.
            while key not in headers.get(name, {}) and found.keys() & headers.get(name, {}).keys():
                name, copy = f"{trait_name(header)}_{copy + 1}", copy + 1
            if not (key.endswith("se") and key[:-2] in found):
                headers.setdefault(name, {}).setdefault(key, header)
    if not headers:
        raise InputError(
            f"{some_of(table.table.place() for table in tables)}: no column holds the numbers of a trait. "
            f"Trial files can be: {FORMATS}."
        )
    traits = {name: Trait(columns=list(found.values())) for name, found in headers.items()}
    return settings.model_copy(
        update={"traits": traits, "cycle_pattern": SHORT_YEAR if _has_short_years(tables) else None}
    )


def _has_short_years(tables: list[TrialTable]) -> bool:
    """Tell whether every trial with no other sign of its cycle has a two-digit year in its name, like Hancock15."""
    names = {
        (trial, environment)
        for table in tables
        if "cycle" not in table.roles
        for trial, environment in zip(table.column("trial"), table.column("environment"), strict=True)
        if not cycle_in([trial, environment, table.table.sheet.file], None)
    }
    years = [cycle_in(pair, SHORT_YEAR) for pair in names]
    recent = range(2000 + EARLIEST_SHORT_YEAR, date.today().year + 1)
    if not years or not all(
        year and (int(year) in recent or 1900 + CENTURY_TURNS_AT <= int(year) < 2000) for year in years
    ):
        return False
    return any(int(year) in recent for year in years)


def describe_columns(tables: list[TrialTable], settings: Settings) -> list[str]:
    """Say what each column was taken for, once for each layout of table."""
    traits = {trait_key(header): name for name, trait in settings.traits.items() for header in trait.columns}
    layouts: dict[str, list[str]] = {}
    for found in tables:
        headers = found.table.headers
        lines = [f"{role}: {headers[at] or 'the first column'}" for role, at in found.roles.items()]
        measured = [header for header, _ in found.measurements()]
        lines += [f"trait {traits[trait_key(header)]}: {header}" for header in measured if trait_key(header) in traits]
        if unused := [header for header in measured if header and trait_key(header) not in traits]:
            lines.append(f"not used: {some_of(unused, 12)}")
        layouts.setdefault("\n  ".join(lines), []).append(found.table.place())
    return [f"{some_of(places, 2)}\n  {layout}" for layout, places in layouts.items()]


def _toml(value: object) -> str:
    """TOML's strings, numbers and lists can be written as JSON's."""
    return json.dumps(value, ensure_ascii=False)


def _unit_line(headers: list[str]) -> str:
    """State the unit, for the report's axes, only if all of a trait's headers give the same one."""
    unit, *others = {unit_in(header) for header in headers}
    return f"unit = {_toml(unit)}" if unit and not others else '# unit = ""'


def _defaults(name: str, section: Section, comment: str) -> Iterable[str]:
    yield from ["", f"[{name}]", f"# {comment}"]
    yield from (f"# {key} = {_toml(value)}" for key, value in section.model_dump().items())


def render(settings: Settings, tables: list[TrialTable]) -> str:
    """Write the settings, with the defaults as comments."""
    pattern = settings.cycle_pattern
    columns = {role: list(headers) for role, headers in settings.columns.items()}
    recognised: dict[str, dict[str, None]] = {}
    for found in tables:
        for role, at in found.roles.items():
            recognised.setdefault(role, {})[found.table.headers[at]] = None
    lines = [
        "# The settings of this programme. `gsplatform run` remakes whatever a change touches.",
        "",
        f"ploidy = {settings.ploidy}",
        f"model = {_toml(settings.model)}",
        "",
        "# Codes for no value, besides empty cells, NA, a point and spreadsheet errors.",
        f"missing = {_toml(settings.missing)}",
        *(
            [
                "",
                "# Where there is no cycle column, the year in the trial's name.",
                f"cycle_pattern = '{pattern.pattern}'",
            ]
            if pattern
            else []
        ),
        "",
        "[columns]",
        "# The usual headers are recognised, as shown. To choose another, uncomment and edit; [] turns a role off.",
        *(f"{role} = {_toml(headers)}" for role, headers in columns.items()),
        *(f"# {role} = {_toml(list(headers))}" for role, headers in recognised.items() if role not in columns),
        "",
        "# Each trait, and the headers that it has in your files. Delete those that you do not need.",
        "# Values outside a trait's `min` and `max`, if you give them, are set aside.",
        "# Say whether higher or lower is better: selections need it, and it is never assumed.",
    ]
    for name, trait in settings.traits.items():
        lines += [f"[traits.{name if name.isascii() else _toml(name)}]", f"columns = {_toml(trait.columns)}"]
        lines += ['# better = "higher"  # or "lower"', _unit_line(trait.columns), ""]
    lines.pop()
    lines += _defaults("samples", Samples(), "Samples that fail these are set aside.")
    lines += _defaults(
        "markers", Markers(), "Judged on each model's training lines. A line needs calls at min_overlap of its markers."
    )
    lines += _defaults("trials", Trials(), "How each trial is analysed and screened.")
    lines += ["", "# `gsplatform serve` retrains each 1 January, and when inputs/ changes. See docs/scheduling.md."]
    return "\n".join(lines) + "\n"
