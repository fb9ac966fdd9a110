"""The golden model of a network in integers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hdl.bits import Codes
from hdl.design.layers import Dataflow, Layer
from hdl.design.network import IntegerNetwork
from hdl.design.view import View
from sim.golden.graph import evaluate

Flags = NDArray[np.bool_]
_CHUNK_VALUES = 1 << 17  # that a layer reads at a time, so that they stay in cache
LOWEST = -(1 << 31)  # below every code, so that padding never wins a maximum


class UnitTable(NamedTuple):
    """A unit's output for each input code from `first` up."""

    first: int
    values: Codes


class Answers(NamedTuple):
    """The output codes for each row, and whether a harmful clamp acted in it."""

    scores: Codes
    saturated: Flags


def unit_tables(network: IntegerNetwork) -> list[UnitTable]:
    return [UnitTable(unit.x.lo, evaluate(unit.graph, {"x": unit.x.codes()})["y"]) for unit in network.units]


def network_answers(network: IntegerNetwork, codes: Codes, clear: Flags | None = None) -> Answers:
    """The answers to rows of input codes, of which any beyond their format saturate harmfully.

    State is 0 for the first row, and for each in which `clear` is set.
    """
    feature = network.feature
    beyond = np.zeros(len(codes), bool)
    if codes.min(initial=0) < feature.lo or codes.max(initial=0) > feature.hi:
        beyond |= ((codes < feature.lo) | (codes > feature.hi)).any(axis=1)
    if network.clips or beyond.any():
        codes = codes.clip(*np.array(network.clips or [(feature.lo, feature.hi)]).T)
    scores, saturated = flow_answers(network.flow, unit_tables(network), codes, clear)
    return Answers(scores, saturated | beyond)


def flow_answers(flow: Dataflow, tables: Sequence[UnitTable], codes: Codes, clear: Flags | None = None) -> Answers:
    """The same for a bare `flow`, with any `tables` for its units. Its sums must fit in 63 bits."""
    # Matrix products are fastest for dense layers on many rows. All else is many small steps, which numba does best.
    if flow.state or any(layer.positions for layer in flow.layers):
        from sim.golden.stepwise import step_through  # it loads numba

        return Answers(*step_through(flow, tables, codes, np.zeros(len(codes), bool) if clear is None else clear))
    answers = Answers(np.empty((len(codes), flow.outputs), np.int64), np.empty(len(codes), bool))
    count = max(_CHUNK_VALUES // max(view.size for layer in flow.layers for view in layer.operands), 256)
    for start in range(0, len(codes), count):
        rows = slice(start, start + count)
        answers.scores[rows], answers.saturated[rows] = run_flow(flow, tables, {flow.input: codes[rows]})
    return answers


def run_flow(flow: Dataflow, tables: Sequence[UnitTable], tensors: dict[str, Codes]) -> Answers:
    """Run independent rows side by side. `tensors`, each rows × size, gives the input and takes all the others.

    State starts from what `tensors` has, or else from 0, so a further call takes each row one step on.
    """
    rows = len(tensors[flow.input])
    for name, size in flow.tensors.items():
        tensors.setdefault(name, np.zeros((rows, size), np.int64))
    outputs, saturated = [], np.zeros(rows, bool)
    for number, step in flow.runs():
        layer = flow.layers[number]
        results, flags = finish(layer, tables, layer_totals(layer, tensors, step))
        tensors[layer.result.tensor][:, layer.result.places(step)] = results
        saturated |= flags
        if layer.emit:
            outputs.append(results)
    return Answers(np.hstack(outputs), saturated)


def layer_totals(layer: Layer, tensors: dict[str, Codes], step: int = 0) -> Codes:
    """The sum of `layer`'s terms, scaled and with its bias, as rows × results."""

    def read(view: View, padding: int = 0) -> Codes:
        values = view.read(tensors[view.tensor], step, LOWEST if layer.maximum else padding)
        return values.reshape(-1, layer.groups, view.size * layer.neurons // layer.result.size)

    parts = []
    for term, matrix in zip(layer.terms, layer.matrices, strict=True):
        x = read(term.x, term.padding)
        if term.y:
            sums = np.einsum("sgk,sgk->sg", x, read(term.y))[..., None]
        else:
            sums = _weighted(x.max(axis=2, keepdims=True) if layer.maximum else x, matrix)
        parts.append(sums << term.shift if term.shift else sums)
    totals = sum(parts[1:], parts[0]).reshape(-1, layer.channels)
    if layer.scales:
        totals *= layer.scales
    totals += layer.bias
    return totals.reshape(-1, layer.result.size)


def _weighted(x: Codes, matrix: Codes) -> Codes:
    """Samples × groups × taps times groups × taps × neurons, in floating point where every partial sum is exact."""
    if len(matrix) > 1:
        return np.einsum("sgk,gkn->sgn", x, matrix)
    bound = max(int(x.max(initial=0)), -int(x.min(initial=0))) * int(np.abs(matrix).sum(axis=1).max())
    exact = np.float32 if bound <= 1 << 24 else np.float64 if bound <= 1 << 53 else np.int64
    return (x[:, 0].astype(exact) @ matrix[0].astype(exact)).astype(np.int64)[:, None]


def finish(layer: Layer, tables: Sequence[UnitTable], totals: Codes) -> tuple[Codes, Flags]:
    """`layer`'s results from its `totals`, and whether a harmful clamp acted in each row."""
    values = totals >> layer.shift if layer.shift >= 0 else totals << -layer.shift
    if layer.even:
        values -= values & ((values << layer.shift) == totals)
    saturated = np.zeros(len(values), bool)
    for harmful, beyond, limit in zip(layer.harmful, (np.less, np.greater), (layer.lo, layer.hi), strict=True):
        if harmful:
            saturated |= beyond(values, limit).any(axis=1)
    np.clip(values, layer.lo, layer.hi, out=values)
    if layer.unit is not None:
        table = tables[layer.unit]
        values = table.values.take(values - table.first)
    return (values + layer.offset if layer.offset else values), saturated
