"""Counting and checksums in few cells, since the link shares the smallest parts with a design."""

from amaranth import Cat, Module, Signal, Value


def up(value: Value) -> Value:
    """`value + 1` in as many bits. For a few bits, plain logic is smaller than a carry chain."""
    return Cat(bit ^ value[:place].all() for place, bit in enumerate(value))


def down(value: Value) -> Value:
    """`value - 1` in as many bits."""
    return ~up(~value)


def checksum_of(m: Module, byte: Value, valid: Value, restart: Value) -> Signal:
    """The running `protocol.checksum` of the valid bytes since `restart`.

    This factored form of x^16 + x^12 + x^5 + 1 takes half the LUTs of `amaranth.lib.crc`'s matrix.
    """
    crc, top, quotient = Signal(16, init=0xFFFF), Signal(8), Signal(8)
    m.d.comb += top.eq(crc[8:] ^ byte), quotient.eq(top ^ top[4:])
    with m.If(restart):
        m.d.sync += crc.eq(crc.init)
    with m.Elif(valid):
        m.d.sync += crc.eq(crc.shift_left(8) ^ quotient.shift_left(12) ^ quotient.shift_left(5) ^ quotient)
    return crc
