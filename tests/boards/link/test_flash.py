"""Weights in single-port RAM, loaded from a simulated flash."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

import gen
from boards.link.flash import flash_contents
from boards.netlist import write_netlist
from boards.parts import TARGETS
from boards.toolchain import Toolchain
from gen.deploy.remote import infer_on_board, load_on_board
from gen.deploy.system import flash_image, system_for
from gen.networks.program.compile import placed
from gen.networks.program.rounds import Placing
from hdl.errors import CheckFailed
from hdl.verilog import to_verilog
from sim.golden import answers
from tests.boards.simulated import simulated_board, written

BOARD = """
module board_system(input clk, rst, run, rx, output tx, passed, failed);
  wire cs, sck, copi, cipo;
  loading_system system(.*, .flash_cs(cs), .flash_clk(sck), .flash_copi(copi), .flash_cipo(cipo));
  flash flash(~cs, sck, copi, cipo);
endmodule
"""
CODES = np.random.default_rng(0).integers(-20, 20, (3, 4))


def volatile(model, path, shell="", **options):
    core = gen.mlp(model, input_range=(-2, 2), lanes=2, name="net", **options)
    return written(gen.Core.of(replace(core.design, volatile=True), core.report["command"], {}, shell), path)


@contextmanager
def board_with_flash(folder, image, netlist=False):
    contents = folder.path / "flash.txt"
    contents.write_text(flash_contents(b"bitstream", image).hex("\n"))
    sources = {
        "board.v": BOARD,
        "system.v": to_verilog(system_for(folder, 8, baud=12_500_000), "loading_system", clocked=True),  # 100 MHz
        "flash.v": Path(__file__).with_name("flash.v").read_text().replace("`CONTENTS", f'"{contents}"'),
    }
    for name, text in sources.items():
        (folder.path / name).write_text(text)
    board, system, flash = (folder.path / name for name in sources)
    chip = [system, folder.verilog_file]
    if netlist:
        verilog = b"".join(path.read_bytes() for path in chip)
        chip = write_netlist(Toolchain(folder.path), TARGETS["up5k"], verilog, "loading_system")
        assert "SB_SPRAM256KA" in chip[0].read_text()
    with simulated_board(folder, sources=[board, flash, *chip]) as running:
        yield running


def test_the_netlist_of_the_loader_and_a_core_with_pages_passes_its_self_test(tmp_path, random_model):
    network = gen.mlp(random_model([4, 3, 2], "relu"), input_range=(-2, 2)).design.network
    folder = written(gen.Core.of(placed("net", network, 2, TARGETS["up5k"], Placing.BOTH), "affina mlp", {}), tmp_path)
    with board_with_flash(folder, flash_image(folder), netlist=True) as board:
        assert (infer_on_board(folder, CODES[:1], board.port) == answers(folder.design, CODES[:1])).all()
    assert (board.result["passed"], board.result["failed"]) == (1, 0)


def test_the_board_wakes_the_flash_loads_its_weights_and_still_takes_others(tmp_path, random_model):
    folder = volatile(random_model([4, 5, 2], "relu"), tmp_path, reloadable=True)
    other = gen.weights(tmp_path, random_model([4, 5, 2], "relu", seed=1), input_range=(-2, 2), tolerance=10).design
    with board_with_flash(folder, flash_image(folder)) as board:
        assert (infer_on_board(folder, CODES, board.port) == answers(folder.design, CODES)).all()
        load_on_board(folder, other.load_words, board.port)
        assert (infer_on_board(folder, CODES, board.port) == answers(other, CODES)).all()
    assert (board.result["passed"], board.result["failed"]) == (1, 0)


@pytest.mark.parametrize(
    "harm", [lambda image: image[:-1] + bytes([image[-1] ^ 1]), lambda image: b""], ids=["one bit", "erased"]
)
def test_a_damaged_or_missing_image_fails_and_says_so(tmp_path, random_model, harm):
    folder = volatile(random_model([4, 5, 2], "relu"), tmp_path)
    with board_with_flash(folder, harm(flash_image(folder))) as board, pytest.raises(CheckFailed, match="damaged or"):
        infer_on_board(folder, CODES, board.port)
    assert (board.result["passed"], board.result["failed"]) == (0, 1)


@pytest.mark.parametrize("shell", ["", "wishbone", "framed"])
def test_the_folders_own_benches_load_the_weights_first(tmp_path, random_model, shell):
    volatile(random_model([4, 5, 2], "relu"), tmp_path, shell)
    assert gen.verify(tmp_path, rows=12)["result"] == "pass"
    command = ["fusesoc", "--cores-root", ".", "run", "--target", "sim", "affina:generated:net"]
    assert "PASS" in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
