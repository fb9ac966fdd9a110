"""Integers as bits: their widths, and patterns in them."""

import functools
import operator
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

Codes = NDArray[np.int64]
Reals = NDArray[np.float64]


def bits_for(lo: int, hi: int) -> int:
    """Width of the narrowest word that holds `lo` to `hi`: two's complement if `lo` is negative, else unsigned."""
    if lo >= 0:
        return max(hi.bit_length(), 1)
    return max((~lo).bit_length(), max(hi, 0).bit_length()) + 1


def trailing_zeros(values: Iterable[int]) -> int:
    """How many low bits are 0 in all of `values`; none if all are 0."""
    union = functools.reduce(operator.or_, values, 0)
    return max((union & -union).bit_length() - 1, 0)


def roundest(lo: ArrayLike, hi: ArrayLike) -> Codes:
    """The integer from `lo` to `hi` that has the most trailing zeros, element by element."""
    lo, hi = np.asarray(lo), np.asarray(hi)
    differing = np.maximum((lo - 1) ^ hi, 0)
    for shift in 1, 2, 4, 8, 16, 32:
        differing |= differing >> shift
    return np.where((lo <= 0) & (hi >= 0), 0, hi & ~(differing >> 1))


def truth_of(bits: ArrayLike) -> int:
    """The truth table, or the number, that has these bits from the lowest up."""
    return int.from_bytes(np.packbits(np.asarray(bits), bitorder="little").tobytes(), "little")


def signed_digits(number: int) -> list[tuple[int, int]]:
    """The positions and signs of the fewest powers of two that sum to `number`, from the lowest: 7 is -1 + 8."""
    triple = 3 * number  # the number is half of this less itself, and they differ in no two bits side by side
    places = range(triple.bit_length())
    return [(at, sign) for at in places if (sign := ((triple >> (at + 1)) & 1) - ((number >> (at + 1)) & 1))]
