"""The verify command."""

import typer

app = typer.Typer()
