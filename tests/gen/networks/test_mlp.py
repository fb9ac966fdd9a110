import subprocess
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gen
from gen.model.model import Dense, Model
from gen.networks.calibration import deviation
from hdl.design import store
from hdl.errors import CheckFailed, InputError
from sim.golden import predict


def normal_rows(count, width, seed=1):
    return np.random.default_rng(seed).normal(size=(count, width))


def test_deviation_is_pooled_for_a_classifier_and_the_worst_for_a_regressor():
    reference = np.array([[1.0, 10], [-1, -10]]) + 5
    outputs = reference + np.array([0.1, 0])
    assert deviation(outputs, reference, classifier=False) == pytest.approx(0.1)
    assert deviation(outputs, reference, classifier=True) == pytest.approx((0.01 / 101) ** 0.5)


@pytest.mark.parametrize(
    ("hidden", "output", "tolerance"),
    [
        ("tanh", "none", 0.01),
        ("relu", "none", 0.001),
        ("sigmoid", "tanh", 0.02),
        ("gelu", "softplus", 0.02),
        ("leaky_relu(0.1)", "clip(-1, 1)", 0.02),
        ("elu", "relu", 0.05),
    ],
)
def test_the_tolerance_holds_on_new_rows(random_model, hidden, output, tolerance):
    model, rows = random_model((6, 12, 8, 2), hidden, output), normal_rows(2000, 6, seed=2)
    core = gen.mlp(model, calib=normal_rows(600, 6), tolerance=tolerance)
    assert tolerance / 4 < core.report["deviation"] <= tolerance
    assert deviation(gen.run(core, rows).outputs, model(rows), classifier=False) < 1.15 * tolerance
    assert sum(layer["error_share"] for layer in core.report["layers"]) == pytest.approx(1, abs=0.01)


def test_raw_features_of_any_scale_get_their_own_binary_points(random_model):
    scale, offset = np.array([1e-4, 1, 300, 1e6]), np.array([0, 50, -1000, 0])
    first, last = random_model((4, 8, 2)).layers
    weights = first.weights / scale[:, None]
    model = Model.of((replace(first, weights=weights, bias=first.bias - offset @ weights), last))
    core, rows = gen.mlp(model, calib=normal_rows(300, 4) * scale + offset), normal_rows(500, 4, 2) * scale + offset
    result = gen.run(core, rows)
    assert deviation(result.outputs, model(rows), classifier=False) < 0.012 and result.figures["clipped_inputs"] == 0


def test_inputs_beyond_the_headroom_saturate_and_are_counted():
    core = gen.mlp(Model.of((Dense(np.array([[1.0]]), np.zeros(1)),)), calib=np.linspace(-1, 1, 99))
    result = gen.run(core, [1.9, 1e6, 1e300, -1e6])
    assert result.outputs[0, 0] == pytest.approx(1.9, abs=0.05) and result.figures["clipped_inputs"] == 3
    assert result.outputs[1, 0] == result.outputs[2, 0] > 1.9 and result.outputs[3, 0] < -1.9


@settings(max_examples=20)
@given(st.lists(st.integers(1, 9), min_size=2, max_size=4), st.booleans(), st.integers(0, 99))
def test_the_golden_model_is_the_stated_integer_formula_and_no_sum_leaves_its_range(
    random_model, sizes, reloadable, seed
):
    design = gen.mlp(random_model(sizes, "relu", seed=seed), input_range="-3:3", reloadable=reloadable).design
    network, (least, greatest) = design.network, design.network.sum_range
    for column in network.layers[0].matrices[0][0].T:
        for sign in 1, -1:
            codes = values = [network.feature.hi if weight * sign > 0 else network.feature.lo for weight in column]
            if network.clips:
                values = np.clip(codes, *np.array(network.clips).T).tolist()
            for layer in network.layers:
                partial = np.cumsum(layer.matrices[0][0].astype(object) * np.array(values, dtype=object)[:, None], 0)
                assert least <= partial.min() and partial.max() <= greatest
                values = [
                    min(max((total + bias) // 2**layer.shift, layer.lo), layer.hi)
                    for total, bias in zip(partial[-1], layer.bias, strict=True)
                ]
            assert predict(design, np.array([codes]))[0].tolist() == values


@pytest.mark.parametrize("unrolled", [False, True])
@pytest.mark.parametrize("weight", [0, 1e-30])
@pytest.mark.parametrize("bias", [0, 3.5])
def test_a_network_with_a_constant_output_is_built(random_model, weight, bias, unrolled):
    first, last = random_model((3, 4, 1)).layers
    model = Model.of((first, replace(last, weights=last.weights * weight, bias=np.array([bias]))))
    core = gen.mlp(model, input_range="-1:1", unrolled=unrolled)
    assert gen.run(core, [[0, 1, -1]]).outputs[0, 0] == pytest.approx(bias, abs=0.03)


def test_a_named_unit_is_always_built_and_only_a_stated_tolerance_fails(examples):
    request = {"calib": examples / "iris_train.csv", "activation": "uniform:6"}
    assert gen.mlp(examples / "iris.npz", **request).report["deviation"] > 0.05
    with pytest.raises(CheckFailed, match="uniform:6 alone deviates"):
        gen.mlp(examples / "iris.npz", **request, tolerance=0.01)


def test_few_rows_are_all_judged_and_the_report_says_so(examples):
    core = gen.mlp(examples / "xor.npz", calib=examples / "xor.csv")
    assert "all 4 calibration rows" in core.report["judged_on"]
    assert gen.run(core, [[-1, -1], [-1, 1], [1, -1], [1, 1]]).outputs[:, 0] == pytest.approx([-1, 1, 1, -1], abs=0.05)


@pytest.mark.parametrize(
    ("options", "lanes"),
    [
        ({"board": "icebreaker"}, 16),
        ({"board": "icestick", "tolerance": 0.03}, 1),
        ({"board": "tangnano9k"}, 16),
        ({"interval": 700}, 4),
        ({}, 5),
    ],
)
def test_lanes_follow_the_board_or_the_interval(random_model, options, lanes):
    assert gen.mlp(random_model((64, 32, 10), "relu"), input_range="0:1", **options).report["lanes"] == lanes


def test_an_interval_out_of_reach_names_the_shortest(random_model):
    with pytest.raises(CheckFailed, match="the shortest is 9, with 2 lanes"):
        gen.mlp(random_model((8, 2)), input_range="0:1", interval=2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "--calib"),
        ({"input_range": "1:-1"}, "low to high"),
        ({"input_range": "nan:1"}, "low to high"),
        ({"input_range": "0:1,0:1,0:1"}, "not an input range"),
        ({"input_range": "0:1", "lanes": 0}, "lanes"),
        ({"input_range": "0:1", "tolerance": float("nan")}, "tolerance"),
        ({"input_range": "0:1", "lanes": 2, "unrolled": True}, "--unrolled"),
        ({"input_range": "0:1", "stages": 2}, "--unrolled"),
        ({"input_range": "0:1", "name": "wire"}, "keyword"),
        ({"input_range": "0:1", "board": "nonesuch"}, "board"),
        ({"input_range": "0:1", "board": "nonesuch", "unrolled": True}, "board"),
        ({"calib": [[0, float("nan")]]}, "finite"),
    ],
)
def test_bad_requests_name_their_cause(examples, options, cause):
    with pytest.raises(InputError, match=cause):
        gen.mlp(examples / "xor.npz", **options)


@pytest.mark.parametrize("unrolled", [False, True])
def test_the_same_request_gives_the_same_design(examples, unrolled):
    first, second = (
        gen.mlp(examples / "iris.onnx", calib=examples / "iris_train.csv", unrolled=unrolled) for _ in range(2)
    )
    assert store.dumps(first.design) == store.dumps(second.design) and first.report == second.report


def test_the_c_header_encodes_as_python_does_and_keeps_names_as_text(random_model, tmp_path):
    names = ('*/ "quoted" \\', "??/\nπ")
    core = gen.mlp(replace(random_model((2, 2)), features=names, classes=names), input_range="-4:9,0:0.01", name="net")
    core.write(tmp_path)
    assert gen.verify(tmp_path, rows=12)["result"] == "pass"  # the Verilog's header has the names too
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "net.h"\nint main(void) { printf("%d %d %.9g %s", net_encode(0, -3.3), '
        "net_encode(1, 1e9), net_decode(1, -5), net_classes[0]); return puts(net_features[1]) < 0; }"
    )
    subprocess.run(["gcc", "-std=c99", "-Wall", "-Werror", "main.c", "-lm"], cwd=tmp_path, check=True)
    encoding = core.design.encoding
    codes, real = encoding.encode(np.array([[-3.3, 1e9]]))[0], -5 * encoding.outputs[1].lsb
    assert (
        subprocess.check_output(tmp_path / "a.out").decode() == f"{codes[0]} {codes[1]} {real:.9g} {''.join(names)}\n"
    )
