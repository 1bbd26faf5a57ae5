"""Record, audit and replay selection decisions."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Context, Option

from gsplatform.cli import choosing
from gsplatform.cli.choosing import Words, goal_words, pairs, repeated, tell
from gsplatform.cli.common import TABLE, FormatOption, say
from gsplatform.cli.output import write_frame
from gsplatform.errors import InputError
from gsplatform.programme.deciding import TOLERANCE
from gsplatform.programme.programme import Programme

if TYPE_CHECKING:
    from gsplatform.audit.selecting import Selection

app = typer.Typer()


def _window(text: str) -> float | tuple[float, float]:
    low, colon, high = text.partition(":")
    return (float(low), float(high)) if colon else float(text)


def _fractions(words: Words) -> dict[str | None, float]:
    def fraction(text: str) -> float:
        return float(text.removesuffix("%")) / 100 if text.endswith("%") else float(text)

    named = [word if "=" in word else f"the ranking={word}" for word in words or []]
    found = pairs("--discard", named, fraction, "0.3, or --discard height=0.2")
    return {None if name == "the ranking" else name: value for name, value in found.items()}


@app.command()
def select(
    context: Context,
    name: Annotated[str, Argument(metavar="NAME", help="The decision's name. A dry run needs none.")] = "",
    trait: choosing.TraitOption = None,
    better: choosing.BetterOption = None,
    weight: choosing.WeightOption = None,
    gain: choosing.GainOption = None,
    per_unit: choosing.PerUnitOption = False,
    additive: Annotated[bool, Option("--additive", help="Rank on what a parent passes on.")] = False,
    top: Annotated[int | None, Option(metavar="N", min=1, help="Keep the best N that clear every bar.")] = None,
    at_least: Annotated[Words, repeated("--at-least", "T=X", "Cull lines predicted below this.")] = None,
    at_most: Annotated[Words, repeated("--at-most", "T=X", "Cull lines predicted above this.")] = None,
    within: Annotated[Words, repeated("--within", "T=D|T=LOW:HIGH", "Cull lines further from --check.")] = None,
    check: Annotated[Words, repeated("--check", "LINE", "The check to go by; of several, their mean.")] = None,
    allele: Annotated[Words, repeated("--allele", "MARKER=A", "Require an allele: A, A/A, or dosages.")] = None,
    discard: Annotated[Words, repeated("--discard", "[T=]FRACTION", "Cull the worst part of the pool.")] = None,
    min_reliability: Annotated[float | None, Option(metavar="R", help="Cull less reliable lines.")] = None,
    per_family: Annotated[int | None, Option(metavar="N", min=1, help="Keep at most N of a family.")] = None,
    add: Annotated[Words, repeated("--add", "LINE=WHY", "Keep a line, whatever the rule says.")] = None,
    strike: Annotated[Words, repeated("--strike", "LINE=WHY", "Drop a line, whatever the rule says.")] = None,
    cohort: choosing.CohortOption = None,
    trial: choosing.TrialOption = None,
    lines: choosing.LinesOption = None,
    where: choosing.WhereOption = None,
    with_checks: choosing.WithChecksOption = False,
    cycle: choosing.CycleOption = None,
    reason: choosing.ReasonOption = "",
    by: choosing.ByOption = None,
    supersedes: choosing.SupersedesOption = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the list, and record nothing.")] = False,
    sheet: Annotated[
        Path | None, Option(metavar="FILE.xlsx", help="Write a meeting sheet, and record nothing.")
    ] = None,
    marker: Annotated[Words, repeated("--marker", "NAME", "Show this marker's calls on the sheet.")] = None,
    from_sheet: Annotated[Path | None, Option(metavar="FILE", help="Record a sheet as it was marked.")] = None,
    every_line: Annotated[bool, Option("--all", help="Show the dropped lines too.")] = False,
    output_format: FormatOption = TABLE,
) -> None:
    """Rank candidates by a rule, and record the decision for good."""
    programme = Programme(context.obj)
    selection = programme.select(
        name,
        **goal_words(trait, better, weight, gain, per_unit),
        additive=additive,
        top=top,
        at_least=pairs("--at-least", at_least, float, "protein=12"),
        at_most=pairs("--at-most", at_most, float, "height=95"),
        within=pairs("--within", within, _window, "heading=2, or --within heading=-3:1"),
        checks=check or (),
        alleles=pairs("--allele", allele, str, "Fhb1=A"),
        discard=_fractions(discard),
        min_reliability=min_reliability,
        per_family=per_family,
        add=pairs("--add", add, str, '"LINE=the reason"'),
        strike=pairs("--strike", strike, str, '"LINE=the reason"'),
        cohort=cohort or (),
        trial=trial or (),
        lines=lines,
        where=where,
        with_checks=with_checks,
        cycle=cycle,
        reason=reason,
        by=by,
        supersedes=supersedes,
        dry_run=dry_run,
        sheet=sheet,
        markers=marker or (),
        from_sheet=from_sheet,
    )
    _show(selection, every_line, output_format)
    counts = f"{len(selection.selected):,} of {len(selection.lines):,} lines, on the predictions of {selection.cycle}"
    if selection.decision:
        tell(f"Recorded {name}: {counts}.")
        _report(programme, name)
    else:
        tell(f"That keeps {counts}. Nothing was recorded.")
    if sheet:
        tell(f'Wrote {sheet}. Once it is marked: gsplatform select NAME --from-sheet FILE --reason "WHY"')


def _show(selection: "Selection", every_line: bool, output_format: str) -> None:
    shown = selection.lines if every_line else selection.lines[selection.lines["selected"]]
    tell(f"Pool: {selection.pool}\nRule: {selection.rule}")
    if output_format != TABLE:
        write_frame(shown, output_format)
    elif len(shown):
        outcomes = shown[["selected", "outcome"] if every_line else ["outcome"] if shown["by_hand"].any() else []]
        numbers = shown.drop(columns=["selected", "by_hand", "outcome"]).dropna(axis="columns", how="all")
        write_frame(numbers.round({"reliability": 2}).join(outcomes), output_format)
    for note in selection.notes:
        tell(f"Note: {note}")


def _report(programme: Programme, name: str) -> None:
    from gsplatform.report.page import write_report

    try:
        tell(f"Its report: {write_report(programme.store, decision=name)}")
    except (InputError, OSError) as error:
        # The decision stands, so the command has not failed.
        tell(f"Its report could not be written: {error}")


@app.command()
def audit(
    context: Context,
    name: Annotated[str | None, Argument(metavar="NAME", help="The decision.")] = None,
    line: Annotated[str | None, Option(metavar="L", help="Say why this line was kept or dropped.")] = None,
    replay: Annotated[bool, Option("--replay", help="Recompute it from the archived raw files.")] = False,
    tolerance: Annotated[float, Option(min=0, help="The relative difference that a replay allows.")] = TOLERANCE,
    export: Annotated[Path | None, Option(metavar="FILE.zip", help="Write an archive that replays elsewhere.")] = None,
    archive: Annotated[Path | None, Option(metavar="FILE.zip", help="Audit such an archive, in place of NAME.")] = None,
    output_format: Annotated[Literal["text", "json"], Option("--format")] = "text",
) -> None:
    """Trace a decision to its raw files, explain one line, or recompute it. A replay that differs exits with 1."""
    from gsplatform.cli.progress import progress_bar

    if (name is None) == (archive is None) or (archive and export):
        raise InputError('Name one decision, or give --archive FILE. To list them: gsplatform sql "FROM decisions"')
    if name and export:
        Programme(context.obj).export_decision(name, export)
        tell(f"Wrote {export}. To replay it anywhere: gsplatform audit --archive FILE --replay")
        if not (line or replay):
            return
    with progress_bar() as progress:
        asked: dict[str, Any] = {"line": line, "replay": replay, "tolerance": tolerance, "progress": progress}
        found = (
            Programme.audit_archive(archive, **asked) if archive else Programme(context.obj).audit(str(name), **asked)
        )
    say(found.to_json() if output_format == "json" else found)
    raise typer.Exit(replay and not found.facts["replay"]["same"])


@app.command()
def impact(
    context: Context,
    file: Annotated[Path | None, Option("--file", metavar="FILE", help="An input, by name or SHA-256.")] = None,
    trial: Annotated[str | None, Option(metavar="NAME", help="A trial.")] = None,
    cycle: Annotated[str | None, Option(help="The trial's cycle, if its name recurs.")] = None,
    output_format: FormatOption = TABLE,
) -> None:
    """List the decisions that rest on a file or a trial, and whether they would change with today's data."""
    found = Programme(context.obj).impact(file=file, trial=trial, cycle=cycle)
    if output_format != "json":
        for column in ("lines_in", "lines_out"):
            found[column] = found[column].map(", ".join, na_action="ignore").astype("str")
    write_frame(found, output_format)


@app.command()
def verify(context: Context) -> None:
    """Check every stored file against its hash, and say what rests on any that is changed or missing."""
    verification = Programme(context.obj).verify()
    say(verification)
    raise typer.Exit(not verification.ok)
