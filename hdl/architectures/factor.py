"""A constant factor on a unit's input, which turns a period or a doubling step into a power of two."""

from typing import NamedTuple

from hdl.architectures.multiply import PartialProduct, sum_rows
from hdl.bits import signed_digits
from hdl.graph.builder import Wire


class Factor(NamedTuple):
    """Times `numerator / 2**fraction`, plus `offset`. Each of the numerator's signed digits takes an adder."""

    numerator: int
    fraction: int
    offset: int = 0

    @classmethod
    def near(cls, value: float, reach: int) -> "Factor":
        """The cheapest whose product with any number up to `reach` is within 1 of the product with `value`."""
        fraction = reach.bit_length()
        exact, slack = value * 2**fraction, 2**fraction / reach
        numerators = range(int(exact - slack) + 1, int(exact + slack) + 1)
        return cls(min(numerators, key=lambda each: (len(signed_digits(each)), abs(each - exact))), fraction)

    def times(self, x: Wire) -> Wire:
        """The product, in which each term is rounded to a whole number."""
        builder, rows = x.builder, list[PartialProduct]()
        with builder.scope("input_scaler", "Multiplies the input by a constant, by shifts and adds."):
            for at, sign in signed_digits(self.numerator):
                shift = at - self.fraction
                halves = x << (1 + min(shift, 0)) if rows else (x << min(shift, 0)) << 1  # unrounded, to spare an adder
                rows.append(PartialProduct(max(shift, 0), halves, builder.wire(1), subtract=sign < 0))
            return (sum_rows(builder.wire(0), rows) + self.offset).named("scaled")
