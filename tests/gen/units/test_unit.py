import json
import math

import numpy as np
import pytest
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st

import gen
from gen.units.search.bounds import output_bounds
from gen.units.search.reductions import reductions
from gen.units.spec import Spec
from hdl.design.format import Format
from hdl.errors import CheckFailed, InputError
from hdl.graph.builder import Builder
from hdl.graph.cost import area
from hdl.graph.retime import Retimer
from hdl.graph.targets import TARGETS
from sim.golden.graph import evaluate

# Each written with `math`, apart from the product's own definitions.
FUNCTIONS = {
    "tanh": math.tanh,
    "sigmoid": lambda x: 1 / (1 + math.exp(-x)),
    "gelu": lambda x: x / 2 * (1 + math.erf(x / math.sqrt(2))),
    "softplus": lambda x: math.log1p(math.exp(x)),
    "elu": lambda x: x if x > 0 else math.expm1(x),
    "erf": math.erf,
    "leaky": lambda x: max(x, x / 10),
    "falling": lambda x: 0.3 - math.tanh(x),
    "clipped": lambda x: min(max(x, 0), 1.3),
    "constant": lambda x: 0.3,
    "step": lambda x: float(x > 0.4),
    "bell": lambda x: math.exp(-x * x),
    "noise": lambda x: math.sin(1e4 * x),
}
RISING = ["tanh", "sigmoid", "softplus", "elu", "leaky", "clipped", "step"]


@st.composite
def formats(draw, most=9):
    width, signed, integer = draw(st.integers(2, most)), draw(st.integers(0, 4)) > 0, draw(st.integers(0, 3))
    return Format(signed, integer, width - signed - integer)


def outputs(core, port="y"):
    return evaluate(core.design.graph, {"x": core.design.x.codes()})[port]


def errors(core, function, port="y"):
    """In LSB, for every input."""
    x, y = core.design.x, core.design.outputs[port]
    truth = np.array([function(value) for value in x.decode(x.codes().clip(*core.design.domain))])
    return np.abs(outputs(core, port) - np.clip(truth / y.lsb, y.lo, y.hi))


@settings(max_examples=40, phases=[Phase.generate])
@given(
    st.sampled_from(sorted(FUNCTIONS)),
    formats(),
    formats(),
    st.sampled_from([None, None, 0.5, 0.8, 2, 6]),
    st.fixed_dictionaries(
        {
            "goal": st.sampled_from(["area", "speed"]),
            "target": st.sampled_from(["ice40", "ecp5", "gowin", "xilinx"]),
            "dsp": st.booleans(),
            "quick": st.just(True),
            "domain": st.sampled_from([None, None, (-1.3, 2.1), (0, 0.8)]),
        }
    ),
)
def test_any_function_and_formats_meet_the_accuracy(name, x, y, limit, options):
    function = FUNCTIONS[name]
    core = gen.unit(np.vectorize(function, [float]), x, y, max_error=limit and limit * y.lsb, saturate=True, **options)
    worst = errors(core, function).max()
    assert worst <= limit + 1e-9 if limit else worst < 1
    assert core.report["max_error_lsb"] == pytest.approx(worst, abs=1e-6)


@settings(max_examples=10, phases=[Phase.generate])
@given(st.sampled_from([*RISING, "falling"]), formats(10), formats(10), st.sampled_from([None, "3lsb"]))
def test_monotone_is_guaranteed(name, x, y, limit):
    assume(x.width > 4)
    core = gen.unit(
        np.vectorize(FUNCTIONS[name], [float]), x, y, max_error=limit, monotone=True, saturate=True, quick=True
    )
    assert (np.diff(outputs(core)) * (1 if name in RISING else -1) >= 0).all()
    assert errors(core, FUNCTIONS[name]).max() <= (3 if limit else 1)


@pytest.mark.parametrize(
    ("name", "x", "y", "options"),
    [
        ("tanh", "s3.9", "s0.12", {}),
        ("sigmoid", "s3.6", "u0.10", {"target": "xilinx", "stages": 2}),
        ("gelu", "s3.6", "s3.8", {"dsp": True, "stages": 0}),
    ],
)
def test_verilog_is_faithful_on_every_input(tmp_path, name, x, y, options):
    core = gen.unit(name, x, y, **options)
    assert errors(core, FUNCTIONS[name]).max() < 1
    core.write(tmp_path)
    assert gen.verify(tmp_path, sim="icarus", exhaustive=True)["inputs"] >= 1 << core.design.x.width


def sine(x):
    return math.sin(2 * math.pi * x)


@pytest.mark.parametrize(
    ("function", "x", "y", "options", "reduction", "gain"),
    [
        (math.log2, "u11.0", "u4.7", {"domain": "1:"}, "octaves", 1.5),
        (math.log, "u4.7", "s3.8", {"domain": "0.005:", "monotone": True}, "octaves", 1),
        (math.sqrt, "u12.0", "u6.6", {}, "octaves", 1),
        (lambda x: x**-0.5 if x else math.inf, "u6.6", "u3.9", {"saturate": True}, "octaves", 1.1),
        (lambda x: 2**x, "s3.7", "u8.3", {}, "blocks", 1.1),
        (sine, "s1.9", "s0.9", {}, "quarter wave, odd", 1.5),
        (lambda x: 0.5 + sine(x + 0.25) / 2, "u1.9", "u0.9", {}, "quarter wave, even", 1.5),
        (lambda x: sine(x + 0.1) + sine(2 * x), "s2.7", "s1.6", {}, "period", 1),
        (math.sin, "s5.4", "s0.8", {}, "scaled input, quarter wave, odd", 1.5),
        (lambda x: 0.5 + math.cos(3 * x + 1) / 3, "u4.6", "u0.8", {"domain": "1:15"}, "scaled input, quarter", 1.5),
        (lambda x: abs(math.sin(x)), "u5.4", "u1.7", {}, "scaled input, period, even", 1.5),
    ],
)
def test_range_reduction_is_found_from_values_and_pays(monkeypatch, function, x, y, options, reduction, gain):
    core = gen.unit(np.vectorize(function, [float]), x, y, stages=0, quick=True, **options)
    assert reduction in core.report["fold"]
    assert errors(core, function).max() < 1
    assert core.report["monotone"] or "monotone" not in options
    for finder in "scalings", "_periods", "_scaled_periods":
        monkeypatch.setattr(f"gen.units.search.reductions.{finder}", lambda *_: ())
    plain = gen.unit(np.vectorize(function, [float]), x, y, stages=0, quick=True, **options)
    assert plain.report["estimated_luts"] > gain * core.report["estimated_luts"]


@settings(max_examples=12, phases=[Phase.generate])
@given(
    st.sampled_from(["log(abs(x))", "cbrt(x)", "1/x", "x^2", "abs(x)^0.75", "2^-abs(x)", "cos(pi*x)", "x - floor(x)"]),
    formats(10),
    formats(10),
    st.sampled_from([None, "3lsb"]),
)
def test_every_range_reduction_meets_its_bounds(fn, x, y, limit):
    """A plain table of each core shows whether the bounds that it is given are the right ones."""
    spec = Spec.of(fn, x, y, saturate=True)
    bounds = output_bounds(spec, limit and 3)
    for reduction, core in reductions(spec, bounds):
        for entries in np.maximum(core.lo, core.hi.clip(None, 0)), np.minimum(core.hi, core.lo.clip(0)):
            builder = Builder()
            source = builder.input("x", x.lo, x.hi)
            terms = reduction.reduce(source).lookup(entries.tolist()), builder.wire(0)
            graph = builder.finish(y=reduction.restore(source, terms))
            assert bounds.admit(evaluate(graph, {"x": x.codes()})["y"]), reduction


def test_several_functions_share_what_they_can(tmp_path):
    functions = {"y0": math.log2, "y1": math.log10}
    options = {"x": "u10.0", "domain": "1:", "stages": 2}
    both = gen.unit("log2, log10(max(x, 1))", y="u4.5,u2.7", **options)
    assert all(errors(both, function, port).max() < 1 for port, function in functions.items())
    apart = gen.unit("log2", y="u4.5", **options), gen.unit("log10", y="u2.7", **options)
    assert both.report["estimated_luts"] < 0.9 * sum(core.report["estimated_luts"] for core in apart)
    both.write(tmp_path)
    assert gen.verify(tmp_path, sim="icarus")["exhaustive"]


@pytest.mark.parametrize(("turn", "x", "y"), [(2 * math.pi, "u0.11", "s0.11"), (1, "s3.6", "s1.9")])
def test_a_sine_and_a_cosine_store_an_eighth_each(tmp_path, turn, x, y):
    options = {"x": x, "y": y, "stages": 2, "quick": True}
    both = gen.unit(f"sin({turn}*x),cos({turn}*x)", **options)
    assert "eighth wave" in both.report["fold"]
    assert errors(both, lambda x: math.sin(turn * x), "y0").max() < 1
    assert errors(both, lambda x: math.cos(turn * x), "y1").max() < 1
    assert both.report["estimated_luts"] < 1.8 * gen.unit(f"sin({turn}*x)", **options).report["estimated_luts"]
    both.write(tmp_path)
    assert gen.verify(tmp_path, sim="icarus")["exhaustive"]


def test_a_clock_is_met_in_few_cells(tmp_path):
    core = gen.unit("tanh", "s3.6", clock=130)
    core.write(tmp_path)
    measured = gen.synth(tmp_path)
    assert measured["fmax_mhz"] >= 130 and measured["logic_cells"] < 150
    timed = Retimer(core.design.graph, TARGETS["ice40"])
    lone = timed.for_period(1000 / (core.report["estimated_mhz"] - 0.5)).lone_registers
    harness = 25  # a register on each bit of the ports, and their feed
    counted = core.report["estimated_luts"] + timed.netlist.chain_cells() + lone + harness
    assert counted == pytest.approx(measured["logic_cells"], rel=0.04)
    assert gen.unit("tanh", "s3.6", clock=130, target="ecp5").design.stages > 1


def test_derivative_is_faithful_too():
    core = gen.unit("tanh", "s2.5", derivative=True)
    assert errors(core, math.tanh).max() < 1
    assert errors(core, lambda x: 1 - math.tanh(x) ** 2, "dy").max() < 1 + 1e-4


def test_a_looser_accuracy_costs_less_and_both_spellings_agree():
    tight, loose, absolute = (gen.unit("tanh", "s2.6", "s0.8", max_error=limit) for limit in (None, "4 LSB", 4 / 256))
    assert loose.report["estimated_luts"] < 0.8 * tight.report["estimated_luts"]
    assert loose.design == absolute.design


@pytest.mark.parametrize(
    ("name", "x", "luts"), [("tanh", "s3.8", 109), ("gelu", "s3.8", 67), ("tanh", "s2.5", 36), ("sigmoid", "s3.4", 36)]
)
def test_the_search_keeps_its_area(name, x, luts):
    assert gen.unit(name, x, stages=0).report["estimated_luts"] == pytest.approx(luts, rel=0.03)


def test_measured_area_is_small_and_near_the_estimate(tmp_path):
    core = gen.unit("tanh", "s3.8", stages=0)
    core.write(tmp_path)
    luts = gen.synth(tmp_path, place=False)["luts"]
    assert luts < 150
    assert core.report["estimated_luts"] == pytest.approx(luts, rel=0.25)


def test_the_ecp5_model_is_near_yosys_and_beats_the_ice40_design_there(tmp_path):
    own, other = (gen.unit("gelu", "s3.8", target=target, stages=0) for target in ("ecp5", "ice40"))
    own.write(tmp_path)
    cells = gen.synth(tmp_path, "ecp5", place=False)
    assert own.report["estimated_luts"] == pytest.approx(cells["luts"] + 2 * cells["carries"], rel=0.06)
    assert own.report["estimated_luts"] < 0.9 * area(other.design.graph, "ecp5")


def test_a_table_whose_outputs_feed_each_other_keeps_its_luts_on_the_ecp5(tmp_path):
    core = gen.unit("softsign", "s3.3", target="ecp5", stages=0)
    core.write(tmp_path)
    assert gen.synth(tmp_path, "ecp5", place=False)["luts"] <= core.report["estimated_luts"]


def test_the_gowin_design_is_no_larger_there_than_the_ice40s():
    own, other = (gen.unit("tanh", "bf16", target=target, stages=0) for target in ("gowin", "ice40"))
    assert own.report["estimated_luts"] <= round(area(other.design.graph, "gowin"))


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"max_error": "0.25lsb"}, CheckFailed, "give --max-error 0.5lsb, or an --out with 1 more"),
        ({"max_error": 0}, CheckFailed, "out of reach"),
        ({"max_error": "tiny"}, InputError, "like 0.001 or 2lsb"),
        ({"max_error": "nan"}, InputError, "finite"),
        ({"max_error": -1}, InputError, "negative"),
        ({"goal": "power"}, InputError, "area, speed"),
        ({"target": "asic"}, InputError, "ice40, up5k, ecp5"),
        ({"stages": -1}, InputError, "stages"),
        ({"stages": 2, "clock": 50}, InputError, "not both"),
        ({"clock": 0}, InputError, "positive"),
        ({"x": "s2.3", "clock": 900}, CheckFailed, "lower --clock"),
        ({"fn": "sin,cos", "y": "s0.7,s0.7,s0.7"}, InputError, "one for each"),
        ({"fn": "sin,cos", "derivative": True}, InputError, "one function"),
        ({"fn": "sin,"}, InputError, "not a function"),
        ({"fn": "silu", "y": "s2.9", "monotone": True}, CheckFailed, "turns back"),
        ({"fn": "log"}, InputError, "--domain"),
    ],
)
def test_impossible_requests_say_what_would_work(options, error, words):
    with pytest.raises(error, match=words):
        gen.unit(**{"x": "s2.9"} | options)


def test_command_explains_and_repeats_its_bytes(affina, tmp_path):
    words = "unit", "--fn", "x*exp(-x*x)", "--in", "s2.6", "--name", "bump", "--json"
    report = json.loads(affina(*words, "--explain", "-o", "a").stdout)
    assert {"table", "multipartite", "linear", "pwa"} <= {row["architecture"] for row in report["candidates"]}
    assert report["candidates"][0]["architecture"] == report["architecture"]
    assert report["candidates"][0]["verdict"].startswith("chosen")
    assert "candidates" not in json.loads(affina(*words, "-o", "b").stdout)
    for file in "bump.v", "design.json":
        assert (tmp_path / "a" / file).read_bytes() == (tmp_path / "b" / file).read_bytes()
    affina("unit", "--in", "s2.6", "--max-error", "1e-9", "-o", "c", status=1)
    assert not (tmp_path / "c").exists()
