"""Run, serve, and overrule the gate."""

import sys
from typing import Annotated

import typer
from typer import Context, Option

from gsplatform.cli.common import say
from gsplatform.programme.programme import Programme

app = typer.Typer()


@app.command()
def run(
    context: Context,
    rebuild: Annotated[bool, Option("--rebuild", help="After an upgrade, remake earlier cycles too.")] = False,
    accept_removal: Annotated[bool, Option("--accept-removal", help="Go on although records are gone.")] = False,
    reason: Annotated[str, Option(help="Why they are gone, for the journal.")] = "",
) -> None:
    """Bring every cycle up to date."""
    from gsplatform.cli.progress import progress_bar

    programme = Programme(context.obj)
    with progress_bar() as progress:
        summary = programme.run(rebuild=rebuild, accept_removal=reason if accept_removal else None, progress=progress)
    say(summary)


@app.command()
def status(context: Context) -> None:
    """Say which cycles are current, stale or failed, and why."""
    say(Programme(context.obj).status())


@app.command()
def serve(context: Context, port: Annotated[int, Option(min=1, max=65535)] = 3000) -> None:
    """Show the asset graph, versions and checks in Dagster's UI, on 127.0.0.1."""
    programme = Programme(context.obj)
    print(f"Starting Dagster at http://127.0.0.1:{port}. Stop it with Ctrl+C.", file=sys.stderr)
    raise typer.Exit(programme.serve(port))
