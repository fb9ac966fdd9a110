"""The tolerance means what a user thinks, whatever the calibration rows are like."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest

import gen
from gen.model.model import Activation, Dense, Model
from gen.networks.tails import FAR, distance_out
from hdl.design.encoding import Encoding
from hdl.design.format import Format
from hdl.errors import CheckFailed, InputError
from sim.golden import predict

TOLERANCE = 0.02
NEW_ROWS = 1.15 * TOLERANCE  # with sampling error


@pytest.fixture(params=["folded", "unrolled"])
def build(request):
    return lambda model, **options: gen.mlp(
        model, **{"tolerance": TOLERANCE, "unrolled": request.param == "unrolled"} | options
    )


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def linear(*weights, bias=0.0, function="none"):
    return Model.of([Dense(np.array(weights, dtype=float)[:, None], np.array([bias]), Activation.parse(function))])


def behind_a_scaler(model, mean, scale):
    first, *rest = model.layers
    weights = first.weights / np.array(scale)[:, None]
    return Model.of([replace(first, weights=weights, bias=first.bias - np.array(mean) @ weights), *rest])


def judge(core, model, rows, most_flagged=0.0):
    """The deviation of the rows that are not flagged, against their own spread."""
    result = gen.run(core, rows)
    assert result.saturated.mean() <= most_flagged
    outputs, wanted = result.outputs[~result.saturated], model(rows)[~result.saturated]
    return (np.sqrt(np.square(outputs - wanted).mean(axis=0)) / wanted.std(axis=0)).max()


def across_its_port(core, at, count, rng):
    encoding = core.design.encoding
    return encoding.values(rng.uniform(*encoding.input_limits(), (count, len(encoding.inputs))))[:, at]


@pytest.mark.parametrize("sentinel", [-999, 9999])
def test_far_cells_are_named_and_hide_no_error_on_ordinary_rows(build, random_model, rng, sentinel):
    model, rows = replace(random_model((3, 5, 1), "relu"), features=("a", "b", "c")), rng.normal(size=(600, 3))
    rows[[4, 99, 250, 301, 502, 577], 1] = sentinel
    core = build(model, calib=rows)
    assert judge(core, model, rng.normal(size=(3000, 3)), 0.001) <= NEW_ROWS
    assert judge(core, model, rows) <= TOLERANCE
    assert core.report["far_cells"].startswith(f"row 5, column 'b' ({sentinel}); row 100, column 'b'")


def test_a_heavy_tail_hides_no_error_on_ordinary_rows(build, rng):
    model, rows = linear(1, 10), np.c_[rng.lognormal(3, 2.5, 5000), rng.normal(size=5000)]
    core = build(model, calib=rows)
    assert judge(core, model, rows[rows[:, 0] < np.quantile(rows[:, 0], 0.9)]) <= NEW_ROWS
    assert core.report["deviation"] == core.report["ordinary_deviation"] > core.report["overall_deviation"]


def test_far_cells_hide_no_error_in_a_classifiers_scores(build, random_model, rng):
    model, rows, new = random_model((3, 5, 3), "relu", classes=True), *rng.normal(size=(2, 900, 3))
    rows[:9, 0] = -999
    errors = gen.run(build(model, calib=rows), new).outputs - model(new)
    assert np.sqrt(np.square(errors).mean() / model(new).var(axis=0).mean()) <= NEW_ROWS


def test_the_report_gives_the_worst_row(build, random_model, rng):
    model, rows = random_model((3, 4, 1), "relu"), rng.uniform(-1, 1, (200, 3))
    core = build(model, calib=rows)
    errors = np.abs(gen.run(core, rows).outputs - model(rows))[:, 0] / model(rows).std()
    assert core.report["worst_row"] == errors.argmax() + 1 and "far_cells" not in core.report
    assert core.report["worst_row_deviation"] == pytest.approx(errors.max(), rel=0.1)


@pytest.mark.parametrize(("constant", "other", "count"), [(0, 1, 100), (1, 0, 20), (20, 23.5, 100)])
def test_a_feature_that_was_constant_works_across_its_port(build, random_model, rng, constant, other, count):
    model = behind_a_scaler(random_model((4, 6, 1), "relu"), [0, 0, 0, constant], [1, 1, 1, 1])
    core = build(model, calib=np.c_[rng.normal(size=(count, 3)), np.full(count, constant)])
    new = np.c_[rng.uniform(-1.5, 1.5, (2000, 3)), np.full(2000, other)]
    assert judge(core, model, new, 0.01) <= 1.5 * TOLERANCE  # on one value alone, rounding does not average out
    new[:, 3] = across_its_port(core, 3, 2000, rng)
    assert judge(core, model, new, 0.9) <= NEW_ROWS


@pytest.mark.parametrize("step", [1, 0.25, 16])
def test_a_feature_that_kept_to_whole_steps_works_between_them_and_across_its_port(build, random_model, rng, step):
    model = behind_a_scaler(random_model((3, 6, 1), "relu"), [2.5 * step] * 3, [2 * step] * 3)
    core, new = build(model, calib=rng.integers(0, 6, (300, 3)) * step), rng.uniform(0, 5, (2000, 3)) * step
    assert judge(core, model, new) <= NEW_ROWS
    new[:, 0] = across_its_port(core, 0, 2000, rng)
    assert judge(core, model, new, 0.9) <= NEW_ROWS


@pytest.mark.parametrize("hidden", ["relu", "tanh"])
def test_the_corners_of_a_range_count_too(build, random_model, rng, hidden):
    model = random_model((12, 4, 1), hidden)
    core, driven = build(model, input_range="0:1"), model.layers[0].weights.T > 0
    assert judge(core, model, rng.integers(0, 2, (2000, 12)).astype(float)) <= NEW_ROWS
    assert judge(core, model, np.vstack([np.eye(12), 1 - np.eye(12), driven, ~driven])) <= NEW_ROWS


SOURCES = {
    "log-normal": lambda rng, shape: rng.lognormal(size=shape),
    "student": lambda rng, shape: rng.standard_t(3, shape),
    "sparse": lambda rng, shape: rng.exponential(size=shape) * (rng.random(shape) < 0.1),
    "rare flags": lambda rng, shape: np.where(
        np.arange(shape[1]) % 2, rng.random(shape) < 0.005, rng.normal(size=shape)
    ),
}


@pytest.mark.parametrize("source", SOURCES)
def test_new_rows_are_seldom_flagged_and_the_rest_keep_the_tolerance(build, random_model, rng, source):
    model = random_model((4, 8, 1), "relu", seed=7)
    core = build(model, calib=SOURCES[source](rng, (200, 4)))
    assert judge(core, model, SOURCES[source](rng, (10000, 4)), 0.01) <= NEW_ROWS


def test_an_output_that_was_flat_works_once_it_moves(build, rng):
    model, rows = linear(1, 0.7, -0.6, bias=-3.5, function="relu"), rng.normal(size=(150, 3))
    core = build(model, calib=rows[model(rows)[:, 0] == 0])
    new = rng.normal(size=(50000, 3))
    assert judge(core, model, new[model(new)[:, 0] > 0], 0.1) <= 0.1


@pytest.mark.parametrize("hidden", ["relu", "tanh", "softplus"])
def test_a_neuron_that_saturates_is_flagged_in_the_hardware_too(build, rng, tmp_path, hidden):
    """The features always went together, so the differences that the neuron reads stayed small."""
    signs = np.resize([1.0, -1], 8)
    model = Model.of([Dense(0.05 * signs[:, None], np.array([0.1]), Activation(hidden)), *linear(1).layers])
    rows = rng.uniform(-8, 8, (400, 1)) + rng.uniform(-1, 1, (400, 8))
    core, new = build(model, calib=rows), rng.uniform(-8, 8, (100, 1)) * signs
    core.write(tmp_path)
    result = gen.run(core, new)
    errors = np.abs(result.outputs - model(new))[:, 0] / model(rows).std()
    assert result.figures["clipped_inputs"] == 0 and errors[~result.saturated].max() < 20 * TOLERANCE
    assert result.saturated.any() and not result.saturated.all()
    assert gen.run(tmp_path, new, on="rtl", sim="icarus").saturated.tolist() == result.saturated.tolist()
    assert gen.verify(tmp_path, sim="icarus", rows=40)["result"] == "pass"


@pytest.mark.parametrize(("hidden", "new"), [("tanh", [[1, -1], [-1, 1]]), ("relu", [[-1, 1]])])
def test_saturating_where_the_function_is_flat_raises_no_flag(build, rng, hidden, new):
    model = Model.of([Dense(np.array([[40.0], [-40]]), np.zeros(1), Activation(hidden)), linear(1).layers[0]])
    rows = rng.uniform(-1, 1, (400, 1)) + rng.uniform(-0.05, 0.05, (400, 2))
    result = gen.run(build(model, calib=rows), new)
    assert not result.saturated.any() and result.outputs == pytest.approx(model(np.array(new)), abs=0.05)


def test_run_counts_and_names_the_rows_with_a_clipped_input(build, rng):
    result = gen.run(build(linear(1, 1), calib=rng.normal(size=(99, 2))), [[0, 0], [1e6, -1e300], [1, 1], [0, 1e6]])
    assert result.saturated.tolist() == [False, True, False, True]
    assert result.figures.items() >= {"clipped_inputs": 3, "saturated_rows": 2, "saturated_at": [2, 4]}.items()


@pytest.mark.parametrize(("mean", "scale"), [(1.7e9, 1000), (101325, 30), (-273.15, 1e-4)])
def test_a_feature_far_from_zero_gets_an_offset_that_the_c_header_has(build, random_model, rng, tmp_path, mean, scale):
    model = behind_a_scaler(random_model((2, 4, 1), "relu"), [mean, 0], [scale, 1])
    rows, new = rng.normal([mean, 0], [scale, 1], (2, 400, 2))
    core = build(model, calib=rows, name="net")
    encoding = core.design.encoding
    assert judge(core, model, new, 0.005) <= NEW_ROWS and encoding.inputs[0].width <= 14 and not encoding.offsets[1]

    core.write(tmp_path)
    assert gen.run(tmp_path, new).csv() == gen.run(core, new).csv()
    calls = f"net_encode(0, {new[0, 0]:.17g}), net_clips(0, {new[0, 0]:.17g}), net_clips(0, 0)"
    (tmp_path / "main.c").write_text(
        f'#include <stdio.h>\n#include "net.h"\nint main() {{ printf("%d %d %d", {calls}); }}'
    )
    subprocess.run(["gcc", "-std=c99", "-Wall", "-Werror", "main.c", "-lm"], cwd=tmp_path, check=True)
    assert subprocess.check_output(tmp_path / "a.out", text=True) == f"{encoding.encode(new)[0, 0]} 0 1"


def test_a_tolerance_out_of_reach_names_the_feature_and_a_remedy(build, rng):
    rows = rng.normal(size=(300, 3))
    rows[7, 1] = 1e15
    with pytest.raises(CheckFailed, match=r"out of reach.* from column 2.*remove the far cells \(row 8, column 2"):
        build(linear(1, 1, 1), calib=rows)


def test_a_tolerance_out_of_reach_names_the_layer_and_a_remedy(build):
    with pytest.raises(CheckFailed, match=r"out of reach.* from layer 0.*standardised"):
        build(linear(1, 1, bias=1e9), input_range="-1:1")


@pytest.mark.parametrize("derivative", [False, True])
def test_a_unit_counts_the_inputs_outside_its_domain(tmp_path, derivative):
    core = gen.pwa(8, "log", x="u4.6", domain="0.5:8", derivative=derivative)
    result = gen.run(core, [0.1, 0.5, 3, 12, 99])
    assert result.figures["clipped_inputs"] == 3 and result.saturated.tolist() == [True, False, False, True, True]
    hardware = predict(core.design, core.design.x.encode([[0.1], [12]]))
    assert (result.outputs[[0, 3]] == hardware * [f.lsb for f in core.design.outputs.values()]).all()


def test_with_both_a_range_and_rows_the_range_is_held_and_the_rows_are_typical(build, random_model, rng):
    model, (rows, new) = random_model((3, 5, 1), "relu"), rng.normal(size=(2, 500, 3))
    core = build(model, calib=rows, input_range="-30:30")
    assert judge(core, model, new) <= NEW_ROWS and judge(core, model, rng.uniform(-30, 30, (2000, 3))) <= NEW_ROWS
    rows[6, 2] = 31
    with pytest.raises(InputError, match=r"row 7, column 3 of --calib is 31, outside the --input-range -30:30"):
        build(model, calib=rows, input_range="-30:30")


def test_only_a_fine_format_holds_the_power_of_two_that_it_stops_short_of():
    formats = tuple(map(Format.parse, ("u0.8", "u1.0")))
    codes, clipped = Encoding(formats, formats).quantise(np.array([[1, 1], [1.004, 1], [1, 2]]))
    assert (codes == [255, 1]).all() and clipped.tolist() == [0, 1, 1]


def test_the_background_of_a_pixel_that_is_rarely_lit_is_not_far():
    column = np.array([0.0] * 998 + [0.976, 1.0])[:, None]
    assert not (distance_out(column) > FAR).any()
    sentinel = np.concatenate([np.full(600, -999.0), np.linspace(0, 1, 400)])[:, None]
    assert ((distance_out(sentinel) > FAR) == (sentinel == -999)).all()
