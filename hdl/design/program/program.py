"""The tables that drive the folded engine: an instruction for each term of each layer, and a route for each address."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hdl.design.layers import Term
from hdl.design.network import IntegerNetwork
from hdl.design.program.routes import Axis, Levels, Tour, Visit, Walk, merged_axes, plan_route
from hdl.design.program.sweep import Sweep
from hdl.design.view import View, lattice

MOST_ADDRESS_STAGES = 2


class Instruction(NamedTuple):
    """One term of the layer number `layer`, whose loops over batches and taps turn `outer` and `inner` times.

    A layer's instructions run in turn for each batch. A `product` takes two cycles for each tap.
    """

    layer: int
    outer: tuple[int, ...]
    inner: tuple[int, ...]
    product: bool


class TermSource(NamedTuple):
    """What the lanes get in a step: `view` of `term`, in the layer number `layer`.

    A product's `y` comes first, and is `held` for the step that reads its `x`. With `banked`, each lane gets a value of
    its own. `stale` values are state that the row before left.
    """

    layer: int
    term: Term
    view: View
    held: bool
    banked: bool
    stale: bool


class Program:
    """`network` with each layer on its one of `sweeps`, and each tensor that is stored at its one of `addresses`.

    `operands` are numbered twice the instruction, plus 1 in a product's second step. The routes `values`, `weights`
    and `borders` go by these numbers, and `biases` and `results` by the layer's. If the weights are `paged`, each
    layer's start at row 0.
    """

    def __init__(
        self, network: IntegerNetwork, sweeps: Sequence[Sweep], addresses: Mapping[str, int], *, paged: bool
    ) -> None:
        flow = network.flow
        self._flow, self._addresses = flow, {**addresses, flow.input: 0}
        self.sweeps, self._paged = sweeps, paged
        self.instructions: list[Instruction] = []
        self.operands: dict[int, TermSource] = {}
        self.bias_words: list[int] = []
        self.scale_words: list[int] = []  # at the biases' addresses
        self._rows = 0
        self._borders = max(len(view.borders) for layer in flow.layers for view in layer.operands)
        by_layer = [self._tours(number, sweep) for number, sweep in enumerate(self.sweeps)]

        deepest = [max(len(each.outer) for each in self.instructions), max(len(e.inner) for e in self.instructions)]
        self.levels = Levels(deepest[0], max(flow.repeats) > 1, deepest[1])
        routes = [plan_route(tours, self.levels) for tours in zip(*by_layer, strict=True)]
        self.biases, self.results, self.weights, self.values, *self.borders = routes
        columns = max(sweep.lanes for sweep in sweeps)
        self.weight_rows = np.vstack([np.pad(s.weights[0], ((0, 0), (0, columns - s.lanes))) for s in self.sweeps])

    @property
    def address_stages(self) -> int:
        """Cycles from a step to its addresses. Plain counters need none, and tables of jumps are pipelined.

        It does not depend on where the tensors lie.
        """
        kinds = [{(move.register, move.jump) for move in route.values()} for route in (self.values, self.weights)]
        plain = len(self.operands) == len(self.sweeps) and all(each <= {(0, None), (0, 1)} for each in kinds)
        return 0 if plain and not self.borders else MOST_ADDRESS_STAGES

    def border_span(self, depth: int) -> int:
        """How many coordinates the border `depth` of any operand must tell apart, those inside included."""
        spans = []
        for operand in self.operands.values():
            for border in operand.view.borders[depth : depth + 1]:
                coordinates = lattice(operand.view.shape, border.strides, border.start)
                spans.append(max(int(coordinates.max()) + 1, border.size) - min(int(coordinates.min()), 0))
        return max(spans)

    def _tours(self, number: int, sweep: Sweep) -> list[Tour]:
        """Add a layer's instructions, and return its tour for each route."""
        drained = self._drain_visits(number, sweep)
        read, inners = self._operand_visits(number, sweep)
        all_strides = [visit.walk.outer for visits in drained + read for visit in visits]
        if sweep.rest < sweep.lanes:  # a short batch is known by the end of the innermost loop, which must stay apart
            all_strides.append((*[0] * (len(sweep.counts) - 1), 1))
        outer = merged_axes(sweep.counts, all_strides)
        for term, inner in zip(sweep.layer.terms, inners, strict=True):
            self.instructions.append(Instruction(number, _counts(outer), _counts(inner), product=bool(term.y)))
        return [Tour(visits, outer, self._flow.repeats[number]) for visits in drained + read]

    def _drain_visits(self, number: int, sweep: Sweep) -> list[list[Visit]]:
        """Add a layer's biases and scales. Returns its visit to those, and any to its results' place in memory."""
        layer, (words, bias) = sweep.layer, sweep.biases
        walks = [
            _moved(bias, len(self.bias_words)),
            _moved(sweep.result_walk(layer.result), self._addresses.get(layer.result.tensor)),
        ]
        self.bias_words += words
        self.scale_words += layer.scales or [1] * len(words)
        lanes, missing = [Axis(sweep.lanes, 0)] * (sweep.lanes > 1), sweep.lanes - sweep.rest
        return [[Visit(number, walk, lanes, short=missing * walk.inner[0])] if walk else [] for walk in walks]

    def _operand_visits(self, number: int, sweep: Sweep) -> tuple[list[list[Visit]], list[list[Axis]]]:
        """Add a layer's operands. Returns its visits to weights, values and each border, and each term's loops."""
        rows, weight_walks = sweep.weights
        routes: list[list[Visit]] = [[] for _ in range(2 + self._borders)]
        inners = []
        for at, (term, weights) in enumerate(zip(sweep.layer.terms, weight_walks, strict=True)):
            views = term.operands[::-1]  # a product's `y` comes first
            steps = [self._walks(sweep, view, None if term.y else _moved(weights, self._rows)) for view in views]
            inner = merged_axes(sweep.layer.window(term), [walk.inner for walks in steps for walk in walks if walk])
            inners.append(inner)
            for half, (view, walks) in enumerate(zip(views, steps, strict=True)):
                operand, held = 2 * (len(self.instructions) + at) + half, bool(term.y) and half == 0
                stale = self._flow.is_stale(number, view)
                self.operands[operand] = TermSource(number, term, view, held, sweep.is_banked(term), stale)
                for visits, walk in zip(routes, walks, strict=True):
                    visits += [Visit(operand, walk, inner, alone=held and bool(inner))] if walk else []
        self._rows += 0 if self._paged else len(rows)
        return routes, inners

    def _walks(self, sweep: Sweep, view: View, weights: Walk | None) -> list[Walk | None]:
        """For a step that reads `view`: its walk, if any, on the routes to weights, values and each border."""
        values = sweep.operand_walk(self._addresses[view.tensor] + view.base, view.strides, view.step)
        borders = [sweep.operand_walk(border.start, border.strides) for border in view.borders]
        return [weights, values, *borders, *[None] * (self._borders - len(borders))]


def _counts(axes: Sequence[Axis]) -> tuple[int, ...]:
    return tuple(axis.turns for axis in axes)


def _moved(walk: Walk, origin: int | None) -> Walk | None:
    return None if origin is None else walk._replace(first=walk.first + origin)
