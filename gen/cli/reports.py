"""The compare, report and explore commands."""

import typer

app = typer.Typer()
