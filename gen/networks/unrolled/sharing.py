"""A layer's sums as adders, with pairs of terms that recur among its neurons added only once.

For example, 5a + 10b and 6c - a - 2b both hold a + 2b. With t = a + 2b they are 4t + t and 6c - t: two adders fewer.
"""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from hdl.architectures.adders import Shifted, add_pair
from hdl.architectures.heap import negated
from hdl.bits import Codes, signed_digits
from hdl.graph.builder import Wire

_BLOCK = 64  # inputs among which pairs are sought, so that the work grows only as the layer does


class _Term(NamedTuple):
    """`sign * values[source] << shift`, in the steps of `neuron`'s sum."""

    source: int
    shift: int
    sign: int
    neuron: int


class _Pair(NamedTuple):
    """`values[first] + sign * (values[second] << gap)`."""

    first: int
    second: int
    gap: int
    sign: int


class _Sharer:
    """Repeatedly replaces the pair whose sharing saves the most cells by a value of its own."""

    def __init__(self, values: list[Wire], terms: Sequence[_Term]) -> None:
        self.values, self.terms = values, defaultdict[int, dict[_Term, None]](dict)
        self._widths, self._levels = [value.width for value in values], [0] * len(values)
        self._uses: dict[_Pair, dict[tuple[_Term, _Term], int]] = defaultdict(dict)
        self._inverted: set[int] = set()
        self._queue: list[tuple[int, _Pair]] = []
        self._enqueue({pair for term in terms for pair in self._insert(term)})
        while self._queue:
            stated, pair = heapq.heappop(self._queue)
            if (saving := self._saving(pair)) >= -stated:
                self._share(pair)
            elif saving > 0:
                heapq.heappush(self._queue, (-saving, pair))

    def shifted(self, source: int, shift: int) -> Shifted:
        return Shifted(self.values[source], shift, self._levels[source])

    def _insert(self, term: _Term) -> list[_Pair]:
        pairs, widths = [], self._widths
        for other in self.terms[term.neuron]:
            a, b = (term, other) if term < other else (other, term)
            overlap = min(a.shift + widths[a.source], b.shift + widths[b.source]) - max(a.shift, b.shift, 0)
            if overlap > 1:  # the bits that adding them takes out of the neuron's sum
                pairs.append(_Pair(a.source, b.source, b.shift - a.shift, a.sign * b.sign))
                self._uses[pairs[-1]][a, b] = overlap
        self.terms[term.neuron][term] = None
        return pairs

    def _enqueue(self, pairs: set[_Pair]) -> None:
        for pair in pairs:
            if len(self._uses[pair]) > 1 and (saving := self._saving(pair)) > 0:
                heapq.heappush(self._queue, (-saving, pair))

    def _live_uses(self, pair: _Pair) -> dict[tuple[_Term, _Term], int]:
        taken: set[_Term] = set()
        live = {}
        for (a, b), overlap in self._uses[pair].items():
            if a in self.terms[a.neuron] and b in self.terms[a.neuron] and a not in taken and b not in taken:
                live[a, b] = overlap
                taken.update((a, b))
        return live

    def _saving(self, pair: _Pair) -> int:
        """In LUTs. Each use loses the overlap's bits and gains a carry, for one adder as long as its longer operand."""
        overlaps = self._live_uses(pair).values()
        first, second = self._widths[pair.first], self._widths[pair.second]
        adder = max(overlaps, default=0) + abs(first - second - pair.gap)
        needs_inverters = pair.sign < 0 and not {pair.first, pair.second} & self._inverted
        return sum(overlaps) - len(overlaps) - adder - min(first, second) * needs_inverters

    def _share(self, pair: _Pair) -> None:
        uses = self._live_uses(pair)
        a, b = self.shifted(pair.first, 0), self.shifted(pair.second, pair.gap)
        sign = 1
        if pair.sign < 0:
            source = min((pair.second, pair.first), key=lambda at: (at not in self._inverted, self._widths[at]))
            self._inverted.add(source)
            a, b, sign = (a, b.complement(), 1) if source == pair.second else (a.complement(), b, -1)
        finest = -max(first.shift for first, _ in uses)  # no neuron reads the bits below this
        total = add_pair(a.truncated(finest), b.truncated(finest))
        self.values.append(total.value.named(f"shared{total.value.number}"))
        self._levels.append(total.level)
        self._widths.append(total.value.width)
        made: set[_Pair] = set()
        for first, second in uses:
            del self.terms[first.neuron][first], self.terms[first.neuron][second]
            made.update(
                self._insert(_Term(len(self.values) - 1, first.shift + total.shift, first.sign * sign, first.neuron))
            )
        self._enqueue(made)


def layer_terms(inputs: Sequence[Wire], weights: Sequence[Codes]) -> list[list[Shifted]]:
    """For each neuron, the terms of `sum(weights * inputs / 2**inputs.width)` plus a constant. Fractions are cut."""
    sides: list[dict[int, list[Shifted]]] = [{1: [], -1: []} for _ in weights]
    for start in range(0, len(inputs), _BLOCK):
        block = list(inputs[start : start + _BLOCK])
        terms = [
            _Term(source, position - block[source].width, sign, neuron)
            for neuron, row in enumerate(weights)
            for source, weight in enumerate(row[start : start + _BLOCK].tolist())
            for position, sign in signed_digits(weight)
        ]
        shared = _Sharer(block, terms)
        for neuron, remaining in shared.terms.items():
            for term in remaining:
                sides[neuron][term.sign].append(shared.shifted(term.source, term.shift).truncated(0))
    return [side[1] + negated(side[-1]) for side in sides]
