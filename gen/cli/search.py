"""The unit command."""

from dataclasses import replace
from typing import Annotated

import typer
from typer import Option

import gen
from gen.cli import options
from gen.cli.options import DyFormat
from gen.cli.output import write_core

app = typer.Typer()


@app.command()
def unit(
    fn: options.Function = "tanh",
    x: options.InFormat = "s3.12",
    y: options.OutFormat = None,
    max_error: Annotated[
        str | None, Option(metavar="E", help="Absolute, like 0.001, or like 2lsb.  [default: under 1 LSB]")
    ] = None,
    goal: Annotated[str, Option(metavar="area|speed", help="Fewest LUTs, or least area times delay.")] = "area",
    target: Annotated[str, Option(metavar="ice40|ecp5|gowin|xilinx", help="The family to suit.")] = "ice40",
    dsp: options.Dsp = False,
    monotone: Annotated[bool, Option("--monotone", help="Guarantee that the output never turns back.")] = False,
    domain: options.Domain = None,
    saturate: options.Saturate = False,
    derivative: options.Derivative = False,
    dy: DyFormat = None,
    stages: options.Stages = None,
    explain: Annotated[bool, Option("--explain", help="List the candidates, and why one won.")] = False,
    name: options.Name = None,
    folder: options.OutputFolder = None,
    as_json: options.AsJson = False,
) -> None:
    """Make the best unit for a function and an accuracy."""
    core = gen.unit(
        fn,
        x,
        y,
        max_error=max_error,
        goal=goal,
        target=target,
        dsp=dsp,
        monotone=monotone,
        domain=domain,
        saturate=saturate,
        derivative=derivative,
        dy=dy,
        stages=stages,
        name=name,
    )
    report = {key: value for key, value in core.report.items() if explain or key != "candidates"}
    write_core(replace(core, report=report), folder, as_json)
