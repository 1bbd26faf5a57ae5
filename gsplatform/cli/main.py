"""The entry point, and the commands that start a programme and look into it."""

import io
import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Context, Option

from gsplatform.cli import associating, deciding, planning, reporting, retraining, validating
from gsplatform.cli.common import TABLE, FormatOption, command_in, say
from gsplatform.cli.output import WRITERS, printable, write_frame
from gsplatform.errors import InputError
from gsplatform.programme.programme import Programme
from gsplatform.store.query import query

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for topic in (retraining, reporting, deciding, validating, associating, planning):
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
def demo(folder: Annotated[Path, Argument(metavar="DIR")], seed: Annotated[int, Option(min=0)] = 1) -> None:
    """Simulate a small programme in a new folder, and run it."""
    from gsplatform.cli.progress import progress_bar
    from gsplatform.programme.demo import BEST_CANDIDATES, create_demo

    with progress_bar() as progress:
        progress("Simulating five cycles", 0)
        programme = create_demo(folder, seed)
        summary = programme.run(progress=progress)
    say(f"{summary}\n\nThe best untested candidates for yield")
    with query(programme.store, BEST_CANDIDATES) as result:
        WRITERS["table"](result)
    start = command_in(folder)
    say(
        f"""
Try next
  {start} sql "SELECT cycle, trait, predictive_ability, accuracy FROM validation"
  {start} sql "SELECT topic, subject, source_file, source_row FROM findings WHERE severity = 'excluded'"
  {start} serve
Or correct a plot in {folder / "inputs" / "trials"}, and see what `{start} status` and `run` make of it.
The simulation's true values are in {folder / "true_values.csv"}."""
    )


@app.command()
def init(
    folder: Annotated[Path, Argument(metavar="DIR")],
    trials: Annotated[list[Path], Option(help="A trial file, or a folder of them. Repeat for more.")],
    genotypes: Annotated[
        list[Path] | None, Option(help="A genotype file, or a folder of them. Repeat for more.")
    ] = None,
    maps: Annotated[list[Path] | None, Option("--map", help="Markers' chromosomes and positions.")] = None,
    pedigree: Annotated[Path | None, Option(help="Each line's parents.")] = None,
    aliases: Annotated[Path | None, Option(help="Names that are one line: columns alias and line.")] = None,
    ploidy: Annotated[int | None, Option(help="Proved from the genotypes if not given.")] = None,
    column: Annotated[list[str] | None, Option(metavar="ROLE=HEADER", help="Say what a column is.")] = None,
    missing: Annotated[list[str] | None, Option(metavar="TEXT", help="A further code for no value.")] = None,
    model: Annotated[str, Option(metavar="NAME", help="The genomic model.")] = "auto",
) -> None:
    """Start a programme: copy your files into it, and draft its settings."""
    columns: dict[str, list[str]] = {}
    for statement in column or []:
        role, equals, header = (part.strip() for part in statement.partition("="))
        if not equals:
            raise InputError(f"--column {statement} needs a role and a header, as in --column line=Variety.")
        columns.setdefault(role.lower(), []).extend(filter(None, [header]))
    programme = Programme.init(
        folder,
        trials=trials,
        genotypes=genotypes or [],
        maps=maps or [],
        pedigree=pedigree,
        aliases=aliases,
        ploidy=ploidy,
        columns=columns,
        missing=missing or [],
        model=model,
    )
    say("\n".join(programme.notes))
    say(f"\nIf any of that is wrong, edit {folder / 'gsplatform.toml'}.\nThen: {command_in(folder)} run")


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


@app.command()
def names(context: Context) -> None:
    """List the trials' lines that have no genotype, with likely partners, as rows for inputs/aliases.csv."""
    found = Programme(context.obj).unmatched_names()
    write_frame(found[["alias", "line"]], "csv")
    counts = "".join(f"\n  {count:,}: {why}" for why, count in found["why"].value_counts().items())
    advice = "Check each pair before you paste it into inputs/aliases.csv. A row with no line has no effect."
    print(advice + counts if len(found) else "Every line of the trials has a genotype.", file=sys.stderr)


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
