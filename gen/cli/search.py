"""The unit command."""

import typer

app = typer.Typer()
