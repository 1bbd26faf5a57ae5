"""Scan markers for association with a trait."""

import typer

app = typer.Typer()
