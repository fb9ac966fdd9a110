"""Patterns in the bits of integers."""

import functools
import operator
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from hdl.design.format import Codes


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
