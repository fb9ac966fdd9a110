"""When each element of each tensor is written and read, and how long the layers must wait for each other.

Nothing in the engine stalls, so every cycle is known here. Cycles count from a round's first addresses. An element can
be read from the cycle after the one that writes it.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hdl.bits import Codes
from hdl.design.layers import Dataflow
from hdl.design.program.sweep import Sweep
from hdl.design.view import View, lattice, row_major
from hdl.errors import require

NEVER = 1 << 60  # a cycle after all others


class Touch(NamedTuple):
    """A layer touches each of `places` of `view`'s tensor from the cycle `first` to `last` of its own."""

    view: View
    places: Codes
    first: Codes
    last: Codes

    def at(self, step: int) -> Codes:
        return self.places + step * self.view.step


class Lifetime(NamedTuple):
    """The cycles in which each element of a tensor is first written, and last written or read."""

    born: Codes
    dead: Codes


def check_order(flow: Dataflow) -> None:
    """Prove that nothing is read before it is written, and that no layer overwrites what it has yet to read."""
    written = {name: np.full(size, name == flow.input) for name, size in flow.tensors.items()}
    for layer in flow.layers:  # state is there from the start if each row renews it
        written[layer.result.tensor][layer.result.indices] = layer.result.tensor in flow.state
    for number, step in flow.runs():
        layer = flow.layers[number]
        result, what = layer.result, f"layer {number} ({layer.name})"
        for view in layer.operands:
            require(written[view.tensor][view.places(step)].all(), f"{what} reads {view.tensor!r} before it is written")
            if view.tensor == result.tensor:
                read, replaced = view.indices + step * view.step, result.indices + step * result.step
                in_place = layer.neurons == 1 and (read.reshape(result.size, -1) == replaced.reshape(-1, 1)).all()
                require(in_place or not np.isin(read, replaced).any(), f"{what} overwrites its own operand")
        written[result.tensor][result.places(step)] = True


class Timeline:
    """`flow` with each layer on its one of `sweeps`. A batch's first result is written `latency` cycles after it."""

    def __init__(self, flow: Dataflow, sweeps: Sequence[Sweep], latency: int) -> None:
        self.flow, self.sweeps = flow, sweeps
        self.reads = [list(_reads(sweep, flow.input)) for sweep in sweeps]
        self.writes = [_writes(sweep, latency) for sweep in sweeps]
        self._runs = list(flow.runs())

    @property
    def successions(self) -> set[tuple[int, int]]:
        """Each layer's number with that of any layer which is run straight after it, if only in the next round."""
        return {(number, following) for (number, _), (following, _) in pairwise([*self._runs, self._runs[0]])}

    def drain_pauses(self) -> list[int]:
        """After each layer, so that its last sums have left the lanes before the next layer's first are done."""
        pauses = [0] * len(self.sweeps)
        for number, following in self.successions:
            pauses[number] = max(pauses[number], self.sweeps[number].rest - self.sweeps[following].steps)
        return pauses

    def safe_pauses(self) -> list[int]:
        """After each layer, so that the next also finds all of its operands written."""
        pauses = self.drain_pauses()
        written = {name: np.full(self.flow.tensors[name], -NEVER) for name in self.flow.stored}
        now, before = 0, 0
        # State is read in the next round. A pause that grows later only adds to the distances found so far.
        for number, step in self._runs * (2 if self.flow.state else 1):
            for read in self.reads[number]:
                late = max(int((written[read.view.tensor][read.at(step)] + 1 - read.first).max()) - now, 0)
                pauses[before] += late
                now += late
            if (write := self.writes[number]).view.tensor in written:
                written[write.view.tensor][write.at(step)] = now + write.first
            now, before = now + self.sweeps[number].cycles + pauses[number], number
        return pauses

    def starts(self, pauses: Sequence[int]) -> Iterator[tuple[int, int, int]]:
        """The number of each layer as it is run, its routine's step, and its first cycle."""
        now = 0
        for number, step in self._runs:
            yield number, step, now
            now += self.sweeps[number].cycles + pauses[number]

    def layer_cycles(self, pauses: Sequence[int]) -> list[int]:
        """Each layer's share of a round."""
        return [(s.cycles + p) * n for s, p, n in zip(self.sweeps, pauses, self.flow.repeats, strict=True)]

    def lifetimes(self, pauses: Sequence[int]) -> dict[str, Lifetime]:
        """Of each tensor that is stored."""
        sizes = {name: self.flow.tensors[name] for name in self.flow.stored}
        lives = {name: Lifetime(np.full(size, NEVER), np.full(size, -NEVER)) for name, size in sizes.items()}
        for number, step, start in self.starts(pauses):
            write = self.writes[number]
            if write.view.tensor in lives:
                np.minimum.at(lives[write.view.tensor].born, write.at(step), start + write.first)
            for touch in write, *self.reads[number]:
                if touch.view.tensor in lives:
                    np.maximum.at(lives[touch.view.tensor].dead, touch.at(step), start + touch.last)
        for name in lives.keys() & self.flow.state:
            lives[name].born[:], lives[name].dead[:] = -NEVER, NEVER
        return lives


def _batch_starts(sweep: Sweep) -> tuple[Codes, Codes]:
    """For each result, as positions × groups × neurons: the first cycle of its batch, and its lane."""
    shape = sweep.layer.result.shape
    along = shape[len(sweep.counts) - 1]
    batch, lane = np.divmod(np.arange(along), sweep.lanes)
    earlier = lattice((*sweep.counts[:-1], 1), row_major(sweep.counts), 0)
    starts = (earlier + batch) * sweep.span
    return starts.reshape(shape), np.broadcast_to(lane, starts.shape).reshape(shape)


def _writes(sweep: Sweep, latency: int) -> Touch:
    starts, lanes = _batch_starts(sweep)
    cycles = (starts + sweep.steps - 1 + latency + lanes).ravel()
    return Touch(sweep.layer.result, sweep.layer.result.indices.ravel(), cycles, cycles)


def _reads(sweep: Sweep, input_tensor: str) -> Iterator[Touch]:
    starts, offset = _batch_starts(sweep)[0].reshape(-1, sweep.layer.neurons), 0
    for term, cycles in zip(sweep.layer.terms, sweep.term_cycles, strict=True):
        for half, view in enumerate(reversed(term.operands)):
            if view.tensor != input_tensor:
                taps, real = offset + np.arange(half, cycles, len(term.operands)), ~view.padding.ravel()
                places, which = np.unique(view.indices.ravel()[real], return_inverse=True)
                first, last = np.full(len(places), NEVER), np.full(len(places), -NEVER)
                np.minimum.at(first, which, (starts[:, :1] + taps).ravel()[real])
                np.maximum.at(last, which, (starts[:, -1:] + taps).ravel()[real])
                yield Touch(view, places, first, last)
        offset += cycles
