"""What the cost model knows of each FPGA family, as Yosys maps it."""

import math
from typing import Literal, NamedTuple

from hdl.errors import require

# Nanoseconds on an iCE40 HX.
LUT_DELAY = 1.15  # with its routing
CARRY_DELAY = 0.14  # one bit of a chain
REGISTER_DELAY = 1.6  # clock to output, routing and setup


# An adder is a LUT a bit everywhere, but families differ in what else that LUT can do: let one more input act on the
# sum, form one of the operands, or nothing.
Adders = Literal["logic after", "logic before", "plain"]


class Target(NamedTuple):
    lut_inputs: int
    adders: Adders
    luts_per_decision: float  # for each node of a table's decision diagram
    changes_per_lut: float  # how often a bit of a minimised table can change between rows, for each LUT
    dsp_bits: int
    dsp_luts: float = 30  # what a multiplier block is worth, so that a search does not squander them
    lut_delay: float = LUT_DELAY
    carry_delay: float = CARRY_DELAY
    chain_delay: float = 0.1  # more, for entering a carry chain and leaving it
    register_delay: float = REGISTER_DELAY

    @property
    def logic_before_carry(self) -> bool:
        return self.adders == "logic before"

    def product_luts(self, a_bits: int, b_bits: int, *, dsp: bool) -> float:
        """The cost of a `*`."""
        if dsp:
            return self.dsp_luts * math.ceil(a_bits / self.dsp_bits) * math.ceil(b_bits / self.dsp_bits)
        return 2.4 * a_bits * b_bits

    def table_delay(self, address_bits: int) -> float:
        return self.lut_delay * max(1, address_bits - self.lut_inputs + 1)


# Fitted to 38 routed pipelines, to about 6%. A flip-flop's setup is mostly the LUT before it, which is counted already.
_ICE40 = Target(4, "logic after", 0.55, 3.1, 16, chain_delay=0.2, register_delay=0.7)
_PLAIN_ADDERS = Target(4, "plain", 0.55, 3.1, 18)
_SERIES_7 = Target(6, "logic before", 0.12, 7.0, 18)
# Delays follow nextpnr's critical paths, except for the 7-series, where they are only a cautious guess.
TARGETS = {
    "ice40": _ICE40,
    "up5k": _ICE40._replace(lut_delay=3.0, carry_delay=0.35, chain_delay=0.9, register_delay=1.0),
    "ecp5": _PLAIN_ADDERS._replace(lut_delay=1.0, carry_delay=0.04, chain_delay=1.1, register_delay=1.2),
    "gowin": _PLAIN_ADDERS._replace(lut_delay=1.7, carry_delay=0.06, chain_delay=1.9, register_delay=2.0),
    "xilinx": _SERIES_7._replace(lut_delay=0.9, carry_delay=0.04, chain_delay=0.8, register_delay=1.2),
}


def target_named(name: str) -> Target:
    key = str(name).strip().lower()
    require(key in TARGETS, f"unknown target {name!r}: choose from {', '.join(TARGETS)}")
    return TARGETS[key]
