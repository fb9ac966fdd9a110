"""The pwa and lut commands."""

import typer

app = typer.Typer()
