import re
import subprocess

import pytest

import gen
from hdl.top import top_ports


@pytest.fixture(scope="module")
def cores(examples):
    def iris(**options):
        return gen.mlp(examples / "iris.npz", calib=examples / "iris_train.csv", **options)

    return [
        gen.pwa(20, derivative=True),
        gen.pwa(6, stages=0, name="flat"),
        gen.lut(1000),
        gen.unit("gelu", "s3.4"),
        iris(lanes=3, reloadable=True),
        iris(unrolled=True, tolerance=0.05, name="unrolled"),
        gen.trainer([2, 2, 1]),
    ]


@pytest.fixture(scope="module")
def files(cores, tmp_path_factory):
    return [core.write(tmp_path_factory.mktemp("verilog"))[0] for core in cores]


def instance(core):
    """The module with its inputs at 0 and its outputs on wires named after it."""
    name, ports = core.design.name, top_ports(core.design)
    wires = [f"wire [{port.width - 1}:0] {name}_{port.name};" for port in ports if not port.is_input]
    driven = {"clk": "clk", "rst": "rst"}
    pins = (driven.get(p.name, f"{p.width}'d0") if p.is_input else f"{name}_{p.name}" for p in ports)
    connections = ", ".join(f".{port.name}({pin})" for port, pin in zip(ports, pins, strict=True))
    return "\n".join([*wires, f"{name} {name}_instance({connections});"])


@pytest.mark.parametrize("language", ["-g2005", "-g2012"])
def test_files_share_a_design_and_have_no_x_after_one_cycle_of_reset(cores, files, tmp_path, language):
    outputs = [f"{core.design.name}_{p.name}" for core in cores for p in top_ports(core.design) if not p.is_input]
    bench = [
        "module bench; reg clk = 0, rst = 1;",
        *map(instance, cores),
        "initial begin #1 repeat (40) begin #1 clk = 1; #1 clk = 0; rst = 0;",
        *(f'$display("{output} %b", {output});' for output in outputs),
        "end end endmodule",
    ]
    (tmp_path / "bench.v").write_text("\n".join(bench))
    subprocess.run(["iverilog", language, "-o", "bench", "bench.v", *files], cwd=tmp_path, check=True)
    lines = subprocess.run(["vvp", "-n", "bench"], cwd=tmp_path, check=True, capture_output=True, text=True).stdout
    assert len(lines.splitlines()) == 40 * len(outputs)
    assert [line for line in lines.splitlines() if not line.split()[1].isdigit()] == []


def test_verilator_finds_nothing_to_warn_of(files):
    for file in files:
        linted = subprocess.run(["verilator", "--lint-only", file], capture_output=True, text=True, check=False)
        assert linted.returncode == 0 and "%Warning" not in linted.stderr, linted.stderr


def test_the_header_describes_the_module_and_holds_no_path(files):
    header = files[0].read_text().partition("/*")[0]
    for fact in "affina pwa --n=20", "s3.12 [-8, 8)", "s0.15 [-1, 1)", "max error", "latency", "[15:0] x":
        assert fact in header
    assert not any(re.search(r"\.py\b|/\w+/\w+/", file.read_text()) for file in files)
