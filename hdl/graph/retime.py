"""Place a unit's pipeline registers so that they take the fewest logic cells (Leiserson and Saxe's retiming).

Each node v gets a stage s(v), no earlier than its arguments'. If the longest path from node u into node v outlasts the
period, s(v) >= s(u) + 1. A bit that is made in stage s and last read in stage t takes t - s flip-flops; the first is
free if a LUT makes the bit and only that flip-flop reads it, since the two share a logic cell. These are linear costs
under constraints on differences, which `closure.minimise` solves exactly.

Paths are timed bit by bit, so two adders in a row ripple together. That takes memory for each pair of nodes: a
network's graph, which may be a thousand times larger, is cut by `hdl.graph.pipeline`.
"""

import bisect
import math
from collections import Counter, defaultdict
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hdl.graph.closure import Constraint, minimise
from hdl.graph.graph import Graph
from hdl.graph.mapping import live_cells
from hdl.graph.netlist import ONE, Netlist
from hdl.graph.targets import Target


class Pipeline(NamedTuple):
    """The stage of each node, the estimated period in nanoseconds, and the flip-flops that share no cell with a LUT."""

    stages: int
    stage_of: tuple[int, ...]
    period: float
    lone_registers: int


class _Net(NamedTuple):
    """Bits with the same maker and readers cost the same, so they are counted together."""

    maker: int
    readers: frozenset[int]
    ends_a_lut: bool


class Retimer:
    """Pipelines of `graph` on `target`."""

    def __init__(self, graph: Graph, target: Target, *, dsp: bool = False) -> None:
        self.nodes, self.target = graph.nodes, target
        self.netlist = netlist = Netlist(graph, target, dsp=dsp, staged=True)
        self._live = [cell for cell in live_cells(netlist.cells, netlist.outputs) if cell > ONE]
        self._maker = {cell: number for number, made in enumerate(netlist.made) for cell in made}
        # Most nodes are only wiring. The rest are numbered apart, as `_paths` has an element for each pair.
        self._logic = sorted({self._maker[cell] for cell in self._live})
        self._place = {number: at for at, number in enumerate(self._logic)}

    def for_period(self, period: float) -> Pipeline:
        """The fewest stages that meet `period`, or that come as near as whole operations allow."""
        period = max(period, self._paths.diagonal().max(initial=0))
        return self._cheapest(self._depth(period, block_ram=True), period, block_ram=True)

    def for_stages(self, stages: int) -> Pipeline:
        """The shortest period that `stages` allow."""
        block_ram = self._depth(math.inf, block_ram=True) <= stages
        periods = np.union1d(self._paths[self._paths >= self._paths.diagonal().max(initial=0)], [math.inf])
        fitting = bisect.bisect_left(periods, True, key=lambda period: self._depth(period, block_ram) <= stages)
        return self._cheapest(stages, periods[fitting], block_ram)

    @cached_property
    def _paths(self) -> np.ndarray:
        """At [v, u], the period of a stage that runs from the logic node u to v; 0 if there is no such path."""
        cells, packed = self.netlist.cells, self.netlist.packed
        paths = np.zeros((len(self._logic), len(self._logic)), dtype=np.float32)
        arrival: dict[int, np.ndarray] = {}  # at each cell's output, from each node's inputs
        for number in self._live:
            cell, maker, delay = cells[number], self._maker[number], self._delay(number)
            # A block RAM's read takes the place of a register, so its delay is at the start of the next stage.
            start = max((cells[at].delay for at in cell.inputs if self._in_block_ram(at)), default=0)
            times = np.full(len(self._logic), -np.inf, dtype=np.float32)
            times[self._place[maker]] = start + self.target.register_delay
            for source in cell.inputs:
                if cells[source].inputs and not self._in_block_ram(source):
                    is_sum = self._is_carry(source) and not self._is_carry(number) and self._maker[source] == maker
                    np.maximum(times, arrival[source] + is_sum * self.target.chain_delay, out=times)
            # A gate that is part of a later LUT takes no time, unless a stage ends with it. The flip-flop of a carry
            # has a cell of its own, and is reached through that cell's LUT. A block RAM is about as far away.
            ending, hop = paths[self._place[maker]], self.target.lut_delay
            last = hop if self._in_block_ram(number) else delay + self._leaves_chain(number) * hop
            np.maximum(ending, times + last, out=ending)
            arrival[number] = times + delay * (number in packed)
        return paths

    def _delay(self, number: int) -> float:
        leaving = self.target.chain_delay + self.target.lut_delay
        return self.netlist.cells[number].delay + self._leaves_chain(number) * leaving

    def _leaves_chain(self, cell: int) -> bool:
        """A carry that is also a bit of its node's value has to leave its chain, through a LUT."""
        return self._is_carry(cell) and cell in self.netlist.words[self._maker[cell]]

    def _ends_a_lut(self, cell: int) -> bool:
        return cell in self.netlist.packed and bool(self.netlist.cells[cell].inputs) and not self._is_carry(cell)

    def _is_carry(self, cell: int) -> bool:
        return self.netlist.cells[cell].delay == self.target.carry_delay

    def _in_block_ram(self, cell: int) -> bool:
        return self.nodes[self._maker[cell]].op == "rom"

    def _dependencies(self, number: int, block_ram: bool) -> list[Constraint]:
        return [Constraint(arg, number, block_ram and self.nodes[arg].op == "rom") for arg in self.nodes[number].args]

    def _earliest(self, period: float, block_ram: bool) -> list[int]:
        stage_of: list[int] = []
        of_logic, too_long = np.zeros(len(self._logic), dtype=int), self._paths > period
        for number in range(len(self.nodes)):
            stage = max((stage_of[arg] + gap for arg, _, gap in self._dependencies(number, block_ram)), default=0)
            if (at := self._place.get(number)) is not None:
                stage = of_logic[at] = max(stage, int(of_logic[too_long[at]].max(initial=-1)) + 1)
            stage_of.append(stage)
        return stage_of

    def _depth(self, period: float, block_ram: bool) -> int:
        return max(self._earliest(period, block_ram)) + 1

    def _cheapest(self, stages: int, period: float, block_ram: bool) -> Pipeline:
        count = len(self.nodes)
        end = count  # stands for whatever reads the outputs, and never moves
        values = [*self._earliest(period, block_ram), stages]
        costs = [math.inf if node.op == "input" else 0.0 for node in self.nodes] + [math.inf]
        constraints = [each for number in range(count) for each in self._dependencies(number, block_ram)]
        constraints += [Constraint(number, end, 1) for number in range(count)]
        # A path that is still too long without its last node is cut by the shorter one's constraint.
        longest_step = (
            self._paths.diagonal() - self.target.register_delay + 2 * self.target.lut_delay + self.target.chain_delay
        )
        binding = (self._paths > period) & (self._paths <= period + longest_step[:, None])
        constraints += [
            Constraint(self._logic[first], self._logic[last], 1) for last, first in np.argwhere(binding).tolist()
        ]

        def variable(value: int, cost: int) -> int:
            values.append(value)
            costs.append(cost)
            return len(values) - 1

        # A bit's registers run from `start` to `last`. A LUT's own flip-flop lets them start a stage after its maker.
        spans = []
        for (maker, readers, ends_a_lut), bits in self._bits(end).items():
            last = variable(max(values[reader] for reader in readers), bits)
            start = variable(values[maker], -bits)
            constraints += [Constraint(start, maker, -ends_a_lut)]
            constraints += [each for at in readers for each in (Constraint(start, at), Constraint(at, last))]
            spans.append((start, last, bits))
        values = minimise(costs, constraints, values)
        stage_of = np.take(values, self._logic)
        period = float(self._paths[stage_of[:, None] == stage_of].max(initial=self.target.register_delay))
        registers = sum((values[last] - values[start]) * bits for start, last, bits in spans)
        return Pipeline(stages, tuple(values[:count]), period, registers)

    def _bits(self, end: int) -> Counter[_Net]:
        """The bits that pass from one node to another."""
        cells, origin = self.netlist.cells, dict[int, int]()
        readers: dict[int, set[int]] = defaultdict(set)
        for number in self._live:
            maker = self._maker[number]
            if self.nodes[maker].op == "keep":  # only a wire
                origin[number] = origin[cells[number].inputs[0]]
                continue
            origin[number] = number
            for source in cells[number].inputs:
                readers[origin[source]].add(maker)
        for number in self.netlist.outputs - {0, ONE}:
            readers[origin[number]].add(end)
        return Counter(
            _Net(maker, frozenset(nodes), self._ends_a_lut(number))
            for number, nodes in readers.items()
            if nodes != {maker := self._maker[number]}
        )
