import math
from fractions import Fraction
from itertools import product

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from sim.golden.network import flow_answers, network_answers, run_flow, unit_tables
from sim.golden.stepwise import step_through


def by_the_definition(network, rows, clear):
    """Each row's outputs and flag, an element at a time in Python's own integers."""
    flow, tables, answers = network.flow, unit_tables(network), []

    def place(view, index, step):
        return view.base + step * view.step + int(np.dot(index, view.strides))

    def element(view, index, step):
        inside = all(0 <= border.start + np.dot(index, border.strides) < border.size for border in view.borders)
        return tensors[view.tensor][place(view, index, step)] if inside else None

    def term_sum(layer, term, index, step):
        *outer, neuron = index
        taps = [(*outer, *tap) for tap in product(*map(range, layer.window(term)))]
        x = [element(term.x, tap, step) for tap in taps]
        if layer.maximum:
            return max(each for each in x if each is not None) * term.weights[outer[-1]]
        if term.y:
            factors = [element(term.y, tap, step) for tap in taps]
        else:
            factors = [term.weights[(outer[-1] * len(x) + k) * layer.neurons + neuron] for k in range(len(x))]
        return sum((term.padding if a is None else a) * (b or 0) for a, b in zip(x, factors, strict=True))

    for row, cleared in zip(rows.tolist(), [True, *clear[1:]], strict=True):
        if cleared:
            tensors = {name: [0] * size for name, size in flow.tensors.items()}
        tensors[flow.input], outputs, flag = row, [], False
        for number, step in flow.runs():
            layer, results = flow.layers[number], {}
            for index in product(*map(range, layer.result.shape)):
                total = sum(term_sum(layer, term, index, step) << term.shift for term in layer.terms)
                channel = index[-2] * layer.neurons + index[-1]
                total = total * (layer.scales[channel] if layer.scales else 1) + layer.bias[channel]
                exact = total / Fraction(2) ** layer.shift
                value = round(exact - Fraction(1, 2)) if layer.even else math.floor(exact)
                flag |= (layer.harmful[0] and value < layer.lo) or (layer.harmful[1] and value > layer.hi)
                value = min(max(value, layer.lo), layer.hi)
                if layer.unit is not None:
                    value = int(tables[layer.unit].values[value - tables[layer.unit].first])
                results[place(layer.result, index, step)] = value + layer.offset
            for at, value in results.items():
                tensors[layer.result.tensor][at] = value
            outputs += list(results.values()) * layer.emit
        answers.append([*outputs, flag])
    return answers


@settings(max_examples=60)
@given(data=st.data())
def test_both_golden_models_follow_the_definition(networks, data):
    network = data.draw(networks)
    flow, tables = network.flow, unit_tables(network)
    rows = np.random.default_rng(0).integers(0, 50, (4, len(network.encoding.inputs)))
    clear = np.array([False, False, True, False])
    expected = by_the_definition(network, rows, clear)
    assert np.column_stack(flow_answers(flow, tables, rows, clear)).tolist() == expected
    assert np.column_stack(step_through(flow, tables, rows, clear)).tolist() == expected
    tensors = {}
    for step in range(2):  # the two stretches, side by side
        tensors[flow.input] = rows[step::2]
        assert np.column_stack(run_flow(flow, tables, tensors)).tolist() == expected[step::2]


def test_a_code_beyond_its_format_saturates_and_raises_the_flag(random_network):
    network = random_network(3, ["dense"], harmless=True)
    top = np.full((1, len(network.encoding.inputs)), network.feature.hi)
    scores, saturated = network_answers(network, np.vstack([top, top + 1]))
    assert saturated.tolist() == [False, True] and (scores[0] == scores[1]).all()
