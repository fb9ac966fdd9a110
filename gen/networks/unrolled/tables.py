"""A neuron's own table: plain, or bipartite, which is a coarse table plus a small one of corrections."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gen.networks.ranges import unit_reach
from gen.networks.unrolled.neurons import DIGITS_PER_WEIGHT, WIDEST_RESULT, Neuron
from gen.networks.unrolled.signals import Signal, best_step
from hdl.architectures.multipartite import Part
from hdl.architectures.window import window
from hdl.design.builder import Builder, Wire
from hdl.design.cost import area
from hdl.design.format import Codes, Reals

TABLE_BITS = 11  # of address, at most
_PART_BITS = range(4, 8)  # of either half of a bipartite table
_CELLS_PER_RESULT_BIT = 6
_WINDOWS, _FINALISTS = 3, 4
_PHASES = np.linspace(-0.375, 0.375, 4)


class _Window(NamedTuple):
    """Cell `i` is the code `start + i` of `total`. It should give `values[i]`, and an error there weighs `mass[i]`.

    `error` is what the cells' width and the window's ends cost, before any rounding.
    """

    total: Signal
    start: int
    values: Reals
    mass: Reals
    error: float

    @property
    def bits(self) -> int:
        return len(self.values).bit_length() - 1


@dataclass(frozen=True, eq=False)
class _Table:
    """`cells` rounded to `width` bits in steps of `lsb`; bipartite if it has a `part` for the corrections."""

    cells: _Window
    width: int
    lsb: float
    part: Part | None

    @cached_property
    def _halves(self) -> tuple[Codes, Codes]:
        """The base table as groups × segments × 1, and the corrections as groups × 1 × offsets."""
        part = self.part or Part(self.cells.bits, 0, 0)
        shape = -1, 1 << part.top - part.bits, 1 << part.bits
        wanted = ((self.cells.values - self.cells.values.min()) / self.lsb).reshape(shape)
        mass = (self.cells.mass + self.cells.mass.mean() / 20 + 1e-300).reshape(shape)  # unvisited cells count too

        def mean(values: Reals, axis: int) -> Reals:
            return (values * mass).sum(axis, keepdims=True) / mass.sum(axis, keepdims=True)

        slopes = mean(wanted - mean(wanted, -1), -2)
        slopes -= slopes.min(axis=-1, keepdims=True)
        top, phases = (1 << self.width) - 1, _PHASES.reshape(-1, 1, 1, 1)
        corrections = np.rint(slopes + phases).clip(0, top)
        base = np.rint(mean(wanted - corrections, -1)).clip(0, top - corrections.max(axis=-1, keepdims=True))
        errors = (mass * np.square(base + corrections - wanted)).sum(axis=(-2, -1))
        best = errors.argmin(axis=0), np.arange(len(wanted))
        return base[best].astype(np.int64), corrections[best].astype(np.int64)

    @cached_property
    def entries(self) -> Codes:
        return np.add(*self._halves).ravel()

    @cached_property
    def offset(self) -> float:
        return float(np.average(self.cells.values - self.entries * self.lsb, weights=self.cells.mass + 1e-300))

    @property
    def error(self) -> float:
        misses = self.entries * self.lsb + self.offset - self.cells.values
        return self.cells.error + float(self.cells.mass @ np.square(misses))

    def read(self, index: Wire) -> Wire:
        base, corrections = self._halves
        if not self.part:
            return index.lookup(base.ravel())
        total = (index >> self.part.bits).lookup(base.ravel()) + self.part.address(index).lookup(corrections.ravel())
        return total.within(int(self.entries.min()), int(self.entries.max()))

    def guessed_cells(self) -> float:
        bits = self.cells.bits
        if not self.part:
            return _lookup_cells(bits, self.width)
        correction = _lookup_cells(bits - self.part.top + self.part.bits, int(self._halves[1].max()).bit_length())
        return _lookup_cells(bits - self.part.bits, self.width) + correction + self.width

    def measured_cells(self) -> float:
        builder = Builder()
        return area(builder.finish(y=self.read(builder.input("index", 0, len(self.entries) - 1))))


def _lookup_cells(bits: int, width: int) -> float:
    """Of a smooth table, in which only the low bits are irregular."""
    return max(width, 0.085 * 2**bits * min(width, 5))


def tabled(neuron: Neuron, outgoing: Reals) -> Signal:
    """The table for which cells and priced error are least. Its window, steps and ends are all its own.

    It also tries the steps that turn one of the `outgoing` weights into a power of two, which saves a digit.
    """
    wanted = neuron.function(neuron.total.values)
    if np.ptp(wanted) == 0:
        return neuron.constant()
    step = float(best_step(neuron.weights.mean(), neuron.fanout + _CELLS_PER_RESULT_BIT, neuron.price))

    def cost(table: _Table, cells: float, digits_saved: int = 0) -> float:
        readers = (DIGITS_PER_WEIGHT * neuron.fanout - digits_saved) * table.width
        return neuron.price * table.error + cells + table.cells.bits + readers

    def window_cost(cells: _Window) -> float:
        return neuron.price * cells.error + 2.5 * 2 ** (cells.bits / 2) + cells.bits

    windows = sorted(_windows(neuron, wanted), key=window_cost)[:_WINDOWS]
    tables = sorted((t for cells in windows for t in _tables(cells, step)), key=lambda t: cost(t, t.guessed_cells()))
    sizes = [size for size in np.abs(outgoing).tolist() if size > np.abs(outgoing).max() / 2]
    finalists = []
    for table in tables[:_FINALISTS]:
        matched = (2 ** math.ceil(math.log2(table.lsb * size) - 0.1) / size for size in sizes)
        finalists += [(table, 0), *((_Table(table.cells, table.width, lsb, table.part), 1) for lsb in matched)]
    best, _ = min(finalists, key=lambda pair: cost(pair[0], pair[0].measured_cells(), pair[1]))
    total, start = best.cells.total, best.cells.start
    wire = best.read(window(total.wire, start, best.cells.bits))
    return Signal(wire, best.lsb, best.offset, best.entries.take(total.codes - start, mode="clip"))


def _tables(cells: _Window, step: float) -> Iterator[_Table]:
    """Each form of table at each width near `step`, with its values spread over the whole word."""
    span, bits = float(np.ptp(cells.values)) or 1.0, cells.bits
    ideal = min(math.log2(span / step + 2), WIDEST_RESULT)
    parts = [
        Part(bits - groups, 0, bits - base)
        for base in _PART_BITS
        for groups in range(1, min(base, 6))
        if base < bits and groups + bits - base in _PART_BITS
    ]
    for width in range(math.floor(ideal), math.floor(ideal) + 2):
        for part in None, *parts:
            yield _Table(cells, width, span / ((1 << width) - 1), part)


def _windows(neuron: Neuron, wanted: Reals) -> Iterator[_Window]:
    """For each step of the sum and each size of table, the better of the two windows about the middle."""
    values = neuron.total.values
    # Beyond this the function has settled.
    reach = 0.75 * 2.0 ** unit_reach(neuron.function, 2 * float(np.abs(values).max()), TABLE_BITS - 3)
    low, high = np.clip([values.min(), values.max()], -reach, reach).tolist()
    finest = max(math.ceil(math.log2(max((high - low) / neuron.total.lsb, 1))) - TABLE_BITS - 1, 0)
    for shift in range(finest, finest + TABLE_BITS):
        total = neuron.total.coarser(shift)
        middle = ((low + high) / 2 - total.offset) / total.lsb
        widest = max(math.ceil(math.log2(max((high - low) / total.lsb, 1))), 1)
        for bits in range(max(widest - 1, 1), min(widest, TABLE_BITS) + 1):
            pitch = 1 << max(bits - 2, 0)  # a round start needs no subtractor
            first = math.floor((middle - 2 ** (bits - 1)) / pitch) * pitch
            pair = (_window(neuron, total, start, bits, wanted) for start in (first, first + pitch))
            yield min(pair, key=lambda cells: cells.error)


def _window(neuron: Neuron, total: Signal, start: int, bits: int, wanted: Reals) -> _Window:
    index, weights = np.clip(total.codes - start, 0, (1 << bits) - 1), neuron.weights / len(wanted)
    values = neuron.function(total.offset + total.lsb * (start + np.arange(1 << bits)))
    mass, moment = (np.bincount(index, each, 1 << bits) for each in (weights, weights * wanted))
    for end in 0, -1:  # each end also stands for all that lies beyond it
        values[end] = moment[end] / mass[end] if mass[end] > 1e-200 else values[end]
    return _Window(total, start, values, mass.astype(np.float64), float(weights @ np.square(values[index] - wanted)))
