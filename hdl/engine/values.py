"""The memory of the tensors between layers, and the way from there to the lanes."""

from typing import Any

from amaranth import Array, Cat, Module, Mux, Shape, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from hdl.bits import bits_for
from hdl.datapath import shape_of
from hdl.design.folded import FoldedDesign
from hdl.design.network import IntegerNetwork
from hdl.design.program.program import TermSource
from hdl.engine.sequencer import drain_layout, step_layout
from hdl.engine.sides import Sides, loan_signature
from hdl.engine.tables import lookup
from hdl.engine.walker import Walker
from hdl.graph.graph import Range
from hdl.lib.memory import block_ram
from hdl.lib.registers import delayed


def _holding(ends: Range) -> Shape:
    return Shape(bits_for(*ends), ends[0] < 0)


class ValueStore(wiring.Component):
    """Keeps the layers' results, and gives the lanes their operands from those or from the input row.

    Addresses follow a `step` by the program's `address_stages`, and `x` follows them by `latency` cycles. The input is
    read at `column`, and its `feature` comes a cycle later. Padding is read as its term says, and the state of a fresh
    row as 0. A `result` is written `WRITE_STAGES` cycles after its step in the drain, `finishing`. A design with pages
    of weights reaches them through `loan`.
    """

    WRITE_STAGES = 2

    def __init__(self, design: FoldedDesign) -> None:
        self._design = design
        network = design.network
        self.latency = self.latency_for(network, design.schedule.banks, single_port=bool(design.schedule.sides))
        self._reading = Sides.LATENCY if design.schedule.sides else 1
        super().__init__(
            {
                "step": In(step_layout(design)),
                "column": Out(range(max(len(design.encoding.inputs), 2))),
                "feature": In(shape_of(network.feature)),
                "x": Out(data.ArrayLayout(_holding(network.operand_range), design.schedule.banks)),
                "finishing": In(drain_layout(design)),
                "result": In(_holding(network.value_range)),
            }
            | ({"loan": In(loan_signature(design))} if design.pages else {})
        )

    @staticmethod
    def latency_for(network: IntegerNetwork, banks: int, *, single_port: bool) -> int:
        """A choice of banks, padding, or a comparison in the lanes would be too slow straight after a memory."""
        padded = any(view.borders for layer in network.layers for view in layer.operands)
        slow = banks > 1 or padded or any(layer.maximum for layer in network.layers)
        return (Sides.LATENCY if single_port else 1) + slow

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        design, program, flow = self._design, self._design.program, self._design.network.flow
        stages, operands, reading = program.address_stages, program.operands, self._reading
        operand = delayed(m, self.step.operand, stages, "operand", reset_less=True)

        def setting(name: str, of: Any, cycles: int = reading) -> Any:
            return lookup(m, name, operand, {number: of(each) for number, each in operands.items()}, cycles)

        address_bits = max(ceil_log2(design.value_words), ceil_log2(design.schedule.banks) + 1)
        bits = max(address_bits, len(self.column))
        m.submodules.reader = reader = Walker(
            program.values, program.levels, [*operands], bits, stages, finds="each operand's address"
        )
        m.d.comb += *reader.follow(self.step), self.column.eq(reader.address)
        word = delayed(m, self.feature, reading - 1, "feature", reset_less=True)
        words = [word]
        if flow.stored:
            words, bank = self._banks(m, reader.address[:address_bits], reader.found, operand)
            stored = Array(words)[delayed(m, bank, reading, "bank", reset_less=True)] if len(words) > 1 else words[0]
            word = Mux(setting("from_input", lambda each: each.view.tensor == flow.input), word, stored)

        blanks = [self._outside(m, depth, operand) for depth in range(len(program.borders))]
        padded = {number: self._padding(each) for number, each in operands.items() if each.view.borders}
        filler = lookup(m, "filler", delayed(m, operand, reading - 1, "filled", reset_less=True), padded, 1)
        if flow.state:
            if any(padded.values()):
                filler = Mux(delayed(m, Cat(blanks).any(), reading, "padding", reset_less=True), filler, 0)
            fresh = delayed(m, self.step.notes.fresh, stages, "fresh", reset_less=True)
            blanks.append(fresh & setting("stale", lambda each: each.stale, 0))
        if blanks:
            blank = delayed(m, Cat(blanks).any(), reading, "blank", reset_less=True)
            word, words = Mux(blank, filler, word), [Mux(blank, filler, each) for each in words]

        shared = delayed(m, word, self.latency - reading, "shared", reset_less=True)
        m.d.comb += self.x[0].eq(shared)
        if len(self.x) > 1:
            banked = setting("banked", lambda each: each.banked, self.latency)
            for number, own in list(enumerate(words))[1:]:
                m.d.comb += self.x[number].eq(Mux(banked, delayed(m, own, 1, f"own{number}", reset_less=True), shared))
        return m

    def _padding(self, source: TermSource) -> int:
        """The least code never wins a maximum."""
        network = self._design.network
        return network.operand_range[0] if network.layers[source.layer].maximum else source.term.padding

    def _banks(self, m: Module, address: Value, reading: Value, operand: Value) -> tuple[list[Value], Value]:
        """Write the results, and read at `address`. Returns each bank's word in that row, and the address's bank."""
        design, program, schedule = self._design, self._design.program, self._design.schedule
        layers = list(range(len(program.sweeps)))
        m.submodules.writer = writer = Walker(
            program.results, program.levels, layers, len(address), self.WRITE_STAGES, finds="each result's address"
        )
        m.d.comb += writer.follow(self.finishing)
        low = ceil_log2(schedule.banks)
        read_row, write_row = address[low:], writer.address[low:]
        if schedule.sides:
            sides = self._sides(m, operand)
            m.d.comb += sides.read.eq(reading), sides.read_row.eq(read_row), sides.write_row.eq(write_row)
            m.d.comb += sides.write.eq(writer.found), sides.write_bank.eq(writer.address[:low])
            return list(sides.words), address[:low]
        if schedule.slots > 1:
            read_row = Cat(read_row, delayed(m, self.step.slot, program.address_stages, "read_slot", reset_less=True))
            write_row = Cat(
                write_row, delayed(m, self.finishing.slot, self.WRITE_STAGES, "write_slot", reset_less=True)
            )
        words = []
        for bank in range(schedule.banks):
            m.submodules[f"bank{bank}"] = memory = block_ram(self.result.shape(), design.bank.words)
            write, read = memory.write_port(), memory.read_port()
            m.d.comb += write.en.eq(writer.found & (writer.address[:low] == bank) if low else writer.found)
            m.d.comb += write.addr.eq(write_row), write.data.eq(self.result), read.addr.eq(read_row)
            words.append(read.data)
        return words, address[:low]

    def _sides(self, m: Module, operand: Value) -> Sides:
        """Single-port RAM, which reads on the side of `operand` and writes on that of the finishing layer."""
        design, side_of = self._design, self._design.schedule.sides
        m.submodules.sides = sides = Sides(design, self.result.shape())

        def side(name: str, index: Value, tensors: dict[int, str], cycles: int) -> Any:
            return lookup(m, name, index, {at: side_of[of] for at, of in tensors.items() if of in side_of}, cycles)

        read = {number: each.view.tensor for number, each in design.program.operands.items()}
        written = {number: layer.result.tensor for number, layer in enumerate(design.network.layers)}
        m.d.comb += [
            sides.read_side.eq(side("read_side", operand, read, 0)),
            sides.write_side.eq(side("write_side", self.finishing.operand, written, self.WRITE_STAGES)),
            sides.result.eq(self.result),
        ]
        if design.pages:
            wiring.connect(m, wiring.flipped(self.loan), sides.loan)
        return sides

    def _outside(self, m: Module, depth: int, operand: Value) -> Value:
        """Whether the address lies beyond its operand's border number `depth`. Negative coordinates wrap to beyond."""
        program = self._design.program
        bits = ceil_log2(program.border_span(depth))
        walker = Walker(
            program.borders[depth],
            program.levels,
            [*program.operands],
            bits,
            program.address_stages,
            finds="a padded coordinate",
        )
        m.submodules[f"border{depth}"] = walker
        views = {number: each.view for number, each in program.operands.items() if depth < len(each.view.borders)}
        size = lookup(m, f"size{depth}", operand, {number: view.borders[depth].size for number, view in views.items()})
        outside = Signal(name=f"outside{depth}")
        m.d.comb += *walker.follow(self.step), outside.eq(walker.found & (walker.address >= size))
        return outside
