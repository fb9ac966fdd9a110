"""The verify command."""

from typing import Annotated

import typer
from typer import Option

import gen
from gen.cli.options import AsJson, DesignFolder, SerialPort, Simulator
from gen.cli.output import print_figures

app = typer.Typer()


@app.command()
def verify(
    folder: DesignFolder,
    sim: Simulator = None,
    netlist: Annotated[bool, Option("--netlist", help="Simulate the synthesised netlist instead.")] = False,
    target: Annotated[str, Option(help="The part that --netlist synthesises for, as in synth.")] = "up5k",
    on: Annotated[str, Option(help="rtl or board.")] = "rtl",
    port: SerialPort = None,
    exhaustive: Annotated[bool, Option("--exhaustive", help="Try every input of a unit above 16 bits too.")] = False,
    rows: Annotated[int | None, Option(help="How many random inputs to try.")] = None,
    seed: Annotated[int, Option(help="The seed of the random inputs and stalls.")] = 0,
    waves: Annotated[bool, Option("--waves", help="Keep a waveform in DIR.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check the Verilog in DIR against the golden model, bit for bit."""
    figures = gen.verify(
        folder,
        sim=sim,
        netlist=netlist,
        target=target,
        on=on,
        port=port,
        exhaustive=exhaustive,
        rows=rows,
        seed=seed,
        waves=waves,
    )
    print_figures(figures, as_json)
