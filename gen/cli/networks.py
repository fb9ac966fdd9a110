"""The mlp, run and weights commands."""

import typer

app = typer.Typer()
