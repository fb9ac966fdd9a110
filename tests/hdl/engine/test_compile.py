from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

import gen
from boards.catalog import find_target
from gen.deploy.fit import foresee
from gen.networks.program.budget import needs_of
from gen.networks.program.compile import compile_network, most_useful_lanes, with_lanes
from gen.networks.program.figures import layer_figures
from gen.output.core import Core
from hdl.design.view import View
from hdl.errors import CheckFailed, InputError
from tests.hdl.engine.networks import layer, network_of, scaled, separable

SIDE, CHANNELS = 8, 16


def test_lanes_stay_busy_in_convolutions_and_depthwise_layers():
    design = compile_network("net", separable(SIDE, CHANNELS), lanes=8)
    figures = layer_figures(design, design.network.layers)
    assert sum(each["cycles"] for each in figures) == design.interval
    assert [each["cycles"] * 8 for each in figures[1:-1]] == [each.macs for each in design.network.layers[1:-1]]


def test_layers_compute_almost_in_place_and_still_give_the_golden_results(tmp_path):
    design = compile_network("net", separable(SIDE, CHANNELS), lanes=8)
    assert design.value_words < 1.45 * SIDE * SIDE * CHANNELS
    Core.of(design, "", {}).write(tmp_path)
    rows = np.random.default_rng(0).integers(-50, 50, (2, SIDE * SIDE))
    assert (gen.run(tmp_path, rows, on="rtl", sim="icarus").outputs == gen.run(tmp_path, rows).outputs).all()


def test_an_engine_holds_only_what_its_program_uses():
    dense = network_of(8, layer(View.whole("x", (1, 8)), View.whole("y", (1, 8)), emit=True))
    texts = [
        Core.of(compile_network("net", each, lanes=8), "", {}).verilog() for each in (dense, separable(SIDE, CHANNELS))
    ]
    for part in "border", "bank", "tap1":
        assert part not in texts[0] and part in texts[1]


@settings(max_examples=20)
@given(data=st.data())
def test_an_interval_gets_the_fewest_lanes_that_reach_it(networks, data):
    network = data.draw(networks)
    one = compile_network("net", network, lanes=1)
    intervals = [with_lanes(one, lanes).interval for lanes in range(1, most_useful_lanes(network) + 1)]
    wanted = data.draw(st.sampled_from(intervals))
    fewest = 1 + next(at for at, interval in enumerate(intervals) if interval <= wanted)
    assert compile_network("net", network, interval=wanted).schedule == with_lanes(one, fewest).schedule
    with pytest.raises(CheckFailed, match=f"the shortest is {min(intervals)},"):
        compile_network("net", network, interval=min(intervals) - 1)


def test_a_part_gets_lanes_in_logic_where_they_pay_and_fit(tmp_path):
    part = find_target("icebreaker")
    wide = network_of(40, layer(View.whole("x", (1, 40)), View.whole("y", (1, 32)), emit=True), weight_bits=9)
    design = compile_network("net", wide, part=part)
    assert (design.schedule.lanes, design.schedule.logic_lanes, design.interval) == (16, 8, 80)
    assert needs_of(design, part)["dsps"] == 8
    assert compile_network("net", wide, part=replace(part, luts=1000)).schedule.lanes == 8
    assert compile_network("net", wide, part=replace(part, luts=850)).schedule.lanes < 8
    assert compile_network("net", wide, part=replace(part, block_rams=13)).schedule.lanes == 11
    Core.of(design, "", {}).write(tmp_path)
    assert gen.verify(tmp_path, sim="icarus", rows=12)["result"] == "pass"


@pytest.mark.parametrize(
    ("board", "lanes", "split", "dsps"),
    [
        ("icebreaker", 8, (0, 0), 8),
        ("icebreaker", 11, (6, 0), 8),
        ("icebreaker", 20, (16, 4), 8),
        ("tangnano9k", 32, (0, 0), 16),
        ("ulx3s-25f", 32, (0, 4), 28),
    ],
)
def test_narrow_products_share_a_block_where_the_part_allows_and_only_if_they_must(board, lanes, split, dsps):
    wide = network_of(40, layer(View.whole("x", (1, 40)), View.whole("y", (1, 32)), emit=True))
    design = compile_network("net", wide, lanes, part=find_target(board))
    assert (design.schedule.paired_lanes, design.schedule.logic_lanes) == split
    assert needs_of(design, find_target(board))["dsps"] == dsps
    assert ("SB_MAC16" in Core.of(design, "", {}).verilog()) == bool(split[0])
    foresee(Core.of(design, "", {}), find_target(board))
    assert not compile_network("net", wide, lanes).schedule.paired_lanes


def test_half_blocks_leave_room_around_the_whole_ones_of_a_scaler():
    wide = network_of(60, layer(View.whole("x", (1, 60)), View.whole("y", (1, 120)), 8, emit=True), weight_bits=8)
    designs = [compile_network("net", each, part=find_target("tangnano9k")) for each in (wide, scaled(wide, 22))]
    assert [design.schedule.lanes for design in designs] == [40, 24]


@pytest.mark.parametrize("reloadable", [False, True])
def test_weights_beyond_the_ram_blocks_go_into_single_port_ram_and_are_loaded(tmp_path, reloadable):
    part = find_target("icebreaker")
    wide = network_of(40, layer(View.whole("x", (1, 40)), View.whole("y", (1, 32)), emit=True))
    wide = structs.replace(wide, reloadable=reloadable)
    assert not compile_network("net", wide, part=part).volatile
    design = compile_network("net", wide, part=replace(part, block_rams=7))
    assert design.interface.needs_load and needs_of(design, part)["single_port_rams"] == 4
    Core.of(design, "", {}).write(tmp_path)
    assert gen.verify(tmp_path, sim="icarus", rows=12)["result"] == "pass"
    rows = np.random.default_rng(0).integers(-5, 5, (2, 40))
    assert (gen.run(tmp_path, rows, on="rtl", sim="icarus").outputs == gen.run(tmp_path, rows).outputs).all()


def test_a_read_before_its_write_is_refused():
    half = layer(View.whole("x", (1, 2)), View.whole("h", (1, 2)))
    whole = layer(View.whole("h", (1, 3)), View.whole("y", (1, 1)), emit=True, name="head")
    with pytest.raises(InputError, match=r"layer 1 \(head\) reads 'h' before it is written"):
        compile_network("net", network_of(2, half, whole))


def test_a_layer_that_overwrites_its_operand_is_refused():
    first = layer(View.whole("x", (1, 2)), View.whole("h", (1, 2)))
    again = layer(View.whole("h", (1, 2)), View.whole("h", (1, 2)), emit=True)
    with pytest.raises(InputError, match="overwrites its own operand"):
        compile_network("net", network_of(2, first, again))
