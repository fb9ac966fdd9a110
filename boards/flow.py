"""Synthesis with Yosys, and place and route with nextpnr."""

import json
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from boards import timing
from boards.parts import ICE40, Fpga, FpgaFamily
from boards.router import run_nextpnr
from boards.toolchain import Toolchain
from hdl.engine.pair import PAIR_MACRO, RESTORE_BLOCKS
from hdl.errors import CheckFailed, ToolError

NETLIST = "netlist.json"
WRITE_NETLIST = "delete t:$scopeinfo", f"write_json {NETLIST}"  # an older nextpnr tries to place Yosys's notes
_CROWDED = 0.7  # a failure to place or route a part that is emptier than this has some other cause
TOP = "affina$top"  # of what is placed; no design's name has a $
_RESOURCE_NAMES = {
    "dsps": "DSP blocks",
    "block_rams": "RAM blocks",
    "single_port_rams": "single-port RAMs",
    "luts": "LUTs",
    "logic_cells": "logic cells",
}
_BLOCKS = {"MULT9X9": 0.5, "MULT36X36": 4, "RAMB36E1": 2}  # cells that are not one block each
# The eight cells of an iCE40 tile share one enable and one reset. Those that serve less than a tile become logic.
_FEW_CONTROL_SETS = (
    "dfflegalize -cell $_DFF_P_ 0 -cell $_DFFE_PP_ 0 -cell $_SDFF_PP?_ 0 -cell $_SDFFCE_PP?P_ 0 -mince 9 -minsrst 9",
    "techmap -map +/ice40/ff_map.v",
)
# What the tools add to the name of a signal to name a cell.
_AROUND_SIGNAL = re.compile(r"^(system\.adapter\.design|core)\.|_(SB_|TRELLIS_|LUT\d|DFF|MULT\d|CCU2C|ALU_).*")


class NoFit(CheckFailed):
    """A design needs more of `resource` than its part has."""

    def __init__(self, part: Fpga, resource: str, needed: int, qualifier: str = "") -> None:
        self.resource = resource
        need = f"{qualifier} {needed:,} {_RESOURCE_NAMES[resource]}".lstrip()
        if needed > part.has(resource):
            super().__init__(f"the design needs {need} and the {part.name} has {part.has(resource):,}")
        else:
            super().__init__(f"the design's {need} cannot be placed and routed in the {part.name}'s {part.luts:,}")


@dataclass(frozen=True)
class Routed:
    """The `logic_cells` and the blocks of each kind that are `used`. `slowest_path` names that path's two ends."""

    used: dict[str, int]
    fmax_mhz: float
    slowest_path: str


def run_yosys(tools: Toolchain, commands: Sequence[str]) -> None:
    (tools.folder / "script.ys").write_text("\n".join(commands) + "\n")
    tools.run("yosys", "script.ys")


def synthesise(
    tools: Toolchain,
    part: Fpga,
    top: str,
    reading: Sequence[str],
    writing: Sequence[str],
    *,
    dense: bool = False,
    apart: str = "",
) -> None:
    """Map the design under `top` to `part`'s cells, between the Yosys commands `reading` and `writing`.

    The cells are counted for `read_cells`, and those of the module `apart` by themselves. `dense` spends a few LUTs so
    that a nearly full iCE40 can still be placed.
    """
    keep_apart = [f"setattr -mod -set keep_hierarchy 1 {apart}"] if apart else []
    # The modules that hold synthesis to a design's own LUTs are only wires once it is done.
    flatten = ["setattr -mod -unset keep_hierarchy", *keep_apart, "flatten"]
    if part.family is ICE40 and part.dsps:
        reading, flatten = [f"verilog_defines -D{PAIR_MACRO}", *reading], [RESTORE_BLOCKS, *flatten]

    def run(before: Mapping[str, Sequence[str]]) -> None:
        """With our own commands `before` some of the steps of Yosys's script."""
        commands = [*reading, *keep_apart, "scratchpad -set abc9.verify 0"]  # the same netlist, up to 20 times sooner
        for start, end in pairwise(["", *before, ""]):
            commands += [
                f"{part.family.synth} {part.synth_options} -top {top} -run {start}:{end}",
                *before.get(end, ()),
            ]
        run_yosys(tools, [*commands, *flatten, "tee -q -o cells.json stat -json", *writing])

    additions = {"map_ffs": _FEW_CONTROL_SETS} if dense and part.family is ICE40 else {}
    try:
        run(additions)
    except ToolError as error:
        if "Assert" not in str(error):
            raise
        # Yosys has been seen to confuse wires' widths as it takes the LUTs back from ABC.
        run(additions | {"map_luts": ("splitnets",)})


def read_cells(tools: Toolchain, module: str) -> dict[str, int]:
    """How many cells of each type the last synthesis left in `module`."""
    modules = json.loads((tools.folder / "cells.json").read_bytes())["modules"]
    counts = modules[f"\\{module}"]["num_cells_by_type"]
    return {cell: count for cell, count in counts.items() if not cell.startswith("$")}


def summarise(family: FpgaFamily, cells: Mapping[str, int]) -> dict[str, int]:
    """The LUTs, carries, flip-flops, DSP blocks and RAM blocks among `cells`."""
    return {
        kind: math.ceil(
            sum(count * _BLOCKS.get(cell, 1) for cell, count in cells.items() if re.fullmatch(pattern, cell))
        )
        for kind, pattern in family.cells.items()
    }


def check_fit(part: Fpga, used: Mapping[str, int], qualifier: str = "") -> None:
    """Raise `NoFit` if `used`, a summary of cells, exceeds `part`. `qualifier` marks a bound or an estimate."""
    for resource in _RESOURCE_NAMES:
        if used.get(resource, 0) > part.has(resource):
            raise NoFit(part, resource, used[resource], qualifier)


def place_and_route(tools: Toolchain, part: Fpga, mhz: float, seed: int, *options: str) -> Routed:
    """Place and route the netlist on `part`, aiming at a clock of `mhz`."""
    arguments = [*part.nextpnr_options.split(), "--json", NETLIST, "--freq", str(mhz), *options]
    arguments += ["--timing-allow-fail", "--report", "timing.json", "--sdf", "delays.sdf"]
    try:
        run_nextpnr(tools, part.family.nextpnr, arguments, seed)
    except ToolError as error:
        needed = _logic_cells(tools, part)
        gave_up = re.search("(?i)unable to|failed to|routing design failed", str(error))
        if needed > part.luts * (_CROWDED if gave_up else 1):
            raise NoFit(part, "logic_cells", needed) from None
        raise
    cells = json.loads((tools.folder / NETLIST).read_bytes())["modules"][TOP]["cells"]
    summary = summarise(part.family, Counter(cell["type"] for cell in cells.values()))
    used = {"logic_cells": _logic_cells(tools, part), "dsps": summary["dsps"], "block_rams": summary["block_rams"]}
    if part.single_port_rams:
        used["single_port_rams"] = sum(cell["type"] == "SB_SPRAM256KA" for cell in cells.values())
    check_fit(part, used)  # nextpnr lets the smallest ECP5 use the whole die of the next

    delays = timing.Delays((tools.folder / "delays.sdf").read_text(encoding="utf-8"))
    delays.fill_gaps(cells)
    slowest = delays.slowest()
    reported = json.loads((tools.folder / "timing.json").read_bytes())["fmax"].values()
    fmax = min([1000 / slowest.ns, *(clock["achieved"] for clock in reported)])
    ends = (_AROUND_SIGNAL.sub("", end) for end in (slowest.start, slowest.end))
    return Routed(used, round(fmax, 2), " to ".join(ends))


def _logic_cells(tools: Toolchain, part: Fpga) -> int:
    """The LUTs that nextpnr took, whatever for. Its log has them even if the design does not fit."""
    log = tools.log(part.family.nextpnr).read_text(encoding="utf-8")
    return max(map(int, re.findall(rf"\s{part.family.logic_cell}: +(\d+)/", log)), default=0)
