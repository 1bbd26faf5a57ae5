"""Run, serve, and overrule the gate."""

import sys
from typing import Annotated

import typer
from typer import Argument, Context, Option

from gsplatform.cli.common import Format, say
from gsplatform.cli.output import write_frame
from gsplatform.programme.programme import Programme

app = typer.Typer()
STOPPED = 3
Trait = Annotated[str, Option(help="The trait.")]
Reason = Annotated[str, Option(help="Why, for the journal.")]


@app.command()
def run(
    context: Context,
    rebuild: Annotated[bool, Option("--rebuild", help="After an upgrade, remake earlier cycles too.")] = False,
    accept_removal: Annotated[bool, Option("--accept-removal", help="Go on although records are gone.")] = False,
    reason: Annotated[str, Option(help="Why they are gone, for the journal.")] = "",
    strict: Annotated[
        bool, Option("--strict", help=f"Exit with {STOPPED} if anything is quarantined or held.")
    ] = False,
) -> None:
    """Bring every cycle up to date."""
    from gsplatform.cli.progress import progress_bar

    programme = Programme(context.obj)
    with progress_bar() as progress:
        summary = programme.run(rebuild=rebuild, accept_removal=reason if accept_removal else None, progress=progress)
    say(summary)
    if strict and summary.alerts:
        raise typer.Exit(STOPPED)


@app.command()
def accept(
    context: Context,
    trial: Annotated[str, Argument(metavar="TRIAL")],
    reason: Reason,
    trait: Annotated[list[str] | None, Option(help="Repeat for more. By default, all in which it failed.")] = None,
    cycle: Annotated[str | None, Option(help="Needed if the name is in quarantine in several.")] = None,
) -> None:
    """Take a trial out of quarantine, and retrain."""
    from gsplatform.cli.progress import progress_bar

    with progress_bar() as progress:
        summary = Programme(context.obj).accept(
            trial, reason=reason, traits=trait or [], cycle=cycle, progress=progress
        )
    say(summary)


@app.command()
def promote(context: Context, trait: Trait, reason: Reason) -> None:
    """Put the newest model in use, although it is held or was rolled back."""
    from gsplatform.cli.progress import progress_bar

    with progress_bar() as progress:
        summary = Programme(context.obj).promote(trait, reason=reason, progress=progress)
    say(summary)


@app.command()
def rollback(
    context: Context,
    trait: Trait,
    reason: Reason,
    to: Annotated[str | None, Option(metavar="CYCLE", help="By default, the last with another model.")] = None,
) -> None:
    """Go back to an earlier cycle's model."""
    from gsplatform.cli.progress import progress_bar

    with progress_bar() as progress:
        summary = Programme(context.obj).rollback(trait, reason=reason, to=to, progress=progress)
    say(summary)


@app.command()
def diff(
    context: Context,
    trait: Trait,
    old: Annotated[str | None, Argument(help="A cycle or a model_version. By default, the last other in use.")] = None,
    new: Annotated[str | None, Argument(help="Likewise. By default, the newest cycle.")] = None,
    output_format: Annotated[Format | None, Option("--format", help="List every line instead.")] = None,
) -> None:
    """Say which data came in and which lines moved between two models."""
    difference = Programme(context.obj).diff(trait, old, new)
    if output_format:
        write_frame(difference.lines, output_format)
    else:
        say(difference)


@app.command()
def status(context: Context) -> None:
    """Say which cycles are current, stale or failed, what is quarantined or held, and why."""
    say(Programme(context.obj).status())


@app.command()
def serve(context: Context, port: Annotated[int, Option(min=1, max=65535)] = 3000) -> None:
    """Retrain on the schedule and when inputs/ changes, and show Dagster's UI on 127.0.0.1."""
    programme = Programme(context.obj)
    print(f"Starting Dagster at http://127.0.0.1:{port}. Stop it with Ctrl+C.", file=sys.stderr)
    raise typer.Exit(programme.serve(port))


@app.command()
def worker(context: Context, processes: Annotated[int, Option(min=1, help="Steps to run at once.")] = 1) -> None:
    """Take this programme's steps from the broker that its settings name, until stopped."""
    raise typer.Exit(Programme(context.obj).work(processes))
