"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

DesignFolder = Annotated[Path, Argument(metavar="DIR", help="A folder that a generator wrote.")]
Name = Annotated[str | None, Option("--name", help="The top module's name.")]
OutputFolder = Annotated[Path | None, Option("-o", "--output", help="The folder to write.  [default: build/NAME]")]
AsJson = Annotated[bool, Option("--json", help="Print the figures as JSON.")]
Stages = Annotated[int | None, Option(help="Pipeline stages; 0 is combinational.  [default: a sensible depth]")]

Function = Annotated[str, Option("--fn", help="A function's name, or an expression in x.")]
InFormat = Annotated[str, Option("--in", help="The input's format.")]
OutFormat = Annotated[str | None, Option("--out", help="The output's format.  [default: as wide as the input]")]
Domain = Annotated[str | None, Option(metavar="LO:HI", help="The inputs that matter; others are clamped to these.")]
Saturate = Annotated[bool, Option("--saturate", help="Accept an output format that clips the function.")]
Derivative = Annotated[bool, Option("--derivative", help="Add a port dy with the derivative.")]
DyFormat = Annotated[str | None, Option("--dy", help="The derivative's format.  [default: as wide as the input]")]
Dsp = Annotated[bool, Option("--dsp", help="Write products as `*`, for the part's multiplier blocks.")]

Simulator = Annotated[
    str | None, Option("--sim", help="icarus, verilator or amaranth.  [default: one that is installed]")
]
SerialPort = Annotated[str | None, Option("--port", help="The board's serial port, for --on board.")]
Label = Annotated[str | None, Option(help="The label column, by name or number.  [default: label, target, class or y]")]
