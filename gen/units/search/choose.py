"""From a specification to the best design that the search can find."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from gen.progress import progress
from gen.units.search.allocation import cheap_allocation
from gen.units.search.bounds import OPEN, Bounds
from gen.units.search.candidate import Architecture, Candidate, Goal, Score
from gen.units.search.explore import Climber, explore
from gen.units.search.finish import finish
from gen.units.search.piecewise import Aligned, Free
from gen.units.search.reductions import lowered, reductions
from gen.units.search.tabular import Multipartite, PlainTable
from gen.units.spec import Spec
from hdl import limits
from hdl.architectures.reduction import Reduction
from hdl.design.format import Format
from hdl.errors import CheckFailed
from hdl.graph.builder import Builder
from hdl.graph.graph import Graph
from hdl.graph.targets import TARGETS
from sim.golden.graph import evaluate, narrowed

# Effort by width in bits; 1 is a few tenths of a second. Work is counted, never timed, so that results repeat.
_EFFORT = {4: 0.1, 8: 1, 10: 1, 12: 4, 14: 7, 16: 16, 20: 80}
# A narrow unit has as many settings as a wide one, and trying them is quick: so up to this width, they get more effort.
_NARROW_BITS, _NARROW_BOOST = 10, 6
_COMPARED_ENTRIES = 1 << 16  # a longer table is only a last resort
# The ECP5 and Gowin parts have the iCE40's LUTs. In a unit this small, suiting their adders may gain less than the luck
# of the search, so the iCE40's design competes too.
_LUCKY_LUTS = 128
Advance = Callable[[float], None]
Reduced = tuple[Reduction, Bounds]  # with the bounds on its core


@dataclass(frozen=True)
class Found:
    """The winner's graph; and with their scores, the winner, then the best of every other kind of design."""

    graph: Graph
    ranking: list[tuple[Score, Candidate]]
    around: str = ""  # what surrounds them all, if they are only the core of `graph`

    @property
    def winner(self) -> Candidate:
        return self.ranking[0][1]

    def breakpoints(self) -> list[int]:
        """The input codes at which a segment starts: all, or an even spread of very many."""
        builder, source = Builder(), self.graph.inputs["x"]
        u = self.winner.reduction.reduce(builder.input("x", source.lo, source.hi))
        reduced = evaluate(builder.finish(u=u), {"x": np.arange(source.lo, source.hi + 1)})["u"]
        codes = np.diff(np.searchsorted(self.winner.starts, reduced, side="right")).nonzero()[0] + source.lo + 1
        return codes[:: len(codes) // limits.BREAKPOINTS + 1].tolist()


def choose(spec: Spec, bounds: Bounds, goal: Goal) -> Found:
    """The best unit within `bounds`, checked on every input."""
    return choose_among(spec, bounds, goal, reductions(spec, bounds))


def choose_among(spec: Spec, bounds: Bounds, goal: Goal, reduced: Iterable[Reduced]) -> Found:
    """The same under these reductions alone."""
    return _choose(spec.name, spec.y.width, bounds, goal, reduced)


def choose_core(name: str, bounds: Bounds, goal: Goal) -> Found:
    """The same for an unsigned input that needs no reduction."""
    core_goal = replace(goal, x=Format(False, bounds.bits, 0), thorough=False)  # a float takes several such searches
    y_bits = max(int(bounds.lo.max()) - int(bounds.hi.min()), 0).bit_length()
    return _choose(name, y_bits, bounds, core_goal, [(Reduction(), bounds)])


def _choose(name: str, y_bits: int, bounds: Bounds, goal: Goal, reduced: Iterable[Reduced]) -> Found:
    with progress(f"Searching for {name}", total=2) as advance, cheap_allocation():
        cores, closed = list(reduced), (bounds.lo > -OPEN) & (bounds.hi < OPEN)
        # An error of 2**n codes leaves a problem that is n bits narrower.
        spare_bits = math.log2(max(float(np.mean(bounds.hi - bounds.lo + 1, where=closed)) / 2, 1))
        bits = min(goal.x.width, y_bits + 4) - max(spare_bits - 1, 0)
        effort = float(np.interp(bits, list(_EFFORT), list(_EFFORT.values())))
        # A monotone core can still turn back once it is scaled or has a trend added, which only the last check shows.
        plain = [core for core in cores if core[0].trend is None and not core[0].scaling]

        def search(goal: Goal, advance: Advance) -> Found | None:
            return _search(bounds, goal, cores, effort, advance) or _search(bounds, goal, plain, effort, advance)

        found = search(goal, advance)
        if found and goal.target.adders == "plain" and not goal.period and found.ranking[0][0].luts < _LUCKY_LUTS:
            found = _better(found, search(replace(goal, target=TARGETS["ice40"]), lambda _: None), goal)
    if found is None:
        raise CheckFailed(
            f"{name} is too irregular for any architecture, and its table would have over "
            f"{limits.TABLE_ENTRIES:,} entries: raise --max-error, or give --in at most 20 bits"
        )
    return found


def _better(own: Found, other: Found | None, goal: Goal) -> Found:
    """The better by `goal` of its `own` design, and one that was found for another target."""
    if other and (score := goal.score(narrowed(other.graph))) < (own_score := goal.score(narrowed(own.graph))):
        return Found(other.graph, [(score, other.winner), (own_score, own.winner), *own.ranking[1:]])
    return own


def _search(bounds: Bounds, goal: Goal, cores: list[Reduced], effort: float, advance: Advance) -> Found | None:
    architectures = [architecture for core in cores for architecture in _architectures(*core, goal)]
    boost = _NARROW_BOOST if goal.thorough and goal.x.width <= _NARROW_BITS else 1
    climbers = explore(architectures, goal, boost * effort, advance)
    climbers = _with_free_breakpoints(climbers, goal) or explore(
        [PlainTable(*core) for core in cores], goal, 0, advance
    )
    finished = finish(climbers, goal, effort, advance)
    for at, (_, _, graph, _) in enumerate(finished):
        if bounds.admit(evaluate(graph, {"x": goal.x.codes()})["y"]):
            # An estimate stands in for each design that was not finished.
            scored = [entry[:2] for entry in finished[at:]] + [climber.best for climber in climbers]
            kinds = {(entry[1].architecture, entry[1].reduction.describe()): entry for entry in reversed(scored)}
            others = sorted((entry for entry in kinds.values() if entry is not scored[0]), key=lambda entry: entry[0])
            return Found(graph, [scored[0], *others])
    return None


def _architectures(reduction: Reduction, bounds: Bounds, goal: Goal) -> Iterator[Architecture]:
    yield PlainTable(reduction, bounds, _COMPARED_ENTRIES)
    reduction, bounds = lowered(reduction, bounds)
    yield Multipartite(reduction, bounds)
    levels = int(bounds.lo.max()) - int(bounds.hi.min())
    for degree in range(1, 2 + (levels > (1 << 7)) + (levels > (1 << 12))):
        yield Aligned(reduction, bounds, degree, goal)


def _with_free_breakpoints(climbers: list[Climber], goal: Goal) -> list[Climber]:
    """Free breakpoints are slow to place, so they start from the precisions of the best aligned lines."""
    for climber in climbers:
        if isinstance(climber.architecture, Aligned) and climber.architecture.degree == 1:
            free = Climber(Free(climber.architecture, climber.ranked()[0], climber.best[1]), goal)
            return sorted([*climbers, free], key=lambda climber: climber.cost) if free.tried else climbers
    return climbers
