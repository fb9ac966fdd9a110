"""The last steps of an unrolled network, however its graph was found."""

from gen.figures import Report
from hdl.design.encoding import Encoding
from hdl.design.unrolled import UnrolledDesign
from hdl.graph.graph import Graph
from hdl.graph.netlist import Netlist
from hdl.graph.pipeline import DEFAULT_MHZ, stages_for
from hdl.graph.targets import Target


def pipelined(name: str, graph: Graph, encoding: Encoding, stages: int | None, clock: float | None) -> UnrolledDesign:
    """In `stages` stages, or else in as many as `clock` MHz needs."""
    stages = stages_for(graph, clock or DEFAULT_MHZ) if stages is None else stages
    return UnrolledDesign(name, stages, graph, encoding)


def logic_figures(graph: Graph, target: Target) -> Report:
    return {"multipliers": 0, "estimated_luts": round(Netlist(graph, target).measure().luts)}
