"""A network of LUTs that is built by reusing the signals that it already has.

A signal is an integer with a bit for each row of a table. One LUT can give a 1 on some rows and a 0 on others if its
inputs tell each of the first from each of the second. Say rows 0 and 3 need a 1 and rows 1 and 2 a 0. The signal
0b1100 cannot tell row 0 from 1, nor 3 from 2, but together with 0b1010 it tells every such pair apart.

So choosing a LUT's inputs is a set cover of pairs of rows, and among dozens of signals there often are four that do.
If there are not, three settle as many rows as they can, and a new gate is built for the rest.
"""

import random
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

_PAIRS = 256  # of rows, sampled to rank sets of signals; twice as many if they are under an eighth of all
_BEAM = 192  # sets of signals that are kept at each size
_CHECKED = 24  # sets that cover the sample, and are then tried on all rows
_PARTIAL = 16  # sets that are one signal short, and are compared on all rows
_PLACE_BITS = 20  # a count and a place share one word, so that every machine breaks ties alike
Sources = tuple[int, ...]


class Needs(NamedTuple):
    """The rows that need a 1, and those that need a 0."""

    on: int
    off: int


Group = tuple[int, int]  # the same as a plain pair, of which very many are made


def _size(groups: Iterable[Group]) -> int:
    return sum([(on | off).bit_count() for on, off in groups])


def _pairs(groups: Iterable[Group]) -> int:
    return sum([on.bit_count() * off.bit_count() for on, off in groups])


class LutNetwork:
    """Signals by number. `sources[i]` are the signals that `i` reads; an input has no `truths[i]`."""

    def __init__(self, rows: int, inputs: Sequence[int], lut_inputs: int, seed: int) -> None:
        self.rows, self.every_row, self.lut_inputs = rows, (1 << rows) - 1, lut_inputs
        self.values = list(inputs)
        self.sources: list[Sources] = [()] * len(inputs)
        self.truths: list[int | None] = [None] * len(inputs)
        self.depths = [0] * len(inputs)
        self.inputs = len(inputs)
        self.work = 0  # done so far, in about microseconds
        self._random, self._generator = random.Random(seed), np.random.default_rng(seed)

    def build(self, rows: Needs, signals: list[int], depth: int) -> int:
        """A gate that gives what `rows` need, in about `depth` levels, from `signals`, which gains the new gates."""
        if not rows.on or not rows.off:
            return self._add((), rows, signals)
        usable = [signal for signal in signals if self.depths[signal] < max(depth, 1)]
        cover, partial = self._cover(rows, usable)
        if cover:
            return self._add(cover, rows, signals)
        sources = min(partial, key=lambda each: _size(self._unsettled(each, rows)))
        groups = self._unsettled(sources, rows)
        left, size = _size(groups), _size([rows])
        # A chain of gates pays if each settles 40% of the rows, or leaves no more than about two LUTs can hold.
        if left < size and left <= max(0.6 * size, 1.7 * 2**self.lut_inputs):
            groups = [self._merged(groups, usable)]
        else:  # a multiplexer: of two halves for a LUT4, of four quarters for a LUT6
            sources = ()
            for _ in range(self.lut_inputs // 3):
                sources += (self._best_select(sources, rows, usable),)
            groups = self._unsettled(sources, rows)
        gates = [self.build(Needs(*group), signals, depth - 1) for group in groups]
        return self._add((*sources, *gates), rows, signals)

    def _best_select(self, selects: Sources, rows: Needs, signals: list[int]) -> int:
        return min(signals, key=lambda signal: _pairs(self._unsettled((*selects, signal), rows)))

    def _cover(self, rows: Needs, signals: list[int]) -> tuple[Sources, list[Sources]]:
        """One LUT's worth of `signals` that settle `rows`, by beam search; or else the best sets that are one short."""
        self.work += (60 + len(signals) // 2) * self.lut_inputs
        self._random.shuffle(signals)
        signals.sort(key=self.depths.__getitem__)  # ties go to the shallow
        confused = self._confused_pairs(rows, signals)
        keys = self._generator.integers(1 << 40, size=len(signals))  # their sum names a set, whatever its order

        def named(sets: np.ndarray) -> Iterable[Sources]:
            return (tuple(dict.fromkeys(map(signals.__getitem__, each))) for each in sets.tolist())

        sets, uncovered = np.empty((1, 0), dtype=np.int64), ~np.zeros((len(confused), 1), dtype=np.uint64)
        for size in range(1, self.lut_inputs + 1):
            last = size == self.lut_inputs
            places, covering = _covers(uncovered, confused) if last else _nearest_covers(uncovered, confused)
            parent, added = np.divmod(places, len(signals))
            grown = np.concatenate((sets.take(parent, axis=0), added[:, None]), axis=1)
            for sources in named(grown[: min(covering, _CHECKED)]):
                if not self._unsettled(sources, rows):
                    return sources, []
            if not last:
                distinct = _first_of_each(keys.take(grown).sum(axis=1))
                sets = grown.take(distinct, axis=0)
                uncovered = uncovered.take(parent[distinct], axis=1) & confused.take(added[distinct], axis=1)
        return (), list(named(sets[:_PARTIAL]))

    def _confused_pairs(self, rows: Needs, signals: list[int]) -> np.ndarray:
        """Words by signal, with a bit for each sampled pair of an `on` and an `off` row that it does not tell apart."""
        size = (self.rows + 7) // 8
        data = b"".join([value.to_bytes(size, "little") for value in (*rows, *(self.values[at] for at in signals))])
        bits = np.unpackbits(np.frombuffer(data, dtype=np.uint8), bitorder="little").reshape(-1, 8 * size)
        on, off, values = bits[0].nonzero()[0], bits[1].nonzero()[0], bits[2:]
        if (total := _pairs([rows])) <= _PAIRS:
            pairs = np.arange(total + (-total % 64)) % total  # all, and some again to fill the last word
        else:
            pairs = self._generator.integers(total, size=_PAIRS * (1 + (total > 8 * _PAIRS)))
        alike = values.take(on[pairs // len(off)], axis=1) == values.take(off[pairs % len(off)], axis=1)
        return np.packbits(alike, axis=1).view(np.uint64).T.copy()

    def _unsettled(self, sources: Sources, rows: Needs) -> list[Group]:
        """The groups of rows on which `sources` agree but which need both values."""
        groups: list[Group] = [rows]
        for source in sources:
            value, split = self.values[source], []
            for on, off in groups:
                high_on, high_off = on & value, off & value
                if high_on and high_off:
                    split.append((high_on, high_off))
                if high_on != on and high_off != off:
                    split.append((on ^ high_on, off ^ high_off))
            groups = split
        return groups

    def _merged(self, groups: list[Group], signals: list[int]) -> Needs:
        """One gate's job, for all `groups`. The LUT above can invert a group, so each follows one signal."""

        sized = [(on | off, off, (on | off).bit_count()) for on, off in groups]

        def agreement(value: int) -> list[int]:
            return [2 * ((both & value) ^ off).bit_count() - size for both, off, size in sized]

        signs = max((agreement(self.values[signal]) for signal in signals), key=lambda signs: sum(map(abs, signs)))
        turned = [(on, off) if sign >= 0 else (off, on) for (on, off), sign in zip(groups, signs, strict=True)]
        return Needs(sum(on for on, _ in turned), sum(off for _, off in turned))

    def _add(self, sources: Sources, rows: Needs, signals: list[int]) -> int:
        by_code = [self.every_row]  # the rows on which `sources` spell each code
        for source in sources:
            value = self.values[source]
            by_code = [part & ~value for part in by_code] + [part & value for part in by_code]
        ones, zeros = (sum([1 << code for code, part in enumerate(by_code) if part & need]) for need in rows)
        truth = _completed(ones, zeros, len(sources))
        self.values.append(sum(part for code, part in enumerate(by_code) if (truth >> code) & 1))
        self.sources.append(sources)
        self.truths.append(truth)
        self.depths.append(max((self.depths[source] for source in sources), default=0) + (len(sources) > 1))
        if len(sources) > 1:
            signals.append(len(self.values) - 1)
        return len(self.values) - 1

    def ordered(self, roots: Iterable[int]) -> list[int]:
        """The signals that `roots` depend on, in dependency order."""
        order: dict[int, None] = {}

        def visit(signal: int) -> None:
            for source in self.sources[signal]:
                if source not in order:
                    visit(source)
            order[signal] = None

        for root in roots:
            visit(root)
        return list(order)

    def luts(self, signals: Iterable[int]) -> int:
        """The LUTs that `signals` take. Inputs, constants and copies take none."""
        gates = ((self.truths[at], len(self.sources[at])) for at in signals)
        return sum(1 for truth, size in gates if truth and size and (truth, size) != (0b10, 1))


def _nearest_covers(uncovered: np.ndarray, confused: np.ndarray) -> tuple[np.ndarray, int]:
    """The places, among all sets with one more signal, of those that leave fewest pairs; and how many leave none."""
    counts = np.add.reduce(np.bitwise_count(uncovered[:, :, None] & confused[:, None]), axis=0, dtype=np.int16)
    ranks = np.left_shift(counts.ravel(), _PLACE_BITS, dtype=np.int32)
    ranks |= np.arange(len(ranks), dtype=np.int32)
    if len(ranks) > _BEAM:
        ranks.partition(_BEAM)
    ranks = np.sort(ranks[:_BEAM])
    return ranks & ((1 << _PLACE_BITS) - 1), int(ranks.searchsorted(1 << _PLACE_BITS))


def _covers(uncovered: np.ndarray, confused: np.ndarray) -> tuple[np.ndarray, int]:
    """The same, but only those that leave none. The first word rules out nearly all the others."""
    places = ((uncovered[0, :, None] & confused[0]) == 0).ravel().nonzero()[0]
    parent, added = np.divmod(places, confused.shape[1])
    places = places[~(uncovered.take(parent, axis=1) & confused.take(added, axis=1)).any(axis=0)]
    return places, len(places)


def _first_of_each(names: np.ndarray) -> np.ndarray:
    """In rising order, the place at which each of `names` first occurs."""
    ranks = np.sort((names << _PLACE_BITS) | np.arange(len(names)))
    first = np.concatenate(([True], (ranks[1:] ^ ranks[:-1]) >= (1 << _PLACE_BITS)))
    return np.sort(ranks[first] & ((1 << _PLACE_BITS) - 1))


@lru_cache(maxsize=1 << 14)
def _completed(ones: int, zeros: int, inputs: int) -> int:
    """The truth table of a simple function with these entries. Free ones copy a neighbour along each input in turn."""
    everything, truth, known = (1 << (1 << inputs)) - 1, ones, ones | zeros
    for distance in (1 << at for at in range(inputs)):
        low = everything // ((1 << distance) + 1)  # the codes in which this input is 0
        truth |= (((truth & low) << distance) | ((truth >> distance) & low)) & ~known
        known |= ((known & low) << distance) | ((known >> distance) & low)
    return truth
