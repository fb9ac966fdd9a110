"""The engine's ends: a buffer of input rows, and a queue of results."""

from typing import Any

from amaranth import Array, Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from hdl.datapath import shape_of
from hdl.design.folded import FoldedDesign
from hdl.engine.sequencer import notes_layout
from hdl.engine.tables import lookup
from hdl.lib.counter import counter
from hdl.lib.memory import block_ram
from hdl.lib.registers import delayed


class RowBuffer(wiring.Component):
    """Holds two input rows, so that one streams in while the other is read.

    `completed` marks a row's last word, and `waiting` rises a cycle later. `notes` gathers what was `noted` since the
    row before, until `take` passes on to the next. The older row is read at `address`, with `word` a cycle later, until
    `release` frees it. The first row after a reset is noted as fresh.
    """

    def __init__(self, design: FoldedDesign) -> None:
        self._length, self._clips = len(design.encoding.inputs), design.network.clips
        self._words = design.input_memory.words
        shape, notes = shape_of(design.network.feature), notes_layout(design)
        filling = {"i": In(stream.Signature(shape)), "noted": In(notes), "completed": Out(1)}
        starting = {"waiting": Out(1), "notes": Out(notes), "take": In(1)}
        reading = {"address": In(range(max(self._length, 2))), "word": Out(shape), "release": In(1)}
        super().__init__(filling | starting | reading)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.rows = rows = block_ram(self.word.shape(), self._words)
        write, read = rows.write_port(), rows.read_port()
        full = Signal(2)
        filling = Signal()
        upcoming = Signal()
        reading = Signal()
        accepted = Signal()
        completed = self.completed
        column, row_ends = counter(m, self._length, accepted, "column")
        m.d.comb += [
            self.i.ready.eq(~full.bit_select(filling, 1)),
            accepted.eq(self.i.valid & self.i.ready),
            completed.eq(accepted & row_ends),
            read.addr.eq(Cat(self.address, reading)),
            self.word.eq(read.data),
        ]
        en, place, word = accepted, Cat(column, filling), self.i.payload
        if self._clips:  # this writes a cycle later, which is still before the row's first step
            lo = lookup(m, "lo", column, {at: lo for at, (lo, _) in enumerate(self._clips)}, 1)
            hi = lookup(m, "hi", column, {at: hi for at, (_, hi) in enumerate(self._clips)}, 1)
            en, place = delayed(m, en, 1, "accepted"), delayed(m, place, 1, "place", reset_less=True)
            word = delayed(m, word, 1, "unclipped", reset_less=True)
            word = Mux(word < lo, lo, Mux(word > hi, hi, word))
        m.d.comb += write.en.eq(en), write.addr.eq(place), write.data.eq(word)

        m.d.comb += self.waiting.eq(full.bit_select(upcoming, 1))
        for half in range(2):
            filled = completed & (filling == half)
            m.d.sync += full[half].eq(filled | (full[half] & ~(self.release & (reading == half))))
        m.d.sync += filling.eq(filling ^ completed), upcoming.eq(upcoming ^ self.take)
        m.d.sync += reading.eq(reading ^ self.release)

        if len(self.notes.as_value()):
            gathered = Signal(self.notes.shape(), init={"fresh": len(self.notes.fresh)})
            kept = Array(Signal.like(self.notes.as_value(), name=f"notes{half}", reset_less=True) for half in range(2))
            so_far = gathered.as_value() | self.noted.as_value()
            m.d.sync += gathered.eq(Mux(completed, 0, so_far))
            with m.If(self.i.ready):
                m.d.sync += kept[filling].eq(so_far)
            m.d.comb += self.notes.eq(kept[upcoming])
        return m


class ResultQueue(wiring.Component):
    """Queues whole rows of results for the output stream.

    It holds `rows` rows of `length` beats, whose layout has a `last` flag, for `o`. The writer never waits: while there
    is `room` it may `reserve` a row, and later `write` its beats at any pace. A beat is offered `LATENCY` cycles after
    it is written.
    """

    LATENCY = 2

    def __init__(self, layout: data.StructLayout, rows: int, length: int) -> None:
        self._layout, self._rows = layout, rows
        self._address_bits = max(ceil_log2(rows * length), 1)
        ports = {"room": Out(1), "reserve": In(1), "write": In(1), "beat": In(layout)}
        super().__init__(ports | {"o": Out(stream.Signature(layout))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.beats = beats = block_ram(self._layout.size, 1 << self._address_bits)
        write, read = beats.write_port(), beats.read_port()
        head = Signal(self._address_bits + 1)
        tail = Signal(self._address_bits + 1)
        free = Signal(range(self._rows + 1), init=self._rows)
        m.d.comb += [
            self.room.eq(free.any()),
            write.en.eq(self.write),
            write.addr.eq(tail),
            write.data.eq(self.beat),
            read.en.eq(~self.o.valid | self.o.ready),
            read.addr.eq(head),
            self.o.payload.eq(read.data),
        ]
        with m.If(self.write):
            m.d.sync += tail.eq(tail + 1)
        with m.If(read.en):
            m.d.sync += self.o.valid.eq(head != tail)
            with m.If(head != tail):
                m.d.sync += head.eq(head + 1)
        freed = Signal()
        m.d.sync += freed.eq(self.o.valid & self.o.ready & self.o.payload.last)
        with m.If(freed != self.reserve):
            m.d.sync += free.eq(free + Cat(1, self.reserve).as_signed())
        return m
