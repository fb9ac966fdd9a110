"""Networks in integers, of a given form."""

import numpy as np
from msgspec.structs import replace

from hdl.design.encoding import Encoding
from hdl.design.format import Format
from hdl.design.layers import Dataflow, Layer, Routine, Term
from hdl.design.network import IntegerNetwork
from hdl.design.view import Border, View


def layer(x, result, weight_bits=4, **options):
    count, top = x.size * result.shape[-1] // int(np.prod(result.shape[:-2])), 1 << (weight_bits - 1)
    weights = tuple(np.random.default_rng(count).integers(-top, top, count).tolist())
    bias = (1,) * (result.shape[-2] * result.shape[-1])
    return Layer(terms=(Term(x, weights),), result=result, bias=bias, shift=weight_bits + 1, lo=-128, hi=127, **options)


def network_of(inputs, *layers, state=(), weight_bits=4):
    tensors = {"x": inputs}
    for view in (view for each in layers for view in (each.result, *each.operands)):
        tensors[view.tensor] = max(tensors.get(view.tensor, 0), view.span().stop)
    flow, word = Dataflow("x", tensors, (Routine(layers),), state), Format(True, 7, 0)
    return IntegerNetwork(Encoding((word,) * inputs, (word,) * flow.outputs), flow, (), weight_bits, 4)


def scaled(network, bits):
    """With a scale of so many `bits` for each channel, and shifts to match."""
    rng = np.random.default_rng(bits)
    layers = tuple(
        replace(
            each,
            scales=tuple(rng.integers(1 << (bits - 1), 1 << bits, each.channels).tolist()),
            shift=each.shift + bits,
        )
        for each in network.layers
    )
    return replace(network, flow=replace(network.flow, routines=(Routine(layers),)))


def separable(side, channels, weight_bits=4):
    """Depthwise and pointwise convolutions in turn, as in a MobileNet, then a dense layer on two corners."""
    image, pitch = (side, side), side * channels
    borders = Border(-1, (1, 0, 0, 1, 0), side), Border(-1, (0, 1, 0, 0, 1), side)
    steps = [(View.whole("x", (*image, 1, 1)), View.whole("p0", (*image, 1, channels)))]
    for at in range(2):
        strides = pitch, channels, 1, pitch, channels
        windows = View(f"p{at}", (*image, channels, 3, 3), strides, -pitch - channels, 0, borders)
        steps.append((windows, View.whole(f"d{at}", (*image, channels, 1))))
        steps.append((View.whole(f"d{at}", (*image, 1, channels)), View.whole(f"p{at + 1}", (*image, 1, channels))))
    corners = View("p2", (1, 2, channels), (0, side * pitch - channels, 1))
    head = layer(corners, View.whole("y", (1, 8)), weight_bits, emit=True)
    return network_of(side * side, *(layer(*step, weight_bits) for step in steps), head, weight_bits=weight_bits)
