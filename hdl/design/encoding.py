"""How a network's real inputs and outputs are written as codes."""

import numpy as np
from msgspec import Struct

from hdl.design.errors import require
from hdl.design.format import Codes, Format, Reals


class Encoding(Struct, frozen=True, forbid_unknown_fields=True):
    """A format for each input and output, the inputs' names if known, and the class names of a classifier.

    A classifier's label is the index of its first greatest score or, with one score, 1 where that is above zero.
    """

    inputs: tuple[Format, ...]
    outputs: tuple[Format, ...]
    features: tuple[str, ...] | None = None
    classes: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        require(self.inputs and self.outputs, "a network needs an input and an output")
        require(self.features is None or len(self.features) == len(self.inputs), "each input needs one name")
        require(self.classes is None or len(self.classes) == max(len(self.outputs), 2), "each class needs one name")

    @property
    def label(self) -> Format | None:
        """The format of a classifier's label."""
        return Format.holding(0, len(self.classes) - 1, 0) if self.classes else None

    def encode(self, rows: Reals) -> Codes:
        """The nearest input codes, saturating."""
        return np.clip(self._rounded(rows), *self.input_limits()).astype(np.int64)

    def clipped(self, rows: Reals) -> int:
        """How many values of `rows` lie outside their formats."""
        codes, (lo, hi) = self._rounded(rows), self.input_limits()
        return int(np.count_nonzero((codes < lo) | (codes > hi)))

    def decode(self, scores: Codes) -> Reals:
        return scores * np.array([output.lsb for output in self.outputs])

    def input_limits(self) -> tuple[Codes, Codes]:
        """The least and the greatest code of each input."""
        return np.array([f.lo for f in self.inputs]), np.array([f.hi for f in self.inputs])

    def _rounded(self, rows: Reals) -> Reals:
        with np.errstate(over="ignore"):
            return np.rint(rows * np.array([1 / f.lsb for f in self.inputs]))
