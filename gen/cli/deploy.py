"""The synth and build commands."""

import typer

app = typer.Typer()
