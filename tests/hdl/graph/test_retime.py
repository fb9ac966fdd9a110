import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hdl.architectures.multiply import multiply
from hdl.graph.builder import Builder
from hdl.graph.closure import Constraint, minimise
from hdl.graph.retime import Retimer
from hdl.graph.targets import TARGETS


@settings(max_examples=60)
@given(st.integers(0, 10**6))
def test_no_values_cost_less(seed):
    random, count, top = np.random.default_rng(seed), 6, 3
    costs = [*random.integers(-9, 10, count).tolist(), math.inf]
    constraints = [Constraint(*random.integers(count, size=2).tolist(), -random.integers(2)) for _ in range(8)]
    constraints += [Constraint(at, count) for at in range(count)]

    def cost(values):
        meets = all(values[later] >= values[earlier] + gap for earlier, later, gap in constraints)
        return sum(a * b for a, b in zip(costs[:count], values, strict=False)) if meets else math.inf

    best = min(cost((*values, top)) for values in itertools.product(range(top + 1), repeat=count))
    assert cost(minimise(costs, constraints, [0] * count + [top])) == best


def retimer(expression):
    builder = Builder()
    graph = builder.finish(y=expression(builder.input("a", 0, 255), builder.input("b", 0, 255)))
    return Retimer(graph, TARGETS["ice40"])


def test_a_wide_entry_is_looked_up_late_and_a_narrow_one_early():
    def stage_of_table(entries):
        timed = retimer(lambda a, b: multiply(b, b).join(a.low(4).lookup(entries), 20))
        return next(s for node, s in zip(timed.nodes, timed.for_stages(5).stage_of, strict=True) if node.op == "table")

    assert stage_of_table([n**7 % 2**20 for n in range(16)]) == 4
    assert stage_of_table([n % 3 == 0 for n in range(16)]) == 0


def test_the_register_behind_a_lut_is_free():
    timed = retimer(lambda a, b: a & b)
    assert [timed.for_stages(stages).lone_registers for stages in (1, 2, 3)] == [0, 8, 16]


def test_a_bit_that_is_inverted_early_and_late_is_held_once():
    def expression(a, b):
        product = multiply(~a & 255, b)
        return product.add(0, a.bit(0).mux(0, 1)).flip(a.bit(0))

    timed = retimer(expression)
    pipeline = timed.for_stages(4)
    assert next(s for node, s in zip(timed.nodes[::-1], pipeline.stage_of[::-1], strict=True) if node.op == "mux") > 1


@pytest.mark.parametrize("period", [5, 8, 12])
def test_a_period_is_met_in_the_fewest_stages(period):
    timed = retimer(multiply)
    pipeline = timed.for_period(period)
    assert pipeline.period <= period < timed.for_stages(pipeline.stages - 1).period
    assert pipeline.lone_registers <= timed.for_stages(pipeline.stages).lone_registers


def test_block_ram_is_read_through_a_register():
    timed = retimer(lambda a, b: a.lookup(range(7, 263), block_ram=True) & b)
    assert timed.for_period(100).stage_of[-2:] == (0, 1)
