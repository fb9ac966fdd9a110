"""A design under consideration, and how it is scored."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from gen.units.search.minimise import Logic
from gen.units.search.table import OptionTable
from hdl.architectures.reduction import Reduction
from hdl.bits import Codes
from hdl.design.format import Format
from hdl.graph.builder import Builder, Wire
from hdl.graph.graph import Graph
from hdl.graph.keep import with_luts_kept
from hdl.graph.netlist import Netlist
from hdl.graph.retime import Retimer
from hdl.graph.targets import Target

_REGISTERS_PER_INPUT_BIT = 1.2  # that share no cell with a LUT, in a typical stage
_LATENESS = 100  # a power so high that a design that misses the clock loses to any that meets it
Reader = Callable[[OptionTable, Wire], list[Wire]]  # a table's words at an address


@dataclass(frozen=True, eq=False)
class Candidate:
    """`core` gives two terms whose sum is the reduced function; its segments start at the core inputs `starts`."""

    architecture: str
    detail: str
    reduction: Reduction
    starts: Codes
    tables: tuple[OptionTable, ...]
    core: Callable[[Wire, Reader], tuple[Wire, Wire]]


class Architecture(Protocol):
    """One architecture under one reduction. A setting of its parameters is any hashable value."""

    def starts(self) -> Iterable[Hashable]: ...

    def neighbours(self, setting: Any) -> Iterable[Hashable]: ...

    def fit(self, setting: Any, *, final: bool) -> Candidate | None:
        """The design, if there is one. Unless `final`, it may have been tried on only a sample of the inputs."""

    @property
    def work(self) -> int:
        """The array elements computed so far, beyond those that every fit needs."""


class Score(NamedTuple):
    """Estimates. The least `cost` wins."""

    cost: float
    luts: float
    nanoseconds: float


@dataclass(frozen=True)
class Goal:
    """What a unit with input `x` is judged by."""

    x: Format
    target: Target
    speed: bool
    dsp: bool
    monotone: bool
    period: float | None = None  # of the clock; the registers that it takes then count as area
    thorough: bool = False

    def graph(self, candidate: Candidate, logic: Mapping[OptionTable, Logic]) -> Graph:
        """The whole unit. Tables that have no `logic` are plain lookups."""
        builder = Builder()
        return builder.finish(y=self._output(builder, candidate, lambda table, at: table.read(at, logic.get(table))))

    def score(self, graph: Graph) -> Score:
        """The score of a finished design."""
        if not self.period:
            return self._weighed(*Netlist(graph, self.target, dsp=self.dsp).measure())
        retimer = Retimer(with_luts_kept(graph, self.target), self.target, dsp=self.dsp)
        pipeline, (luts, delay) = retimer.for_period(self.period), retimer.netlist.measure()
        too_slow = max(pipeline.period / self.period, 1)
        return Score(
            (luts + retimer.netlist.chain_cells() + pipeline.lone_registers) * too_slow**_LATENESS,
            luts,
            delay + self.target.register_delay,
        )

    def _weighed(self, luts: float, delay: float) -> Score:
        nanoseconds = delay + self.target.register_delay
        if self.period:
            stages = delay / max(self.period - self.target.register_delay, self.target.lut_delay)
            cost = luts + stages * _REGISTERS_PER_INPUT_BIT * self.x.width
        elif self.speed:  # logic cells, which include the input's register, times the period
            cost = (luts + self.x.width) * nanoseconds
        else:  # delay breaks near ties
            cost = luts + 0.1 * nanoseconds
        return Score(cost, luts, nanoseconds)

    def estimate(self, candidate: Candidate) -> Score:
        """The score before any table has been minimised."""
        builder = Builder()
        addresses: dict[str, Wire] = {}

        def read(table: OptionTable, address: Wire) -> list[Wire]:
            addresses[name := f"table{len(addresses)}"] = address >> table.ignored_bits
            return [builder.input(f"{name}_{at}", *ends) for at, ends in enumerate(table.ranges)]

        graph = builder.finish(y=self._output(builder, candidate, read), **addresses)
        luts, delays = zip(*(table.estimate(self.target) for table in candidate.tables), strict=True)
        arithmetic = Netlist(graph, self.target, dsp=self.dsp).measure()
        return self._weighed(sum(luts) + arithmetic.luts, max(delays) + arithmetic.nanoseconds)

    def _output(self, builder: Builder, candidate: Candidate, read: Reader) -> Wire:
        x = builder.input("x", self.x.lo, self.x.hi)
        terms = candidate.core(candidate.reduction.reduce(x, adders=self.target.adders), read)
        return candidate.reduction.restore(x, terms, adders=self.target.adders)
