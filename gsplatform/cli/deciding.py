"""Record, audit and replay selection decisions."""

import typer

app = typer.Typer()
