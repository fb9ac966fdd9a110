"""A design and its link on a board's pins."""

import math
import pkgutil
from typing import Any

from amaranth import ClockDomain, Elaboratable, Module, Signal
from amaranth.lib import io
from amaranth.lib.cdc import FFSynchronizer

from boards.catalog import Board
from boards.clocks import Clock, make_clock
from boards.link.system import System

_WAIT_MICROSECONDS = 15  # an iCE40's block RAM reads as zero for about 3 after configuration


class BoardTop(Elaboratable):
    """`system` on the UART and two LEDs of `board`, and started once `clock` is steady."""

    def __init__(self, system: System, board: Board, clock: Clock) -> None:
        self._system, self._board, self._clock = system, board, clock

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.domains.sync = sync = ClockDomain(reset_less=True)
        m.submodules.system = system = self._system
        oscillator = platform.request(platform.default_clk, dir="-")
        locked, steady = make_clock(m, self._board, self._clock, oscillator.io, sync.clk), Signal()
        m.submodules.lock = FFSynchronizer(locked, steady)
        age = Signal(math.ceil(math.log2(_WAIT_MICROSECONDS * self._clock.mhz)) + 1)
        with m.If(steady & ~age[-1]):
            m.d.sync += age.eq(age + 1)
        m.d.comb += system.run.eq(age[-1])

        uart = platform.request("uart", dir="-")
        m.submodules.rx = rx = io.Buffer("i", uart.rx)
        m.d.comb += system.rx.eq(rx.i)
        passed, failed = (platform.request("led", number, dir="-") for number in self._board.leds)
        for name, pin in ("tx", uart.tx), ("passed", passed), ("failed", failed):
            m.submodules[name] = buffer = io.Buffer("o", pin)
            m.d.comb += buffer.o.eq(getattr(system, name))
        return m


def top_files(system: System, board: Board, clock: Clock) -> dict[str, str]:
    """By suffix: the top's RTLIL (`il`), and its pin constraints as amaranth-boards knows them."""
    options = {"toolchain": "Apicula"} if board.part.family.name == "gowin" else {}
    platform = pkgutil.resolve_name(f"amaranth_boards.{board.platform}")(**options)
    files = platform.prepare(BoardTop(system, board, clock), "top", emit_src=False).files
    return {name.removeprefix("top."): text for name, text in files.items()}
