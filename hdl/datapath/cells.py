"""Estimate the logic cells of a pipelined graph on an iCE40, where a cell is a LUT, a carry and a flip-flop."""

from collections.abc import Sequence

from hdl.datapath.layout import DatapathLayout
from hdl.graph.cost import area
from hdl.graph.graph import SHIFTS, Graph, Node
from hdl.graph.pipeline import assign_stages

_BLOCK_REGISTERS = 2  # behind the product of a multiplier block


def logic_cells(graph: Graph, stages: int, stage_of: Sequence[int] = (), *, dsp: bool = False) -> int:
    """The LUTs, and the carries and registers that have a cell to themselves. With `dsp`, a `*` takes none."""
    layout = DatapathLayout(graph, stages, stage_of or assign_stages(graph, stages))
    registers = sum(_lone_registers(layout, source, dsp) for source in layout.sources)
    return round(area(graph, dsp=dsp)) + sum(_lone_carries(graph, node) for node in graph.nodes) + registers


def _lone_registers(layout: DatapathLayout, source: int, dsp: bool) -> int:
    """A register shares the cell of the LUT before it, unless that LUT is also read directly."""
    op = layout.graph.nodes[source].op
    if op in ("input", "rom", *SHIFTS) or any(each.stage == layout.ready[source] for each in layout.readings[source]):
        shared = 0
    else:
        shared = _BLOCK_REGISTERS if dsp and op == "mul" else 1
    return sum(each.run.high - each.run.low for each in list(layout.registers(source))[shared:])


def _lone_carries(graph: Graph, node: Node) -> int:
    """A comparison has no sums, and a carry from logic takes a cell to enter its chain."""
    args = [graph.nodes[arg] for arg in node.args]
    if node.op == "ge":
        return args[0].width
    return int(node.op == "add" and args[2].lo != args[2].hi)
