"""Every architecture under every reduction, not only the winner: a fault in a loser would only show as lost area."""

import random

import numpy as np
import pytest

from gen.units.search.bounds import Bounds, output_bounds
from gen.units.search.candidate import Goal
from gen.units.search.explore import Climber
from gen.units.search.piecewise import Aligned, Free
from gen.units.search.reductions import lowered, reductions
from gen.units.search.tabular import Multipartite, PlainTable
from gen.units.spec import Spec
from hdl.graph.targets import TARGETS
from sim.golden.graph import evaluate, narrowed


def reduction_names(*request, **options):
    spec = Spec.of(*request, **options)
    return {reduction.describe() for reduction, _ in reductions(spec, output_bounds(spec, None))}


def test_reductions_are_found_from_values():
    assert "odd" in reduction_names(lambda x: np.arctan(x) + 0.75, "s3.8")
    assert "odd" in reduction_names("erf", "s4.7")  # whose two ends are not mirror images once clipped
    assert "even" in reduction_names(np.cos, "s2.7")
    assert "even, less a ReLU" in reduction_names(lambda x: (x + np.hypot(x, 1)) / 2, "s3.8", "s4.9")
    assert "clamped output" in reduction_names("exp", "s2.7", "u2.8", saturate=True)
    assert "scaled input, quarter wave, even, inverted input" in reduction_names(lambda x: np.sin(x + 1), "s2.7")
    assert reduction_names(lambda x: np.sin(x + 1 + x * x / 20), "s2.7") == {"none"}


@pytest.mark.parametrize(
    ("spec", "target", "dsp", "monotone"),
    [
        (Spec.of("tanh", "s2.7", "s0.10"), "ice40", False, False),
        (Spec.of("sigmoid", "s3.6", "u0.9"), "xilinx", False, True),
        (Spec.of("silu", "s3.6", "s3.7"), "ecp5", True, False),
        (Spec.of("log", "u3.7", "s2.7", domain="0.3:7"), "ice40", False, True),
    ],
)
def test_what_is_fitted_is_what_is_built(spec, target, dsp, monotone):
    bounds, goal = output_bounds(spec, None, monotone=monotone), Goal(spec.x, TARGETS[target], False, dsp, monotone)
    built, chance = set(), random.Random(1)
    for reduction, core in reductions(spec, bounds):
        reduction, core = lowered(reduction, core)
        # Pieces that are each monotone may not be so together, which the search checks last.
        promised = Bounds(bounds.lo, bounds.hi) if reduction.scaling else bounds
        polynomials = [Aligned(reduction, core, degree, goal) for degree in (1, 2, 3)]
        climbers = [
            Climber(architecture, goal)
            for architecture in (PlainTable(reduction, core), Multipartite(reduction, core), *polynomials)
        ]
        if (lines := climbers[2]).tried:
            climbers.append(Climber(Free(lines.architecture, lines.ranked()[0], lines.best[1]), goal))
        for climber in (climber for climber in climbers if climber.tried):
            setting = climber.ranked()[0]
            for _ in range(6):  # a random walk, to settings that no search would keep
                if candidate := climber.architecture.fit(setting, final=True):
                    logic = {t: t.minimised(goal.target, 3, 0) for t in candidate.tables if 1 < len(t.first) < 20}
                    graph = goal.graph(candidate, {table: logic[table] for table in logic if table.minimisable})
                    assert promised.admit(evaluate(graph, {"x": spec.x.codes()})["y"]), (reduction, setting)
                    for claimed, true in zip(graph.nodes, narrowed(graph).nodes, strict=True):
                        assert claimed.lo <= true.lo and true.hi <= claimed.hi, (reduction, setting)
                    built.add(candidate.architecture)
                    last = setting
                setting = last
                for _ in range(2):
                    setting = chance.choice([setting, *climber.architecture.neighbours(setting)])
    assert built >= {"table", "multipartite", "linear", "quadratic", "cubic", "pwa"}
