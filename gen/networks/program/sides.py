"""Choose each tensor's side of the single-port RAM. A layer is quickest if it does not read the side that it writes."""

from collections.abc import Mapping

from hdl.design.layers import Dataflow, Layer


def choose_sides(flow: Dataflow) -> dict[str, int]:
    """Each tensor goes opposite most of what its first writer reads."""
    sides: dict[str, int] = {}
    for layer in flow.layers:
        if layer.result.tensor in flow.stored:
            read = [sides[view.tensor] for view in layer.operands if view.tensor in sides]
            sides.setdefault(layer.result.tensor, int(read.count(0) > read.count(1)))
    return sides


def reads_where_it_writes(layer: Layer, sides: Mapping[str, int]) -> bool:
    return sides.get(layer.result.tensor, -1) in [sides.get(view.tensor) for view in layer.operands]
