import dataclasses
from unittest import mock

import numpy as np
import pytest
from amaranth.sim import Simulator
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import gen
from boards.catalog import find_target
from gen.networks.program.compile import compile_network, placed, placings
from gen.networks.program.rounds import Placing
from gen.output.core import Core
from hdl.engine.engine import Engine
from sim.golden import answers, predict

FUNCTIONS = ["tanh", "relu", "sigmoid", "none", "clip(-1, 2)"]


@settings(max_examples=10)
@given(
    sizes=st.lists(st.sampled_from([1, 1, 2, 3, 5, 8, 9, 17, 40]), min_size=2, max_size=5),
    hidden=st.lists(st.sampled_from(FUNCTIONS), min_size=3, max_size=3),
    output=st.sampled_from(FUNCTIONS),
    lanes=st.sampled_from([1, 2, 3, 4, 8, 13]),
    classes=st.booleans(),
    reloadable=st.booleans(),
    board=st.sampled_from([None, None, "icestick"]),
)
def test_verilog_equals_the_golden_model_with_the_stated_timing(
    tmp_path_factory, random_model, sizes, hidden, output, lanes, classes, reloadable, board
):
    model = random_model(sizes, hidden, output, classes=classes)
    core = gen.mlp(model, input_range="-2:2", activation="lut:64", lanes=lanes, reloadable=reloadable, board=board)
    folder = tmp_path_factory.mktemp("engine")
    core.write(folder)
    measured = gen.verify(folder, sim="icarus", rows=24)
    assert (measured["latency_cycles"], measured["interval_cycles"]) == (core.design.latency, core.design.interval)


@settings(max_examples=30)
@given(data=st.data(), lanes=st.sampled_from([8, 4, 3, 2, 1, 13]))
def test_any_graph_verifies_with_stalls_and_resets(tmp_path_factory, networks, data, lanes):
    folder = tmp_path_factory.mktemp("graph")
    with mock.patch("gen.networks.program.memory._ONE_BLOCK", 0):  # so that small networks reuse memory too
        Core.of(compile_network("net", data.draw(networks), lanes), "", {}).write(folder)
    assert gen.verify(folder, sim="icarus", rows=12)["result"] == "pass"


@settings(max_examples=25)
@given(data=st.data(), lanes=st.sampled_from([17, 13, 8, 3, 1]), single=st.sampled_from(["BOTH", "BOTH", "VALUES"]))
def test_any_graph_verifies_from_single_port_ram_on_few_blocks(tmp_path_factory, networks, data, lanes, single):
    """Three multiplier blocks make the lanes share them in pairs, and put others into logic."""
    network, part = data.draw(networks), dataclasses.replace(find_target("icebreaker"), dsps=3)
    assume(Placing[single] in placings(network))
    folder = tmp_path_factory.mktemp("sides")
    with mock.patch("gen.networks.program.memory._ONE_BLOCK", 0), mock.patch("hdl.engine.weights._ONE_BLOCK_DEEP", 9):
        Core.of(placed("net", network, lanes, part, Placing[single]), "", {}).write(folder)
    assert gen.verify(folder, sim="icarus", rows=12)["result"] == "pass"


@pytest.mark.parametrize("kinds", [["state"], ["dense", "dense", "dense"]])
def test_a_clipped_beat_and_a_clear_reach_their_own_row_alone(random_network, kinds):
    """The engine holds several rows at once, and in the chain each layer works on another."""
    design = compile_network("net", random_network(1, kinds, harmless=True), lanes=8)
    engine, results = Engine(design), []
    assert design.interface.clear or design.schedule.phases[-1].lag
    codes = np.random.default_rng(0).integers(0, 40, (8, len(design.encoding.inputs)))
    clipped, clear = np.isin(range(8), [2, 3, 6]), np.isin(range(8), [1, 5])

    async def sender(context):
        context.set(engine.i.valid, 1)
        for row, column in np.ndindex(codes.shape):
            context.set(engine.i.payload, int(codes[row, column]))
            context.set(engine.clipped, int(clipped[row] and column == 0))
            if design.interface.clear:
                context.set(engine.clear, int(clear[row] and column == 0))
            await context.tick().until(engine.i.ready)
        context.set(engine.i.valid, 0)

    async def receiver(context):
        context.set(engine.o.ready, 1)
        while len(results) < len(codes):
            (beat,) = await context.tick().sample(engine.o.payload).until(engine.o.valid)
            results.extend([(beat.score, beat.saturated)] * beat.last)

    simulator = Simulator(engine)
    simulator.add_clock(1e-6)
    simulator.add_testbench(sender)
    simulator.add_testbench(receiver)
    simulator.run()
    scores = answers(design, codes, clear)[:, len(design.encoding.outputs) - 1]
    assert results == list(zip(scores, clipped, strict=True))


@pytest.mark.parametrize(
    ("sizes", "lanes", "interval"),
    [((64, 32, 10), 8, 320), ((4, 6, 3), 1, 42), ((8, 8, 8, 8), 8, 24), ((8, 4, 4, 4), 4, 16)],
)
def test_lanes_never_wait_between_layers_or_inferences(random_model, sizes, lanes, interval):
    assert gen.mlp(random_model(sizes, "relu"), input_range="-1:1", lanes=lanes).report["interval_cycles"] == interval


def test_engine_streams_work_inside_an_amaranth_design(random_model):
    design = gen.mlp(random_model((3, 4, 2), "relu", classes=True), input_range="-1:1").design
    engine, codes, beats = Engine(design), design.encoding.encode(np.array([[0.5, -1, 0.25]])), []

    async def testbench(context):
        context.set(engine.i.valid, 1)
        for code in codes[0].tolist():
            context.set(engine.i.payload, code)
            await context.tick().until(engine.i.ready)
        context.set(engine.i.valid, 0)
        context.set(engine.o.ready, 1)
        for _ in range(2):
            beats.extend(await context.tick().sample(engine.o.payload).until(engine.o.valid))

    simulator = Simulator(engine)
    simulator.add_clock(1e-6)
    simulator.add_testbench(testbench)
    simulator.run()
    assert [beats[0].score, beats[1].score, beats[1].label] == predict(design, codes)[0].tolist()
    assert [beat.last for beat in beats] == [0, 1]
