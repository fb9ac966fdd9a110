import json

import pytest

import gen
from boards import measure
from boards.parts import TARGETS
from boards.timing import Delays
from boards.toolchain import Toolchain
from hdl.top import top_ports


def sdf(middle, cell_type, port_in, port_out, entries=""):
    """A register, 2 ns of wire, one cell, 3 ns of wire and a register: 7 ns with the registers' own."""
    wires = [("a/Q", f"{middle}/{port_in}", 2000), (f"{middle}/{port_out}", r"b\$1/D", 3000)]
    cells = [
        ("top", "", "\n".join(f"(INTERCONNECT {source} {sink} (1:1:{ps}) (1:1:{ps}))" for source, sink, ps in wires)),
        ("DFF", "a", "(IOPATH CLK Q (1:1:1500) (1:1:1500))"),
        (cell_type, middle, entries),
        ("DFF", r"b\$1", "(SETUPHOLD (posedge D) (posedge CLK) (1:1:500) (0:0:0))"),
    ]
    return "\n".join(f'(CELL\n(CELLTYPE "{kind}")\n(INSTANCE {name})\n{body}\n)' for kind, name, body in cells)


@pytest.mark.parametrize(
    ("cell_type", "port_in", "entries", "ns"),
    [("LUT4", "I0", "(IOPATH I0 F (1:1:800) (1:1:800))", 7.8), ("LUT2", "I0", "", 8.1), ("MULT9X9", "A3", "", 17)],
)
def test_a_path_goes_through_gowin_cells_that_have_no_delays(cell_type, port_in, entries, ns):
    delays = Delays(sdf("cell", cell_type, port_in, "F", entries))
    delays.fill_gaps({})
    assert delays.slowest() == (pytest.approx(ns), "a", "b$1")


@pytest.mark.parametrize(
    ("mode", "path"),
    [
        ({}, (17, "a", "b$1")),
        ({"BOTOUTPUT_SELECT": "00"}, (22, "a", "b$1")),
        ({"BOTOUTPUT_SELECT": "01"}, (18.5, "a", "m_DSP")),
        ({"A_REG": "1"}, (13.5, "m_DSP", "b$1")),
        ({"A_REG": "1", "PIPELINE_16x16_MULT_REG1": "1"}, (8.5, "m_DSP", "b$1")),
        ({"MODE_8x8": "1", "BOTOUTPUT_SELECT": "10"}, (12, "a", "b$1")),
        ({"MODE_8x8": "1", "BOTOUTPUT_SELECT": "10", "BOT_8x8_MULT_REG": "1"}, (8.5, "a", "m_DSP")),
    ],
)
def test_an_ice40_dsp_is_cut_only_at_the_registers_that_it_uses(mode, path):
    delays = Delays(sdf("m_DSP", "ICESTORM_DSP", "A_0", "O_0", "(IOPATH CLK O_0 (1:1:100) (1:1:100))"))
    delays.fill_gaps({"m": {"parameters": {"BOTOUTPUT_SELECT": "11"} | mode}})
    assert delays.slowest() == (pytest.approx(path[0]), *path[1:])


@pytest.mark.parametrize(("target", "same"), [("ice40", True), ("ecp5", True), ("up5k", False), ("gowin", False)])
def test_the_clock_is_nextpnrs_where_it_times_every_cell_and_lower_elsewhere(tmp_path, target, same):
    core, tools = gen.pwa(4, x="s2.7", dsp=True, stages=1), Toolchain(tmp_path)
    measure.synthesise(tools, TARGETS[target], core.verilog().encode(), core.design.name, top_ports(core.design))
    fmax = measure.time(tools, TARGETS[target], 1).fmax_mhz
    reported = min(clock["achieved"] for clock in json.loads((tmp_path / "timing.json").read_text())["fmax"].values())
    if same:
        assert 1000 / Delays((tmp_path / "delays.sdf").read_text()).slowest().ns == pytest.approx(reported, rel=1e-3)
    assert fmax == pytest.approx(reported, rel=1e-3) if same else fmax < 0.9 * reported
