"""Two waves a quarter of a period apart, such as a sine and a cosine, from an eighth of each.

In every other quarter of the period the two exchange their shapes: sin(π/2 - x) = cos(x). So one core stores the first
wave from 0 to π/4 and another the second, both at the same reduced input, and the outputs are exchanged where they
have to be. Each table is then half as long.
"""

from dataclasses import replace

import numpy as np

from gen.units.search.bounds import Bounds
from gen.units.search.candidate import Goal
from gen.units.search.choose import Found, Reduced, choose_among
from gen.units.search.periods import values_at
from gen.units.search.reductions import first_possible, waves
from gen.units.spec import Spec
from hdl.architectures.reduction import Reduction
from hdl.graph.builder import Builder, Wire
from sim.golden.graph import evaluate

_LEAST_BITS = 4  # of half a period; a shorter one is a table of a few LUTs
_SAMPLE = 256  # inputs on which two waves are compared


def exchanged(specs: list[Spec], bounds: list[Bounds], alone: Found, goal: Goal) -> list[Found] | None:
    """A design for each of two functions, if they are such a pair. `alone` is what was found for the first."""
    # Even if the quarter wave lost, it may win once two functions share its factor.
    tried = (candidate.reduction for _, candidate in alone.ranking)
    quarter = next((each for each in tried if each.mirror and each.mirror.half_period_bits >= _LEAST_BITS), None)
    if not quarter or not quarter.mirror or goal.monotone:
        return None
    if not _in_quadrature(specs, bounds[0], quarter, quarter.mirror.centre):
        return None
    builder, x = Builder(), goal.x
    source = builder.input("x", x.lo, x.hi)
    places = builder.finish(octant=_octant(quarter, source), exchange=_exchange(quarter, source))
    octant, exchange = evaluate(places, {"x": x.codes()}).values()
    cores: list[tuple[Bounds, Reduced]] = []
    for own, other in (0, 1), (1, 0):
        lo = np.where(exchange, bounds[other].lo, bounds[own].lo)
        hi = np.where(exchange, bounds[other].hi, bounds[own].hi)
        # An octant is mirrored if it lies on the other side of the waves' middle from the first.
        sides = np.bincount(octant, lo + hi - quarter.mirror.centre, minlength=8) > 0
        bits, octants = quarter.mirror.half_period_bits - 1, tuple((sides != sides[0]).tolist())
        eighth = quarter.mirror._replace(half_period_bits=bits, octants=octants, lowered=False)
        alternatives = waves(quarter._replace(scaling=None, saturate=None), eighth)
        if not (core := first_possible(specs[own], mixed := Bounds(lo, hi), alternatives)):
            return None
        cores.append((mixed, core))
    found = [choose_among(spec, mixed, goal, [core]) for spec, (mixed, core) in zip(specs, cores, strict=True)]

    values = [builder.inline(each.graph, {"x": source})["y"] for each in found]
    with builder.scope("exchanger", "Exchanges the two waves in every other quarter of the period."):
        outputs = [_exchange(quarter, source).mux(other, own) for own, other in (values, values[::-1])]
    return [replace(each, graph=builder.finish(y=output)) for each, output in zip(found, outputs, strict=True)]


def _in_quadrature(specs: list[Spec], bounds: Bounds, quarter: Reduction, centre: int) -> bool:
    """Whether the second is as far from the middle as the first is a quarter of a period on."""
    (first, last), factor = specs[0].domain, quarter.factor
    lead = 2 ** (quarter.period_bits - 1) * (2**factor.fraction / factor.numerator if factor else 1)
    if first + lead > last:
        return False
    inputs = np.rint(np.linspace(first, np.floor(last - lead), _SAMPLE))
    ahead, behind = (np.abs(values_at(specs[at], inputs + lead * (at == 0)) - centre / 2) for at in (0, 1))
    return bool(np.abs(ahead - behind).max() <= (bounds.hi - bounds.lo).max())


def _octant(quarter: Reduction, x: Wire) -> Wire:
    return (quarter.scaled(x) >> (quarter.period_bits - 2)).low(3)


def _exchange(quarter: Reduction, x: Wire) -> Wire:
    """1 in the octants 1 and 2 of each half period."""
    return _octant(quarter, x).low(2).lookup([0, 1, 1, 0]).named("exchange")
