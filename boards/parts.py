"""The FPGA families and parts that Affina knows, with the figures of their data sheets."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from hdl.errors import InputError


@dataclass(frozen=True)
class FpgaFamily:
    """How the open tools treat a family. `cells` gives a pattern for the names of each kind of Yosys cell, `unmodelled`
    one for those that have no simulation model, and `logic_cell` is nextpnr's name for a LUT's place. Synthesis gives
    half a multiplier block to a signed product of up to `half_dsp_width` bits."""

    name: str
    synth: str
    cells: Mapping[str, str]
    ram_block_bits: int
    dsp_width: int
    unmodelled: str = ""
    nextpnr: str = ""
    logic_cell: str = ""
    half_dsp_width: int = 0


@dataclass(frozen=True)
class Fpga:
    """A device: its 4-input LUTs, multiplier blocks and RAM blocks, and the options that select it in the tools.

    `clock_mhz` is the fastest clock that `build` tries by itself. `vco_mhz` is the range of the PLL's oscillator, or
    None in a package that has no PLL. On an iCE40, a clock on `pll_pin` reaches the PLL only through its own pad.
    `spare_pins` are a clock pin and another, for a packer that cannot choose any by itself. `single_port_rams`
    are an UltraPlus's, of 16K × 16 bits.
    """

    name: str
    family: FpgaFamily
    luts: int
    dsps: int
    block_rams: int
    clock_mhz: int = 0
    vco_mhz: tuple[int, int] | None = None
    nextpnr_options: str = ""
    synth_options: str = ""
    packer_options: str = ""
    package: str = ""
    speed: str = ""
    pll_pin: str = ""
    spare_pins: tuple[str, ...] = ()
    single_port_rams: int = 0

    def has(self, resource: str) -> int:
        """How many `luts`, `logic_cells`, `dsps` or `block_rams` there are."""
        return self.luts if resource == "logic_cells" else getattr(self, resource)


ICE40 = FpgaFamily(
    "ice40",
    "synth_ice40",
    {
        "luts": "SB_LUT4",
        "carries": "SB_CARRY",
        "flip_flops": "SB_DFF.*",
        "dsps": "SB_MAC16",
        "block_rams": "SB_RAM40.*",
    },
    ram_block_bits=4096,
    dsp_width=16,
    nextpnr="nextpnr-ice40",
    logic_cell="ICESTORM_LC",
)
ECP5 = FpgaFamily(
    "ecp5",
    "synth_ecp5",
    {"luts": "LUT4", "carries": "CCU2C", "flip_flops": "TRELLIS_FF", "dsps": "MULT18X18D", "block_rams": "P?DPW?16KD"},
    ram_block_bits=18432,
    dsp_width=18,
    nextpnr="nextpnr-ecp5",
    logic_cell="TRELLIS_COMB",
)
GOWIN = FpgaFamily(
    "gowin",
    "synth_gowin",
    {"luts": "LUT[1-4]", "carries": "ALU", "flip_flops": "DFF.*", "dsps": "MULT.*", "block_rams": "S?D?P(X9)?B?"},
    ram_block_bits=18432,
    dsp_width=18,
    nextpnr="nextpnr-himbaechel-gowin",
    logic_cell="LUT4",
    half_dsp_width=9,
)
XILINX = FpgaFamily(
    "xilinx",
    "synth_xilinx -flatten -noiopad -noclkbuf",
    {"luts": "LUT[1-6]", "carries": "CARRY4", "flip_flops": "FD.E", "dsps": "DSP48E1", "block_rams": "RAMB.*"},
    ram_block_bits=18432,
    dsp_width=18,
    unmodelled="RAMB.*",
)


_ICE40_VCO, _ECP5_VCO = (533, 1066), (400, 800)
_ULTRAPLUS = "-device u -dsp"
_ICE40_DEVICES = {
    device.name.upper(): device
    for device in (
        Fpga("iCE40LP1K", ICE40, 1280, 0, 16, 48, _ICE40_VCO, "--lp1k", "-device lp"),
        Fpga("iCE40LP4K", ICE40, 3520, 0, 20, 48, _ICE40_VCO, "--lp4k", "-device lp"),
        Fpga("iCE40LP8K", ICE40, 7680, 0, 32, 48, _ICE40_VCO, "--lp8k", "-device lp"),
        Fpga("iCE40HX1K", ICE40, 1280, 0, 16, 60, _ICE40_VCO, "--hx1k"),
        Fpga("iCE40HX4K", ICE40, 3520, 0, 20, 60, _ICE40_VCO, "--hx4k"),
        Fpga("iCE40HX8K", ICE40, 7680, 0, 32, 60, _ICE40_VCO, "--hx8k"),
        Fpga("iCE40UP3K", ICE40, 2800, 4, 20, 48, _ICE40_VCO, "--up3k", _ULTRAPLUS, single_port_rams=4),
        Fpga("iCE40UP5K", ICE40, 5280, 8, 30, 48, _ICE40_VCO, "--up5k", _ULTRAPLUS, single_port_rams=4),
    )
}
_ICE40_WITHOUT_PLL = "SWG16", "CM36", "CB81", "QN84", "VQ100"
# Only parts with one PLL need this: on the others, nextpnr takes the PLL that the clock's pin leaves free.
_ICE40_PLL_PINS = {"iCE40UP3K-SG48": "35", "iCE40UP5K-SG48": "35", "iCE40HX1K-TQ144": "49"}

# LUTs, multiplier blocks and RAM blocks, by the size in a part's name.
_ECP5_SIZES = {"12": (12144, 28, 32), "25": (24288, 28, 56), "45": (43848, 72, 108), "85": (83640, 156, 208)}
_ECP5_SERIES = {"U": "", "UM": "um-", "UM5G": "um5g-"}
_ECP5_PACKAGES = {"BG": "CABGA", "MG": "CSFBGA"}

_GW1NR_9 = Fpga("GW1NR-9C", GOWIN, 8640, 20, 26, 54, (400, 1200), "--vopt family=GW1N-9C", "", "-d GW1N-9C")
_GW2A_18 = Fpga(
    "GW2A-18C",
    GOWIN,
    luts=20736,
    dsps=48,
    block_rams=46,
    clock_mhz=81,
    vco_mhz=(500, 1250),
    nextpnr_options="--vopt family=GW2A-18C",
    synth_options="-family gw2a",
    packer_options="-d GW2A-18C --ready_as_gpio --done_as_gpio",
)
_GOWIN_PARTS = {
    "GW1NR-LV9QN88PC6/I5": replace(_GW1NR_9, spare_pins=("52", "18")),
    "GW2AR-LV18QN88C8/I7": replace(_GW2A_18, name="GW2AR-18C", spare_pins=("4", "70")),
    "GW2A-LV18PG256C8/I7": replace(_GW2A_18, spare_pins=("H11", "T13")),
}


def find_part(number: str) -> Fpga:
    """The part with this ordering number, such as iCE40UP5K-SG48, LFE5U-25F-6BG381C or GW1NR-LV9QN88PC6/I5."""
    text = number.strip().upper()
    if (found := re.fullmatch(r"(\w+)-([A-Z]{2,3}\d{2,3})I?(?:TR\w*)?", text, re.ASCII)) and found[1] in _ICE40_DEVICES:
        device, package = _ICE40_DEVICES[found[1]], found[2]
        return replace(
            device,
            package=package,
            nextpnr_options=f"{device.nextpnr_options} --package {package.lower()}",
            vco_mhz=None if package in _ICE40_WITHOUT_PLL else device.vco_mhz,
            pll_pin=_ICE40_PLL_PINS.get(f"{device.name}-{package}", ""),
        )
    if found := re.fullmatch(r"LFE5(U|UM|UM5G)-(12|25|45|85)F-([678])(BG256|MG285|BG381|BG554|BG756)[CI]?", text):
        series, size, speed, package = found.groups()
        options = (
            f"--{_ECP5_SERIES[series]}{size}k --package {_ECP5_PACKAGES[package[:2]]}{package[2:]} --speed {speed}"
        )
        name = f"LFE5{series}-{size}F"
        return Fpga(name, ECP5, *_ECP5_SIZES[size], 100, _ECP5_VCO, options, package=package, speed=speed)
    if part := _GOWIN_PARTS.get(text):
        return replace(part, nextpnr_options=f"--device {text} {part.nextpnr_options}")
    raise InputError(
        f"unknown part {number!r}: give an iCE40 LP, HX or UP like iCE40UP5K-SG48, an ECP5 like LFE5U-25F-6BG381C, "
        f"or one of {', '.join(_GOWIN_PARTS)}"
    )


TARGETS = {
    "ice40": find_part("iCE40HX8K-CT256"),
    "up5k": find_part("iCE40UP5K-SG48"),
    "ecp5": find_part("LFE5U-25F-6BG381"),
    "gowin": find_part("GW1NR-LV9QN88PC6/I5"),
    "xilinx": Fpga("7 series", XILINX, 0, 0, 0),  # cells only: no open place and route is packaged for it
}
