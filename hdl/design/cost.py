"""Estimated delay of a graph's operations."""

import math

from hdl.design.graph import SHIFTS, Graph, Node

# Nanoseconds on an iCE40 HX: a LUT with its routing, and one bit of a carry chain.
LUT_DELAY = 1.15
CARRY_DELAY = 0.14


def delay(graph: Graph, node: Node) -> float:
    """Nanoseconds from `node`'s last argument to its value."""
    widths = [graph.nodes[arg].width for arg in node.args]
    match node.op:
        case op if op in ("input", "const", *SHIFTS):
            return 0.0
        case "add" | "add_if":
            return LUT_DELAY + CARRY_DELAY * node.width
        case "sub" | "ge":
            return 2 * LUT_DELAY + CARRY_DELAY * max(widths)
        case "mul":
            return LUT_DELAY * (2 + 1.7 * math.log2(min(widths))) + CARRY_DELAY * node.width
        case "clamp":
            return 3 * LUT_DELAY
        case "table" | "rom":
            return LUT_DELAY * max(1, widths[0] - 3)
        case _:
            return LUT_DELAY
