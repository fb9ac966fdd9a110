"""A table as a network of small lookups, each the size of one LUT."""

from collections.abc import Sequence
from typing import NamedTuple

from hdl.graph.builder import Wire


class Gate(NamedTuple):
    """Bit `i` of `truth` is the output when the signals `inputs`, least significant first, spell `i`."""

    inputs: tuple[int, ...]
    truth: int


def gate_outputs(inputs: Sequence[Wire], gates: Sequence[Gate]) -> list[Wire]:
    """Every signal of a network, by number: its one-bit `inputs`, then its gates."""
    signals = list(inputs)
    for sources, truth in gates:
        if not sources:
            signals.append(signals[0].builder.wire(truth))
        elif len(sources) == 1 and truth == 0b10:
            signals.append(signals[sources[0]])
        else:
            index = word([signals[source] for source in sources])
            signals.append(index.lookup((truth >> code) & 1 for code in range(1 << len(sources))))
    return signals


def word(bits: Sequence[Wire], *, signed: bool = False) -> Wire:
    """The number with these bits, least significant first."""
    value = bits[-1].mux(-1, 0) if signed else bits[-1]
    for bit in reversed(bits[:-1]):
        value = value.join(bit, 1)
    return value


def any_set(value: Wire) -> Wire:
    """1 where the unsigned `value` is not 0, by a tree of lookups of four bits."""
    while value.width > 1:
        nibbles = [(value >> at).low(4) for at in range(0, value.width, 4)]
        value = word([nibble.lookup(code > 0 for code in range(nibble.hi + 1)) for nibble in nibbles])
    return value


def shifted_down(value: Wire, count: Wire) -> Wire:
    """`value >> count` for an unsigned `count`, by a row of multiplexers for each of its bits."""
    for at in reversed(range(count.width)):
        value = count.bit(at).mux(value >> (1 << at), value)
    return value
