"""The synth and build commands."""

from typing import Annotated

import typer
from typer import Option

import gen
from gen.cli.options import AsJson, DesignFolder
from gen.cli.output import print_figures
from gen.figures import title

app = typer.Typer()

Native = Annotated[bool, Option("--native", help="Run the Yosys and nextpnr on the PATH in place of YoWASP's.")]
Seed = Annotated[int, Option(min=1, max=2**31 - 1, help="The placer's seed.")]


@app.command()
def synth(
    folder: DesignFolder,
    target: Annotated[str, Option(help="ice40 (HX8K), up5k, ecp5, gowin, xilinx, or a board.")] = "ice40",
    place: Annotated[bool, Option(help="Place and route as well, for the clock.")] = True,
    native: Native = False,
    seed: Seed = 1,
    as_json: AsJson = False,
) -> None:
    """Measure a design's cells and clock with Yosys and nextpnr."""
    print_figures(gen.synth(folder, target, place=place, native=native, seed=seed), as_json)


@app.command()
def build(
    folder: DesignFolder,
    board: Annotated[str, Option(help="icebreaker, icestick, ulx3s-12f, -25f, -45f, -85f or tangnano9k.")],
    clock: Annotated[
        float | None, Option(metavar="MHZ", help="The clock.  [default: as fast as timing allows]")
    ] = None,
    baud: Annotated[int, Option(help="The serial link's rate.")] = 1_000_000,
    program: Annotated[bool, Option("--program", help="Load the bitstream with the board's usual programmer.")] = False,
    native: Native = False,
    seed: Seed = 1,
    as_json: AsJson = False,
) -> None:
    """Build a bitstream that holds a design and a serial link to it."""
    figures = gen.build(folder, board, clock=clock, baud=baud, native=native, seed=seed, program=program)
    if not as_json:
        figures["resources"] = [{"resource": title(name)} | use for name, use in figures["resources"].items()]
    print_figures(figures, as_json)
