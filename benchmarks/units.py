"""The figures in docs/unit-search.md: `unit` against FloPoCo, row by row. Run `python -m benchmarks.units --help`."""

import json
import tempfile
import time
from enum import StrEnum
from pathlib import Path
from statistics import geometric_mean
from typing import Annotated, Any, NamedTuple

import typer

import gen
from benchmarks.yosys import ICE40, XILINX, count_luts, run_yosys
from boards.toolchain import Toolchain
from gen.cli.tables import print_figures
from hdl.design.floats import FLOATS

# Between an input and an output register. The peer's figures were taken in the same harness.
_REGISTERS = """
module regs(input clk, input [{x}:0] x, output reg [{y}:0] y);
  reg [{x}:0] held; wire [{y}:0] result;
  unit dut(.x(held), .y(result));
  always @(posedge clk) begin held <= x; y <= result; end
endmodule
"""


class Measure(StrEnum):
    AREA = "area"
    SPEED = "speed"
    XILINX = "xilinx"
    RANGES = "ranges"
    FLOATS = "floats"
    FAMILIES = "families"


class Peer(NamedTuple):
    """A request, and the best figures of FloPoCo 5.0.git (October 2024) for it."""

    fn: str
    x: str
    y: str
    lut4: int
    xc7_luts: int
    logic_cells: int
    mhz: float


FLOPOCO = [
    Peer("tanh", "s2.5", "s0.7", 59, 28, 75, 115.96),
    Peer("tanh", "s3.8", "s0.11", 268, 103, 289, 54.46),
    Peer("tanh", "s3.12", "s0.15", 747, 436, 770, 27.02),
    Peer("sigmoid", "s3.4", "u0.8", 60, 28, 75, 120.86),
    Peer("sigmoid", "s3.8", "u0.12", 263, 109, 286, 52.1),
    Peer("sigmoid", "s3.12", "u0.16", 721, 331, 743, 29.1),
    Peer("gelu", "s3.4", "s3.4", 32, 23, 41, 156.64),
    Peer("gelu", "s3.8", "s3.8", 146, 109, 165, 59.13),
    Peer("gelu", "s3.12", "s3.12", 416, 215, 441, 45.31),
    Peer("silu", "s3.4", "s3.4", 42, 26, 56, 110.83),
    Peer("silu", "s3.8", "s3.8", 187, 111, 203, 56.8),
    Peer("silu", "s3.12", "s3.12", 553, 280, 576, 45.89),
]
RANGES = [
    {"fn": "log2", "x": "u16.0", "y": "u4.12", "domain": "1:"},
    {"fn": "rsqrt", "x": "u8.8", "y": "u4.12", "saturate": True},
    {"fn": "sqrt", "x": "u16.0", "y": "u8.8"},
    {"fn": "log10", "x": "u6.8", "y": "s2.11", "domain": "0.003:"},
    {"fn": "cbrt", "x": "s13.0", "y": "s5.8"},
    {"fn": "reciprocal", "x": "u14.0", "y": "u1.15", "domain": "1:"},
    {"fn": "exp2", "x": "s3.10", "y": "u8.6"},
    {"fn": "cos(2*pi*x)", "x": "u0.14", "y": "s0.13"},
    {"fn": "sin", "x": "s3.12", "y": "s0.15"},
    {"fn": "sin", "x": "s5.10", "y": "s0.15"},
    {"fn": "sin(2*pi*x),cos(2*pi*x)", "x": "u0.14", "y": "s0.13"},
    {"fn": "sin,cos", "x": "s3.12", "y": "s0.15"},
]
FLOATING = [{"fn": fn, "x": word} for fn in ("tanh", "sigmoid", "gelu", "silu", "exp") for word in FLOATS]
FAMILIES = [
    {"fn": "asin", "x": "s0.8"},
    {"fn": "log1p", "x": "u3.9"},
    {"fn": "cbrt", "x": "s6.4"},
    {"fn": "sinh", "x": "s1.11"},
    {"fn": "gelu_tanh", "x": "s2.5"},
    {"fn": "reciprocal", "x": "u4.9", "domain": "1:"},
    {"fn": "sin(pi*x)", "x": "s0.10"},
    {"fn": "1/(1+x*x)", "x": "s2.3"},
    {"fn": "tan", "x": "s0.14"},
    {"fn": "erf", "x": "s2.10", "max_error": "8lsb"},
    {"fn": "silu", "x": "f8e4m3"},
    {"fn": "log10", "x": "u9.0", "domain": "1:"},
]
_CARRY_BITS = {"ecp5": 2, "gowin": 1}  # in a carry cell


def own_and_ice40(request: dict[str, Any]) -> dict[str, Any]:
    """On each family, the LUTs of its own design and of the iCE40's."""
    row, other = {"fn": request["fn"], "in": request["x"]}, gen.unit(**request, stages=0)
    for family, bits in _CARRY_BITS.items():
        for column, core in (family, gen.unit(**request, stages=0, target=family)), (f"ice40_on_{family}", other):
            with tempfile.TemporaryDirectory() as folder:
                core.write(folder)
                cells = gen.synth(folder, family, place=False)
            row[column] = cells["luts"] + bits * cells["carries"]
    return row


def luts_for(request: dict[str, Any]) -> dict[str, Any]:
    """A request that has no peer."""
    core = gen.unit(**request, stages=0, name="unit")
    row = {"fn": request["fn"], "in": request["x"], "out": str(core.design.y), "fold": core.report["fold"]}
    return row | {"luts": count_luts(core.verilog(), "unit")}


def routed(tools: Toolchain, design: Any) -> tuple[int, float]:
    """Logic cells and MHz on an HX8K."""
    (tools.folder / "regs.v").write_text(_REGISTERS.format(x=design.x.width - 1, y=design.y.width - 1))
    reading = ["read_verilog unit.v regs.v", "hierarchy -top regs", "proc", "memory_collect", "memory_map"]
    run_yosys(tools.folder, *reading, f"{ICE40} -top regs -json regs.json")
    part = ["--hx8k", "--package", "ct256", "--seed", "1"]
    tools.run("nextpnr-ice40", *part, "--json", "regs.json", "--report", "report.json")
    report = json.loads((tools.folder / "report.json").read_text())
    return report["utilization"]["ICESTORM_LC"]["used"], min(clock["achieved"] for clock in report["fmax"].values())


def compare(peer: Peer, measure: Measure, tools: Toolchain) -> dict[str, Any]:
    options = {Measure.SPEED: {"goal": "speed"}, Measure.XILINX: {"target": "xilinx"}}.get(measure, {})
    start = time.process_time()
    core = gen.unit(peer.fn, peer.x, peer.y, stages=0, name="unit", **options)
    row = {"fn": peer.fn, "in": peer.x, "out": peer.y, "search_seconds": time.process_time() - start}
    row |= {key: core.report[key] for key in ("architecture", "parameters", "estimated_luts")}
    (tools.folder / "unit.v").write_text(core.verilog())
    if measure == Measure.SPEED:
        cells, mhz = routed(tools, core.design)
        gain = peer.logic_cells / peer.mhz / (cells / mhz)
        return row | {"logic_cells": cells, "mhz": mhz, "gain": gain}
    xilinx = measure == Measure.XILINX
    count = count_luts(core.verilog(), "unit", XILINX if xilinx else ICE40)
    return row | {"luts": count, "gain": (peer.xc7_luts if xilinx else peer.lut4) / count}


def main(
    measure: Measure = Measure.AREA,
    as_json: Annotated[bool, typer.Option("--json")] = False,
) -> None:
    """Generate and synthesise a faithful, combinational unit for each of FloPoCo's rows, or of our own."""
    if requests := {Measure.RANGES: RANGES, Measure.FLOATS: FLOATING, Measure.FAMILIES: FAMILIES}.get(measure):
        row_for = own_and_ice40 if measure == Measure.FAMILIES else luts_for
        print_figures({"rows": list(map(row_for, requests))}, as_json)
        return
    with tempfile.TemporaryDirectory() as folder:
        rows = [compare(row, measure, Toolchain(Path(folder), False)) for row in FLOPOCO]
    print_figures({"geometric_mean_gain": geometric_mean(row["gain"] for row in rows), "rows": rows}, as_json)


if __name__ == "__main__":
    typer.run(main)
