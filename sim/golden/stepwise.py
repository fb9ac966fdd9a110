"""The golden model of a network, a row at a time, compiled by numba.

Each row may start from the state that the last one left. The layers become records that point into one pool of
integers, so one compiled function serves every network.
"""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from hdl.bits import Codes
from hdl.design.layers import Dataflow, Layer
from hdl.design.view import View
from sim.golden.network import LOWEST, Flags, UnitTable

_PADDING = -1  # in place of an address
# `x`, `y` and `result` point to addresses, which move on by `*_step` in each step of a routine.
_TERM = np.dtype([(name, np.int64) for name in ("taps", "x", "x_step", "y", "y_step", "weights", "shift", "padding")])
_LAYER_FIELDS = "first_term terms positions groups neurons result result_step bias shift lo hi table offset"
_LAYER = np.dtype([(name, np.int64) for name in f"{_LAYER_FIELDS} harmful_lo harmful_hi maximum emit even".split()])
_NONE = -1  # in place of a pointer


class _Records:
    """`flow` as arrays. Its tensors lie side by side in one memory, from `bases`."""

    def __init__(self, flow: Dataflow, tables: Sequence[UnitTable]) -> None:
        *starts, self.size = accumulate(flow.tensors.values(), initial=0)
        self.bases = dict(zip(flow.tensors, starts, strict=True))
        self._parts: list[np.ndarray] = []
        self._used = 0
        self._terms: list[tuple[int, ...]] = []
        self.layers = np.array([self._layer(layer, tables) for layer in flow.layers], _LAYER)
        self.terms = np.array(self._terms, _TERM)
        self.pool = np.concatenate(self._parts)
        self.biases = np.concatenate([layer.bias for layer in flow.layers], dtype=np.int64)
        self.scales = np.concatenate([layer.scales or [1] * layer.channels for layer in flow.layers], dtype=np.int64)
        self.layers["bias"] = list(accumulate((layer.channels for layer in flow.layers[:-1]), initial=0))

    def _keep(self, values: ArrayLike) -> int:
        # Codes, weights and addresses all fit in 32 bits, and products of such words vectorise best.
        self._parts.append(np.asarray(values).astype(np.int32).ravel())
        self._used += len(self._parts[-1])
        return self._used - len(self._parts[-1])

    def _addresses(self, view: View, layer: Layer) -> tuple[int, int]:
        """As positions × taps × groups, so that the innermost loop runs over independent sums."""
        addresses = np.where(view.padding, _PADDING, view.indices + self.bases[view.tensor])
        by_group = addresses.reshape(layer.result.size // layer.channels, layer.groups, -1)
        return self._keep(by_group.swapaxes(1, 2)), view.step

    def _layer(self, layer: Layer, tables: Sequence[UnitTable]) -> tuple[int, ...]:
        first_term = len(self._terms)
        for term, matrix in zip(layer.terms, layer.matrices, strict=True):
            y = self._addresses(term.y, layer) if term.y else (_NONE, 0)
            weights = self._keep(matrix.swapaxes(0, 1))
            x = self._addresses(term.x, layer)
            self._terms.append((layer.taps(term), *x, *y, weights, term.shift, term.padding))
        table = _NONE
        if layer.unit is not None:
            first, values = tables[layer.unit]
            table = self._keep(values[layer.lo - first : layer.hi - first + 1])
        loops = layer.result.size // layer.channels, layer.groups, layer.neurons
        result = self._keep(layer.result.indices + self.bases[layer.result.tensor]), layer.result.step
        ending = layer.shift, layer.lo, layer.hi, table, layer.offset, *layer.harmful, layer.maximum, layer.emit
        return first_term, len(layer.terms), *loops, *result, 0, *ending, layer.even


def step_through(flow: Dataflow, tables: Sequence[UnitTable], codes: Codes, clear: Flags) -> tuple[Codes, Flags]:
    """The output codes and the saturation flag of each row. State is 0 at first, and where `clear` is set."""
    records = _Records(flow, tables)
    scores, saturated = np.empty((len(codes), flow.outputs), np.int64), np.zeros(len(codes), bool)
    _run(
        (records.layers, records.terms, records.pool, records.biases, records.scales),
        np.array(list(flow.runs())),
        np.zeros(records.size, np.int32),
        records.bases[flow.input],
        np.ascontiguousarray(codes, np.int32),
        np.ascontiguousarray(clear, bool),
        scores,
        saturated,
        np.empty((2, max(layer.channels for layer in flow.layers)), np.int64),
    )
    return scores, saturated


# Indices are unsigned in the inner loops: numba would otherwise test each for a negative value, and not vectorise.
_compiled = njit(cache=True, nogil=True, _nrt=False, error_model="numpy")  # type: ignore[call-overload]
_at = np.uint64


@_compiled
def _read(memory: np.ndarray, address: int, moved: int, padding: int) -> int:
    return padding if address == _PADDING else np.int64(memory[_at(address + moved)])  # type: ignore[return-value]


@_compiled
def _sum_term(
    layer: np.void, term: np.void, position: int, step: int, pool: np.ndarray, memory: np.ndarray, sums: Codes
) -> None:
    """Leave each channel's sum of `term` in `sums`."""
    groups, neurons, taps = layer["groups"], layer["neurons"], term["taps"]
    moved, padding = step * term["x_step"], term["padding"]
    for channel in range(groups * neurons):
        sums[_at(channel)] = LOWEST if layer["maximum"] else 0
    for tap in range(taps):
        at = (position * taps + tap) * groups
        addresses, weights = term["x"] + at, term["weights"] + tap * groups * neurons
        if layer["maximum"]:
            for group in range(groups):
                sums[_at(group)] = max(sums[_at(group)], _read(memory, pool[_at(addresses + group)], moved, LOWEST))
        elif term["y"] != _NONE:
            for group in range(groups):
                y = _read(memory, pool[_at(term["y"] + at + group)], step * term["y_step"], 0)
                sums[_at(group)] += _read(memory, pool[_at(addresses + group)], moved, 0) * y
        elif neurons == 1:
            for group in range(groups):
                value = _read(memory, pool[_at(addresses + group)], moved, padding)
                sums[_at(group)] += value * pool[_at(weights + group)]
        else:
            for group in range(groups):
                x, first = np.int32(_read(memory, pool[_at(addresses + group)], moved, padding)), group * neurons
                if x:
                    for channel in range(first, first + neurons):
                        sums[_at(channel)] += np.int64(x) * np.int64(pool[_at(weights + channel)])
    if layer["maximum"]:
        for group in range(groups):
            sums[_at(group)] *= pool[_at(term["weights"] + group)]


@_compiled
def _run(
    records: tuple[np.ndarray, ...],
    runs: Codes,
    memory: np.ndarray,
    input_base: int,
    codes: np.ndarray,
    clear: Flags,
    scores: Codes,
    saturated: Flags,
    scratch: Codes,
) -> None:
    layers, terms, pool, biases, scales = records
    sums, totals = scratch[0], scratch[1]
    for row in range(len(codes)):
        if clear[row]:
            for address in range(len(memory)):
                memory[address] = 0
        for column in range(codes.shape[1]):
            memory[input_base + column] = codes[row, column]
        emitted, harmed = 0, False
        for run in range(len(runs)):
            layer, step = layers[runs[run, 0]], runs[run, 1]
            channels, lo, hi = layer["groups"] * layer["neurons"], layer["lo"], layer["hi"]
            left, right = max(-layer["shift"], 0), max(layer["shift"], 0)
            for position in range(layer["positions"]):
                for channel in range(channels):
                    totals[_at(channel)] = 0
                for number in range(layer["first_term"], layer["first_term"] + layer["terms"]):
                    _sum_term(layer, terms[number], position, step, pool, memory, sums)
                    shift = terms[number]["shift"]
                    for channel in range(channels):
                        totals[_at(channel)] += sums[_at(channel)] << shift
                for channel in range(channels):
                    constant = _at(layer["bias"] + channel)
                    total = totals[_at(channel)] * scales[constant] + biases[constant]
                    value = (total << left) >> right
                    value -= value & layer["even"] & ((value << right) == total)
                    harmed |= (layer["harmful_lo"] & (value < lo)) | (layer["harmful_hi"] & (value > hi)) != 0
                    value = min(max(value, lo), hi)
                    if layer["table"] != _NONE:
                        value = pool[_at(layer["table"] + value - lo)]
                    totals[_at(channel)] = value + layer["offset"]
                addresses, moved = layer["result"] + position * channels, step * layer["result_step"]
                for channel in range(channels):
                    memory[_at(pool[_at(addresses + channel)] + moved)] = totals[_at(channel)]
                if layer["emit"]:
                    for channel in range(channels):
                        scores[row, emitted + channel] = totals[_at(channel)]
                    emitted += channels
        saturated[row] = harmed
