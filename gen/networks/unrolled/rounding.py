"""Round a layer's weights to few signed digits, each error being made up for by the weights not yet rounded.

A weight costs an adder for each of its signed digits: 7 = 8 - 1 takes two, and 8 one. Near the best weights w, the loss
of others is the quadratic form (v - w)' H (v - w). So when one weight is moved to a number with fewer digits, the best
answer of all the others is known, and so is the loss that is left. Weights are fixed one after another in that way,
the weightiest first, and a beam search keeps the cheapest few sequences of choices for each neuron.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky
from scipy.linalg.lapack import dtrtri

from gen.networks.unrolled.operands import Operand
from gen.networks.unrolled.student import Student
from hdl.bits import Codes, Reals

_POSITIONS = 36  # of a weight's digits
_CARRY_CELLS = 0.3  # what a term costs beyond its bits: its share of the adders' carries
_TRUNCATION_CELLS = 0.72  # what the error of a truncated term is worth, at the step that `best_lsb` gives
_BEAM = 24
_WORK = 2.5e7  # weights times the parameters that can make up for each
_REFITS = 4  # in a layer, at most


class Rounded(NamedTuple):
    """A neuron's sum is `lsb * sum(weights * input / 2**input.width)`, plus a constant."""

    lsb: float
    weights: Codes


class _WeightCells:
    """The cells that a weight costs on an input of `width` bits. A digit at position p keeps p of them."""

    def __init__(self, width: int) -> None:
        positions = np.arange(_POSITIONS + 12)
        digit = np.where(positions < width, positions + _TRUNCATION_CELLS, width) + _CARRY_CELLS
        digit[0] = 1e9  # nothing of the input would be left
        # The sum over any set of digits is read from a table for each 12 positions.
        self._tables = digit.reshape(-1, 12) @ ((np.arange(1 << 12) >> np.arange(12)[:, None]) & 1)

    def __call__(self, weights: Codes) -> Reals:
        digits = ((3 * np.abs(weights)) ^ np.abs(weights)) >> 1
        return sum(table[(digits >> (12 * part)) & 0xFFF] for part, table in enumerate(self._tables))  # type: ignore[return-value]


def round_layer(
    student: Student, inputs: Sequence[Operand], lsbs: Sequence[Reals], cells_per_loss: float
) -> tuple[Student, list[Rounded]]:
    """Round the student's first layer. `lsbs` has, for each neuron, the steps that its sum may take."""
    size, count = len(inputs) + 1, len(lsbs)
    total = student.parameters.size
    reach = max(int(_WORK / 4 / total), 2 * size)  # parameters refitted at a time
    small = total <= reach / 2
    batch = max(math.ceil(count / _REFITS) if small else min(reach // size, count) // 2, 1)  # neurons between refits
    full_scales = np.array([operand.lsb * 2**operand.wire.width for operand in inputs])
    by_width = {width: _WeightCells(width) for width in {operand.wire.width for operand in inputs}}
    importance = student.sensitivities().sums.mean(axis=0)
    order = np.argsort(-importance * np.square(student.layers[0].weights * student.rows.std(axis=0)[:, None]).sum(0))
    biases, later = np.arange(size - 1, size * count, size), np.arange(size * count, total)
    sources = {n: np.argsort(-np.abs(student.layers[0].weights[:, n]) * student.rows.std(axis=0)) for n in order}
    rounded = {}
    for start in range(0, count, batch):
        weights = np.concatenate([neuron * size + sources[neuron] for neuron in order[start:]])
        free = np.concatenate([np.concatenate([weights, later])[:reach], biases])
        student, matrix = student.refit(free, 2 if small else 1)
        compensation, values = _compensation(matrix), student.parameters
        for place, neuron in enumerate(order[start : start + batch]):
            own, source = slice(place * (size - 1), (place + 1) * (size - 1)), sources[neuron]
            cells = [by_width[inputs[at].wire.width] for at in source]
            lsb, whole, errors = _round_neuron(
                values[free[own]], compensation[own, own], full_scales[source], lsbs[neuron], cells, cells_per_loss
            )
            values[free] -= errors @ compensation[own]
            rounded[neuron] = Rounded(lsb, whole[np.argsort(source)])
        student = student.with_parameters(values)
    student, _ = student.refit(np.concatenate([later[:reach], biases]), 2)
    return student, [rounded[neuron] for neuron in range(count)]


def _compensation(matrix: Reals) -> Reals:
    """The upper triangle U with `inv(matrix) = U.T @ U`.

    Moving parameter i by `-e * U[i, i]`, and the later ones by `-e * U[i]` to make up for it, adds `e**2` to the loss.
    """
    return dtrtri(cholesky(matrix[::-1, ::-1], lower=True)[::-1, ::-1])[0]


def _round_neuron(
    weights: Reals,
    compensation: Reals,
    full_scales: Reals,
    lsbs: Reals,
    cells: Sequence[_WeightCells],
    cells_per_loss: float,
) -> tuple[float, Codes, Reals]:
    """A beam search over steps and digits. Returns the step, the whole weights and their errors."""
    count = len(weights)
    remaining, costs = np.tile(weights, (len(lsbs), 1)), np.zeros(len(lsbs))
    chosen, errors = np.zeros((len(lsbs), count), dtype=np.int64), np.zeros((len(lsbs), count))
    for at in range(count):
        unit = lsbs[:, None] / full_scales[at]
        exact = np.clip(remaining[:, at, None] / unit, -(2.0 ** (_POSITIONS - 2)), 2.0 ** (_POSITIONS - 2))
        # Each coarser grid's neighbours on both sides; these include every number with fewer digits that is near.
        grids = 2.0 ** np.arange(1, max(int(np.abs(exact).max()).bit_length(), 1) + 1)
        below = np.floor(exact / grids) * grids
        options = np.sort(np.hstack([below, below + grids]).astype(np.int64), axis=1)
        misses = (remaining[:, at, None] - options * unit) / compensation[at, at]
        totals = costs[:, None] + cells[at](options) + cells_per_loss * misses**2
        totals[:, 1:][options[:, 1:] == options[:, :-1]] = np.inf
        best = np.argsort(totals, axis=None)[:_BEAM]
        parent, option = np.unravel_index(best[np.isfinite(totals.flat[best])], totals.shape)
        lsbs, costs, remaining = lsbs[parent], totals[parent, option], remaining[parent]
        chosen, errors = chosen[parent], errors[parent]
        chosen[:, at], errors[:, at] = options[parent, option], misses[parent, option]
        remaining -= errors[:, at, None] * compensation[at]
    return float(lsbs[0]), chosen[0], errors[0]
