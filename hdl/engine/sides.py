"""The value memory in single-port RAM."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hdl.design.folded import FoldedDesign
from hdl.design.program.pages import SIDE_BITS, SIDES
from hdl.lib.memory import single_port_ram
from hdl.lib.registers import delayed


def loan_signature(design: FoldedDesign) -> wiring.Signature:
    """Both sides as one memory, for the weights. It is read at `address` or, with `write`, takes `data` there.

    `word` is what was read, `Sides.LOAN_LATENCY` cycles later.
    """
    access = {"write": Out(1), "address": Out(range(max(len(design.stored_weights), 2)))}
    return wiring.Signature(access | {"data": Out(SIDES * SIDE_BITS), "word": In(SIDES * SIDE_BITS)})


class Sides(wiring.Component):
    """Two single-port memories of values, of which a layer reads one while it writes the other.

    `words` has each bank's value in `read_row` of `read_side`, `LATENCY` cycles after `read`. A side that is being
    written reads nothing. Where weights lie here too, `loan` reaches them in cycles with neither a read nor a write.
    They fill the memory from its top down, which takes no adder.
    """

    LOAN_LATENCY = 2  # these blocks lie far from the logic, so their inputs are registered
    LATENCY = LOAN_LATENCY + 1

    def __init__(self, design: FoldedDesign, value: Any) -> None:
        self._design = design
        row, banks = range(max(design.side.words, 2)), design.schedule.banks
        reading = {"read": In(1), "read_side": In(1), "read_row": In(row), "words": Out(data.ArrayLayout(value, banks))}
        writing = {"write": In(1), "write_side": In(1), "write_row": In(row), "write_bank": In(range(max(banks, 2)))}
        lending = {"loan": In(loan_signature(design))} if design.pages else {}
        super().__init__(reading | writing | {"result": In(value)} | lending)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        banks = self._design.schedule.banks
        field = Signal(SIDE_BITS // banks)
        m.d.comb += field.eq(self.result)
        reading, storing, written = self.read_row, 0, field.replicate(banks * SIDES)
        if self._design.pages:
            lent = Signal.like(self.read_row)
            m.d.comb += lent.eq(self.loan.address)
            reading, storing = Mux(self.read, self.read_row, ~lent), self.loan.write
            written = Mux(self.write, written, self.loan.data)
        found = []
        for side in range(SIDES):
            m.submodules[f"side{side}"] = memory = single_port_ram(SIDE_BITS, 1 << len(self.read_row))
            write, read = memory.write_port(granularity=len(field)), memory.read_port()
            address = Signal.like(self.read_row, name=f"address{side}", reset_less=True)
            word = Signal(SIDE_BITS, name=f"word{side}", reset_less=True)
            mask = Signal(banks, name=f"mask{side}")
            writing = self.write & (self.write_side == side)
            m.d.sync += [
                address.eq(Mux(writing, self.write_row, reading)),
                word.eq(written.word_select(side, SIDE_BITS)),
                mask.eq(Cat(storing | (writing & (self.write_bank == bank)) for bank in range(banks))),
            ]
            m.d.comb += write.addr.eq(address), write.data.eq(word), write.en.eq(mask)
            m.d.comb += read.addr.eq(address), read.en.eq(~mask.any())
            found.append(read.data)

        chosen = Signal(SIDE_BITS, reset_less=True)
        m.d.sync += chosen.eq(Mux(delayed(m, self.read_side, self.LOAN_LATENCY, "side", reset_less=True), *found[::-1]))
        m.d.comb += [each.eq(chosen.word_select(bank, len(field))) for bank, each in enumerate(self.words)]
        if self._design.pages:
            m.d.comb += self.loan.word.eq(Cat(found))
        return m
