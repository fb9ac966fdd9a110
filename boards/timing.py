"""A routed design's slowest path, those that nextpnr leaves out included.

nextpnr has no delays for the multiplier blocks of iCE40 and Gowin parts, nor for Gowin LUTs of under four inputs. It
drops every path through one, and would pass a clock that the design cannot meet. This takes the delays that nextpnr
writes as SDF, fills those gaps, and times every path again.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

# IceStorm's data for the UP5K have about 4 ns for an 8 x 8 product or an addition, and 8.6 for a 16 x 16 product.
_SECTION_NS = 5.0
_GOWIN_PRODUCT_NS = 10.0  # assumed: Apicula has no figure
_GOWIN_LUT_NS = 1.1  # what nextpnr has for the slowest input of a LUT4

_DELAY = r"\(\d+:\d+:(\d+)\)"  # the greatest of three, in ps
_ENTRY = re.compile(
    r'\(CELLTYPE "(\S+)"\)\s+\(INSTANCE (\S*)\)$'
    rf"|\((INTERCONNECT|IOPATH) (\S+) (\S+) {_DELAY}"
    rf"|\(SETUPHOLD \(posedge (\S+)\) \(.*?\) {_DELAY}",
    re.MULTILINE,
)

Pin = tuple[str, str]  # a cell and its port


class TimedPath(NamedTuple):
    """From a register in the cell `start` to one in the cell `end`."""

    ns: float
    start: str
    end: str


class Delays:
    """A routed design as a graph of pins, from the text of its SDF file."""

    def __init__(self, sdf: str) -> None:
        self._sources: dict[Pin, list[tuple[Pin, float]]] = defaultdict(list)
        self._launch: dict[Pin, float] = {}
        self._setup: dict[Pin, float] = {}
        self._inputs: dict[str, set[str]] = defaultdict(set)
        self._outputs: dict[str, set[str]] = defaultdict(set)
        self._types: dict[str, str] = {}
        cell = ""
        for cell_type, instance, kind, source, sink, delay, checked, setup in _ENTRY.findall(sdf.replace("\\", "")):
            if kind == "INTERCONNECT":
                driver, driven = _pin(source), _pin(sink)
                self._sources[driven].append((driver, int(delay) / 1000))
                self._outputs[driver[0]].add(driver[1])
                self._inputs[driven[0]].add(driven[1])
            elif kind and "CLK" in source:
                self._launch[cell, sink] = int(delay) / 1000
            elif kind:
                self._sources[cell, sink].append(((cell, source), int(delay) / 1000))
            elif checked:
                self._setup[cell, checked] = int(setup) / 1000
            else:
                cell, self._types[instance] = instance, cell_type

    def fill_gaps(self, cells: Mapping[str, Any]) -> None:
        """Give delays to the cells that have none. `cells` are those of Yosys's netlist, by name."""
        for name, cell_type in self._types.items():
            if cell_type == "ICESTORM_DSP":
                self._add_mac16(name, cells[name.removesuffix("_DSP")]["parameters"])
            elif re.fullmatch(r"MULT\d+X\d+", cell_type):  # Yosys uses none of a Gowin block's registers
                self._drive_outputs(name, self._ports(name, r"[AB]\d+"), _GOWIN_PRODUCT_NS)
            elif re.fullmatch(r"LUT\d|ALU", cell_type) and not any(
                (name, o) in self._sources for o in self._outputs[name]
            ):
                self._drive_outputs(name, self._ports(name, ".*"), _GOWIN_LUT_NS)

    def slowest(self) -> TimedPath:
        """The longest path between registers."""
        arrival = {pin: (ns, pin[0]) for pin, ns in self._launch.items()}
        order = TopologicalSorter({pin: [source for source, _ in arcs] for pin, arcs in self._sources.items()})
        for pin in order.static_order():
            arcs = self._sources.get(pin, ())
            if reached := [(arrival[source][0] + ns, arrival[source][1]) for source, ns in arcs if source in arrival]:
                arrival[pin] = max(reached)
        return max(
            TimedPath(ns + self._setup[pin], start, pin[0])
            for pin, (ns, start) in arrival.items()
            if pin in self._setup
        )

    def _add_mac16(self, name: str, parameters: Mapping[str, str]) -> None:
        """Three sections in a row, each with a register that may be bypassed, as has each input."""
        mode = defaultdict(int, {key: int(bits, 2) for key, bits in parameters.items()})
        a, b, c, d = (
            self._section(name, port, self._ports(name, rf"{port}_\d+"), 0, mode[f"{port}_REG"]) for port in "ABCD"
        )
        if mode["MODE_8x8"]:  # the first section's products are the results
            result = self._section(name, "partial", [a, b], _SECTION_NS, mode["BOT_8x8_MULT_REG"])
        else:
            partial = self._section(name, "partial", [a, b], _SECTION_NS, mode["PIPELINE_16x16_MULT_REG1"])
            result = self._section(name, "product", [partial], _SECTION_NS, mode["PIPELINE_16x16_MULT_REG2"])
        if (select := mode["BOTOUTPUT_SELECT"]) < 2:
            result = self._section(name, "sum", [result, c, d], _SECTION_NS, select)
        self._drive_outputs(name, [result], 0)

    def _ports(self, cell: str, pattern: str) -> list[Pin]:
        return [(cell, port) for port in sorted(self._inputs[cell]) if re.fullmatch(pattern, port)]

    def _section(self, cell: str, name: str, sources: list[Pin], ns: float, registered: int) -> Pin:
        """Add logic of `ns` inside `cell`, perhaps with a register after it, and return its output."""
        self._sources[cell, name] = [(source, ns) for source in sources]
        if not registered:
            return cell, name
        self._setup[cell, name] = self._launch[cell, f"{name} register"] = 0.0
        return cell, f"{name} register"

    def _drive_outputs(self, cell: str, sources: list[Pin], ns: float) -> None:
        for port in self._outputs[cell]:
            self._sources[cell, port] = [(source, ns) for source in sources]


def _pin(path: str) -> Pin:
    cell, _, port = path.rpartition("/")
    return cell, port
