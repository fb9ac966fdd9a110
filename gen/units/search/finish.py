"""Turn the most promising designs into real ones: fit them on every input, and minimise their tables."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from gen.units.search.candidate import Candidate, Goal, Score
from gen.units.search.explore import Climber
from gen.units.search.minimise import Logic
from gen.units.search.table import LOGIC_ROWS, Table
from hdl.design.graph import Graph

_DEPTHS = (3, 5, 4, 3, 2)  # levels of LUTs that a table aims for, attempt by attempt
_MARGIN = 1.7  # how far an estimate may be above the best, and still prove better


class Finished(NamedTuple):
    score: Score
    candidate: Candidate
    graph: Graph


def finish(climbers: list[Climber], goal: Goal, effort: float, advance: Callable[[float], None]) -> list[Finished]:
    """Finished designs, best first. Each gets one quick attempt at its tables, and the leaders get longer ones."""
    count = 3 if goal.x.width > 20 else min(round(10 * effort**0.25), 20)
    finished = []
    for candidate in _finalists(climbers, goal, count):
        finished.append(_attempt(candidate, goal, 0, moves=0))
        advance(0.5 / count)
    finished.sort(key=lambda entry: entry.score)
    attempts = min(round(4 * effort**0.4), 12)
    for attempt in range(attempts if finished else 0):
        at = attempt % min(len(finished), max(attempts // 3, 2))
        again = _attempt(finished[at].candidate, goal, attempt, moves=3)
        finished[at] = min(finished[at], again, key=lambda entry: entry.score)
        advance(0.5 / attempts)
    return sorted(finished, key=lambda entry: entry.score)


def _finalists(climbers: list[Climber], goal: Goal, count: int) -> Iterator[Candidate]:
    """The best estimates, with a handicap on each further setting of one family, as they tend to share a fate."""
    entries = []
    for climber in climbers:
        distinct = {climber.tried[setting][0].luts: setting for setting in reversed(climber.ranked())}
        ranked = sorted(distinct.values(), key=lambda setting: climber.tried[setting][0])[:count]
        for rank, setting in enumerate(ranked):
            entries.append(
                (climber.tried[setting][0].cost * (1 + 0.2 * (rank > 0) + 0.4 * rank / count), climber, setting)
            )
    entries.sort(key=lambda entry: entry[0])
    found = 0
    for cost, climber, setting in entries:
        if found and (found == count or cost > _MARGIN * entries[0][0]):
            return
        if candidate := climber.family.fit(setting, final=True):
            found += 1
            yield candidate


def _attempt(candidate: Candidate, goal: Goal, attempt: int, moves: int) -> Finished:
    """Minimise each table afresh, with `moves` tries at improving each of its LUTs."""
    logic: dict[Table, Logic] = {}
    for table in candidate.tables:
        if table.minimisable:
            # A row for each address gives more freedom, until it makes the table several times as long.
            spread = table.spread_rows <= min(LOGIC_ROWS, len(table.first) * (3, 6, 1.5)[attempt % 3])
            depth = _DEPTHS[attempt % len(_DEPTHS)] - goal.speed
            logic[table] = table.minimised(goal.target, depth, attempt, spread=spread and not goal.monotone)
            logic[table].improve(round(moves * logic[table].luts))
    graph = goal.graph(candidate, logic)
    return Finished(goal.score(graph), candidate, graph)
