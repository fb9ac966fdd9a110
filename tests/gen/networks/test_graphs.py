"""Networks that are no chain of dense layers, from an ONNX file to Verilog."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gen
from gen.networks.calibration import deviation
from hdl.errors import CheckFailed, InputError
from tests.onnx_graphs import OnnxBuilder, random_graph, random_graphs

TOLERANCE = 0.05  # loose, so that the units are small and quick to find


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def error_of(result, wanted):
    """The deviation of the rows that are not flagged, which must be nearly all."""
    assert result.saturated.mean() <= 0.02
    return deviation(np.where(result.saturated[:, None], wanted, result.outputs), wanted, classifier=False)


@settings(max_examples=10)
@given(graph=random_graphs(), lanes=st.integers(1, 4))
def test_a_random_graph_keeps_the_tolerance_and_its_verilog_is_the_golden_model(tmp_path_factory, graph, lanes):
    folder, (rows, fresh) = tmp_path_factory.mktemp("graph"), normal(2, 600, graph.width)
    core = gen.mlp(graph.save(folder), calib=rows, tolerance=TOLERANCE, lanes=lanes)
    result = gen.run(core, fresh)
    assert error_of(result, graph(fresh)) <= 1.25 * TOLERANCE  # with sampling error
    core.write(folder / "built")
    assert (gen.run(folder / "built", fresh[:3], on="rtl", sim="icarus").outputs == result.outputs[:3]).all()


def test_a_streaming_model_is_judged_on_a_held_out_stretch(tmp_path):
    graph, rows = random_graph((1, 4), ["stream", "linear"]), normal(900, 4)
    pairs = [f"{source}={target}" for source, target in graph.states.items()]
    core = gen.mlp(graph.save(tmp_path), calib=rows, state=pairs, tolerance=TOLERANCE)
    assert "the last 300 calibration steps" in core.report["judged_on"] and "values of state" in core.report["network"]
    assert all(f"--state={pair}" in core.report["command"] for pair in pairs)
    assert core.report["deviation"] == pytest.approx(error_of(gen.run(core, rows[600:]), graph(rows[600:])), rel=1e-3)


@pytest.fixture
def two_heads(tmp_path):
    g = OnnxBuilder(tmp_path / "heads.onnx")
    hidden = g.Relu(g.MatMul(g.x, normal(3, 6)))
    g.Softmax(g.MatMul(hidden, normal(6, 4, seed=1)), outputs=["policy"])
    g.MatMul(hidden, normal(6, 1, seed=2), outputs=["value"])
    return g.save("policy", "value")


def test_only_the_selected_outputs_are_built(two_heads):
    core = gen.mlp(two_heads, input_range="-1:1", select=["value"])
    assert core.report["network"] == "3-6-1 regressor" and "--select=value" in core.report["command"]


def test_probabilities_are_those_of_the_scores(two_heads):
    request, rows = {"calib": normal(600, 3), "select": "policy", "tolerance": 0.02}, normal(500, 3, seed=1)
    result = gen.run(gen.mlp(two_heads, **request, probabilities=True), rows)
    powers = np.exp(np.maximum(rows @ normal(3, 6), 0) @ normal(6, 4, seed=1))
    wanted = powers / powers.sum(axis=1, keepdims=True)
    assert result.saturated.mean() < 0.01 and np.abs(result.outputs - wanted).mean() < 0.01
    assert np.mean(np.array(result.labels, int) == wanted.argmax(axis=1)) > 0.97


def test_a_named_unit_is_used_for_activations_and_not_for_a_normalisation(tmp_path):
    g = OnnxBuilder(tmp_path / "normal.onnx")
    path = g.save(g.Tanh(g.LayerNormalization(g.MatMul(g.x, normal(3, 8)), np.ones(8), epsilon=0.1)))
    core = gen.mlp(path, calib=normal(300, 3), activation="lut:512", tolerance=TOLERANCE)
    named = {unit.function: unit.architecture.startswith("lut") for unit in core.design.network.units}
    assert named == {"rsqrt": False, "tanh": True}


def test_new_weights_are_packed_for_a_convolution(tmp_path):
    def model(gain, stride=1):
        g = OnnxBuilder(tmp_path / f"{gain} {stride}.onnx")
        filtered = g.Relu(g.Conv(g.x, normal(3, 1, 3) * gain, pads=[1, 1], strides=[stride]))
        return g.save(g.MatMul(g.Flatten(g.GlobalMaxPool(filtered)), normal(3, 2)), shape=(1, 1, 8))

    rows = normal(300, 8)
    core = gen.mlp(model(1), calib=rows, reloadable=True)
    core.write(tmp_path / "built")
    assert gen.weights(tmp_path / "built", model(1)).words == core.design.load_words
    packed = gen.weights(tmp_path / "built", model(-0.9), calib=rows)
    assert packed.figures["deviation"] < 0.02 and packed.words != core.design.load_words
    with pytest.raises(CheckFailed, match="layer sizes"):
        gen.weights(tmp_path / "built", model(1, stride=2))


def test_only_a_chain_can_be_unrolled(tmp_path):
    with pytest.raises(InputError, match="--unrolled takes only a chain of dense layers"):
        gen.mlp(random_graph((1, 1, 7), ["conv", "pool"]).save(tmp_path), input_range="0:1", unrolled=True)


@pytest.mark.parametrize(
    ("example", "options", "cells", "rom_bits", "interval"),
    [
        ("iris", {}, 516, 743, 56),
        ("digits", {"tolerance": 0.03, "lanes": 4}, 765, 7924, 2336),
        ("envelope", {"tolerance": 0.03, "lanes": 4}, 963, 3476, 151),
    ],
)
def test_the_examples_grow_no_larger_and_no_slower(examples, example, options, cells, rom_bits, interval):
    report = gen.mlp(examples / f"{example}.onnx", calib=examples / f"{example}_train.csv", **options).report
    assert report["estimated_logic_cells"] <= 1.05 * cells and report["rom_bits"] <= 1.05 * rom_bits
    assert report["interval_cycles"] <= 1.02 * interval
