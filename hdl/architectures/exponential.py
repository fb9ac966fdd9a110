"""An exponential with a floating-point result: 2**t, where t = rate · x + offset.

With t = n + u for a whole n and 0 <= u < 1, the result's exponent is n and its mantissa is 2**u - 1. So a core stores
one octave, and the rest is a constant factor and two shifters:

    x ─► times the rate ─► to fixed point ─┬─ u ─► core ─► subnormal shifter ─► adder ─► |y|
                                           └─ n ─────────────────┴────────────────┘
"""

from typing import NamedTuple

from hdl.architectures.factor import Factor
from hdl.architectures.logic import any_set, shifted_down
from hdl.design.floats import FloatLayout
from hdl.graph.builder import Wire
from hdl.graph.graph import Range


class FloatInput(NamedTuple):
    """Above the exponent field `top`, the result is at an end of its range. From the pattern `first_nan`, x is NaN."""

    layout: FloatLayout
    top: int
    first_nan: int
    falling: bool


class Parts(NamedTuple):
    """The result's magnitude is `fixed` where `is_fixed` is 1, and else (exponent << m) + ((2**m + r) >> shift).

    There r is the core's value at `u`, from 0 to 2**m for a mantissa of m bits.
    """

    u: Wire
    exponent: Wire
    shift: Wire
    is_fixed: Wire
    fixed: Wire


class Exponential(NamedTuple):
    """t has `fraction` bits, and is 0 at the least normal result.

    `factor` multiplies a fixed-point input, or else the significand of a float as if its exponent were the top one.
    """

    source: FloatInput | Range  # or the domain of a fixed-point input
    factor: Factor
    offset: int
    fraction: int
    mantissa: int
    greatest: int  # the result's pattern where it overflows
    nan: int

    def parts(self, x: Wire) -> Parts:
        builder = x.builder
        if isinstance(self.source, FloatInput):
            t, far_above, far_below, is_nan = self._from_float(x, self.source)
        else:
            t, far_above = self.factor.times(x.clamp(*self.source)), builder.wire(0)
            far_below = is_nan = far_above
        with builder.scope("octave_splitter", "The result's exponent, and its place within that octave."):
            t += self.offset % (1 << self.fraction)
            octave = ((t >> self.fraction) + (self.offset >> self.fraction)).named("octave")
            longest = (1 << (self.mantissa + 2).bit_length()) - 1  # a shift that leaves nothing
            vanishes = far_below.mux(1, (octave >= -longest).mux(0, 1)).named("vanishes")
            subnormal = far_below.mux(1, octave.sign()).named("subnormal")
            shift = vanishes.mux(longest, subnormal.mux((-octave.low(longest.bit_length())) & longest, 0))
            overflows = far_above.mux(1, far_below.mux(0, octave >= ((self.greatest - 1) >> self.mantissa)))
            return Parts(
                t.low(self.fraction).named("place"),
                subnormal.mux(0, octave.low((self.greatest >> self.mantissa).bit_length() or 1)),
                shift.named("shift"),
                is_nan.mux(1, overflows).named("overflows"),
                is_nan.mux(self.nan, self.greatest),
            )

    def magnitude(self, parts: Parts, r: Wire) -> Wire:
        """The result's pattern without its sign, where the core gives `r`."""
        bits = self.mantissa
        with r.builder.scope("packer", "Shifts a subnormal result down, and adds the exponent."):
            significand = shifted_down(r.bit(bits).mux(2, 1).join(r.low(bits), bits), parts.shift)
            value = (parts.exponent + (significand >> bits)).join(significand.low(bits), bits)
            return parts.is_fixed.mux(parts.fixed, value.low(self.nan.bit_length())).named("magnitude")

    def _from_float(self, x: Wire, source: FloatInput) -> tuple[Wire, Wire, Wire, Wire]:
        """t without its offset; whether it is too far above 0 to hold, or too far below; and whether x is NaN."""
        builder, bits, sign_bit = x.builder, source.layout.mantissa, source.layout.width - 1
        product = self.factor.times(builder.wire(1).join(x.low(bits), bits))
        with builder.scope("fixed_point_shifter", "Shifts the product by the input's exponent, and gives it a sign."):
            distance = (~((x >> bits).low(source.layout.exponent) + ~source.top)).named("distance")
            levels, far = (product.width - 1).bit_length(), distance.sign()
            size = any_set((distance >> levels).low(distance.width)).mux(0, shifted_down(product, distance.low(levels)))
            negative = x.bit(sign_bit).mux(int(not source.falling), int(source.falling)).named("negative")
            is_nan = (x.low(sign_bit) >= source.first_nan).named("is_nan")
            return size.flip(negative).named("power"), negative.mux(0, far), negative.mux(far, 0), is_nan
