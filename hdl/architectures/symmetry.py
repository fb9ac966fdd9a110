"""Serve negative inputs from the positive half of a symmetric function."""

from typing import NamedTuple

from hdl.bits import trailing_zeros
from hdl.graph.builder import Wire
from hdl.graph.graph import Range
from hdl.graph.targets import Adders
from hdl.limits import FORMAT_BITS

EVERYWHERE = 1 << FORMAT_BITS  # beyond any magnitude
_TABLE_BITS = 6  # up to here a comparison with a constant is smaller as a table than on a carry chain


class Mirror(NamedTuple):
    """A core maps u = |x| to r. Then y is `offset + r` or, in the mirrored half of a function, `offset + centre - r`.

    Negating is inverting and then adding 1. Where the function is flat the 1 can be left out, which keeps the least
    input and the greatest output from needing another bit.
    """

    odd: bool
    centre: int = 0
    offset: int = 0
    negate_input_below: int = EVERYWHERE  # from this ~x on, u is ~x
    negate_output: Range = (0, EVERYWHERE)  # unless u is from the first of these and below the second, y is 1 less
    lowered: bool = False  # the core gives r - 1, so that the adder of its two terms can also negate
    modulus_bits: int = 0  # if not 0, y is unsigned and the centre is 2**modulus_bits, which costs no adder
    half_period_bits: int = 0  # if not 0, x is the input modulo 2**this, and every other such span is mirrored too
    octants: tuple[bool, ...] = ()  # if any, the span is only a quarter period, and these eighths are the mirrored ones

    @property
    def wave(self) -> str:
        """How much of a period is stored."""
        return "eighth wave" if self.octants else "quarter wave" if self.half_period_bits else "period"

    @property
    def negates(self) -> bool:
        return self.odd or bool(self.half_period_bits)

    def magnitude(self, x: Wire, *, adders: Adders = "logic after") -> Wire:
        """u, in the form that suits `adders`."""
        with x.builder.scope("absolute_value", "The magnitude of the input: only half of the function is stored."):
            sign, below = x.sign().named("negative"), self.negate_input_below
            exact = sign if below > ~x.lo else _both(sign, _less((~x).low(x.width - 1), below))
            u = _negate(x, sign, exact, adders)
            return u.within(0, max(x.hi, ~x.lo + (~x.lo < below))).named("magnitude")

    def mirrors(self, x: Wire) -> Wire:
        """1 where r is negated, for the whole input `x`."""
        if self.octants:
            return (x >> (self.half_period_bits - 1)).low(3).lookup(self.octants)
        if bits := self.half_period_bits:  # the spans are centred on the multiples of 2**bits
            return x.bit(bits) if self.odd else x.bit(bits).flip(x.bit(bits - 1)).low(1)
        return x.sign() if self.odd else x.builder.wire(0)

    def restore(self, mirrored: Wire, u: Wire, terms: tuple[Wire, Wire], *, adders: Adders = "logic after") -> Wire:
        """y, where the core's value at `u` is the sum of the two `terms`."""
        first, end = self.negate_output
        exact = _both(_both(mirrored, _less(u, end)), _less(u, first).mux(0, 1))
        # -r is ~(r - 1). So a lowered core gets its 1 back as a carry, except where it is to be negated.
        value = terms[0].add(terms[1], exact.mux(0, 1) if self.lowered else 0)
        if self.centre and not self.modulus_bits:
            value = value.add_if(mirrored, -self.centre)
        value = value.flip(mirrored) if self.lowered else _negate(value, mirrored, exact, adders)
        return (value.low(self.modulus_bits) if self.modulus_bits else value) + self.offset

    def restore_slope(self, x: Wire, slope: Wire) -> Wire:
        """The derivative at `x`, from the core's: an even function's derivative is odd, and an odd one's even."""
        return slope if self.odd else _negate(slope, x.sign(), x.sign(), "logic after")


def _negate(value: Wire, sign: Wire, exact: Wire, adders: Adders) -> Wire:
    """`value`; or `~value` where `sign` is 1; or `-value` where `exact` is 1 as well."""
    # -v is ~v + 1, and also ~(v - 1), which needs no carry in. An iCE40 then inverts in the adder's own LUT.
    result = value.flip(sign).add(0, exact) if adders == "logic before" else (value + exact.mux(-1, 0)).flip(sign)
    size = max(-value.lo, value.hi)
    return result.within(-size - (exact != sign), size) if size else result


def _both(a: Wire, b: Wire) -> Wire:
    return b.mux(a, 0) if b.lo == b.hi else a.mux(b, 0)


def _less(value: Wire, bound: int) -> Wire:
    """1 where the unsigned `value` is less than `bound`."""
    if not value.lo < bound <= value.hi:
        return value.builder.wire(int(bound > value.hi))
    zeros = trailing_zeros([bound])
    top, bound = value >> zeros, bound >> zeros
    if top.width > _TABLE_BITS:
        return (top >= bound).mux(0, 1)
    return top.lookup(code < bound for code in range(1 << top.width))


def magnitude(value: Wire) -> Wire:
    """`value`, or `~value` where it is negative. It is free behind an adder."""
    return value.flip(value.sign()).within(0, max(value.hi, ~value.lo))


def mirrored(half: Wire, bits: int, value: Wire) -> Wire:
    """`2**bits + half`, or `2**bits - 1 - half` where `value` is negative."""
    return value.sign().mux(0, 1).join(half.flip(value.sign()).low(bits), bits)
