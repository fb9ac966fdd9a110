"""Synthesis with Yosys, and place and route with nextpnr."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from boards.catalog import Family, Part
from boards.toolchain import Toolchain
from hdl.design.errors import CheckFailed, ToolError

NETLIST = "netlist.json"
_RESOURCE_NAMES = {
    "luts": "LUTs",
    "logic_cells": "logic cells",
    "flip_flops": "flip-flops",
    "dsps": "DSP blocks",
    "block_rams": "RAM blocks",
}


class NoFit(CheckFailed):
    """A design needs more of `resource` than its part has."""

    def __init__(self, part: Part, resource: str, needed: int, available: int, *, at_least: bool = False) -> None:
        need = f"{'at least ' * at_least}{needed:,} {_RESOURCE_NAMES[resource]}"
        super().__init__(f"the design needs {need} and the {part.name} has {available:,}")
        self.resource = resource


@dataclass(frozen=True)
class Routed:
    """`resources` maps each kind to (used, available). `slowest_path` names that path's two ends."""

    resources: dict[str, tuple[int, int]]
    fmax_mhz: float
    slowest_path: str


def run_yosys(tools: Toolchain, commands: Sequence[str]) -> None:
    (tools.folder / "script.ys").write_text("\n".join(commands) + "\n")
    tools.run("yosys", "script.ys")


def synthesis(part: Part, top: str, options: str = "") -> list[str]:
    """The Yosys commands that map the design to `part`'s cells, and count those of `top` for `read_cells`."""
    return [
        "scratchpad -set abc9.verify 0",  # the same netlist, up to 20 times sooner
        f"{part.family.synth} {part.synth_options} {options} -top {top}",
        "tee -q -o cells.json stat -json",
    ]


def read_cells(tools: Toolchain, module: str) -> dict[str, int]:
    """How many cells of each type the last synthesis left in `module`."""
    modules = json.loads((tools.folder / "cells.json").read_bytes())["modules"]
    counts = modules[f"\\{module}"]["num_cells_by_type"]
    return {cell: count for cell, count in counts.items() if not cell.startswith("$")}


def summarise(family: Family, cells: Mapping[str, int]) -> dict[str, int]:
    """The LUTs, carries, flip-flops, DSP blocks and RAM blocks among `cells`."""
    return {
        kind: sum(count for cell, count in cells.items() if re.fullmatch(pattern, cell))
        for kind, pattern in family.cells.items()
    }


def check_fit(part: Part, used: Mapping[str, int], *, at_least: bool = False) -> None:
    """Raise `NoFit` if `used`, a summary of cells or `at_least` a lower bound on one, exceeds `part`."""
    for resource in ("dsps", "block_rams", "luts"):
        if used.get(resource, 0) > getattr(part, resource):
            raise NoFit(part, resource, used[resource], getattr(part, resource), at_least=at_least)


def place_and_route(tools: Toolchain, part: Part, mhz: float, seed: int, *options: str) -> Routed:
    """Place and route the netlist on `part`, aiming at a clock of `mhz`."""
    nextpnr = part.family.nextpnr
    arguments = ["--json", NETLIST, "--report", "timing.json", "--freq", str(mhz), "--seed", str(seed)]
    try:
        tools.run(
            nextpnr, *part.nextpnr_options.split(), *arguments, "--timing-allow-fail", "--sdf", "delays.sdf", *options
        )
    except ToolError as error:
        resources = _resources(part, tools.log(nextpnr).read_text(encoding="utf-8"))
        for resource, (used, available) in resources.items():
            if used > available:
                raise NoFit(part, resource, used, available) from None
        if resources and re.search("Unable to (place|find)|[Ff]ailed to (route|expand)|Routing design", str(error)):
            raise CheckFailed(f"the design fills the {part.name} too tightly to be placed and routed") from None
        raise
    report = json.loads((tools.folder / "timing.json").read_bytes())
    resources = _resources(part, tools.log(nextpnr).read_text(encoding="utf-8"))
    clocked = [path["path"] for path in report["critical_paths"] if path["from"] == path["to"] != "<async>"]
    slowest = max(clocked, key=lambda steps: sum(step["delay"] for step in steps))
    fmax = min(clock["achieved"] for clock in report["fmax"].values())
    return Routed(resources, round(fmax, 2), " to ".join(slowest[end]["to"]["cell"] for end in (0, -1)))


def _resources(part: Part, log: str) -> dict[str, tuple[int, int]]:
    """Read from the log, as nextpnr writes no report for a design that does not fit."""
    sites = {site: (int(used), int(there)) for site, used, there in re.findall(r"(\w+): +(\d+)/ *(\d+) +\d+%", log)}
    return {resource: sites[site] for resource, site in (part.family.sites or {}).items() if site in sites}
