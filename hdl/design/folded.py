"""A network folded onto a few multiply-accumulate lanes."""

from functools import cached_property

import numpy as np

from hdl.bits import Codes, bits_for
from hdl.design.base import BaseDesign
from hdl.design.encoding import Encoding
from hdl.design.interface import SATURATED, Interface, Payload, Stream, quantities_of
from hdl.design.network import IntegerNetwork
from hdl.design.packing import Row
from hdl.design.program.pages import SIDE_BITS, SIDES, Pages, side_banks
from hdl.design.program.program import Program
from hdl.design.program.sweep import Sweep, most_lanes
from hdl.design.resources import Block, Resources, Store
from hdl.design.schedule import Schedule
from hdl.design.unit import UnitDesign
from hdl.errors import require
from hdl.words import counted

_LEAST_DSP_BITS = 8  # Yosys leaves narrower products to logic


class FoldedDesign(BaseDesign, frozen=True, dict=True, tag="folded"):
    """A `network` and the `schedule` that runs it. Without `dsp`, the lanes' multipliers are rows of adders.

    `has_flag` is false in designs that were generated before there was a saturation flag. With `volatile`, the weights
    lie in single-port RAM, which a bitstream cannot fill. If the values lie there too, the weights come in `pages`.
    """

    title = "Folded network"

    network: IntegerNetwork
    schedule: Schedule
    dsp: bool
    has_flag: bool = True
    volatile: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        flow, schedule = self.network.flow, self.schedule
        require(len(schedule.phases) == len(flow.layers), "each layer needs one phase")
        require(schedule.addresses.keys() == set(flow.stored), "each tensor that is read needs one address")
        require(self.network.greatest_scale > 1 or not schedule.scale_stages, "no layer has scales")
        require(not self.volatile or any(term.weights for layer in flow.layers for term in layer.terms), "no weights")
        room = sum(flow.tensors[tensor] + schedule.banks for tensor in flow.stored)
        require(self.value_words <= room, "a tensor is misplaced")
        require(not schedule.sides or schedule.banks <= side_banks(self.value_bits), "the banks are too wide")
        first = self.network.pairable_from
        require(not schedule.paired_lanes or first in range(schedule.lone_lanes + 1), "these lanes cannot be paired")
        for layer, phase in zip(flow.layers, schedule.phases, strict=True):
            require(phase.lanes == most_lanes(layer, phase.lanes, schedule.banks, flow.input), "a layer's lanes differ")

    @cached_property
    def program(self) -> Program:
        return Program(self.network, self._sweeps, self.schedule.addresses, paged=bool(self.pages))

    @cached_property
    def pages(self) -> Pages | None:
        return Pages(self._sweeps, self.network.weight_bits) if self.volatile and self.schedule.sides else None

    @cached_property
    def _sweeps(self) -> list[Sweep]:
        phases, share = zip(self.network.layers, self.schedule.phases, strict=True), not self.network.reloadable
        return [Sweep(layer, phase.lanes, phase.gap, share=share) for layer, phase in phases]

    @property
    def encoding(self) -> Encoding:
        return self.network.encoding

    @property
    def latency(self) -> int:
        return self.schedule.latency

    @property
    def interval(self) -> int:
        return self.schedule.interval

    @property
    def flagged(self) -> bool:
        return self.has_flag

    @property
    def value_words(self) -> int:
        """That one row's tensors take in memory, the input aside."""
        sizes = self.network.flow.tensors
        return max((at + sizes[tensor] for tensor, at in self.schedule.addresses.items()), default=0)

    @property
    def value_rows(self) -> int:
        """The same, in each bank."""
        return -(-self.value_words // self.schedule.banks)

    @property
    def value_bits(self) -> int:
        return bits_for(*self.network.value_range)

    @cached_property
    def stored_weights(self) -> Codes:
        """The weight memory, with a row for each of its words."""
        return self.pages.image if self.pages else self.program.weight_rows

    @property
    def load_words(self) -> list[int]:
        """What the weight port takes: the weight memory, row by row, and then a reloadable design's bias memory."""
        return self.stored_weights.ravel().tolist() + self.program.bias_words * self.network.reloadable

    @property
    def load_bits(self) -> int:
        """Of a word on the weight port, or 0 if there is none."""
        return self.network.load_bits if self.network.reloadable else self.network.weight_bits * self.volatile

    @property
    def rom_bits(self) -> int:
        constants = sum(each.words * each.bits for each in self._channel_memories)
        return self.stored_weights.size * self.network.weight_bits + constants + sum(u.rom_bits for u in self.units)

    @cached_property
    def interface(self) -> Interface:
        network, encoding = self.network, self.encoding
        ending = (
            [Payload.of("m_axis_tuser", [encoding.label], "On a row's last beat, the class with the greatest score")]
            if encoding.label
            else []
        )
        ending += [SATURATED] * self.flagged
        source = Stream.axi("s_axis", "row", network.feature, len(encoding.inputs), "One feature a beat")
        sink = Stream.axi("m_axis", "scores", network.score, len(encoding.outputs), "One score a beat", *ending)
        load = None
        if self.load_bits:
            meaning = "The weights, after power-up" if self.volatile else "New weights"
            word = Payload("w_axis_tdata", Row.words_of(self.load_bits), f"{meaning}, a word a beat")
            words = self.stored_weights.size + len(self.program.bias_words) * network.reloadable
            load = Stream("w_axis", "weights", (word,), "w_axis_tvalid", "w_axis_tready", words)
        clear = "clear" if network.flow.state else ""
        return Interface(
            source, sink, quantities_of(encoding), load, encoding=encoding, clear=clear, needs_load=self.volatile
        )

    @property
    def resources(self) -> Resources:
        network, schedule, lanes = self.network, self.schedule, self.schedule.lanes
        fewer_lanes = "with --board and fewer --lanes"
        savings = {"dsps": fewer_lanes, "block_rams": "with a looser --tolerance or fewer --lanes"}
        savings["logic"] = fewer_lanes if lanes > 1 else "with --board and a looser --tolerance"
        blocks = schedule.lone_lanes * (network.weight_bits >= _LEAST_DSP_BITS) + schedule.paired_lanes // 2
        values = [self.side] * SIDES if schedule.sides else [self.bank] * schedule.banks
        roms = (node for unit in self.units for node in unit.graph.nodes if node.op == "rom")
        tables = [Store("table", len(node.params), node.width, read_only=True) for node in roms]
        others = [*self._channel_memories, self.input_memory, *values, *tables, self._queue]
        memories = [*(self.page_memories or [self.weight_memory]), *(each for each in others if each.words)]
        primitives = "SB_MAC16" if schedule.paired_lanes else ""
        return Resources(
            savings, memories, multipliers=blocks * self.dsp, operations=self.interval * lanes, primitives=primitives
        )

    @property
    def weight_memory(self) -> Store:
        """Where the lanes read their weights: all of them, or one page."""
        rows = self.pages.most_rows if self.pages else len(self.stored_weights)
        bits = self.schedule.lanes * self.network.weight_bits
        return Store("weights", rows, bits, single_port=self.volatile and not self.pages, read_only=not self.load_bits)

    @property
    def page_memories(self) -> list[Store]:
        """A paged design's weight memory, in the parts that are filled in turn."""
        parts = self.pages.part_lanes if self.pages else []
        return [self.weight_memory._replace(name="page", bits=lanes * self.network.weight_bits) for lanes in parts]

    @property
    def _channel_memories(self) -> list[Store]:
        network, program = self.network, self.program
        scales = Store("scales", len(program.scale_words), network.greatest_scale.bit_length(), read_only=True)
        biases = Store("biases", len(program.bias_words), network.bias_bits, read_only=not network.reloadable)
        return [biases, *[scales] * (network.greatest_scale > 1)]

    @property
    def input_memory(self) -> Store:
        """Two rows, each from a power of two."""
        return Store("inputs", 2 << bits_for(0, len(self.encoding.inputs) - 1), self.network.feature.width)

    @property
    def bank(self) -> Store:
        """Each bank of the value memory. Where it has several slots, each starts at a power of two."""
        rows, slots = self.value_rows, self.schedule.slots
        return Store("values", slots << bits_for(0, rows - 1) if rows and slots > 1 else rows, self.value_bits)

    @property
    def side(self) -> Store:
        """Each side of a value memory in single-port RAM."""
        if self.pages:
            return Store("values and weights", self.value_rows + len(self.stored_weights), SIDE_BITS, single_port=True)
        return Store("values", self.value_rows, SIDE_BITS, single_port=True)

    @property
    def _queue(self) -> Store:
        beats = self.schedule.queued_rows * len(self.encoding.outputs)
        ending = 1 + self.flagged + (self.encoding.label.width if self.encoding.label else 0)
        return Store("results", 1 << bits_for(0, beats - 1), self.network.score.width + ending)

    @property
    def blocks(self) -> list[Block]:
        network, lanes = self.network, self.schedule.lanes
        lane = [counted(lanes, "multiply-add"), f"{bits_for(*network.operand_range)} × {network.weight_bits} bits"]
        functions = [name for name in dict.fromkeys(layer.activation for layer in network.layers) if name != "none"]
        blocks = [Block("s_axis", [counted(len(self.encoding.inputs), "beat")], kind="port")]
        blocks += [Block("w_axis", ["weights"], kind="port")] * bool(self.load_bits)
        return [
            *blocks,
            Block("values", ["inputs and", "activations"], ["s_axis", "activation"], "memory"),
            Block("weights", [str(self.weight_memory)], ["w_axis"] * bool(self.load_bits), "memory"),
            Block("lanes", lane, ["values", "weights"]),
            Block("biases", [str(self._channel_memories[0])], kind="memory"),
            Block("activation", functions or ["none"], ["lanes", "biases"]),
            Block("results", ["argmax, queue" if self.encoding.label else "queue"], ["activation"]),
            Block("m_axis", [counted(len(self.encoding.outputs), "beat")], ["results"], "port"),
        ]

    @property
    def units(self) -> tuple[UnitDesign, ...]:
        return self.network.units

    @property
    def fullest_corner(self) -> list[bool]:
        """The corner of the inputs that fills the fullest accumulator: True where an input is at its greatest."""
        corner, layer = np.ones(len(self.encoding.inputs), bool), self.network.layers[0]
        for term, matrix in zip(layer.terms, layer.matrices, strict=True):
            if term.x.tensor == self.network.flow.input and term.weights:
                group, neuron = divmod(np.abs(matrix).sum(axis=1).argmax(), layer.neurons)
                middle = tuple(size // 2 for size in layer.positions)
                corner[term.x.indices[(*middle, group)].ravel()] = matrix[group, :, neuron] > 0
        return corner.tolist()
