import subprocess

import pytest

import gen
from hdl import platform

MAKERS = {
    "combinational": lambda _: gen.lut(200, x="s3.6", stages=0),
    "registered": lambda _: gen.lut(200, x="s3.6", stages=3),
    "writable": lambda model: gen.mlp(model((9, 7, 2)), input_range="-1:1", lanes=2, reloadable=True),
    "trainer": lambda _: gen.trainer("3,3,1", bits=10),
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_a_memory_in_a_module_of_its_own_behaves_the_same(make, random_model, monkeypatch, tmp_path):
    monkeypatch.setattr(platform, "LARGE_BITS", 100)
    file = make(random_model).write(tmp_path)[0]
    assert "initial words[" in file.read_text()
    assert gen.verify(tmp_path, sim="icarus", rows=12)["result"] == "pass"
    linted = subprocess.run(["verilator", "--lint-only", file], capture_output=True, text=True, check=False)
    assert linted.returncode == 0 and "%Warning" not in linted.stderr, linted.stderr


def test_a_large_table_becomes_block_ram_and_keeps_its_contents(tmp_path):
    file = gen.lut(4096, x="s3.8", y="s0.15", sliced=True, range=8, stages=2).write(tmp_path)[0]
    assert "initial words[" in file.read_text()
    assert gen.synth(tmp_path, "up5k", place=False)["block_rams"] >= 15
    assert gen.verify(tmp_path, netlist=True)["exhaustive"]
