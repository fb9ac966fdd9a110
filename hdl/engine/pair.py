"""Two 8-bit products in one multiplier block of an iCE40 UltraPlus.

Synthesis infers only one product a block, so the block is named. Yosys's `synth_ice40 -dsp` turns every SB_MAC16 that
it meets into one 16-bit product, without a word. Under Yosys the block therefore has another name until synthesis is
done: a flow that forgets to change it back stops with an unknown cell, and builds nothing wrong.
"""

from importlib import resources
from typing import Any

from amaranth import Cat, ClockSignal, Instance, Module, Shape, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from jinja2 import Template

from hdl.design.schedule import PAIR_BITS
from hdl.lib.registers import delayed

# Without this macro, the Verilog has two plain products, which any tool takes for any part.
PAIR_MACRO = "AFFINA_SB_MAC16"
RESTORE_BLOCKS = "chtype -set SB_MAC16 t:*__hidden_mac16"  # for Yosys, after synthesis
_BLOCK_STAGES = 2  # its registers for operands and for products


class ProductPair(wiring.Component):
    """Multiplies two values, each by its own weight.

    `products` follow `x` and `weights` by `stages` cycles, which are at least two.
    """

    def __init__(self, x: Shape, stages: int) -> None:
        self._signed, self._stages = x.signed, stages
        operands = {"x": Shape(PAIR_BITS, x.signed), "weights": signed(PAIR_BITS)}
        ports = {name: In(data.ArrayLayout(shape, 2)) for name, shape in operands.items()}
        super().__init__(ports | {"products": Out(data.ArrayLayout(signed(2 * PAIR_BITS), 2))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        early = self._stages - _BLOCK_STAGES
        x = [delayed(m, each, early, f"x{at}", reset_less=True) for at, each in enumerate(self.x)]
        weights = [delayed(m, each, early, f"weight{at}", reset_less=True) for at, each in enumerate(self.weights)]
        if platform is None:  # Amaranth's simulator
            for at, product in enumerate(self.products):
                now = Signal.like(product)
                m.d.comb += now.eq(x[at] * weights[at])
                m.d.comb += product.eq(delayed(m, now, _BLOCK_STAGES, f"product{at}", reset_less=True))
            return m
        prefix = getattr(platform, "prefix", "affina")
        template = Template(resources.files("hdl.engine").joinpath("pair.v.jinja").read_text(encoding="utf-8"))
        text = template.render(prefix=prefix, macro=PAIR_MACRO, restore=RESTORE_BLOCKS, signed=self._signed)
        platform.add_file(f"{prefix}__mac16.v", text + "\n")
        ports = {"i_clk": ClockSignal(), "i_x": Cat(x), "i_weights": Cat(weights), "o_products": self.products}
        m.submodules.block = Instance(f"{prefix}__mac16", **ports)
        return m
