"""Reports and SQL."""

from typing import Annotated

import typer
from typer import Argument, Context

from gsplatform.cli.common import TABLE, FormatOption
from gsplatform.cli.output import WRITERS
from gsplatform.programme.programme import Programme
from gsplatform.store.query import query

app = typer.Typer()


@app.command()
def sql(
    context: Context,
    statement: Annotated[str, Argument(metavar="QUERY")],
    output_format: FormatOption = TABLE,
) -> None:
    """Query the results. Try SHOW TABLES."""
    with query(Programme(context.obj).store, statement) as result:
        WRITERS[output_format](result)
