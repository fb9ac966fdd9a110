"""The trainer, train and study commands."""

import typer

app = typer.Typer()
