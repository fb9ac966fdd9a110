"""From a neuron's sum to its output: a clamp, a small table of its own, or a unit."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gen.networks.activations import Units, input_integer_bits
from gen.networks.model import Activation
from gen.networks.ranges import output_format, unit_reach
from gen.networks.unrolled.signals import Signal, best_step
from hdl.architectures.window import window
from hdl.design import limits
from hdl.design.builder import Builder, Wire
from hdl.design.cost import area
from hdl.design.format import Codes, Format, Reals

TABLE_BITS = 10  # of address, at most
_HEADROOM = 0.25  # of a sum's span, on each side
_TABLE_CELLS_PER_BIT = 30
_DIGITS_PER_WEIGHT = 1.3
_WIDEST_UNIT = 18


@dataclass(frozen=True, eq=False)
class Neuron:
    """`function` of the signal `total`. An error in the result costs `weights` times its square, on each row, and each
    of the result's bits costs `fanout` cells in the next layer."""

    function: Activation
    total: Signal
    weights: Reals
    fanout: int
    price: float

    def clamped(self) -> Signal:
        """For a hidden function that only clips."""
        slopes = self.function(self.total.values) == self.total.values
        step = float(best_step(np.mean(self.weights * slopes), _DIGITS_PER_WEIGHT * self.fanout + 1, self.price))
        total = self._shifted(int(np.clip(round(math.log2(step / self.total.lsb)), 0, self.total.wire.width)))
        low, high = self.function(self._span())
        first, last = (round((end - total.offset) / total.lsb) for end in (low, high))
        first, last = max(first, total.wire.lo), min(last, total.wire.hi)
        if first >= last:
            return self._constant()
        if high < (self.function.limits or ())[1]:  # no limit there, so use all of the word
            last = first + (1 << (last - first).bit_length()) - 1
        wire = (total.wire - first).clamp(0, last - first)
        return Signal(wire, total.lsb, total.offset + first * total.lsb, np.clip(total.codes - first, wire.lo, wire.hi))

    def tabled(self, outgoing: Reals) -> Signal:
        """The table for which cells and priced error are least. Its window, steps and ends are all its own.

        It also tries the steps that turn one of the `outgoing` weights into a power of two.
        """
        wanted = self.function(self.total.values)
        if np.ptp(wanted) == 0:
            return self._constant()
        step = float(best_step(self.weights.mean(), self.fanout + _TABLE_CELLS_PER_BIT / 4, self.price))
        largest = np.abs(outgoing).max(initial=0)
        options = []
        for error, shift, start, bits, means in sorted(self._windows(wanted), key=lambda found: found[0])[:3]:
            total = self._shifted(shift)
            index = np.clip(total.codes - start, 0, (1 << bits) - 1)
            mass, span = np.bincount(index, self.weights, 1 << bits) / len(index), np.ptp(means) or 1.0
            ideal = min(math.log2(max(span / step, 1) + 1), _WIDEST_UNIT)
            for width in range(max(math.floor(ideal) - 1, 1), math.ceil(ideal) + 1):
                full = span / ((1 << width) - 1)
                matched = [
                    2 ** math.ceil(math.log2(full * size) - 0.1) / size
                    for size in np.abs(outgoing)
                    if size > largest / 2
                ]
                for lsb, digits in (full, 0), *((lsb, -1) for lsb in matched):
                    entries, offset, rounding = _rounded(means, mass, lsb, width)
                    cells = _table_cells(entries) + (_DIGITS_PER_WEIGHT * self.fanout + digits) * width
                    cost = error - _guessed_cells(bits) + self.price * rounding + cells
                    options.append((cost, total, start, bits, entries, lsb, offset, index))
        _, total, start, bits, entries, lsb, offset, index = min(options, key=lambda option: option[0])
        return Signal(window(total.wire, start, bits).lookup(entries), lsb, offset, entries[index])

    def _windows(self, wanted: Reals) -> Iterator[tuple[float, int, int, int, Reals]]:
        """For each shift and size, the best window: its cost, shift, start and bits, and its cells' best values."""
        low, high = self._moving_span()
        finest = max(math.ceil(math.log2(max((high - low) / self.total.lsb, 1))) - TABLE_BITS - 1, 0)
        for shift in range(finest, finest + TABLE_BITS):
            total = self._shifted(shift)
            needed = (high - low) / total.lsb
            middle = ((low + high) / 2 - total.offset) / total.lsb
            widest = max(math.ceil(math.log2(max(needed, 1))), 1)
            for bits in range(max(widest - 1, 1), min(widest, TABLE_BITS) + 1):
                pitch, found = 1 << max(bits - 2, 0), []
                nearest = math.floor((middle - 2 ** (bits - 1)) / pitch)
                for start in nearest * pitch, (nearest + 1) * pitch:
                    index = np.clip(total.codes - start, 0, (1 << bits) - 1)
                    means = self.function(total.offset + total.lsb * (start + np.arange(1 << bits)))
                    for end in 0, len(means) - 1:  # each end also stands for all that lies beyond it
                        if (beyond := index == end).any():
                            means[end] = np.average(wanted[beyond], weights=self.weights[beyond] + 1e-30)
                    error = self.price * np.mean(self.weights * np.square(means[index] - wanted))
                    found.append((float(error) + _guessed_cells(bits), shift, start, bits, means))
                yield min(found, key=lambda option: option[0])

    def through_unit(
        self, units: Units, input_step: float, output_step: float, reach: float
    ) -> tuple[Wire, Format, Codes]:
        """A unit's output, its format and its codes. The sum's step must be a power of two."""
        size = float(np.abs(self.function(np.array([-reach, 0, reach]))).max())
        y_bits = int(np.clip(math.ceil(math.log2(2 * size / output_step)), 3, _WIDEST_UNIT))
        integer = input_integer_bits(self.function, reach, y_bits)
        fraction = int(np.clip(-round(math.log2(input_step)), 2 - integer, _WIDEST_UNIT - 1 - integer))
        x, y = Format(True, integer, fraction), output_format(self.function, integer, y_bits)
        wire, codes = self._in_fixed_point(fraction)
        graph = units.design(self.function, x, y).graph
        result = wire.builder.inline(graph, {"x": wire.clamp(x.lo, x.hi)})["y"]
        return result, y, units.table(self.function, x, y)[np.clip(codes, x.lo, x.hi) - x.lo]

    def as_output(self) -> tuple[Wire, Format, Codes]:
        """For an output function that only clips: the output, its format and its codes."""
        fraction = -round(math.log2(self.total.lsb))
        widest = Format(True, limits.FORMAT_BITS - 1 - fraction, fraction)
        ends = widest.encode(self.function.limits or ()).tolist()
        wire, codes = self._in_fixed_point(fraction)
        wire = wire.clamp(*ends)
        return wire, Format.holding(wire.lo, wire.hi, fraction), np.clip(codes, *ends)

    def _in_fixed_point(self, fraction: int) -> tuple[Wire, Codes]:
        """The sum itself, with `fraction` bits. Its step must be a power of two."""
        total = self.total
        shift = -fraction - round(math.log2(total.lsb))
        if shift <= 0:
            constant = round(total.offset * 2.0**fraction)
            return (total.wire << -shift) + constant, (total.codes << -shift) + constant
        constant = round(total.offset / total.lsb + 2 ** (shift - 1) - 0.5)
        return total.wire + constant >> shift, total.codes + constant >> shift

    def _shifted(self, shift: int) -> Signal:
        total = self.total
        codes, lsb = total.codes >> shift, total.lsb * 2**shift
        return Signal(total.wire >> shift, lsb, float(np.mean(total.values - codes * lsb)), codes)

    def _span(self) -> Reals:
        values = self.total.values
        return np.array([values.min(), values.max()]) + _HEADROOM * np.ptp(values) * np.array([-1, 1])

    def _moving_span(self) -> tuple[float, float]:
        """The sums that were seen, less those at which the function has settled."""
        values = self.total.values
        reach = 0.75 * 2.0 ** unit_reach(self.function, 2 * float(np.abs(values).max()), TABLE_BITS - 2)
        low, high = np.clip([values.min(), values.max()], -reach, reach)
        return float(low), float(high)

    def _constant(self) -> Signal:
        value = float(self.function(self.total.values).mean())
        return Signal(self.total.wire.builder.wire(0), 1.0, value, np.zeros_like(self.total.codes))


def _rounded(means: Reals, mass: Reals, lsb: float, width: int) -> tuple[Codes, float, float]:
    """Entries of `width` bits in steps of `lsb`, the offset that suits them best, and their squared error by `mass`."""
    offsets = means.min() + lsb * np.linspace(-0.375, 0.5, 8)[:, None]
    entries = np.rint((means - offsets) / lsb).clip(0, (1 << width) - 1)
    errors = np.square(entries * lsb + offsets - means) @ mass
    best = errors.argmin()
    return entries[best].astype(np.int64), float(offsets[best, 0]), float(errors[best])


def _guessed_cells(bits: int) -> float:
    return 0.4 * 2**bits + 2 * bits


def _table_cells(entries: Codes) -> float:
    builder = Builder()
    index = builder.input("index", 0, len(entries) - 1)
    return area(builder.finish(y=index.lookup(entries))) + index.width
