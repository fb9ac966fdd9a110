"""A network's work in integers: layers that read and write flat tensors of codes.

Every layer is one nest of loops, and makes each of its results in the same way:

    for each position p (any number of loops), group g and neuron n:
        total = the sum of the layer's terms * scales[g, n] + bias[g, n]
        result[p, g, n] = unit(clamp(total >> shift, lo, hi)) + offset

A term is `Σ x[p, g, k] * weights[g, k, n]` over its taps `k`, or `Σ x[p, g, k] * y[p, g, k]`. So a dense layer has one
group, a depthwise convolution has one neuron in each group, and an LSTM's `f * c + i * g` is two terms of one tap.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from hdl import limits
from hdl.bits import Codes, bits_for
from hdl.design.view import ResultLoops, View
from hdl.errors import require

_MOST_ELEMENTS = 1 << 26  # of a view or a tensor, whose places are listed in memory


class Term(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """`x`, of the shape `(*positions, groups, *taps)`, times `weights` or `y`, summed and shifted left by `shift`.

    `weights` is groups × taps × neurons, flattened; `y` has the shape of `x`. Padding counts as the code `padding`,
    which is 0 in a product.
    """

    x: View
    weights: tuple[int, ...] = ()
    y: View | None = None
    shift: int = 0
    padding: int = 0

    @property
    def operands(self) -> tuple[View, ...]:
        return (self.x, self.y) if self.y else (self.x,)


class Layer(ResultLoops, Struct, frozen=True, dict=True, omit_defaults=True, forbid_unknown_fields=True, kw_only=True):
    """`result`, of the shape `(*positions, groups, neurons)`, from `terms`. `bias` is groups × neurons, flattened.

    `scales`, if given, is too. A negative `shift` is one to the left. With `even`, where the shift drops only zeros it
    also clears its result's lowest bit: with a bias that holds the half, that rounds ties to even.

    `unit` numbers one of the network's. `harmful` says whether clamping at `lo`, and at `hi`, raises the row's
    saturation flag. With `maximum`, the one term takes the greatest of its taps, padding aside, in place of their sum,
    and has one weight for each group. With `emit`, the results are also the network's next outputs.

    The rest is for reports and for packing other weights: a `name`, the function as text, the real value of one code
    of each channel's clamped sum, and a typical input, at which the bias makes up for the weights' rounding. One code
    of a unit's result is worth `gain` times the lsb of its format.
    """

    terms: tuple[Term, ...]
    result: View
    bias: tuple[int, ...]
    shift: int
    lo: int
    hi: int
    unit: int | None = None
    offset: int = 0
    harmful: tuple[bool, bool] = (False, False)
    scales: tuple[int, ...] = ()
    even: bool = False
    maximum: bool = False
    emit: bool = False
    name: str = ""
    activation: str = ""
    lsbs: tuple[float, ...] = ()
    centre: tuple[int, ...] = ()
    gain: float = 1.0

    def __post_init__(self) -> None:
        require(self.terms and len(self.result.shape) >= 2 and not self.result.borders, "a layer is ragged")
        for view in self.result, *self.operands:
            loops = {len(view.shape), len(view.strides), *(len(border.strides) for border in view.borders)}
            require(len(loops) == 1 and min(view.shape, default=0) > 0, "a view is ragged")
            require(view.size <= _MOST_ELEMENTS, f"a layer reads more than {_MOST_ELEMENTS:,} values")
            numbers = [view.base, view.step, *view.strides]
            numbers += [number for each in view.borders for number in (each.start, each.size, *each.strides)]
            require(max(map(abs, numbers)) <= _MOST_ELEMENTS, "a view lies outside its tensor")
            require(not view.borders or not view.padding.all(), "a view is all padding")
        outer = self.result.shape[:-1]
        for term in self.terms:
            require(term.x.shape[: len(outer)] == outer, "a layer's operands and result differ in their loops")
            if term.y:
                require(term.y.shape == term.x.shape and self.neurons == 1 and not term.weights, "a product is ragged")
                require(not term.padding, "a product's padding is 0")
            else:
                taps = 1 if self.maximum else self.taps(term)
                require(len(term.weights) == self.channels * taps, "a layer is ragged")
            require(0 <= term.shift < limits.VALUE_BITS, "a layer shifts too far")
        require(not self.maximum or (len(self.operands) == self.neurons == 1), "a maximum has one operand")
        if self.maximum:
            windows = self.terms[0].x.padding.reshape(self.result.size, -1)
            require(not windows.all(axis=1).any(), "a maximum has a window that is all padding")
        require(len(self.bias) == self.channels and len(self.scales) in (0, self.channels), "a layer is ragged")
        require(all(0 < scale < 1 << limits.FORMAT_BITS for scale in self.scales), "a layer's scale is out of range")
        require(self.shift > 0 or not self.even, "a layer that drops no bits has no ties to round")
        require(self.lo <= self.hi and bits_for(self.lo, self.hi) <= limits.FORMAT_BITS, "a layer's limits are wrong")
        require(abs(self.offset) <= 1 << limits.FORMAT_BITS, "a layer's offset is too large")
        require(abs(self.shift) < limits.VALUE_BITS, "a layer shifts too far")

    @property
    def operands(self) -> list[View]:
        return [view for term in self.terms for view in term.operands]

    def window(self, term: Term) -> tuple[int, ...]:
        """The loops over `term`'s taps."""
        return term.x.shape[len(self.result.shape) - 1 :]

    def taps(self, term: Term) -> int:
        return math.prod(self.window(term))

    @property
    def macs(self) -> int:
        """The multiplications of one run."""
        return 0 if self.maximum else self.result.size * sum(map(self.taps, self.terms))

    @cached_property
    def matrices(self) -> list[Codes]:
        """Each term's weights as groups × taps × neurons. A product has no taps here."""
        return [np.array(term.weights, dtype=np.int64).reshape(self.groups, -1, self.neurons) for term in self.terms]


class Routine(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """`layers` in order, `steps` times over. Each time, their views move on by their `step`."""

    layers: tuple[Layer, ...]
    steps: int = 1


class Dataflow(Struct, frozen=True, dict=True, omit_defaults=True, forbid_unknown_fields=True):
    """What is done with each row, which arrives as the tensor `input`. `tensors` gives the size of each by its name.

    A tensor may be written in parts, and more than once. Those in `state` keep their values from row to row, and are 0
    in the first; a routine of more than one step does not write them. Anything else is written before it is read. A
    layer overwrites none of its own operands, except that a result may take the place of the element that it is made
    of. The last layer emits.
    """

    input: str
    tensors: dict[str, int]
    routines: tuple[Routine, ...]
    state: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        require(all(0 < size <= _MOST_ELEMENTS for size in self.tensors.values()), "a tensor has the wrong size")
        require({self.input, *self.state} <= self.tensors.keys(), "a tensor is missing")
        require(self.layers and self.layers[-1].emit, "the last layer must give outputs")
        for routine in self.routines:
            require(routine.layers and 0 < routine.steps <= _MOST_ELEMENTS, "a routine has no work")
            for layer in routine.layers:
                for view in layer.result, *layer.operands:
                    span = view.span(routine.steps)
                    inside = span.start >= 0 and span.stop <= self.tensors.get(view.tensor, 0)
                    require(inside, f"a view lies outside its tensor {view.tensor!r}")
                require(layer.result.tensor != self.input, "a layer writes the input")
                require(routine.steps == 1 or layer.result.tensor not in self.state, "a recurrence writes state")
        written = {layer.result.tensor for layer in self.layers}
        require({*self.read, *self.state} <= {self.input, *written}, "a tensor is never written")
        require(self.input in self.read and self.input not in self.state, "no layer reads the input")

    @cached_property
    def layers(self) -> list[Layer]:
        return [layer for routine in self.routines for layer in routine.layers]

    @cached_property
    def read(self) -> list[str]:
        """The tensors that any layer reads."""
        return list(dict.fromkeys(view.tensor for layer in self.layers for view in layer.operands))

    @property
    def stored(self) -> list[str]:
        """The tensors that need a place in memory."""
        return [tensor for tensor in self.read if tensor != self.input]

    @property
    def routine_spans(self) -> list[range]:
        """For each layer, the numbers of its routine's layers."""
        firsts = accumulate((len(routine.layers) for routine in self.routines), initial=0)
        return [range(first, stop) for first, stop in pairwise(firsts) for _ in range(first, stop)]

    @property
    def last_input_reader(self) -> int:
        """The layer after whose last run the input is needed no more."""
        last = max(at for at, layer in enumerate(self.layers) for view in layer.operands if view.tensor == self.input)
        return self.routine_spans[last][-1] if self.repeats[last] > 1 else last

    def with_layers(self, rewritten: Callable[[Layer], Iterable[Layer]]) -> "Dataflow":
        """With those that each layer is `rewritten` as in its place."""
        routines = (
            replace(routine, layers=tuple(new for layer in routine.layers for new in rewritten(layer)))
            for routine in self.routines
        )
        return replace(self, routines=tuple(routines))

    def runs(self) -> Iterator[tuple[int, int]]:
        """The number of each layer as it is run for a row, and the step of its routine."""
        first = 0
        for routine in self.routines:
            for step in range(routine.steps):
                yield from ((first + number, step) for number in range(len(routine.layers)))
            first += len(routine.layers)

    def is_stale(self, number: int, view: View) -> bool:
        """Whether the layer `number` finds in `view` the state that the row before left."""
        if view.tensor not in self.state:
            return False
        renewed = np.zeros(self.tensors[view.tensor], bool)
        for layer in self.layers[:number]:
            if layer.result.tensor == view.tensor:
                renewed[layer.result.indices] = True
        found = np.concatenate([renewed[view.places(step)] for step in range(self.repeats[number])])
        require(found.all() or not found.any(), f"a layer reads the state {view.tensor!r} when it is half renewed")
        return not found.any()

    @cached_property
    def repeats(self) -> list[int]:
        """How often each layer runs for a row."""
        return [routine.steps for routine in self.routines for _ in routine.layers]

    @property
    def outputs(self) -> int:
        return sum(layer.emit * layer.result.size * n for layer, n in zip(self.layers, self.repeats, strict=True))

    @property
    def macs(self) -> int:
        return sum(layer.macs * count for layer, count in zip(self.layers, self.repeats, strict=True))
