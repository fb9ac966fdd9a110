"""A polynomial in the offset z within a segment, by Horner's rule: c0 + z·(c1 + z·c2) for a quadratic."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from hdl.architectures.multiply import PartialProduct, binary_rows, radix4_origin, radix4_rows, sum_rows
from hdl.graph.builder import Wire
from hdl.graph.graph import Range
from hdl.graph.targets import Adders

# A row for each bit of the offset, for each bit of the coefficient, for each two bits of the offset; or one `*`.
Product = Literal["offset", "coefficient", "radix4", "dsp"]


class MultiplyAdd(NamedTuple):
    """The next lower coefficient, plus the value so far times the offset.

    Fraction bits are counted below the output's LSB, with the offset running over a length of 1.
    """

    offset_bits: int
    product_fraction: int
    coefficient_fraction: int
    product: Product = "offset"
    centred: bool = True
    inverted: bool = False  # the offset runs backward, which can spare the multiplicand a sign bit

    @property
    def fraction(self) -> int:
        """The fraction bits of this term's sum."""
        return max(self.product_fraction, self.coefficient_fraction)

    @property
    def origin(self) -> int:
        """The offset's code that multiplies by zero."""
        if self.product == "radix4":
            return radix4_origin(self.offset_bits)
        return self.centred << (self.offset_bits - 1)


class Horner(NamedTuple):
    """The widths of a datapath. `terms[j]` adds the coefficient of degree `j`.

    The offset spans `2**scale` input codes, where each segment has one of `scales`: `shifts` of them, from `widest`
    down by `stride`.
    """

    terms: tuple[MultiplyAdd, ...]
    leading_fraction: int
    widest: int
    shifts: int = 1
    stride: int = 1

    @property
    def scales(self) -> range:
        return range(self.widest, self.widest - self.shifts * self.stride, -self.stride)

    @property
    def fractions(self) -> list[int]:
        """The fraction bits of each coefficient."""
        return [*(term.coefficient_fraction for term in self.terms), self.leading_fraction]

    def drop(self, degree: int) -> int:
        """The low bits that the product in `terms[degree]` leaves out."""
        term, above = self.terms[degree], self.terms[degree + 1 :]
        return (above[0].fraction if above else self.leading_fraction) + term.offset_bits - term.product_fraction


def polynomial(
    u: Wire, horner: Horner, read: Callable[[], Sequence[Wire]], sums: Sequence[Range], *, adders: Adders
) -> tuple[Wire, Wire]:
    """Two terms whose sum is the value at `u`.

    `read` gives the segment's place in `horner.scales`, then its coefficients from degree 0. `sums` are the proven
    ranges of the inner sums, from degree 1.
    """
    builder = u.builder
    with builder.scope("coefficient_rom", "The coefficients of each segment, and the segment's size."):
        shift, *words = read()
        shift, coefficients = shift.named("shift"), [word.named(f"c{at}") for at, word in enumerate(words)]
    with builder.scope("offset_shifter", "The input's place within its segment, scaled to the segment's size."):
        offset = _normalise(u, horner, shift).named("offset")
    value = coefficients[-1]
    for degree, term in reversed(list(enumerate(horner.terms))):
        with builder.scope(f"multiplier{degree}", f"The product that Horner's rule adds to the coefficient c{degree}."):
            coefficient = coefficients[degree] << (term.fraction - term.coefficient_fraction)
            code = offset >> (horner.widest - term.offset_bits)
            rows = _rows(value, code, term, horner.drop(degree))
            # The coefficient's guard bits seed the rows, which takes them out of the last adder.
            guard = 0 if degree or term.product == "dsp" else max(term.fraction, 0)
            seed = coefficient.low(guard) if guard else builder.wire(0)
            product = sum_rows(seed, rows, adders=adders).named(f"product{degree}")
            product <<= term.fraction - term.product_fraction
            if degree:
                value = (coefficient + product).within(*sums[degree - 1]).named(f"sum{degree}")
    if guard < term.fraction:
        return (coefficient + product) >> term.fraction, builder.wire(0)
    return coefficient >> term.fraction, product >> term.fraction


def _normalise(u: Wire, horner: Horner, shift: Wire) -> Wire:
    """The low bits of `u`, moved up so that the offset fills `horner.widest` bits."""
    offset = u.low(horner.widest)
    for at in reversed(range(shift.width)):
        offset = shift.bit(at).mux((offset << (horner.stride << at)).low(horner.widest), offset)
    return offset


def _rows(value: Wire, code: Wire, term: MultiplyAdd, drop: int) -> list[PartialProduct]:
    bits = term.offset_bits
    if term.inverted and term.product == "offset":
        # Each row inverts its own bit, so that a pipeline holds the offset once, and not its inverse as well.
        rows = _rows(value, code, term._replace(inverted=False), drop)
        return [row._replace(enable=row.enable.mux(0, 1)) for row in rows]
    code = (~code).low(bits) if term.inverted else code
    if term.product == "radix4":
        return radix4_rows(value, code, bits, drop)
    if term.centred:
        code = code.bit(bits - 1).mux(0, -1).join(code.low(bits - 1) if bits > 1 else 0, bits - 1)
    if term.product == "dsp":
        return [PartialProduct(0, ((value * code) >> drop) << 1, code.builder.wire(1))]
    if term.product == "offset":
        return binary_rows(value, code, bits, drop)
    # A sign row is never rounded, so that the product does not depend on how wide the coefficient turns out.
    return binary_rows(code, value, max(value.width, drop + 1) if value.lo < 0 else value.width, drop)
