"""How weights and values share an UltraPlus's single-port RAM.

Its four blocks of 16 bits make two *sides* of 32. A layer reads its values from one side and writes to the other, so
neither port is asked for two things at once. That leaves no port for weights while a layer runs. So they lie above the
values, in words that span both sides, and each layer's *page* of them is copied into RAM blocks just before its turn.
Those give a whole row of weights in a cycle, however many words that is.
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
    """A layer's `rows` of weights, each in `parts` words, from the word `first` on."""

    first: int
    rows: int
    parts: int

    @property
    def words(self) -> int:
        return self.rows * self.parts


class Pages:
    """The weights of `sweeps`, `per_word` to a word: a page in `layers` for each, and all of them as `image`."""

    def __init__(self, sweeps: Sequence[Sweep], weight_bits: int) -> None:
        self._sweeps, self._lanes = sweeps, max(sweep.lanes for sweep in sweeps)
        self.per_word = min(SIDES * SIDE_BITS // weight_bits, self._lanes)
        self.layers: list[Page] = []
        first = 0
        for sweep in sweeps:
            self.layers.append(Page(first, len(sweep.weights[0]), -(-sweep.lanes // self.per_word)))
            first += self.layers[-1].words

    @property
    def most_rows(self) -> int:
        return max(page.rows for page in self.layers)

    @property
    def part_lanes(self) -> list[int]:
        """How many lanes take their weights from each part of a row."""
        return [min(self.per_word, self._lanes - first) for first in range(0, self._lanes, self.per_word)]

    @property
    def image(self) -> Codes:
        padded = (np.pad(each.weights[0], ((0, 0), (0, -each.lanes % self.per_word))) for each in self._sweeps)
        return np.vstack([rows.reshape(-1, self.per_word) for rows in padded])
