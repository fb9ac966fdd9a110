import math

import ml_dtypes
import numpy as np
import pytest

import gen
from hdl.design import store
from hdl.errors import InputError
from sim.golden.graph import evaluate

TYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8e4m3": ml_dtypes.float8_e4m3fn,
    "f8e5m2": ml_dtypes.float8_e5m2,
}
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # overflows and NaNs are what is tested


def logistic(x):
    return 1 / (1 + np.exp(-x))


def times(gate):
    """x * gate(x), with its limit at minus infinity."""
    return lambda x: np.where(x == -np.inf, -0.0, x * gate(x))


FUNCTIONS = {
    "tanh": np.tanh,
    "sigmoid": logistic,
    "gelu": times(np.vectorize(lambda x: math.erfc(-x / math.sqrt(2)) / 2)),
    "silu": times(logistic),
    "exp": np.exp,
    "log": np.log,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sin": np.sin,
}


def values(word, codes):
    if str(word) not in TYPES:
        return codes * 2.0**-word.fraction
    return codes.astype(f"u{word.width // 8}").view(TYPES[str(word)]).astype(np.float64)


def assert_faithful(core, function):
    """Each output is the truth as ml-dtypes rounds it, or the neighbour on the truth's other side."""
    design = core.design
    dtype, codes = TYPES[str(design.y)], design.x.codes()
    truth, got = function(values(design.x, codes)), values(design.y, evaluate(design.graph, {"x": codes})["y"])
    nearest = truth.astype(dtype).astype(np.float64)
    numbers = np.unique(values(design.y, np.arange(1 << design.y.width)))
    below = numbers.take(np.searchsorted(numbers, truth, "right") - 1, mode="clip")
    above = numbers.take(np.searchsorted(numbers, truth), mode="clip")
    neighbour = ((got == below) | (got == above)) & np.isfinite(got) & np.isfinite(nearest)
    right = ((got == nearest) | neighbour) & (np.signbit(got) == np.signbit(truth))
    assert np.where(np.isnan(nearest), np.isnan(got), right).all()
    assert core.report["max_error_lsb"] < 1


@pytest.mark.parametrize("word", ["f8e4m3", "f8e5m2"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_eight_bit_floats_are_faithful_on_every_pattern(name, word):
    assert_faithful(gen.unit(name, word, stages=0), FUNCTIONS[name])


@pytest.mark.parametrize(
    ("name", "x", "y"),
    [("rsqrt", "bf16", "bf16"), ("silu", "f16", "f8e5m2"), ("exp", "f8e4m3", "bf16"), ("tanh", "s2.6", "f8e4m3")],
)
def test_wide_and_mixed_formats_are_faithful(name, x, y):
    assert_faithful(gen.unit(name, x, y, stages=0), FUNCTIONS[name])


def test_bf16_tanh_is_small_and_its_verilog_is_right(tmp_path):
    core = gen.unit("tanh", "bf16", stages=2)
    assert_faithful(core, np.tanh)
    assert core.report["estimated_luts"] == pytest.approx(90, rel=0.03)
    assert store.loads(store.dumps(core.design)) == core.design
    core.write(tmp_path)
    assert gen.verify(tmp_path, sim="icarus", rows=2000)["inputs"] > 1000


@pytest.mark.parametrize(
    ("fn", "function", "x", "y"),
    [
        ("exp", np.exp, "bf16", "bf16"),
        ("-3*10^-x", lambda x: -3 * 10**-x, "f16", "f8e5m2"),
        ("exp2", np.exp2, "f16", "f8e4m3"),
        ("exp", np.exp, "s4.6", "f16"),
    ],
)
def test_an_exponential_stores_one_octave(tmp_path, fn, function, x, y):
    core = gen.unit(fn, x, y, stages=2)
    assert core.report["fold"] == "exponential" and core.report["estimated_luts"] < 250
    assert_faithful(core, function)
    core.write(tmp_path)
    assert gen.verify(tmp_path, sim="icarus", rows=1000)["inputs"] > 500


def test_a_fixed_point_output_is_faithful_and_zero_for_nan():
    design = gen.unit("sigmoid", "bf16", "u0.6", stages=0).design
    x, y = values(design.x, design.x.codes()), evaluate(design.graph, {"x": design.x.codes()})["y"]
    assert (np.abs(y - np.minimum(64 * logistic(x), 63))[~np.isnan(x)] < 1).all() and not y[np.isnan(x)].any()


def test_saturate_gives_the_largest_number_in_place_of_an_overflow():
    design = gen.unit("exp", "f8e4m3", saturate=True, stages=0).design
    x, y = values(design.x, design.x.codes()), values(design.y, evaluate(design.graph, {"x": design.x.codes()})["y"])
    assert (y[x > 7] == 448).all()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: gen.unit("tanh", "f32"), "bf16"),
        (lambda: gen.unit("tanh", "bf16", domain="0:1"), "no --domain"),
        (lambda: gen.unit("tanh", "bf16", max_error=0.01), "2lsb"),
        (lambda: gen.unit("tanh", "bf16", derivative=True), "second function"),
        (lambda: gen.unit("tanh", "bf16", monotone=True), "fixed-point"),
        (lambda: gen.unit("log", "bf16", "s3.4"), "no NaN"),
        (lambda: gen.unit("gelu", "bf16", "s3.4"), "--saturate"),
        (lambda: gen.pwa(x="f16"), "only `unit`"),
        (lambda: gen.lut(8, y="f16"), "only `unit`"),
    ],
)
def test_what_floats_cannot_do_is_refused(call, words):
    with pytest.raises(InputError, match=words):
        call()
