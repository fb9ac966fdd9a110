"""Cut a graph into pipeline stages of even delay."""

from hdl.design.cost import delay
from hdl.design.graph import Graph

REGISTER_DELAY = 1.6  # clock to output, routing and setup on an iCE40 HX, in nanoseconds
DEFAULT_MHZ = 125.0


def stages_for(graph: Graph, mhz: float = DEFAULT_MHZ) -> int:
    """The fewest stages estimated to reach `mhz` on an iCE40 HX, or to come as near as whole operations allow."""
    delays = _delays(graph)
    return max(_pack(graph, delays, max(1000 / mhz - REGISTER_DELAY, *delays), block_ram=True)) + 1


def assign_stages(graph: Graph, stages: int) -> list[int]:
    """The stage, from 0, in which each node is computed. A register follows each of the `stages` stages."""
    if stages <= 1:
        return [0] * len(graph.nodes)
    delays = _delays(graph)
    too_short, enough = max(delays), sum(delays) + 1
    block_ram = max(_pack(graph, delays, enough, block_ram=True)) < stages
    while enough - too_short > 0.01:
        period = (too_short + enough) / 2
        if max(_pack(graph, delays, period, block_ram=block_ram)) < stages:
            enough = period
        else:
            too_short = period
    return _pack(graph, delays, enough, block_ram=block_ram)


def _delays(graph: Graph) -> list[float]:
    # A block RAM's read takes the place of a register, so only its address needs time.
    return [0.0 if node.op == "rom" else delay(graph, node) for node in graph.nodes]


def _pack(graph: Graph, delays: list[float], period: float, *, block_ram: bool) -> list[int]:
    """Put each node in the earliest stage that has time left for it."""
    stage_of: list[int] = []
    ready: list[tuple[int, float]] = []
    for node, duration in zip(graph.nodes, delays, strict=True):
        stage, start = max((ready[arg] for arg in node.args), default=(0, 0.0))
        if start and start + duration > period:
            stage, start = stage + 1, 0.0
        stage_of.append(stage)
        ready.append((stage + 1, REGISTER_DELAY) if block_ram and node.op == "rom" else (stage, start + duration))
    return stage_of
