"""The figures in docs/unit-search.md: `unit` against a peer's, row by row. Run `python -m benchmarks.units --help`."""

import csv
import json
import re
import tempfile
import time
from enum import StrEnum
from pathlib import Path
from statistics import geometric_mean
from typing import Annotated, Any

import typer

import gen
from boards import flow
from boards.toolchain import Toolchain
from gen.cli.output import print_figures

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


def luts(tools: Toolchain, synthesis: str) -> int:
    flow.run_yosys(
        tools,
        ["read_verilog unit.v", f"{synthesis} -top unit", *flow.REMOVE_BARRIERS, "tee -q -o stat.json stat -json"],
    )
    cells = json.loads((tools.folder / "stat.json").read_text())["design"]["num_cells_by_type"]
    return sum(count for cell, count in cells.items() if re.fullmatch(r"SB_LUT4|LUT\d", cell))


def routed(tools: Toolchain, design: Any) -> tuple[int, float]:
    """Logic cells and MHz on an HX8K."""
    (tools.folder / "regs.v").write_text(_REGISTERS.format(x=design.x.width - 1, y=design.y.width - 1))
    reading = ["read_verilog unit.v regs.v", "hierarchy -top regs", "proc", "memory_collect", "memory_map"]
    flow.run_yosys(tools, [*reading, "synth_ice40 -nobram -top regs -json regs.json"])
    part = ["--hx8k", "--package", "ct256", "--seed", "1"]
    tools.run("nextpnr-ice40", *part, "--json", "regs.json", "--report", "report.json")
    report = json.loads((tools.folder / "report.json").read_text())
    return report["utilization"]["ICESTORM_LC"]["used"], min(clock["achieved"] for clock in report["fmax"].values())


def compare(peer: dict[str, str], measure: Measure, tools: Toolchain) -> dict[str, Any]:
    options = {Measure.SPEED: {"goal": "speed"}, Measure.XILINX: {"target": "xilinx"}}.get(measure, {})
    start = time.process_time()
    core = gen.unit(peer["fn"], peer["in"], peer["out"], stages=0, name="unit", **options)
    row = {key: peer[key] for key in ("fn", "in", "out")} | {"search_seconds": time.process_time() - start}
    row |= {key: core.report[key] for key in ("architecture", "parameters", "estimated_luts")}
    (tools.folder / "unit.v").write_text(core.verilog())
    if measure == Measure.SPEED:
        cells, mhz = routed(tools, core.design)
        gain = int(peer["logic_cells"]) / float(peer["mhz"]) / (cells / mhz)
        return row | {"logic_cells": cells, "mhz": mhz, "gain": gain}
    xilinx = measure == Measure.XILINX
    count = luts(tools, "synth_xilinx -flatten -nodsp -nobram" if xilinx else "synth_ice40 -nobram")
    return row | {"luts": count, "gain": int(peer["xc7_lut" if xilinx else "lut4"]) / count}


def main(
    peer: Annotated[Path, typer.Argument(help="A CSV file with fn, in, out, lut4, xc7_lut, logic_cells and mhz.")],
    measure: Measure = Measure.AREA,
    as_json: Annotated[bool, typer.Option("--json")] = False,
) -> None:
    """Generate and synthesise a faithful, combinational unit for each of the peer's rows."""
    with tempfile.TemporaryDirectory() as folder, peer.open() as lines:
        rows = [compare(row, measure, Toolchain(Path(folder), False)) for row in csv.DictReader(lines)]
    print_figures({"geometric_mean_gain": geometric_mean(row["gain"] for row in rows), "rows": rows}, as_json)


if __name__ == "__main__":
    typer.run(main)
