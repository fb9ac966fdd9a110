"""Random networks in integers, of every kind of layer."""

import math
from functools import cache

import numpy as np
import pytest
from hypothesis import strategies as st
from msgspec.structs import replace

import gen
from hdl.design.encoding import Encoding
from hdl.design.format import Format
from hdl.design.layers import Dataflow, Layer, Routine, Term
from hdl.design.network import IntegerNetwork
from hdl.design.view import Border, View

WEIGHT_BITS, BIAS_BITS = 5, 12
WORD = Format(True, 3, 4)
KINDS = ["dense", "conv", "depthwise", "maximum", "add", "product", "squares", "concat", "recurrence", "state"]


@cache
def tanh_unit():
    return gen.lut(16, fn="tanh", x="s2.3", y="s0.5").design


class Growing:
    """Adds layers to a network. The latest tensor is `name`, an image of `shape`: height, width, channels."""

    def __init__(self, rng, *, harmless, scaled):
        self.rng, self.routines, self.state = rng, [], []
        self.harmless, self.scaled = harmless, scaled
        self.name, self.shape = "input", (self.pick(1, 1, 2, 4, 5), self.pick(1, 1, 3, 4), self.pick(1, 2, 3, 4, 8))
        self.tensors, self.shapes = {"input": self.size}, {"input": self.shape}

    @property
    def size(self):
        return math.prod(self.shape)

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def tensor(self, size):
        name = f"t{len(self.tensors)}"
        self.tensors[name] = size
        return name

    def weighted(self, x, result, *, maximum=False):
        *positions, groups, neurons = result.shape
        count = groups * neurons * (1 if maximum else math.prod(x.shape[len(positions) + 1 :]))
        top = 1 << (WEIGHT_BITS - 1)
        weights = self.rng.integers(-top, top, self.pick(1, count, count, count))
        padding = self.pick(0, 0, 9) if x.borders else 0
        return Term(x, tuple(np.resize(weights, count).tolist()), shift=self.pick(*[0] * 12, 2), padding=padding)

    def layer(self, terms, result, **options):
        """`terms` may be views, which get weights. The shift leaves most results within their limits."""
        maximum = options.get("maximum", False)
        terms = [self.weighted(each, result, maximum=maximum) if isinstance(each, View) else each for each in terms]
        taps = 1 if maximum else sum(math.prod(term.x.shape[len(result.shape) - 1 :]) for term in terms)
        shift = taps.bit_length() // 2 + (5 if any(term.y for term in terms) else 3) + self.pick(0, 0, 0, 1, 2, -4)
        unit = self.pick(None, None, 0)
        lo, hi = (-32, 31) if unit == 0 else self.pick((-128, 127), (0, 127), (0, 63), (-20, 90))
        channels = result.shape[-1] * result.shape[-2]
        bias = np.resize(self.rng.integers(-100, 100, self.pick(1, channels, channels)), channels)
        bias <<= self.pick(0, 2, 2, 3)
        rare = [self.rng.random() < 0.3 and not self.harmless for _ in "lh"]
        ending = {"unit": unit, "offset": self.pick(0, 7) if unit == 0 else 0, "harmful": tuple(rare)}
        if self.scaled and self.pick(0, 1, 1):
            bits = self.pick(2, 17)
            ending["scales"] = tuple(self.rng.integers(1 << (bits - 1), 1 << bits, channels).tolist())
            shift += bits
        ending["even"] = self.scaled and shift > 0 and self.pick(False, True)
        return Layer(
            terms=tuple(terms), result=result, bias=tuple(bias.tolist()), shift=shift, lo=lo, hi=hi, **ending, **options
        )

    def append(self, layers, name, shape):
        self.routines.append(Routine(tuple(layers)))
        self.name, self.shape = name, shape
        self.shapes[name] = shape

    def result(self, shape):
        return View.whole(self.tensor(math.prod(shape)), shape)

    def twin(self):
        """An earlier tensor of the present shape, which may be the present one."""
        return self.pick(*(name for name, shape in self.shapes.items() if shape == self.shape))

    def windows(self, groups):
        height, width, channels = self.shape
        counts, kernel, borders, base, moves, taps = [], [], [], 0, [], []
        for axis, (size, pitch) in enumerate([(height, width * channels), (width, channels)]):
            length, stride = self.pick(1, 2, 3, 3), self.pick(1, 1, 2)
            dilation = self.pick(1, 1, 2) if size > 2 else 1
            reach = (length - 1) * dilation
            before, after = (reach // 2, reach - reach // 2) if reach >= size or self.pick(0, 1) else (0, 0)
            counts.append((size + before + after - reach - 1) // stride + 1)
            kernel, moves, taps = [*kernel, length], [*moves, stride * pitch], [*taps, dilation * pitch]
            base -= before * pitch
            if before or after:
                strides = [0] * 6
                strides[axis], strides[3 + axis] = stride, dilation
                borders.append(Border(-before, tuple(strides), size))
        share = channels // groups
        return View(self.name, (*counts, groups, *kernel, share), (*moves, share, *taps, 1), base, 0, tuple(borders))

    def dense(self):
        result = self.result((1, self.pick(1, 2, 3, 5, 8, 9, 17)))
        self.append([self.layer([View.whole(self.name, (1, self.size))], result)], result.tensor, (1, *result.shape))

    def conv(self, groups=None, neurons=None, **options):
        groups = groups or self.pick(1, 1, math.gcd(self.shape[2], 2))
        x = self.windows(groups)
        result = self.result((*x.shape[:3], neurons or self.pick(1, 2, 3, 4, 8)))
        shape = (*x.shape[:2], groups * result.shape[3])
        self.append([self.layer([x], result, **options)], result.tensor, shape)

    def depthwise(self):
        self.conv(self.shape[2], self.pick(1, 1, 1, 2))

    def maximum(self):
        self.conv(self.shape[2], 1, maximum=True)

    def _operands(self):
        """The present tensor, and another that may be broadcast."""
        x = View.whole(self.name, self.shape)
        return x, View(self.twin(), self.shape, self.pick(x.strides, x.strides, (0, 0, 1), (*x.strides[:2], 0)))

    def add(self):
        result = self.result((*self.shape, 1))
        self.append([self.layer(self._operands(), result)], result.tensor, self.shape)

    def product(self):
        result, (x, y) = self.result((*self.shape, 1)), self._operands()
        more = self.pick([], [y], [Term(y, y=y, shift=1)])
        self.append([self.layer([Term(x, y=y), *more], result)], result.tensor, self.shape)

    def squares(self):
        x, y = (View.whole(name, (*self.shape[:2], 1, self.shape[2])) for name in (self.name, self.twin()))
        result = self.result((*self.shape[:2], 1, 1))
        self.append([self.layer([Term(x, y=y)], result)], result.tensor, (*self.shape[:2], 1))

    def concat(self):
        """Two layers that each write some channels of one tensor."""
        (height, width, channels), parts = self.shape, (self.pick(1, 2, 4), self.pick(1, 3, 4))
        name, total = self.tensor(height * width * sum(parts)), sum(parts)
        x = View.whole(self.name, (height, width, 1, channels))
        results = [
            View(name, (height, width, 1, part), (width * total, total, 0, 1), base)
            for part, base in zip(parts, (0, parts[0]), strict=True)
        ]
        self.append([self.layer([x], result) for result in results], name, (height, width, total))

    def recurrence(self):
        """A gated cell over the image's rows, which keeps all of its hidden values."""
        steps, inputs, size = self.shape[0], self.size // self.shape[0], self.pick(1, 2, 4, 5)
        hidden, cell, gates = self.tensor((steps + 1) * size), self.result((size, 1)), self.result((1, 2 * size))
        x = View.whole(self.name, (1, inputs))
        first = [self.layer([x], View.whole(name, (1, size))) for name in (hidden, cell.tensor)]
        self.routines.append(Routine(tuple(first)))
        keep, new, held = (
            View.whole(*each)
            for each in [(gates.tensor, (size,)), (gates.tensor, (size,), size), (cell.tensor, (size,))]
        )
        body = [
            self.layer(
                [View(x.tensor, x.shape, x.strides, 0, inputs), View(hidden, (1, size), (0, 1), 0, size)], gates
            ),
            self.layer([Term(keep, y=held), new], cell),
            self.layer([held], View(hidden, (size, 1), (1, 0), size, size)),
        ]
        self.routines.append(Routine(tuple(body), steps))
        self.name, self.shape = hidden, (steps + 1, 1, size)
        self.shapes[hidden] = self.shape

    def keep_state(self):
        size = self.pick(1, 3, 4)
        state, mixed = self.result((size, 1)), self.result((1, size))
        self.state.append(state.tensor)
        layers = [
            self.layer([View.whole(self.name, (1, self.size)), View.whole(state.tensor, (1, size))], mixed),
            self.layer([View.whole(name, (size,)) for name in (mixed.tensor, state.tensor)], state),
        ]
        self.append(layers, self.pick(state, mixed).tensor, (1, 1, size))


def grow_network(seed, kinds, *, reloadable=False, harmless=False):
    """A network with a block of each of `kinds`, in order. The last layer gives outputs, and others may too."""
    rng = np.random.default_rng(seed)
    growing = Growing(rng, harmless=harmless, scaled=not reloadable and seed % 3 == 0)
    for kind in kinds:
        getattr(growing, "keep_state" if kind == "state" else kind)()
    last = growing.routines[-1].layers[-1]
    routines = tuple(
        replace(
            routine, layers=tuple(replace(each, emit=each is last or rng.random() < 0.05) for each in routine.layers)
        )
        for routine in growing.routines
    )
    flow = Dataflow("input", growing.tensors, routines, tuple(growing.state))
    inputs = growing.tensors["input"]
    classes = tuple(map(str, range(max(flow.outputs, 2)))) if rng.random() < 0.3 else None
    feature = growing.pick(WORD, WORD, Format(False, 3, 4))
    encoding = Encoding((feature,) * inputs, (WORD,) * flow.outputs, None, classes, (10,) * inputs, (12,) * inputs)
    clips = tuple((int(lo), int(lo) + 50) for lo in rng.integers(0, 9, inputs)) if rng.random() < 0.15 else ()
    return IntegerNetwork(encoding, flow, (tanh_unit(),), WEIGHT_BITS, BIAS_BITS, reloadable, clips)


@pytest.fixture(scope="session")
def random_network():
    return grow_network


@pytest.fixture(scope="session")
def networks():
    """A strategy. The blocks come from the seed as well, since hypothesis would favour the first few kinds."""

    def from_seed(seed):
        rng = np.random.default_rng(seed)
        return grow_network(seed, rng.choice(KINDS, rng.integers(1, 5)).tolist(), reloadable=bool(rng.random() < 0.25))

    return st.integers(0, 1 << 32).map(from_seed)
