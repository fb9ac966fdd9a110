"""Multiply-accumulate lanes."""

from typing import Any

from amaranth import Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hdl.architectures.neuron import lane_graphs, shallow_product_graph, term_shifts
from hdl.bits import bits_for
from hdl.datapath import Datapath, shape_of
from hdl.design.folded import FoldedDesign
from hdl.design.network import hull
from hdl.engine.pair import ProductPair
from hdl.engine.tables import lookup
from hdl.graph.graph import Graph
from hdl.lib.registers import delayed


class Lanes(wiring.Component):
    """Multiply-accumulate lanes, each of which sums one result, a product a cycle.

    Each has its own one of `weights`. `x` has a word for each bank, and lanes beyond those take the first. `first` and
    `last` mark a batch's ends; cycles between batches are ignored. `latency` cycles after `last`, `sum` gives the
    lanes' results in turn, one a cycle from lane 0, until the next batch's take their place. Low bits that no layer
    needs are 0. Where the program's `operand` says so, lane 0 instead multiplies two successive words of `x`, shifts
    its product, or keeps the greatest `x`.
    """

    def __init__(self, design: FoldedDesign) -> None:
        self._design = design
        network, schedule = design.network, design.schedule
        self._graphs = lane_graphs(network, dsp=design.dsp)
        self.latency = self.latency_for(schedule.multiply_stages)
        super().__init__(
            {
                "x": In(data.ArrayLayout(shape_of(self._graphs[0].inputs["x"]), schedule.banks)),
                "weights": In(data.ArrayLayout(signed(network.weight_bits), schedule.lanes)),
                "operand": In(range(max(*design.program.operands, 1) + 1)),
                "first": In(1),
                "last": In(1),
                "sum": Out(signed(bits_for(*network.sum_range))),
            }
        )

    @staticmethod
    def latency_for(multiply_stages: int) -> int:
        return 1 + multiply_stages + 2  # operands, product, accumulator, result

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        network, schedule, operands = self._design.network, self._design.schedule, self._design.program.operands

        def setting(name: str, of: Any, cycles: int = 0) -> Any:
            return lookup(m, name, self.operand, {number: of(each) for number, each in operands.items()}, cycles)

        in_logic = shallow_product_graph(network.operand_range, network.weight_bits)
        paired = range(schedule.lone_lanes, schedule.lanes - schedule.logic_lanes)
        graphs = {lane: self._graphs[lane > 0] for lane in range(paired.start)}
        graphs |= dict.fromkeys(range(paired.stop, schedule.lanes), in_logic)
        multipliers = {lane: _multiplier(graph, schedule.multiply_stages) for lane, graph in graphs.items()}
        x = [Signal.like(word, name=f"x{bank}", reset_less=True) for bank, word in enumerate(self.x)]
        m.d.sync += [register.eq(word) for register, word in zip(x, self.x, strict=True)]
        factors, products = {}, self._paired_products(m, paired)
        for lane, multiplier in multipliers.items():
            m.submodules[f"multiplier{lane}"] = multiplier
            factors[lane] = Signal.like(multiplier.weight, name=f"factor{lane}", reset_less=True)
            m.d.sync += factors[lane].eq(self.weights[lane])
            m.d.comb += multiplier.x.eq(x[self._bank(lane)]), multiplier.weight.eq(factors[lane])
            products[lane] = multiplier.product

        restart = self.first
        if any(layer.maximum for layer in network.layers):
            maximum = setting("maximum", lambda each: network.layers[each.layer].maximum)
            with m.If(maximum & ~self.first & (x[0] > self.x[0])):
                m.d.sync += x[0].eq(x[0])
            restart = Signal(name="restart")  # only the last product counts
            m.d.comb += restart.eq(self.first | maximum)
        if any(each.held for each in operands.values()):
            with m.If(setting("product", lambda each: bool(each.term.y))):
                m.d.sync += factors[0].eq(Mux(self.operand[0], x[0], 0))
        if len(shifts := term_shifts(network)) > 1:
            m.d.comb += multipliers[0].shift.eq(setting("shift", lambda each: shifts.index(each.term.shift), 1))

        restart = delayed(m, restart, self.latency - 2, "first", reset_less=True)
        done = delayed(m, self.last, self.latency - 1, "last", reset_less=True)
        following = None  # the next lane's result
        for lane, product in sorted(products.items(), reverse=True):
            served = [at for at, phase in enumerate(schedule.phases) if phase.lanes > lane]
            bits = bits_for(*hull([(-1, 1), *(network.sum_ranges[at] for at in served)]))
            unused = min(network.unused_bits(network.layers[at] for at in served), bits - 1)
            # Yosys moves a product's register into its multiplier block only if all of its bits are used.
            width = bits if lane in paired else max(bits, len(product))
            total = Signal(signed(width), name=f"accumulator{lane}", reset_less=True)
            result = Signal(signed(bits - unused), name=f"result{lane}", reset_less=True)
            m.d.sync += total.eq(Mux(restart, product, total + product))
            m.d.sync += result.eq((total if following is None else Mux(done, total, following)).shift_right(unused))
            following = result.shift_left(unused)
        m.d.comb += self.sum.eq(following)
        return m

    def _bank(self, lane: int) -> int:
        return lane if lane < len(self.x) else 0

    def _paired_products(self, m: Module, paired: range) -> dict[int, Value]:
        """By lane. A pair's block holds its operands' registers as well."""
        products = {}
        for first in paired[::2]:
            m.submodules[f"pair{first}"] = pair = ProductPair(self.x[0].shape(), self.latency - 2)
            for half, lane in enumerate((first, first + 1)):
                m.d.comb += pair.x[half].eq(self.x[self._bank(lane)]), pair.weights[half].eq(self.weights[lane])
                products[lane] = pair.products[half]
        return products


def _multiplier(graph: Graph, stages: int) -> Datapath:
    """A multiplier block has room for two registers behind its product. Further stages delay its narrower operands."""
    in_block = stages > 1 and graph.output("product").op == "mul"
    stage_of = [(stages - 2) * (node.op != "input") for node in graph.nodes] if in_block else ()
    return Datapath(graph, stages, stage_of=stage_of, reset_less=True, description="Multiplies a value by a weight.")
