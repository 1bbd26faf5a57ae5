"""Validate models on a programme's own data."""

import typer

app = typer.Typer()
