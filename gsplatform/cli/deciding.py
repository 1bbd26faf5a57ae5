"""Record, audit and replay selection decisions."""

import sys
from typing import Annotated

import typer
from typer import Argument, Context, Option

from gsplatform.cli import choosing
from gsplatform.cli.choosing import Words, goal_words, pairs, repeated
from gsplatform.cli.common import TABLE, FormatOption, say
from gsplatform.cli.output import printable, write_frame
from gsplatform.programme.programme import Programme

app = typer.Typer()


def _tell(text: str) -> None:
    print(printable(text), file=sys.stderr)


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
    with_checks: Annotated[bool, Option("--with-checks", help="Checks are candidates too.")] = False,
    cycle: Annotated[str | None, Option(help="Whose predictions to use. By default, the newest.")] = None,
    reason: Annotated[str, Option(help="Why, for the record.")] = "",
    by: Annotated[str | None, Option(help="Who decided. By default, your account.")] = None,
    supersedes: Annotated[str | None, Option(metavar="NAME", help="The decision that this one replaces.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the list, and record nothing.")] = False,
    every_line: Annotated[bool, Option("--all", help="Show the dropped lines too.")] = False,
    output_format: FormatOption = TABLE,
) -> None:
    """Rank candidates by a rule, and record the decision for good."""
    selection = Programme(context.obj).select(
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
    )
    shown = selection.lines if every_line else selection.lines[selection.lines["selected"]]
    if output_format == TABLE:
        plain = [
            "by_hand",
            *["selected"] * (not every_line),
            *["outcome"] * (not every_line and not shown["by_hand"].any()),
        ]
        shown = shown.drop(columns=plain).dropna(axis="columns", how="all") if len(shown) else shown
    _tell(f"Pool: {selection.pool}\nRule: {selection.rule}\n")
    write_frame(shown, output_format)
    sys.stdout.flush()
    counts = f"{len(selection.selected):,} of {len(selection.lines):,} lines, on the predictions of {selection.cycle}"
    done = f"Recorded {name}: {counts}." if selection.decision else f"The rule keeps {counts}. Nothing was recorded."
    _tell("\n".join(["", *(f"Note: {note}" for note in selection.notes), done]))


@app.command()
def verify(context: Context) -> None:
    """Check every stored file against its hash, and say what rests on any that is changed or missing."""
    verification = Programme(context.obj).verify()
    say(verification)
    raise typer.Exit(not verification.ok)
