"""Share a part's multiplier blocks out among the lanes."""

import math
from typing import NamedTuple

from boards.parts import ICE40, Fpga
from hdl import limits
from hdl.architectures.neuron import lane_graphs, scaler_blocks
from hdl.design.network import IntegerNetwork
from hdl.design.schedule import Schedule
from hdl.graph.graph import Graph


class Split(NamedTuple):
    """Of the last lanes, so many are `paired` in a block, and so many after those multiply in `logic`."""

    paired: int = 0
    logic: int = 0


class MultiplierBlocks:
    """What `network` can have of `part`'s multiplier blocks. With no part, there are enough for any number of lanes."""

    def __init__(self, network: IntegerNetwork, part: Fpga | None) -> None:
        self._lone, self._pairable_from = limits.LANES, None
        if part and part.dsps:
            self._first, self._other = (_blocks_of(graph, part) for graph in lane_graphs(network, dsp=True))
            self._scaler = scaler_blocks(network)
            # Gowin's blocks come in twos, and nextpnr puts no halves beside a whole one, wherever it has placed that.
            spoiled = self._scaler + math.floor(self._first) if self._other < 1 else 0
            self._lone = 1 + max(math.floor((part.dsps - self._scaler - self._first - spoiled) / self._other), 0)
            self._pairable_from = network.pairable_from if part.family is ICE40 else None

    @property
    def lanes(self) -> int:
        """The most lanes that all find room in blocks."""
        return self._lone if self._pairable_from is None else (2 * self._lone) - self._pairable_from

    def split(self, lanes: int) -> Split:
        """Only as many lanes are paired as must be, since a pair takes a vendor's primitive."""
        in_blocks = min(lanes, self.lanes)
        return Split(2 * max(in_blocks - self._lone, 0), lanes - in_blocks)

    def used(self, schedule: Schedule) -> int:
        """The blocks that `schedule` takes, scaling included. This needs a part that has some."""
        lone = self._first + (self._other * (schedule.lone_lanes - 1)) if schedule.lone_lanes else 0
        return math.ceil(lone + (schedule.paired_lanes // 2) + self._scaler)


def _blocks_of(product: Graph, part: Fpga) -> float:
    x, weight = product.inputs["x"], product.inputs["weight"]
    widths = x.width + (not x.signed), weight.width
    if max(widths) <= part.family.half_dsp_width:
        return 0.5
    return math.prod(-(-width // part.family.dsp_width) for width in widths)
