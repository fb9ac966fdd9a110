"""Products, exact or truncated."""

from hdl.design.builder import Wire


def multiply(a: Wire, b: Wire, *, dsp: bool = False, drop: int = 0) -> Wire:
    """`a * b` in units of `2**drop`. Either operand may be signed; `b` should be the narrower.

    With `dsp` this is one `*`, and the result is `a * b >> drop`. Without, each bit `i` of `b` that is set adds the row
    `a << i >> drop`, and a sign bit subtracts its row. That is exact for `drop=0`; otherwise each of the `drop` lowest
    rows loses less than one unit.
    """
    if dsp:
        return a * b >> drop
    total = a.builder.wire(0)
    settled: list[Wire] = []  # low bits that no later row reaches
    for position in range(b.width):
        if position > drop:
            settled.append(total.low(1))
            total >>= 1
        bit, row = b.bit(position), a >> max(drop - position, 0)
        if b.lo < 0 and position == b.width - 1:
            total = ~(~total).add_if(bit, row)  # the inversions fold into the LUTs on either side
        elif total.lo == total.hi == 0:
            total = bit.mux(row, 0)
        else:
            total = total.add_if(bit, row)
    for bit in reversed(settled):
        total = total.join(bit, 1)
    corners = [x * y >> drop for x in (a.lo, a.hi) for y in (b.lo, b.hi)]
    return total.within(min(corners) - drop, max(corners) + min(drop, 1))
