"""The compare, report and explore commands."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import gen
from gen.cli import options
from gen.cli.networks import Calib, InputRange
from gen.cli.output import print_figures

app = typer.Typer()

Synth = Annotated[bool, Option("--synth", help="Measure cells and clock with Yosys and nextpnr.")]
Target = Annotated[str, Option(help="ice40 (HX8K), up5k, ecp5, gowin, xilinx, or a board.")]


@app.command()
def compare(
    n: Annotated[int, Option("--n", help="Breakpoints of both PWA units.")] = 20,
    q: Annotated[int, Option("--q", help="Cells of the paper's table.")] = 1000,
    fn: options.Function = "tanh",
    x: options.InFormat = "s3.12",
    y: options.OutFormat = None,
    domain: options.Domain = None,
    saturate: options.Saturate = False,
    model: Annotated[Path | None, Option(help="The network to put them in.  [default: 2-2-1 XOR]")] = None,
    calib: Calib = None,
    input_range: InputRange = None,
    synth: Synth = False,
    target: Target = "ice40",
    output: Annotated[Path | None, Option("-o", "--output", help="[default: build/compare]")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Set PWA and table units side by side, alone and inside a network."""
    figures = gen.compare(
        n,
        q,
        fn,
        x,
        y,
        domain=domain,
        saturate=saturate,
        model=model,
        calib=calib,
        input_range=input_range,
        synth=synth,
        target=target,
        output=output,
    )
    print_figures(figures, as_json)


@app.command()
def report(
    folder: options.DesignFolder,
    output: Annotated[Path | None, Option("-o", "--output", help="[default: DIR/datasheet.html]")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Write a design's datasheet as one HTML file."""
    print_figures(gen.report(folder, output), as_json)


@app.command()
def explore(
    model: Annotated[Path | None, Argument(metavar="[MODEL]", help="A network; without one, a unit.")] = None,
    fn: Annotated[str | None, Option("--fn", help="The unit's or the hidden function.  [default: tanh]")] = None,
    x: Annotated[str | None, Option("--in", help="The unit's input format.  [default: s3.12]")] = None,
    y: options.OutFormat = None,
    domain: options.Domain = None,
    saturate: options.Saturate = False,
    search: Annotated[bool, Option(help="Include the units that `unit` finds, which take longest.")] = True,
    calib: Calib = None,
    input_range: InputRange = None,
    tolerance: Annotated[float | None, Option(help="The network's greatest deviation.  [default: 0.01]")] = None,
    activation: Annotated[str | None, Option(help="auto, pwa:N, uniform:N or lut:Q.  [default: auto]")] = None,
    synth: Synth = False,
    target: Target = "ice40",
    output: Annotated[Path | None, Option("-o", "--output", help="[default: build/explore]")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Plot error against size for a unit, or lanes against interval for a network."""
    figures = gen.explore(
        model,
        fn=fn,
        x=x,
        y=y,
        domain=domain,
        saturate=saturate,
        search=search,
        calib=calib,
        input_range=input_range,
        tolerance=tolerance,
        activation=activation,
        synth=synth,
        target=target,
        output=output,
    )
    print_figures(figures, as_json)
