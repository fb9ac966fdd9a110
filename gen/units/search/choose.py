"""From a specification to the best design that the search can find."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gen.progress import progress
from gen.units.search.bounds import Bounds
from gen.units.search.candidate import Candidate, Family, Goal, Score
from gen.units.search.explore import Climber, explore
from gen.units.search.folds import folds
from gen.units.search.minimise import Logic
from gen.units.search.piecewise import Aligned
from gen.units.search.table import LOGIC_ROWS, Table
from gen.units.search.tabular import Multipartite, PlainTable
from gen.units.spec import Spec
from hdl.architectures.folding import Fold, fold_input
from hdl.design import limits
from hdl.design.builder import Builder
from hdl.design.errors import CheckFailed
from hdl.design.graph import Graph
from sim.golden.graph import evaluate

_WORK = 8e7  # spent on tuning at an effort of 1


@dataclass(frozen=True)
class Choice:
    """The winner, and for each architecture its best candidate, in order. Those after `finished` are rough estimates."""

    graph: Graph
    ranking: list[tuple[Score, Candidate]]

    @property
    def winner(self) -> Candidate:
        return self.ranking[0][1]

    def breakpoints(self) -> list[int]:
        """The input codes at which a segment starts: all, or an even spread of very many."""
        builder, source = Builder(), self.graph.inputs["x"]
        u = fold_input(builder.input("x", source.lo, source.hi), self.winner.fold, conditional=True)
        folded = evaluate(builder.finish(u=u), {"x": np.arange(source.lo, source.hi + 1)})["u"]
        codes = np.diff(np.searchsorted(self.winner.starts, folded, side="right")).nonzero()[0] + source.lo + 1
        return codes[:: len(codes) // limits.BREAKPOINTS + 1].tolist()


def choose(spec: Spec, bounds: Bounds, goal: Goal) -> Choice:
    """The best unit within `bounds`, checked on every input."""
    effort = float(np.interp(min(spec.x.width, spec.y.width + 4), (6, 10, 12, 14, 16, 20), (0.5, 1, 4, 8, 20, 100)))
    with progress(f"Searching for {spec.name}", total=1.5) as advance:
        cores = list(folds(spec, bounds))
        families = [family for fold, core in cores for family in _families(fold, core, goal)]
        climbers = explore(families, goal, effort * _WORK, advance)
        finished = []
        for candidate in _finalists(climbers, goal, cores):
            logic = {
                table: _minimise(table, goal, effort, not bounds.direction)
                for table in candidate.tables
                if table.minimisable
            }
            graph = goal.graph(candidate, logic)
            finished.append((goal.score(graph), candidate, graph))
            advance(0.15)
        for score, candidate, graph in sorted(finished, key=lambda entry: entry[0]):
            if bounds.admit(evaluate(graph, {"x": spec.x.codes()})["y"]):
                return Choice(graph, [(score, candidate)] + [c.tried[c.ranked()[0]] for c in climbers])
    raise CheckFailed(
        f"{spec.name} is too irregular for this accuracy: it needs a table of over {limits.TABLE_ENTRIES}"
    )


def _families(fold: Fold, bounds: Bounds, goal: Goal) -> Iterator[Family]:
    yield PlainTable(fold, bounds, 8 * LOGIC_ROWS)
    if fold.negate_output_below:
        fold, bounds = fold._replace(carry=True), bounds.lowered()
    yield Multipartite(fold, bounds)
    levels = int(bounds.lo.max()) - int(bounds.hi.min())
    for degree in range(1, 2 + (levels > 1 << 7) + (levels > 1 << 12)):
        yield Aligned(fold, bounds, degree, goal)


def _finalists(climbers: list[Climber], goal: Goal, cores: list[tuple[Fold, Bounds]]) -> Iterator[Candidate]:
    for climber in climbers[:3]:
        if climber.cost <= 1.4 * climbers[0].cost:
            if candidate := climber.family.fit(climber.ranked()[0], final=True):
                yield candidate
    if not climbers and (candidate := PlainTable(*cores[-1]).fit(0, final=True)):
        yield candidate


def _minimise(table: Table, goal: Goal, effort: float, may_spread: bool) -> Logic:
    spreads = [False, True] if may_spread and len(table.first) < table.spread_rows <= 256 else [False]
    best = min((table.minimised(goal.target, 3, 0, spread=spread) for spread in spreads), key=lambda logic: logic.luts)
    best.improve(int(30 * effort))
    return best
