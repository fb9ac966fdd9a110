"""Range reduction: serve many pieces of a function from one, by a shift or an offset.

The pieces are the input's octaves, or blocks of equal size. With u = 2**e · m and 1 <= m < 2:

    log2(u) = log2(m) + e                          an offset for each octave
    sqrt(u) = sqrt(m or 2m) · 2**(e // 2)          two stored pieces, and a shift for each octave

and with u = n + m for a whole n, exp2(u) = exp2(m) · 2**n: a shift for each block.
"""

from typing import NamedTuple

from hdl.architectures.logic import any_set, shifted_down, word
from hdl.graph.builder import Wire


class Piece(NamedTuple):
    """The function here is `constant`, or else (r + offset) >> shift, where r is the core's value in `slot`."""

    slot: int = 0
    shift: int = 0
    offset: int = 0
    constant: int | None = None


class Rescaling(NamedTuple):
    """`pieces` by their numbers, which rise with u."""

    pieces: tuple[Piece, ...]
    block_bits: int | None  # the size of a block; None for octaves
    at_zero: int | None = None  # the value at u = 0, if the lowest octave's does not serve
    core_bits: int = 0  # if not 0, r is unsigned and lies wholly below the offsets' bits, which costs no adder

    def reduce(self, u: Wire) -> Wire:
        """The core's input: the slot, above the place within the piece."""
        number, place, _ = self._split(u)
        bits = u.width - 1 if self.block_bits is None else self.block_bits
        slot = number.lookup(piece.slot for piece in self.pieces)
        return (slot.join(place, bits) if slot.hi else place).named("reduced")

    def restore(self, u: Wire, terms: tuple[Wire, Wire]) -> Wire:
        """The function at `u`, where r is the sum of the two `terms`."""
        number, _, nonzero = self._split(u)
        with u.builder.scope("rescaler", "Moves the core's value to the input's own octave or block."):
            value = (terms[0] + terms[1]).named("unscaled")
            offset = number.lookup(piece.offset >> self.core_bits for piece in self.pieces)
            value = offset.join(value.low(self.core_bits), self.core_bits) if self.core_bits else value + offset
            least = min(piece.shift for piece in self.pieces)
            shift = number.lookup(piece.shift - least for piece in self.pieces).named("scale")
            value = shifted_down(value >> least, shift)
            is_constant = number.lookup(piece.constant is not None for piece in self.pieces)
            constants = [piece.constant for piece in self.pieces if piece.constant is not None] or [0]
            constant = number.lookup(constants[0] if each.constant is None else each.constant for each in self.pieces)
            value = is_constant.mux(constant, value)
            return (value if self.at_zero is None else nonzero.mux(value, self.at_zero)).named("rescaled")

    def _split(self, u: Wire) -> tuple[Wire, Wire, Wire]:
        """The number of `u`'s piece, its place there, and whether it is above 0."""
        if self.block_bits is not None:
            return u >> self.block_bits, u.low(self.block_bits), u.builder.wire(1)
        with u.builder.scope("normaliser", "Shifts the input up until its top bit is 1, and counts the places."):
            bits, stayed = u.width, list[Wire]()
            for level in reversed(range((bits - 1).bit_length())):
                stayed.insert(0, any_set(u >> (bits - (1 << level))))
                u = stayed[0].mux(u, (u << (1 << level)).low(bits))
            return word(stayed).named("octave"), u.low(bits - 1).named("mantissa"), u.bit(bits - 1)
