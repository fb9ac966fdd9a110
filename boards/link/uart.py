"""A UART: 8 data bits, no parity, one stop bit, `divisor` clock cycles a bit."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import stream, wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out

from boards.link.logic import down, up

LEAST_DIVISOR = 8  # the receiver finds a start bit to within one cycle


def _timer(m: Module, divisor: int) -> Signal:
    """A counter whose sign bit is high for one cycle in `divisor`, which needs no comparator."""
    timer = Signal(signed((divisor - 2).bit_length() + 1))
    m.d.sync += timer.eq(Mux(timer[-1], divisor - 2, down(timer)))
    return timer


class UartReceiver(wiring.Component):
    """`strobe` marks the middle of a stop bit. `data` is steady from a bit before that until a bit after it."""

    def __init__(self, divisor: int) -> None:
        self._divisor = divisor
        super().__init__({"rx": In(1, init=1), "data": Out(8), "strobe": Out(1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        line, busy, bit = Signal(), Signal(), Signal(range(10))
        m.submodules.synchroniser = FFSynchronizer(self.rx, line, init=1)
        timer = _timer(m, self._divisor)
        m.d.sync += self.strobe.eq(0)
        with m.If(~busy):
            m.d.sync += busy.eq(~line), bit.eq(0), timer.eq((self._divisor - 1) // 2 - 2)
        with m.Elif(timer[-1]):
            m.d.sync += bit.eq(up(bit))
            with m.If(bit[3] & bit[0]):  # a wrong stop bit is left for the checksum to find
                m.d.sync += busy.eq(0), self.strobe.eq(1)
            with m.Else():
                m.d.sync += self.data.eq(Cat(self.data[1:], line))
            with m.If((bit == 0) & line):  # a glitch, and no start bit
                m.d.sync += busy.eq(0)
        return m


class UartTransmitter(wiring.Component):
    """Sends the bytes of the stream `i` on `tx`, with no gap between them."""

    def __init__(self, divisor: int) -> None:
        self._divisor = divisor
        super().__init__({"i": In(stream.Signature(8)), "tx": Out(1, init=1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        tick = _timer(m, self._divisor)[-1]
        unsent, idle = Signal(9), Signal(init=1)  # the stop bit marks the end of the bits
        m.d.sync += idle.eq(unsent == 0)
        m.d.comb += self.i.ready.eq(tick & idle)
        with m.If(tick & ~idle):
            m.d.sync += self.tx.eq(unsent[0]), unsent.eq(unsent[1:])
        with m.If(self.i.ready & self.i.valid):
            m.d.sync += self.tx.eq(0), unsent.eq(Cat(self.i.payload, 1))
        return m
