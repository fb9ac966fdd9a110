"""A search makes millions of short-lived tuples and arrays. Left alone, their upkeep takes a seventh of its time."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

_OBJECTS_PER_COLLECTION = 100_000  # Python's 700 has it walk every kept candidate again and again
_LARGE_BYTES = 1 << 22  # above any array that a fit works on


@contextmanager
def cheap_allocation() -> Iterator[None]:
    """Collect garbage seldom, and keep freed memory for reuse."""
    # glibc hands free memory back to the system, unless it is less than twice the largest block that it has freed.
    np.empty(_LARGE_BYTES, dtype=np.uint8)
    young, *older = gc.get_threshold()
    gc.set_threshold(young and max(young, _OBJECTS_PER_COLLECTION), *older)
    try:
        yield
    finally:
        gc.set_threshold(young, *older)
