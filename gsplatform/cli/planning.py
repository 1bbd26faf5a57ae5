"""Plan the next season: what to phenotype and what to cross."""

import typer

app = typer.Typer()
