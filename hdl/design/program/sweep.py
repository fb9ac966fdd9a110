"""One layer on the lanes: its loops, its cycles, and its constants as they lie in memory.

The lanes work side by side along a layer's neurons or, if each group has one neuron, along its groups. That axis is
cut into *batches* of one result for each lane. A batch takes a cycle for each tap of each term, or two for a tap of a
product, and its sums then leave the lanes one a cycle.
"""

import math
from functools import cached_property

import numpy as np

from hdl.bits import Codes
from hdl.design.layers import Layer, Term
from hdl.design.program.routes import Walk
from hdl.design.view import View, row_major

_WORTH_SHARING = 32  # equal constants are stored once where there are more than this; fewer would not repay the jumps


def most_lanes(layer: Layer, lanes: int, banks: int, input_tensor: str) -> int:
    """How many of `lanes` can work on `layer`, with the values other than the input in `banks` memories."""
    if layer.maximum or any(term.y or term.shift for term in layer.terms):
        return 1  # only the first lane can do these
    if layer.neurons > 1:
        return min(lanes, layer.neurons)
    axis = len(layer.positions)
    for view in layer.operands:
        if any(border.strides[axis] for border in view.borders):
            return 1
        if view.strides[axis]:
            others = [stride for at, stride in enumerate(view.strides) if at != axis and view.shape[at] > 1]
            aligned = view.strides[axis] == 1 and not any(each % banks for each in (view.base, view.step, *others))
            if not aligned or view.tensor == input_tensor or lanes < min(banks, layer.groups):
                return 1
            lanes = min(lanes, banks)
    return min(lanes, layer.groups)


class Sweep:
    """`layer` on `lanes` lanes, with at least `gap` idle cycles between batches.

    With `share`, constants that repeat along a loop are stored once.
    """

    def __init__(self, layer: Layer, lanes: int, gap: int = 0, *, share: bool) -> None:
        self.layer, self.lanes, self._share = layer, lanes, share
        self._axes = len(layer.result.shape) - (layer.neurons == 1)
        *others, self._length = layer.result.shape[: self._axes]
        self.counts = (*others, -(-self._length // lanes))  # of the loops over batches
        self.rest = (self._length - 1) % lanes + 1  # the results in the last batch along the lanes' axis
        self.term_cycles = [layer.taps(term) * len(term.operands) for term in layer.terms]
        self.steps = sum(self.term_cycles)
        # A batch's sums must have left the lanes before the next batch's are done.
        self.gap = max(lanes - self.steps, gap) if self.batches > 1 else 0

    @property
    def batches(self) -> int:
        return math.prod(self.counts)

    @property
    def span(self) -> int:
        """Cycles from one batch to the next."""
        return self.steps + self.gap

    @property
    def cycles(self) -> int:
        """From the first step to the last."""
        return self.batches * self.span - self.gap

    def is_banked(self, term: Term) -> bool:
        """Whether each lane needs an `x` of its own."""
        return self.lanes > 1 and self.layer.neurons == 1 and term.x.strides[self._axes - 1] != 0

    def operand_walk(self, first: int, strides: tuple[int, ...], step: int = 0) -> Walk:
        """For `strides` over an operand's loops, which leave out the neurons."""
        split = len(self.layer.positions) + 1
        *others, along = (*strides[:split], 0)[: self._axes]
        return Walk(first, (*others, along * self.lanes), strides[split:], step)

    def result_walk(self, view: View) -> Walk:
        """For a view with the result's shape. The inner loop is over the lanes."""
        *others, along = view.strides[: self._axes]
        return Walk(view.base, (*others, along * self.lanes), (along,), view.step)

    @cached_property
    def biases(self) -> tuple[tuple[int, ...], Walk]:
        """The words in the bias memory, and the walk through them."""
        layer = self.layer
        same = self._share and len(layer.bias) > _WORTH_SHARING and len(set(layer.bias)) == 1 and not layer.scales
        strides = (0,) * len(layer.positions) + ((0, 0) if same else (layer.neurons, 1))
        return layer.bias[:1] if same else layer.bias, self.result_walk(View("", layer.result.shape, strides))

    @cached_property
    def weights(self) -> tuple[Codes, list[Walk]]:
        """The rows in the weight memory, with a column for each of `lanes`, and each term's walk through them."""
        layer = self.layer
        # As groups × taps × the lanes' axis.
        parts = [matrix if layer.neurons > 1 else matrix.T for matrix in layer.matrices]
        parts = [part[:, :1] if self._repeats(part, axis=1) else part for part in parts]
        matrix = np.concatenate(parts, axis=1)
        matrix = matrix[:1] if self._repeats(matrix, axis=0) else matrix
        matrix = matrix[..., : self.lanes] if self._repeats(matrix, axis=2) else matrix
        groups, taps, length = matrix.shape
        batches = -(-length // self.lanes)
        padded = np.pad(matrix, ((0, 0), (0, 0), (0, -length % self.lanes)))
        rows = padded.reshape(groups, taps, batches, self.lanes).swapaxes(1, 2).reshape(-1, self.lanes)

        by_batch = batches * taps * (groups > 1), taps * (batches > 1)
        outer = (0,) * len(layer.positions) + (by_batch if layer.neurons > 1 else by_batch[1:])
        walks, first = [], 0
        for term, part in zip(layer.terms, parts, strict=True):
            window = layer.window(term)
            walks.append(Walk(first, outer, row_major(window) if part.shape[1] > 1 else (0,) * len(window)))
            first += part.shape[1]
        return rows, walks

    def _repeats(self, matrix: Codes, axis: int) -> bool:
        worthwhile = self._share and matrix.size > _WORTH_SHARING
        return worthwhile and bool((matrix == matrix.take([0], axis)).all())
