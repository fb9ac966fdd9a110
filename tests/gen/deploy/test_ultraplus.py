"""A convolutional network that takes all that an iCE40 UltraPlus has: both kinds of RAM, and paired products."""

import subprocess
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import gen
from boards.catalog import find_target
from boards.flow import run_yosys
from boards.netlist import FOR_SIMULATION, cell_models
from boards.toolchain import Toolchain
from gen.networks.program.budget import needs_of
from gen.networks.program.compile import compile_network, placed
from gen.networks.program.figures import layer_figures
from gen.networks.program.rounds import Placing
from hdl.engine.pair import PAIR_MACRO, RESTORE_BLOCKS
from hdl.errors import CheckFailed
from sim.golden.network import network_answers
from tests.hdl.engine.networks import scaled, separable

PART = find_target("icebreaker")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Scaling takes four of seven multiplier blocks. The rest give 6 paired lanes, and 2 more are in logic."""
    path = tmp_path_factory.mktemp("ultraplus")
    design = placed("net", scaled(separable(3, 8, weight_bits=8), 24), 8, replace(PART, dsps=7), Placing.BOTH)
    assert (design.schedule.paired_lanes, design.schedule.logic_lanes) == (6, 2)
    gen.Core.of(design, "affina mlp", {}).write(path)
    return path


def test_a_network_with_large_tensors_is_planned_into_single_port_ram():
    design = compile_network("net", separable(12, 80, weight_bits=8), part=PART)
    assert design.pages and design.schedule.paired_lanes == 16
    assert design.network.flow.macs / design.interval > 8  # more than the RAM's 64 bits a cycle could feed directly
    assert all(needed <= PART.has(resource) for resource, needed in needs_of(design, PART).items())


def test_layers_with_more_weights_than_the_blocks_hold_are_split_and_reported_whole():
    network = separable(10, 128, weight_bits=8)
    design = compile_network("net", network, part=PART)
    assert len(design.network.layers) > len(network.layers)
    assert all(needed <= PART.has(resource) for resource, needed in needs_of(design, PART).items())
    assert sum(row["cycles"] for row in layer_figures(design, network.layers)) == design.interval
    rows = np.random.default_rng(0).integers(-50, 50, (3, 100))
    assert (network_answers(design.network, rows).scores == network_answers(network, rows).scores).all()


def test_values_alone_move_if_that_is_enough_and_then_nothing_must_be_loaded():
    design = compile_network("net", separable(28, 16, weight_bits=8), part=PART)
    assert design.schedule.sides and not design.interface.needs_load


def test_it_builds_at_full_speed_in_what_was_foreseen(folder):
    built, needs = gen.build(folder, "icebreaker"), needs_of(gen.load(folder).design, PART)
    used = {resource: use["used"] for resource, use in built["resources"].items()}
    assert built["clock_mhz"] == 48
    assert used.pop("logic_cells") == pytest.approx(needs["logic_cells"], rel=0.12)
    assert (used["dsps"], used["single_port_rams"]) == (needs["dsps"], needs["single_port_rams"]) == (7, 4)
    assert needs["block_rams"] - 1 <= used["block_rams"] <= needs["block_rams"]


def test_a_part_without_single_port_ram_is_refused_by_name(folder):
    for command in partial(gen.synth, folder), partial(gen.build, folder, "ulx3s-25f"):
        with pytest.raises(CheckFailed, match=r"single-port RAM, and the .* has none"):
            command()


def test_its_netlist_matches_the_golden_model(folder):
    assert gen.verify(folder, netlist=True, sim="icarus", rows=12)["result"] == "pass"


def test_verify_simulates_the_primitive_and_the_folders_bench_the_plain_products(folder, tmp_path):
    subprocess.run(["iverilog", "-o", tmp_path / "bench", "net.v", "net_tb.v"], cwd=folder, check=True)
    assert b"PASS" in subprocess.run(["vvp", tmp_path / "bench"], cwd=folder, capture_output=True, check=True).stdout
    gen.Core.of(gen.load(folder).design, "affina mlp", {}).write(tmp_path)
    assert "SB_MAC16" in gen.verify(tmp_path, sim="icarus", rows=12)["checked"]
    verilog = tmp_path / "net.v"
    verilog.write_text(verilog.read_text().replace(".MODE_8x8(1'b1)", ".MODE_8x8(1'b0)"))
    with pytest.raises(CheckFailed, match="mismatch"):
        gen.verify(tmp_path, sim="icarus", rows=12)


def test_amaranths_simulator_runs_it_too(folder):
    rows = np.random.default_rng(0).integers(-50, 50, (1, 9))
    assert (gen.run(folder, rows, on="rtl", sim="amaranth").outputs == gen.run(folder, rows).outputs).all()


@pytest.mark.parametrize(("define", "after", "blocks"), [("", [], 10), (f"-D{PAIR_MACRO}", [RESTORE_BLOCKS], 7)])
def test_a_users_own_synthesis_is_right_with_and_without_the_primitive(
    folder, tmp_path, monkeypatch, define, after, blocks
):
    (tmp_path / "net.v").write_bytes((folder / "net.v").read_bytes())
    commands = [f"read_verilog {define} net.v", "synth_ice40 -dsp -top net", *after, *FOR_SIMULATION]
    run_yosys(Toolchain(tmp_path), commands)
    netlist, models = tmp_path / "netlist.v", tmp_path / "cells.v"
    models.write_text(cell_models(PART.family))
    assert netlist.read_text().count("SB_MAC16 #") == blocks
    monkeypatch.setattr("gen.deploy.netlist.netlist_sources", lambda *_: [netlist, models])
    assert gen.verify(folder, netlist=True, sim="icarus", rows=12)["result"] == "pass"
