"""Unroll a quantised chain as it is. The usual search moves weights to save adders, and such a model fixes them."""

from collections.abc import Iterable

from gen.figures import Report
from gen.model.model import Model
from gen.networks.activations import Units
from gen.networks.calibration import Calibration
from gen.networks.pins import PinnedFormats
from gen.networks.pipelined import logic_figures, pipelined
from gen.networks.quantiser.quantise import quantise
from gen.progress import progress
from hdl.architectures.adders import Shifted
from hdl.architectures.argmax import label_of
from hdl.architectures.heap import heap_sum
from hdl.architectures.window import any_of, outside
from hdl.bits import signed_digits
from hdl.design.layers import Layer
from hdl.design.network import IntegerNetwork
from hdl.design.unrolled import UnrolledDesign
from hdl.graph.builder import Builder, Wire
from hdl.graph.graph import Graph
from hdl.graph.keep import with_luts_kept
from hdl.graph.targets import Target


def unroll_exactly(
    model: Model,
    calibration: Calibration,
    units: Units,
    tolerance: float,
    *,
    name: str,
    stages: int | None,
    clock: float | None,
    target: Target,
    pins: PinnedFormats,
) -> tuple[UnrolledDesign, Report]:
    """The design, which gives just what the folded one would, and the figures that only an unrolled network has."""
    with progress("Unrolling"):
        network, table = quantise(model, calibration, units, tolerance, pins, reloadable=False)
        graph = with_luts_kept(network_graph(network), target)
    return pipelined(name, graph, network.encoding, stages, clock), logic_figures(graph, target) | {"layers": table}


def network_graph(network: IntegerNetwork) -> Graph:
    """A network without state, products, maxima or padding, as logic."""
    builder, flow = Builder(), network.flow
    values = {(flow.input, at): builder.input(f"x{at}", f.lo, f.hi) for at, f in enumerate(network.encoding.inputs)}
    for at, (lo, hi) in enumerate(network.clips):
        values[flow.input, at] = values[flow.input, at].clamp(lo, hi)
    scores, flags = list[Wire](), list[Wire]()
    for number, layer in enumerate(flow.layers):
        with builder.scope(f"layer{number}", "Each neuron's sum as shifts and adders, scaled, rounded and clamped."):
            for channel, place in enumerate(layer.result.indices.ravel().tolist()):
                group, neuron = divmod(channel, layer.neurons)
                products = [
                    (values[term.x.tensor, at], weight << term.shift)
                    for term, matrix in zip(layer.terms, layer.matrices, strict=True)
                    for at, weight in zip(
                        term.x.indices.reshape(layer.groups, -1)[group].tolist(),
                        matrix[group, :, neuron].tolist(),
                        strict=True,
                    )
                ]
                if layer.scales:
                    products = [(_weighted_sum(builder, products, 0), layer.scales[channel])]
                total = _weighted_sum(builder, products, layer.bias[channel]).named(f"layer{number}_sum{channel}")
                result = values[layer.result.tensor, place] = _finished(network, layer, total, flags)
                scores += [result] * layer.emit
    ports = {f"y{number}": score for number, score in enumerate(scores)}
    if network.encoding.label:
        with builder.scope("argmax", "The label: the first class with the greatest score."):
            ports["label"] = label_of(scores).named("label")
    return builder.finish(**ports, saturated=any_of(flags))


def _weighted_sum(builder: Builder, products: Iterable[tuple[Wire, int]], constant: int) -> Wire:
    """A heap takes only unsigned terms, so signs go into the constant."""
    terms = []
    for value, weight in products:
        if value.lo == value.hi:
            constant += value.lo * weight
            continue
        if value.lo < 0:
            value, constant = value.offset_binary(), constant - (weight << (value.width - 1))
        for position, sign in signed_digits(weight):
            term = Shifted(value, position)
            terms.append(term if sign > 0 else term.complement())
            constant -= (((1 << value.width) - 1) << position) * (sign < 0)
    return heap_sum(builder, terms, constant) if terms else builder.wire(constant)


def _finished(network: IntegerNetwork, layer: Layer, total: Wire, flags: list[Wire]) -> Wire:
    """A neuron's result from its `total`. Adds to `flags` what tells that its clamp did harm."""
    value = total >> layer.shift
    if layer.even:
        value = (value >> 1).join(value.low(1) & (total.low(layer.shift) >= 1), 1)
    below, above = layer.harmful
    flags.append(outside(value, layer.lo if below else value.lo, (layer.hi if above else value.hi) + 1))
    value = value.clamp(layer.lo, layer.hi)
    if layer.unit is not None:
        value = value.builder.inline(network.units[layer.unit].graph, {"x": value})["y"]
    return value + layer.offset
