"""Copy each layer's weights from single-port RAM into RAM blocks."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hdl.design.folded import FoldedDesign
from hdl.design.program.pages import Page, Pages
from hdl.design.program.program import MOST_ADDRESS_STAGES
from hdl.engine.sides import Sides, loan_signature
from hdl.engine.tables import lookup
from hdl.lib.memory import block_ram
from hdl.lib.registers import delayed


class Pager(wiring.Component):
    """Holds one layer's weights, and fetches the next layer's between the two.

    After a reset, and after each `turn`, it waits until the last results have been written, and then copies the page
    of `layer`: while `copying`, it wants the `word` at each `address` of a loan from `Sides`. It is `busy` until then.
    `weights` are those of the page's `row`, a cycle later.
    """

    def __init__(self, design: FoldedDesign, pages: Pages, result_latency: int) -> None:
        self._design, self._pages = design, pages
        self._wait = self._wait_for(result_latency, design.schedule.lanes)
        turning = {"turn": In(1), "layer": In(range(max(len(pages.layers), 2))), "busy": Out(1, init=1)}
        reading = {"row": In(range(max(pages.most_rows, 2))), "weights": Out(design.weight_memory.bits)}
        loan = loan_signature(design).members
        super().__init__(turning | reading | {"copying": Out(1), "address": loan["address"], "word": loan["word"]})

    @staticmethod
    def _wait_for(result_latency: int, lanes: int) -> int:
        return MOST_ADDRESS_STAGES + result_latency + lanes

    @classmethod
    def pause_before(cls, page: Page, result_latency: int, lanes: int) -> int:
        """The idle cycles after a `turn` by the last of which `busy` has fallen."""
        return cls._wait_for(result_latency, lanes) + page.cycles + 2

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        pages, copying = self._pages, self.copying

        def setting(name: str, of: Any) -> Any:
            return lookup(m, name, self.layer, {at: of(page) for at, page in enumerate(pages.layers)}, 1)

        countdown = Signal(range(self._wait + 1), init=self._wait)
        m.d.sync += countdown.eq(Mux(self.turn, self._wait, countdown - countdown.any()))
        m.d.sync += self.busy.eq(self.turn | countdown.any() | copying)

        address = self.address
        row = Signal.like(self.row, name="filling_row", reset_less=True)
        part = Signal(range(max(len(pages.part_lanes), 2)), reset_less=True)
        piece = Signal(range(max(pages.pieces, 2)), reset_less=True)  # of the word
        word_ends = piece == pages.pieces - 1 if pages.pieces > 1 else Const(1)
        row_ends = Signal()
        m.d.comb += row_ends.eq(part == setting("last_part", lambda page: page.parts - 1))
        first = setting("first", lambda page: page.first)
        last_row = setting("last_row", lambda page: max(page.rows - 1, 0))
        with m.If(copying):
            m.d.sync += address.eq(address + word_ends), piece.eq(Mux(word_ends, 0, piece + 1))
            m.d.sync += row.eq(row + row_ends), part.eq(Mux(row_ends, 0, part + 1))
            m.d.sync += copying.eq(~(self.turn | (row_ends & (row == last_row))))
        with m.Else():
            m.d.sync += address.eq(first), piece.eq(0), part.eq(0), row.eq(0)
            m.d.sync += copying.eq(~self.turn & (countdown == 1) & setting("weighted", lambda page: page.rows > 0))

        arriving = delayed(m, copying, Sides.LOAN_LATENCY, "arriving")
        row, part, piece = (
            delayed(m, each, Sides.LOAN_LATENCY, each.name, reset_less=True) for each in (row, part, piece)
        )
        piece_bits = pages.per_piece * self._design.network.weight_bits
        arrived = self.word.word_select(piece, piece_bits) if pages.pieces > 1 else self.word
        found = []
        for number, store in enumerate(self._design.page_memories):
            m.submodules[f"part{number}"] = memory = block_ram(store.bits, store.words)
            write, read = memory.write_port(), memory.read_port()
            m.d.comb += write.en.eq(arriving & (part == number)), write.addr.eq(row), write.data.eq(arrived)
            m.d.comb += read.addr.eq(self.row)
            found.append(read.data)
        m.d.comb += self.weights.eq(Cat(found))
        return m
