"""Memories that synthesis can map to a device's RAM blocks."""

from collections.abc import Iterable
from typing import Any

from amaranth import Shape
from amaranth.lib.memory import Memory

# Up to either size, a memory may be cheaper in LUTs than in blocks, so synthesis chooses. Above both it would take
# several LUTs for each bit of a word, which Yosys underestimates in a ROM.
_TINY_DEPTH, _TINY_BITS = 32, 512


def is_tiny(bits: int, depth: int) -> bool:
    return depth <= _TINY_DEPTH or depth * bits <= _TINY_BITS


def block_ram(shape: Any, depth: int, init: Iterable[Any] = ()) -> Memory:
    """A memory whose user ignores what is read from an address in the cycle that writes it.

    Saying so spares the bypass logic that synthesis would add. Unless it is tiny, it is asked to be block RAM.
    """
    attrs: dict[str, int | str] = {"no_rw_check": 1}
    if not is_tiny(Shape.cast(shape).width, depth):
        attrs["ram_style"] = "block"
    return Memory(shape=shape, depth=max(depth, 2), init=init, attrs=attrs)


def single_port_ram(shape: Any, depth: int) -> Memory:
    """A memory with no contents at power-up, for an UltraPlus's large RAM. Its two ports must share one address."""
    return Memory(shape=shape, depth=max(depth, 2), init=(), attrs={"ram_style": "huge"})
