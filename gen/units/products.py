"""Products on arrays, rounded just as `hdl.architectures.multiply` rounds them."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from hdl.bits import Codes

_TABLE_BITS = 18  # of the address of a table of products, which then stays in cache


def shifted(values: Codes, bits: int) -> Codes:
    """`values * 2**bits`, rounded down."""
    return (values << bits) if bits >= 0 else (values >> -bits)


def binary_product(a: Codes, b: Codes, bits: int, drop: int) -> Codes:
    """The sum of `binary_rows`: about `a * b / 2**drop`, for a `b` of `bits` bits."""
    rounded = max(min(drop, bits - 1), 0)  # the rows from here up lose nothing, or are the last, so they go as one
    total = (b >> rounded) * _nearest(a, rounded - drop)
    while rounded:
        rows = min(rounded, max(_TABLE_BITS - drop, 1))
        digit = b & ((1 << rows) - 1)
        if rows == 1:
            total += digit * _nearest(a, -drop)
        else:  # only the bits of `a` below `drop` are rounded
            total += digit * (a >> drop)
            total += _rounded_rows(rows, drop).take(((a & ((1 << drop) - 1)) << rows) | digit)
        b, rounded, drop = b >> rows, rounded - rows, drop - rows
    return total


@cache
def _rounded_rows(rows: int, drop: int) -> NDArray[np.int16]:
    """By each `a` of `drop` bits and `b` of `rows` bits, the sum of those rows. Every search reads the same tables."""
    a, sums = np.arange(1 << drop)[:, None], np.zeros((1 << drop, 1), dtype=np.int16)
    for at in range(rows):
        sums = np.hstack((sums, sums + _nearest(a, at - drop).astype(np.int16)))
    return sums


def radix4_product(a: Codes, b: Codes, bits: int, drop: int) -> Codes:
    """The sum of `radix4_rows`: about `a * (b - radix4_origin(bits)) / 2**drop`."""
    total = binary_product(a, b & 1, 1, drop) if bits % 2 else 0
    for at in range(bits % 2, bits, 2):
        digit = ((b >> at) & 3) - (2 if at == bits - 2 else 1)
        halves = shifted(a * np.abs(digit), 1 + at - drop) ^ (digit >> 2)  # inverted for a negative digit
        total = total + ((halves + 1) >> 1)
    return np.asarray(total)


def _nearest(values: Codes, bits: int) -> Codes:
    """`values * 2**bits`, rounded half up."""
    return (shifted(values, bits + 1) + 1) >> 1
