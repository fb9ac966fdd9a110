"""The commands that teach a trainer, epoch by epoch, and what its answers mean."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hdl.design.errors import require
from hdl.design.format import Codes
from hdl.design.passes import Command
from hdl.design.trainer import Status, TrainerDesign
from sim.golden.trainer import Request, squared_error


class Epoch(NamedTuple):
    """`error` is the mean squared error met during the epoch, or None where it trained a hidden neuron."""

    error: float | None
    converged: bool


def orders(rows: int, seed: int | None) -> Iterator[Codes]:
    """The order of the patterns in each epoch: shuffled from `seed`, or as given without one."""
    rng = np.random.default_rng(seed or 0)
    while True:
        yield np.arange(rows) if seed is None else rng.permutation(rows)


class Lessons:
    """A run of `design`'s own rule on `patterns`, from its initial weights.

    Backpropagation has converged when an epoch's mean squared error is under `goal`, and the alternate rule when every
    error is under `tolerance`. The pattern memory is filled once, so that rule keeps its first order.
    """

    def __init__(
        self, design: TrainerDesign, patterns: Codes, rate: int, goal: float, tolerance: int, seed: int | None
    ) -> None:
        self._design, self._patterns, self._goal = design, patterns, goal
        self._orders = orders(len(patterns), seed)
        self._report = Request.once(Command.ERROR)
        self._sweep = Request.once(Command.EPOCH, tolerance)
        self.opening = [Request.once(Command.LOAD, design.weights), Request.once(Command.RATE, rate), self._report]
        if design.rule == "alternate":
            require(
                len(patterns) <= design.patterns,
                f"there are {len(patterns):,} rows, but the pattern memory holds {design.patterns:,}: "
                f"make the trainer with --patterns {len(patterns)}",
            )
            self.opening += Request.once(Command.FORGET), Request(Command.STORE, patterns[next(self._orders)])

    def next_epoch(self) -> list[Request]:
        if self._design.rule == "alternate":
            return [self._sweep, self._report]
        return [Request(Command.LEARN, self._patterns[next(self._orders)]), self._report]

    def judge(self, answers: list[Codes]) -> Epoch:
        """The meaning of the answers to one epoch."""
        error = squared_error(self._design, answers[1]) / (len(self._patterns) * self._design.sizes[-1])
        if self._design.rule == "backprop":
            return Epoch(error, error < self._goal)
        status = Status(int(answers[0][0, 0]))
        return Epoch(None if Status.LOWER in status else error, Status.DONE in status)
