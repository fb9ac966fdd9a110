import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gen
from gen.learning import transfer
from gen.learning.network import Network
from hdl.design.passes import Command
from hdl.design.trainer import Status
from sim.golden.trainer import Request, TrainerModel, squared_error


def ask(model, command, words=()):
    return model.answer(Request.once(command, words))[0]


def in_floating_point(design):
    unit = transfer.uniform(20, design.unit.function)
    return Network(design.sizes, design.value.decode(design.weights), unit, linear_output=design.linear_output)


@settings(max_examples=25)
@given(
    st.lists(st.integers(1, 5), min_size=2, max_size=5),
    st.sampled_from(["tanh", "logistic"]),
    st.booleans(),
    st.integers(0, 99),
)
def test_a_step_is_backpropagation_to_within_rounding(sizes, fn, linear, seed):
    design = gen.trainer(sizes, activation="uniform:20", fn=fn, linear_output=linear, seed=seed, rate=1 / 8).design
    model, network, value = TrainerModel(design), in_floating_point(design), design.value
    pattern = value.encode(np.random.default_rng(seed).uniform(-1, 1, design.pattern_words))
    outputs = ask(model, Command.LEARN, pattern)
    assert np.allclose(value.decode(outputs), network(value.decode(pattern[: sizes[0]])), atol=6 * value.lsb)
    network.epoch([value.decode(pattern)], 1 / 8)
    assert np.allclose(value.decode(ask(model, Command.READ)), network.weights, rtol=0, atol=3 * value.lsb)
    errors = value.decode(pattern[sizes[0] :] - outputs)
    assert squared_error(design, ask(model, Command.ERROR)) == np.square(errors).sum()
    assert not ask(model, Command.ERROR).any()


@pytest.mark.parametrize("target", [0.37, -0.37])
def test_steps_far_below_the_last_place_add_up_without_bias(target):
    design = gen.trainer((2, 2, 1), activation="uniform:20", rate=2**-13, seed=3).design
    model, network, value = TrainerModel(design), in_floating_point(design), design.value
    pattern, before, steps = value.encode([0.5, -0.75, target]), model.weights.copy(), 20_000
    network.epoch([value.decode(pattern)], 2**-13)
    expected = network.weights / value.lsb - before
    assert np.abs(expected).max() < 0.5  # rounding to the nearest would never move
    moved = np.zeros(9)
    for _ in range(steps):
        ask(model, Command.LEARN, pattern)
        moved += model.weights - before
        model.weights[:] = before
    assert np.allclose(moved / steps, expected, rtol=0, atol=5 * np.sqrt(np.abs(expected) / steps) + 1e-3)


def test_weights_saturate():
    design = gen.trainer((2, 1), rate=0.5).design
    model, value = TrainerModel(design), design.value
    ask(model, Command.LOAD, [value.hi - 5, value.lo + 5, value.lo])
    ask(model, Command.LEARN, value.encode([0.25, -0.25, 7]))
    assert model.weights[:2].tolist() == [value.hi, value.lo]


def test_the_error_register_stops_at_its_top_bit():
    design = gen.trainer((1, 1), bits=8, activation="pwa:4").design
    model = TrainerModel(design)
    ask(model, Command.LOAD, [0, -128])
    model.answer(Request(Command.TEST, np.tile([0, 127], (3000, 1))))
    assert 0 <= squared_error(design, ask(model, Command.ERROR)) / design.value.lsb**2 - 2**23 < 127**2


def test_only_learn_moves_weights_and_a_load_makes_it_repeatable():
    design = gen.trainer((2, 3, 2)).design
    model, patterns = TrainerModel(design), np.random.default_rng(0).integers(-4096, 4096, (50, 4))
    model.exchange([Request(Command.TEST, patterns), Request(Command.INFER, patterns[:, :2])])
    assert tuple(model.weights) == design.weights
    run = [Request.once(Command.LOAD, design.weights), Request(Command.LEARN, patterns), Request.once(Command.READ)]
    first, second = (model.exchange(run)[-1][0].tolist() for _ in range(2))
    assert first == second != list(design.weights)


@pytest.mark.parametrize("seed", range(3))
def test_the_alternate_rule_follows_floating_point_through_its_phases(seed):
    design = gen.trainer((4, 2, 4), rule="alternate", activation="uniform:20", rate=0.25, seed=seed, bits=20).design
    model, network, patterns = TrainerModel(design), in_floating_point(design), np.tile(2 * np.eye(4) - 1, 2)
    model.answer(Request(Command.STORE, design.value.encode(patterns)))
    statuses = [ask(model, Command.EPOCH, design.value.encode(0.2))[0] for _ in range(30)]
    assert 2 < statuses.count(Status.LOWER) < 28
    network.alternate(patterns, 0.25, 30, slow=1 / 64, norm="max")
    assert np.allclose(design.value.decode(model.weights), network.weights, atol=0.01)
