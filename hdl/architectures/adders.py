"""Sums of shifted unsigned values, in adders that take one LUT a bit.

A carry chain adds for one LUT a bit, but subtracting needs an inverter a bit as well, and signed operands need their
sign bits repeated. So everything here is unsigned, and is right only up to a constant, which the caller makes up for.
"""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

from hdl.design.builder import Wire


class Shifted(NamedTuple):
    """`value << shift`, for an unsigned `value`."""

    value: Wire
    shift: int

    @property
    def size(self) -> float:
        return self.value.hi * 2.0**self.shift

    def truncated(self, position: int) -> "Shifted":
        """Without the bits below `position`."""
        return self if self.shift >= position else Shifted(self.value >> position - self.shift, position)

    def complement(self) -> "Shifted":
        """The negative, plus a constant. It is free where nothing needs the value itself."""
        return Shifted((~self.value).low(self.value.width), self.shift)


def add_pair(a: Shifted, b: Shifted) -> Shifted:
    """`a + b`. Bits that only one of them has at the low end pass by the adder."""
    low, high = (a, b) if a.shift <= b.shift else (b, a)
    gap = high.shift - low.shift
    return Shifted(((low.value >> gap) + high.value).join(low.value.low(gap), gap), low.shift)


def signed_sum(positive: Sequence[Shifted], negative: Sequence[Shifted]) -> Shifted:
    """The sum of `positive` less that of `negative`, plus a constant. There must be a term."""
    sides = [_tree(positive)] if positive else []
    # The one inversion folds into the LUTs of the negative side's last adder.
    return _tree([*sides, _tree(negative).complement()] if negative else sides)


def _tree(terms: Sequence[Shifted]) -> Shifted:
    """Add the smallest two first, which keeps adders narrow and the tree shallow."""
    heap = [(term.size, order, term) for order, term in enumerate(terms)]
    heapq.heapify(heap)
    while len(heap) > 1:
        (_, _, a), (_, order, b) = heapq.heappop(heap), heapq.heappop(heap)
        total = add_pair(a, b)
        heapq.heappush(heap, (total.size, order, total))
    return heap[0][2]
