"""How weights and values share an UltraPlus's single-port RAM.

Its four blocks of 16 bits make two *sides* of 32. A layer reads its values from one side and writes to the other, so
neither port is asked for two things at once. That leaves no port for weights while a layer runs. So they lie above the
values, in words that span both sides, and each layer's *page* of them is copied into RAM blocks just before its turn.
Those give a whole row of weights in a cycle, however many words that is. Short rows share a word.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hdl.bits import Codes
from hdl.design.program.sweep import Sweep

SIDES, SIDE_BITS = 2, 32
_MOST_BANKS = 8  # a block writes no less than four bits at a time


def side_banks(value_bits: int) -> int:
    """How many values a side has in one word."""
    return min(1 << ((SIDE_BITS // value_bits).bit_length() - 1), _MOST_BANKS)


class Page(NamedTuple):
    """A layer's `rows` of weights, each in `parts` pieces, in `words` words from the word `first` on."""

    first: int
    words: int
    rows: int
    parts: int

    @property
    def cycles(self) -> int:
        """It is copied a piece a cycle."""
        return self.rows * self.parts


class Pages:
    """The weights of `sweeps`: a page in `layers` for each, and all of them as `image`.

    A row is cut into pieces of `per_piece` weights, and a word has `pieces` of those. So either a row has one piece, or
    a word has.
    """

    def __init__(self, sweeps: Sequence[Sweep], weight_bits: int) -> None:
        self._sweeps, self._lanes = sweeps, max(sweep.lanes for sweep in sweeps)
        room = SIDES * SIDE_BITS // weight_bits
        self.per_piece = min(room, self._lanes)
        self.pieces = room // self.per_piece
        self.layers: list[Page] = []
        first = 0
        for sweep in sweeps:
            rows, parts = len(sweep.weights[0]), -(-sweep.lanes // self.per_piece)
            self.layers.append(Page(first, -(-rows * parts // self.pieces), rows, parts))
            first += self.layers[-1].words

    @property
    def per_word(self) -> int:
        return self.pieces * self.per_piece

    @property
    def most_rows(self) -> int:
        return max(page.rows for page in self.layers)

    @property
    def part_lanes(self) -> list[int]:
        """How many lanes take their weights from each piece of a row."""
        return [min(self.per_piece, self._lanes - first) for first in range(0, self._lanes, self.per_piece)]

    @property
    def image(self) -> Codes:
        """As words × weights."""
        matrices = (sweep.weights[0] for sweep in self._sweeps)
        padded = (
            np.pad(each, ((0, -len(each) % self.pieces), (0, -each.shape[1] % self.per_piece))) for each in matrices
        )
        return np.vstack([rows.reshape(-1, self.per_word) for rows in padded])
