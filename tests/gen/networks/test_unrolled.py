import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gen
from gen.model.model import Dense, Model
from gen.networks.calibration import deviation
from gen.networks.unrolled.layers import Unroller
from gen.networks.unrolled.sharing import layer_terms
from hdl.architectures.argmax import label_of
from hdl.architectures.heap import heap_sum
from hdl.architectures.window import address, any_of, outside, window
from hdl.bits import signed_digits
from hdl.errors import CheckFailed, InputError
from hdl.graph.builder import Builder
from sim.golden import labels_of, predict
from sim.golden.graph import evaluate

FUNCTIONS = ["tanh", "relu", "sigmoid", "none", "clip(-1, 2)", "silu", "leaky_relu(0.2)"]


@given(st.integers(-(2**30), 2**30))
def test_signed_digits_sum_to_the_weight_and_are_never_adjacent(weight):
    digits = signed_digits(weight)
    assert sum(sign << position for position, sign in digits) == weight
    assert (np.diff([position for position, _ in digits]) > 1).all()


def layer_sums(wires, weights):
    return [heap_sum(wires[0].builder, terms, 0) for terms in layer_terms(wires, weights)]


@settings(max_examples=40)
@given(st.integers(1, 70), st.integers(1, 8), st.integers(0, 99))
def test_shared_adders_give_each_sum_up_to_a_constant(inputs, neurons, seed):
    rng, builder = np.random.default_rng(seed), Builder()
    widths = rng.integers(1, 8, inputs)
    wires = [builder.input(f"x{at}", 0, 2 ** int(width) - 1) for at, width in enumerate(widths)]
    weights, codes = rng.integers(-20, 20, (neurons, inputs)), rng.integers(0, 2**widths, (50, inputs))
    graph = builder.finish(**{f"y{at}": total for at, total in enumerate(layer_sums(wires, list(weights << widths)))})
    sums = np.column_stack(list(evaluate(graph, dict(zip(graph.inputs, codes.T, strict=True))).values()))
    assert not np.ptp(sums - codes @ weights.T, axis=0).any()


def test_a_pair_that_recurs_is_added_once():
    builder = Builder()
    wires = [builder.input(name, 0, 255) for name in "ab"]
    sums = layer_sums(wires, [np.array([256, 512]) * scale for scale in (1, -2, 4)])
    assert sum(node.op == "add" for node in builder.finish(**dict(zip("pqr", sums, strict=True))).nodes) == 1


@given(st.integers(-40, 40), st.integers(0, 5), st.integers(1, 8), st.integers(1, 1000))
def test_a_window_is_a_clamped_difference(start, zeros, bits, top):
    builder, x = Builder(), np.arange(top + 1)
    graph = builder.finish(y=window(builder.input("x", 0, top), start << zeros, bits))
    assert (evaluate(graph, {"x": x})["y"] == np.clip(x - (start << zeros), 0, 2**bits - 1)).all()


@given(st.integers(-70, 0), st.integers(1, 70), st.integers(1, 5), st.integers(0, 5))
def test_an_address_reads_the_end_of_a_table_beyond_it(lo, hi, bits, flat_bits):
    flat_bits, builder, x = min(flat_bits, bits), Builder(), np.arange(lo, hi + 1)
    found = evaluate(builder.finish(y=address(builder.input("x", lo, hi), bits, flat_bits)), {"x": x})["y"]
    inside = (x >= 0) & (x < 2**bits)
    assert (found[inside] == x[inside]).all()
    assert (found >> flat_bits == x.clip(0, 2**bits - 1) >> flat_bits).all()


@pytest.mark.parametrize("count", range(1, 11))
def test_the_label_is_the_first_greatest_score(count):
    builder, scores = Builder(), np.random.default_rng(0).integers(-2, 3, (500, count))
    graph = builder.finish(label=label_of([builder.input(f"y{at}", -2, 2) for at in range(count)]))
    assert (evaluate(graph, dict(zip(graph.inputs, scores.T, strict=True)))["label"] == labels_of(scores)).all()


@settings(max_examples=12)
@given(
    sizes=st.lists(st.integers(1, 5), min_size=2, max_size=4),
    hidden=st.sampled_from(FUNCTIONS),
    output=st.sampled_from(["none", *FUNCTIONS[:5]]),
    classes=st.booleans(),
    stages=st.sampled_from([0, 1, 4, None]),
)
def test_verilog_equals_the_golden_model_and_the_tolerance_holds_on_new_rows(
    tmp_path_factory, random_model, sizes, hidden, output, classes, stages
):
    model, folder = random_model(sizes, hidden, output, classes=classes), tmp_path_factory.mktemp("unrolled")
    core = gen.mlp(model, input_range="-2:2", tolerance=0.05, unrolled=True, stages=stages)
    core.write(folder)
    assert gen.verify(folder, sim="icarus", rows=100)["latency_cycles"] == core.design.stages
    rows = np.random.default_rng(9).uniform(-2, 2, (2000, sizes[0]))
    assert deviation(gen.run(core, rows).outputs, model(rows), classifier=classes) <= 0.05


@pytest.mark.parametrize("activation", ["auto", "pwa:24"])
def test_iris_keeps_its_tolerance_on_the_test_rows(examples, activation):
    from gen.data import read_rows
    from gen.importers import read_model

    model, rows = read_model(examples / "iris.onnx"), read_rows(examples / "iris_test.csv", width=4).values
    core = gen.mlp(model, calib=examples / "iris_train.csv", tolerance=0.02, unrolled=True, activation=activation)
    results = predict(core.design, core.design.encoding.encode(rows))
    assert deviation(core.design.encoding.decode(results[:, :3]), model(rows), classifier=True) <= 0.02
    assert (results[:, 3] == results[:, :3].argmax(axis=1)).all()
    assert not any(node.op == "mul" for node in core.design.graph.nodes)


def test_a_looser_tolerance_buys_less_logic(random_model):
    model = random_model((5, 6, 2), "relu")
    tight, loose = (gen.mlp(model, input_range="-2:2", tolerance=t, unrolled=True) for t in (0.005, 0.05))
    assert loose.report["estimated_luts"] < 0.6 * tight.report["estimated_luts"]


def test_a_target_changes_only_where_luts_end(random_model):
    model, rows = random_model((3, 4, 2)), np.random.default_rng(0).uniform(-2, 2, (200, 3))
    usual, wide = (
        gen.mlp(model, input_range="-2:2", tolerance=0.05, unrolled=True, target=t) for t in (None, "xilinx")
    )
    assert gen.run(usual, rows).csv() == gen.run(wide, rows).csv() and usual.design.graph != wide.design.graph


def test_too_many_weights_are_refused(random_model):
    with pytest.raises(InputError, match="100,000 weights"):
        gen.mlp(random_model((784, 200, 1), "relu"), input_range="0:1", unrolled=True)


@given(st.integers(-300, 300), st.integers(1, 600), st.integers(-40, 40), st.integers(1, 40), st.integers(0, 6))
def test_outside_is_a_pair_of_comparisons(lo, count, start, length, zeros):
    builder, x, start, stop = Builder(), np.arange(lo, lo + count + 1), start << zeros, (start + length) << zeros
    graph = builder.finish(y=outside(builder.input("x", lo, lo + count), start, stop))
    assert (evaluate(graph, {"x": x})["y"] == ((x < start) | (x >= stop))).all()


@pytest.mark.parametrize("count", [1, 2, 5, 17])
def test_any_of_sees_each_bit(count):
    builder, bits = Builder(), np.vstack([np.eye(count), np.ones(count), np.zeros(count)])
    graph = builder.finish(y=any_of([builder.input(f"x{at}", 0, 1) for at in range(count)]))
    assert (evaluate(graph, dict(zip(graph.inputs, bits.T, strict=True)))["y"] == bits.any(axis=1)).all()


@pytest.mark.parametrize(("x", "y", "output"), [("u0.8", "s3.12", "none"), ("s2.14", "u0.10", "sigmoid")])
def test_pinned_formats_are_the_ports(random_model, tmp_path, x, y, output):
    model, rows = random_model((3, 4, 2), "relu", output), np.random.default_rng(0).integers(0, 257, (400, 3)) / 256
    core = gen.mlp(model, calib=rows, tolerance=0.03, unrolled=True, x=x, y=y)
    encoding, result = core.design.encoding, gen.run(core, rows)
    assert set(map(str, encoding.inputs)) == {x} and set(map(str, encoding.outputs)) == {y}
    assert deviation(result.outputs, model(rows), classifier=False) <= 0.03 and not result.saturated.any()
    core.write(tmp_path)
    assert gen.verify(tmp_path, sim="icarus", rows=50)["result"] == "pass"


def test_an_output_beyond_its_pinned_format_is_flagged():
    model = Model.of([Dense(np.ones((2, 1)), np.zeros(1))])
    core = gen.mlp(
        model, calib=np.random.default_rng(0).uniform(-0.2, 0.2, (99, 2)), unrolled=True, x="s1.12", y="s0.12"
    )
    assert gen.run(core, [[0.3, 0.3], [1, 1], [-1, -1]]).saturated.tolist() == [False, True, True]


def test_the_pixels_of_an_image_share_a_format(random_model):
    core = gen.mlp(random_model((16, 2)), input_range="0:1", tolerance=0.05, unrolled=True)
    assert len(set(core.design.encoding.inputs)) == len(set(core.design.encoding.outputs)) == 1


def test_a_network_far_too_large_for_its_board_is_refused_at_once_with_a_tolerance_that_fits(random_model, monkeypatch):
    request, builds = {"input_range": "-2:2", "unrolled": True, "board": "icestick"}, []
    model, build = random_model((8, 12, 2), "relu"), Unroller.build
    monkeypatch.setattr(Unroller, "build", lambda *given: builds.append(1) or build(*given))
    with pytest.raises(CheckFailed, match="room for 828 beside the link: fold it, or try --tolerance") as refusal:
        gen.mlp(model, **request)
    assert len(builds) == 1
    assert gen.mlp(model, tolerance=float(str(refusal.value).split()[-1]), **request).report["estimated_luts"] <= 828
