"""Start a programme, and match its names."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Context, Option

from gsplatform.cli.common import command_in, say
from gsplatform.cli.output import WRITERS, printable, write_frame
from gsplatform.errors import InputError
from gsplatform.programme.programme import Programme
from gsplatform.store.query import query

app = typer.Typer()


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
Open this in a browser: {summary.report}

Try next
  {start} select parents --trait yield --top 10 --reason "next year's crosses"
  {start} audit parents
  {start} sql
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
    from gsplatform.programme.starting import LIST_PARTNERS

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
    start = command_in(folder)
    to_aliases = f"{start} names >> {start.removeprefix('gsplatform -C ')}/inputs/aliases.csv"
    say("\n".join(programme.notes).replace(LIST_PARTNERS, to_aliases))
    say(
        f"\nIf any of that is wrong, edit {folder / 'gsplatform.toml'}. "
        f"Say there too whether higher or lower is better in each trait.\nThen: {start} run"
    )


@app.command()
def names(context: Context) -> None:
    """List the trials' lines that have no genotype, with likely partners, as rows for inputs/aliases.csv."""
    found = Programme(context.obj).unmatched_names()
    write_frame(found[["alias", "line"]], "csv")
    counts = "".join(f"\n  {count:,}: {why}" for why, count in found["why"].value_counts().items())
    advice = "Check each pair before you run with it in inputs/aliases.csv. A row with no line has no effect."
    print(printable(advice + counts) if len(found) else "Every line of the trials has a genotype.", file=sys.stderr)
