import pytest

import gen
from gen.deploy.netlist import netlist_sources
from hdl.design.errors import CheckFailed, InputError


@pytest.fixture(scope="module")
def network(tmp_path_factory, random_model):
    folder = tmp_path_factory.mktemp("network")
    gen.mlp(random_model([20, 3]), input_range=(-2, 2), lanes=2, tolerance=1e-3, board="icebreaker").write(folder)
    return folder


def test_a_netlist_with_dsp_and_ram_cells_matches_the_golden_model(network, tmp_path):
    netlist, _ = netlist_sources(gen.load(network), "up5k", tmp_path)
    assert "SB_MAC16" in netlist.read_text() and "SB_RAM40_4K" in netlist.read_text()
    assert gen.verify(network, netlist=True, rows=12)["result"] == "pass"


@pytest.mark.parametrize("target", ["ice40", "ecp5", "gowin", "xilinx"])
def test_a_unit_matches_as_each_familys_cells(tmp_path, target):
    gen.pwa(4, x="s2.5", stages=2).write(tmp_path)
    assert gen.verify(tmp_path, netlist=True, target=target)["result"] == "pass"


def test_a_rom_narrower_than_its_ram_block_keeps_its_contents(tmp_path):
    gen.lut(256, fn="gelu", x="s3.4", y="s3.5", range=8).write(tmp_path)
    assert gen.synth(tmp_path, place=False)["block_rams"] == 1
    assert gen.verify(tmp_path, netlist=True, target="ice40")["result"] == "pass"


def test_the_netlist_is_made_from_the_file_in_the_folder(tmp_path):
    gen.pwa(4, x="s2.5", stages=2, name="unit").write(tmp_path)
    (tmp_path / "unit.v").write_text(gen.pwa(6, x="s2.5", stages=2, name="unit").verilog())
    with pytest.raises(CheckFailed, match="mismatch"):
        gen.verify(tmp_path, netlist=True)


def test_cells_without_a_model_are_refused(network):
    with pytest.raises(InputError, match="no model of ecp5's DP16KD, MULT18X18D"):
        gen.verify(network, netlist=True, target="ecp5")
