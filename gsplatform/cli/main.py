"""The entry point, and the commands that score a file and compare lines."""

import io
import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Context, Option

from gsplatform.cli import associating, deciding, planning, reporting, retraining, starting, validating
from gsplatform.cli.common import TABLE, FormatOption
from gsplatform.cli.output import printable, write_frame
from gsplatform.errors import InputError
from gsplatform.programme.programme import Programme

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for topic in (starting, retraining, reporting, deciding, validating, associating, planning):
    app.add_typer(topic.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("gsplatform"))
        raise typer.Exit


@app.callback()
def options(
    context: Context,
    folder: Annotated[Path, Option("-C", metavar="DIR", help="The programme's folder.")] = Path(),
    _: Annotated[bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")] = False,
) -> None:
    """Genomic selection for plant-breeding programmes. To see it work: gsplatform demo DIR"""
    context.obj = folder


@app.command()
def predict(
    context: Context,
    file: Annotated[Path, Argument(metavar="FILE")],
    trait: Annotated[list[str] | None, Option(help="Repeat for more. By default, all.")] = None,
    cycle: Annotated[str | None, Option(help="Whose models to use. By default, the newest.")] = None,
    output_format: FormatOption = TABLE,
) -> None:
    """Score a genotype file with the stored models, without retraining."""
    write_frame(Programme(context.obj).predict(file, cycle=cycle, traits=trait or []), output_format)


@app.command()
def compare(
    context: Context,
    lines: Annotated[list[str], Argument(metavar="LINE OTHER...")],
    trait: Annotated[str, Option(help="The trait.")],
    cycle: Annotated[str | None, Option(help="Use the trials up to this one. By default, all.")] = None,
    output_format: FormatOption = TABLE,
) -> None:
    """Compare one line's BLUE with others, with standard errors of the differences."""
    write_frame(Programme(context.obj).compare(trait, lines, cycle=cycle), output_format)


def main() -> None:
    """Run a command. A user's mistake gets its message, and no traceback."""
    # Redirected output is otherwise in the system's code page on Windows, which lacks many names' letters.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app(prog_name="gsplatform")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (InputError, OSError) as error:
        sys.exit(printable(str(error)))
