"""Search for a unit with a floating-point input or output. A float output's sign and magnitude are found apart."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from gen.units.floats import Magnitudes
from gen.units.search.binades import Binades
from gen.units.search.bounds import Bounds, output_bounds
from gen.units.search.candidate import Goal
from gen.units.search.choose import Found, choose, choose_core
from gen.units.search.exponentials import around, as_exponential
from gen.units.spec import Spec
from hdl.design.format import Format
from hdl.graph.builder import Builder
from hdl.graph.graph import Graph
from sim.golden.graph import evaluate, narrowed

_TABLE_BITS = 8  # a float this narrow may be smallest as one table of its patterns


def choose_floating(spec: Spec, limit: float | None, goal: Goal) -> Found:
    """The best unit within `limit` LSB, or the best faithful one."""
    if not spec.y.floating:
        return _choose_value(spec, output_bounds(spec, limit), spec.y, goal)
    patterns, is_nan = Magnitudes.of(spec.y), np.isnan(spec.truth)
    truth, overflow = np.where(is_nan, patterns.last_nan, np.abs(spec.truth)), len(patterns.finite)
    unsigned = replace(spec, y=Format(False, spec.y.width - 1, 0), truth=truth)
    bounds = output_bounds(unsigned, limit)
    lo = np.where(truth < overflow, bounds.lo, np.where(is_nan, patterns.first_nan, overflow))
    hi = np.where(truth < overflow, bounds.hi.clip(None, overflow - 1), truth)
    magnitude = _choose_value(unsigned, Bounds(lo.astype(np.int32), hi.astype(np.int32)), spec.y, goal)
    negative = np.signbit(spec.truth)
    signs = Bounds((negative & ~is_nan).astype(np.int32), (negative | is_nan).astype(np.int32))
    sign = choose_core(f"the sign of {spec.name}", signs, goal)

    builder = Builder()
    x = builder.input("x", spec.x.lo, spec.x.hi)
    with builder.scope("sign", "The result's sign."):
        top = builder.inline(sign.graph, {"x": x.offset_binary() if spec.x.signed else x})["y"].named("negative")
    y = top.join(builder.inline(magnitude.graph, {"x": x})["y"].low(spec.y.width - 1), spec.y.width - 1)
    return replace(magnitude, graph=builder.finish(y=y))


def _choose_value(spec: Spec, bounds: Bounds, y: Format, goal: Goal) -> Found:
    """For a fixed-point output or a float's magnitude."""

    def surrounded(name: str, core_bounds: Bounds, whole: Callable[[Graph], Graph]) -> Found:
        core = choose_core(spec.name, core_bounds, goal)
        graph = narrowed(whole(core.graph))
        assert bounds.admit(evaluate(graph, {"x": spec.x.codes()})["y"]), f"{name}: the core's bounds are not enough"
        return replace(core, graph=graph, around=name)

    if spec.x.layout:
        binades = Binades(bounds, spec.x.layout, y.layout)
        found = [surrounded("binades", binades.core, partial(binades.around, target=goal.target))]
        found += [choose_core(spec.name, bounds, goal)] if spec.x.width <= _TABLE_BITS else []
    else:
        found = [choose(spec, bounds, goal)]
    if y.floating and spec.x.width > _TABLE_BITS and (exponential := as_exponential(spec, bounds, y)):
        circuit, core_bounds = exponential
        found.append(surrounded("exponential", core_bounds, partial(around, circuit, spec.x)))
    return min(found, key=lambda each: goal.score(each.graph))
