"""The pwa and lut commands."""

from typing import Annotated

import typer
from typer import Option

import gen
from gen.cli import options
from gen.cli.options import DyFormat
from gen.cli.output import write_core

app = typer.Typer()

Range = Annotated[
    str | None,
    Option(
        "--range",
        metavar="R|LO:HI",
        help="What is divided evenly.  [default: 5 for a function that is flat beyond that, else the domain]",
    ),
]


@app.command()
def pwa(
    n: Annotated[int, Option("--n", help="The number of breakpoints.")] = 20,
    fit: Annotated[str, Option(metavar="minimax|uniform", help="Least maximum error, or the paper's.")] = "minimax",
    range_: Range = None,
    breakpoints: Annotated[str | None, Option(metavar="A,B,...", help="Your own breakpoints.")] = None,
    fn: options.Function = "tanh",
    x: options.InFormat = "s3.12",
    y: options.OutFormat = None,
    domain: options.Domain = None,
    saturate: options.Saturate = False,
    derivative: options.Derivative = False,
    dy: DyFormat = None,
    dsp: options.Dsp = False,
    stages: options.Stages = None,
    name: options.Name = None,
    folder: options.OutputFolder = None,
    as_json: options.AsJson = False,
) -> None:
    """Make a piecewise-affine unit with N breakpoints."""
    core = gen.pwa(
        n,
        fn,
        x,
        y,
        fit=fit,
        range=range_,
        breakpoints=breakpoints,
        derivative=derivative,
        dy=dy,
        domain=domain,
        saturate=saturate,
        dsp=dsp,
        stages=stages,
        name=name,
    )
    write_core(core, folder, as_json)


@app.command()
def lut(
    q: Annotated[int, Option("--q", help="The number of cells.")],
    range_: Range = None,
    symmetric: Annotated[bool, Option("--symmetric", help="Store half of a symmetric function.")] = False,
    sliced: Annotated[bool, Option("--sliced", help="Widen the cells until the address is bits of x.")] = False,
    fn: options.Function = "tanh",
    x: options.InFormat = "s3.12",
    y: options.OutFormat = None,
    domain: options.Domain = None,
    saturate: options.Saturate = False,
    derivative: options.Derivative = False,
    computed: Annotated[bool, Option("--computed", help="Add dy as 1 - y^2 or y(1 - y), with no table.")] = False,
    dy: DyFormat = None,
    dsp: options.Dsp = False,
    stages: options.Stages = None,
    name: options.Name = None,
    folder: options.OutputFolder = None,
    as_json: options.AsJson = False,
) -> None:
    """Make a table unit with Q equal cells."""
    core = gen.lut(
        q,
        fn,
        x,
        y,
        range=range_,
        symmetric=symmetric,
        sliced=sliced,
        dy=dy,
        derivative="computed" if computed else derivative,
        domain=domain,
        saturate=saturate,
        dsp=dsp,
        stages=stages,
        name=name,
    )
    write_core(core, folder, as_json)
