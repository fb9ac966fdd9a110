"""The architectures with products: a polynomial on each segment, whose ends are aligned or free."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from gen.units.search.bounds import OPEN, Bounds
from gen.units.search.candidate import Candidate, Goal, Reader
from gen.units.search.fit import Fitter
from gen.units.search.segments import aligned_segments, constants
from gen.units.search.table import LOGIC_ROWS, Table
from hdl.architectures.folding import Fold
from hdl.architectures.polynomial import Product, Shape, Step, polynomial
from hdl.design.builder import Wire
from hdl.design.format import Codes

NAMES = {1: "linear", 2: "quadratic", 3: "cubic"}
_EXPLORED_POINTS = 1024  # of each segment, until the final fit
_FRACTION_BITS = range(-24, 13)


class Aligned:
    """Polynomials of one degree on aligned power-of-two segments, so that no comparator finds the segment."""

    def __init__(self, fold: Fold, bounds: Bounds, degree: int, goal: Goal) -> None:
        self.fold, self.bounds, self.degree, self.goal = fold, bounds, degree, goal
        self.fitter = Fitter(bounds)
        self.products: list[Product] = ["dsp"] if goal.dsp else ["offset", "coefficient", "radix4"]
        if not goal.dsp and (goal.speed or not goal.conditional):
            self.products.reverse()
        self._fewest = LOGIC_ROWS

    @property
    def work(self) -> int:
        return self.fitter.work

    def starts(self) -> Iterator[Shape]:
        """Sizes from the segments that the polynomials would need with no rounding."""
        bounds, rises, scales = self.bounds, [np.zeros((0, self.degree + 1))], []

        def unrounded(firsts: Codes, size: int) -> tuple[Codes, Codes]:
            lo, hi = constants(bounds, firsts, size)
            real, near = self.fitter.real(firsts, 1 << size, self.degree)
            rises.append(real[near & (lo > hi)] * 2.0 ** np.arange(self.degree + 1))
            scales.extend([size] * len(rises[-1]))
            return (~near & (lo > hi))[:, None, None].astype(np.int64), np.zeros((len(firsts), 1, 1), dtype=np.int64)

        if aligned_segments(bounds, unrounded, LOGIC_ROWS) is None or not scales:
            return
        rise = np.concatenate(rises)
        stride = slice(None, None, len(bounds.lo) // 4096 + 1)
        widths = (bounds.hi[stride] - bounds.lo[stride])[(bounds.lo[stride] > -OPEN) & (bounds.hi[stride] < OPEN)]
        room = int(np.log2(np.median(widths) + 0.25).round()) if len(widths) else 0  # about the error allowed, in bits
        falling = [bool(np.percentile(rise[:, at], 80) <= 0) for at in range(1, self.degree + 1)]
        for widest, extra in dict.fromkeys(product((max(scales), int(np.median(scales))), (0, 1))):
            bits = np.log2(np.abs(rise).max(axis=0) + 1)[1:].astype(int) - room + 2 + extra
            bits = np.minimum.accumulate(bits.clip(1, widest)).tolist()
            steps = tuple(
                Step(bits[at], 2 + extra - room - min(at, 1), 1 + extra - room - at, self.products[0], True, inverted)
                for at, inverted in enumerate(np.not_equal(falling, [False, *falling[:-1]]).tolist())
            )
            yield Shape(steps, 1 + extra - room - self.degree, widest, min(widest - min(scales) + 1, 4))

    def neighbours(self, shape: Shape) -> Iterator[Shape]:
        def changed(at: int, **fields: object) -> Shape:
            return shape._replace(steps=(*shape.steps[:at], shape.steps[at]._replace(**fields), *shape.steps[at + 1 :]))  # type: ignore[arg-type]

        for by in (-1, 1):
            yield shape._replace(leading_fraction=shape.leading_fraction + by)
            for at, (bits, fraction, stored, *_) in enumerate(shape.steps):
                yield changed(at, offset_bits=bits + by)
                yield changed(at, coefficient_fraction=stored + by)
                yield changed(at, product_fraction=fraction + by)
                yield changed(at, product_fraction=fraction + by, coefficient_fraction=stored + by)
            yield shape._replace(shifts=shape.shifts + by)
            for moved in (shape, changed(0, offset_bits=shape.steps[0].offset_bits + by)):
                yield moved._replace(widest=shape.widest + by)
                yield moved._replace(widest=shape.widest + by * shape.stride, shifts=shape.shifts + by)
        yield shape._replace(shifts=2, stride=2) if shape.stride == 1 else shape._replace(shifts=4, stride=1)
        for at, step in enumerate(shape.steps):
            yield changed(at, inverted=not step.inverted)
            yield changed(at, centred=not step.centred)
            yield from (changed(at, product=kind) for kind in self.products if kind != step.product)

    def fit(self, shape: Shape, *, final: bool) -> Candidate | None:
        first = shape.steps[0]
        if not (
            shape.shifts > 0
            and 0 < shape.scales[-1] <= shape.widest <= self.bounds.bits
            and all(0 < step.offset_bits <= first.offset_bits <= shape.widest for step in shape.steps)
            and first.coefficient_fraction <= first.product_fraction
            and all(bits in _FRACTION_BITS for bits in (*shape.fractions, *(step.fraction for step in shape.steps)))
        ):
            return None
        return self._fit(shape, *((8, 1 << self.bounds.bits) if final else (2, _EXPLORED_POINTS)))

    def _fit(self, shape: Shape, keep: int, points: int) -> Candidate | None:
        def options(firsts: Codes, size: int) -> tuple[Codes, Codes]:
            lo, hi = np.zeros((2, len(firsts), keep, 2 * self.degree + 1), dtype=np.int64)
            hi[..., 0] = OPEN  # a constant does not care how the offset is shifted
            lo[..., 1], hi[..., 1] = (end[:, None] for end in constants(self.bounds, firsts, size, shape.fractions[0]))
            curved = lo[:, 0, 1] > hi[:, 0, 1]
            if size <= shape.widest and curved.any():
                shift = min((shape.widest - size) // shape.stride, shape.shifts - 1)
                lo[curved, :, 0] = hi[curved, :, 0] = shift
                found = self.fitter.fit(firsts[curved], 1 << size, shape.scales[shift], shape, keep, points)
                lo[curved, :, 1:], hi[curved, :, 1:] = found
            return lo, hi

        rows = aligned_segments(self.bounds, options, min(4 * self._fewest + 16, LOGIC_ROWS))
        if rows is None:
            return None
        self._fewest = min(self._fewest, len(rows.first))
        words = self.degree + 2
        table, sums = Table(rows.first, rows.last, rows.lo[..., :words], rows.hi[..., :words]), rows.ranges[words:]

        def core(u: Wire, read: Reader) -> tuple[Wire, Wire]:
            return polynomial(u, shape, read(table, u), sums, conditional=self.goal.conditional)

        detail = f"{len(table.first)} aligned segments, {_describe(shape)}"
        return Candidate(NAMES[self.degree], detail, self.fold, table.first, (table,), core)


def _describe(shape: Shape) -> str:
    return f"{shape.steps[0].offset_bits} offset bits, {max(shape.steps[0].fraction, 0)} guard bits"
