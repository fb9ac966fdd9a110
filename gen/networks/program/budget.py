"""What a folded network will take of a part, before any synthesis.

Blocks are counted. Logic cells are an iCE40's, and estimated: each constant below is what one bit of its kind came to
in builds of many networks, with the logic around it.
"""

from boards.link.size import link_cells, memories_with_link
from boards.memories import fill, memory_needs
from boards.parts import Fpga
from gen.networks.program.multipliers import MultiplierBlocks
from hdl.architectures.neuron import block_stages, finish_graph, lane_graphs, scale_graph, shallow_product_graph
from hdl.bits import bits_for
from hdl.datapath.cells import logic_cells
from hdl.design.folded import FoldedDesign
from hdl.design.program.routes import Route
from hdl.engine.engine import Engine
from hdl.engine.sequencer import drain_layout

_STREAM_CELLS = 180  # the sequencer of a plain chain, the row buffer, the labeller and the queue
_SIDES_CELLS = 60  # the registers around single-port RAM for values
_SUM_BIT, _OPERAND_BIT, _LOADED_BIT = 1.13, 3.2, 1.5
_ADDRESS_BIT, _TABLE_BIT = 5.4, 0.03  # a walker's register, adder and choice; and a bit of its table of moves
_GRAPH_SHARE = 0.88  # that is left of a graph's cells once synthesis has merged what lanes have in common


def needs_of(design: FoldedDesign, part: Fpga) -> dict[str, int]:
    """With the link: `block_rams`, `single_port_rams` and `dsps`, and an estimate of the `logic_cells`."""
    dsps = MultiplierBlocks(design.network, part).used(design.schedule) if design.dsp and part.dsps else 0
    memories = memory_needs(memories_with_link(design), part)
    return memories | {"dsps": dsps, "logic_cells": estimated_cells(design) + link_cells(design.interface)}


def memory_fill(design: FoldedDesign, part: Fpga) -> float:
    """Up to 1 if the memories fit beside the link's."""
    return fill(memories_with_link(design), part)


def estimated_cells(design: FoldedDesign) -> int:
    """Of the core alone."""
    network, schedule, program = design.network, design.schedule, design.program
    sums = schedule.lanes * ((2 * bits_for(*network.sum_range)) - network.unused_bits(network.layers))
    operands = bits_for(*network.operand_range) * ((2 * schedule.banks) - 1)
    loaded = design.stored_weights.shape[1] * network.weight_bits * bool(design.load_bits)
    latency = Engine.result_latency(network, schedule.banks, schedule.stages, single_port=bool(schedule.sides))
    control = _STREAM_CELLS + (latency * drain_layout(design).size) + (_SIDES_CELLS * bool(schedule.sides))
    walkers = sum(
        map(_route_cells, [program.values, program.weights, program.biases, program.results, *program.borders])
    )
    words = (_SUM_BIT * sums) + (_OPERAND_BIT * operands) + (_LOADED_BIT * loaded)
    return round(control + walkers + words + (_GRAPH_SHARE * (_product_cells(design) + _finish_cells(design))))


def _product_cells(design: FoldedDesign) -> int:
    """With the weights' registers, as far as no multiplier block holds those."""
    network, schedule = design.network, design.schedule
    stages, bits = schedule.multiply_stages, network.weight_bits
    first, other = lane_graphs(network, dsp=design.dsp)
    if not design.dsp:
        return (
            logic_cells(first, stages) + ((schedule.lanes - 1) * logic_cells(other, stages)) + (schedule.lanes * bits)
        )
    cells = logic_cells(first, 0, dsp=True)
    cells += bits * ((max(stages - 2, 0) * schedule.lone_lanes) + ((stages - 1) * schedule.paired_lanes))
    if schedule.logic_lanes:
        cells += schedule.logic_lanes * (logic_cells(shallow_product_graph(network.operand_range, bits), stages) + bits)
    return cells


def _finish_cells(design: FoldedDesign) -> int:
    network, schedule = design.network, design.schedule
    cells = logic_cells(finish_graph(network), schedule.finish_stages, dsp=True)
    if network.greatest_scale > 1:
        graph = scale_graph(network, dsp=design.dsp)
        stage_of = block_stages(graph)[1] if design.dsp else ()
        cells += logic_cells(graph, schedule.scale_stages, stage_of, dsp=design.dsp) + network.bias_bits
    return cells


def _route_cells(route: Route) -> float:
    bits = max((abs(move.address or move.jump or 0) for move in route.values()), default=0).bit_length()
    registers = len({move.register for move in route.values()})
    return bits * ((_ADDRESS_BIT * registers) + (_TABLE_BIT * len(route)))
