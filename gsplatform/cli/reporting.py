"""Reports and SQL."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Context, Option

from gsplatform.cli.common import TABLE, FormatOption, say
from gsplatform.cli.output import WRITERS, write_file
from gsplatform.programme.programme import Programme
from gsplatform.store.query import query

app = typer.Typer()

TABLES = """SELECT table_name AS name, estimated_size AS n_rows, comment AS meaning FROM duckdb_tables()
UNION ALL SELECT view_name, NULL, comment FROM duckdb_views() WHERE NOT internal ORDER BY name"""
COLUMNS = """SELECT column_name AS name, data_type AS type, comment AS meaning FROM duckdb_columns()
WHERE table_name = lower('{0}') AND NOT EXISTS (FROM "{0}" LIMIT 0) ORDER BY column_index"""
"""The subquery makes DuckDB refuse an unknown table, and suggest the nearest name."""


@app.command()
def report(
    context: Context,
    cycle: Annotated[str | None, Option(help="By default, the newest.")] = None,
    decision: Annotated[str | None, Option(metavar="NAME", help="A decision, with what was known then.")] = None,
) -> None:
    """Write the HTML report of a cycle or a decision, and print its path."""
    say(Programme(context.obj).report(cycle=cycle, decision=decision))


@app.command()
def sql(
    context: Context,
    statement: Annotated[str, Argument(metavar="[QUERY | TABLE]")] = "",
    output_format: FormatOption = TABLE,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write a .csv, .json, .parquet or .xlsx file.")
    ] = None,
    as_of: Annotated[
        str | None, Option(help="Answer from what was known at a date, such as 2024-03-01, or at a decision.")
    ] = None,
) -> None:
    """Query the results. With no query, list the tables; with a table's name, describe its columns."""
    if not (statement := statement.strip()):
        statement = TABLES
        print('`sql TABLE` describes its columns, and `sql "FROM TABLE LIMIT 5"` shows some rows.', file=sys.stderr)
    elif re.fullmatch(r"\w+", statement):
        statement = COLUMNS.format(statement)
    with query(Programme(context.obj).store, statement, as_of=as_of) as result:
        if output:
            write_file(result, output)
        else:
            WRITERS[output_format](result)
