"""Split layers by their neurons, so that no page of weights is longer than it must be. No result changes.

A page has a row for each tap of each batch of neurons. So the longest window sets the least length of the memory for
pages, and a layer whose batches would take more becomes several layers, each with some of its neurons.
"""

from collections.abc import Iterator
from dataclasses import replace as changed

from msgspec.structs import replace

from hdl.design.layers import Layer
from hdl.design.network import IntegerNetwork

_BLOCK_ROWS = 256  # of an iCE40's RAM block, at its widest


def with_short_pages(network: IntegerNetwork, lanes: int) -> IntegerNetwork:
    """`network` for `lanes` lanes. A reloadable one keeps its layers, which other weights must match."""
    longest = max((_taps(layer) for layer in network.layers if layer.neurons > 1), default=1)
    rows = longest + (-longest % _BLOCK_ROWS)

    def parts(layer: Layer) -> Iterator[Layer]:
        step = lanes * (rows // _taps(layer)) if layer.neurons > 1 else 1
        # Outputs must keep their order, which is position by position.
        if layer.neurons <= step or layer.groups > 1 or (layer.emit and layer.result.size > layer.neurons):
            yield layer
        else:
            yield from (_part(layer, slice(first, first + step)) for first in range(0, layer.neurons, step))

    return network if network.reloadable else replace(network, flow=network.flow.with_layers(parts))


def _taps(layer: Layer) -> int:
    return sum(map(layer.taps, layer.terms))


def _part(layer: Layer, neurons: slice) -> Layer:
    bias, result = layer.bias[neurons], layer.result
    terms = tuple(
        replace(term, weights=tuple(matrix[..., neurons].ravel().tolist()))
        for term, matrix in zip(layer.terms, layer.matrices, strict=True)
    )
    base = result.base + (neurons.start * result.strides[-1])
    result = changed(result, shape=(*result.shape[:-1], len(bias)), base=base)
    return replace(layer, terms=terms, result=result, bias=bias, scales=layer.scales[neurons], lsbs=layer.lsbs[neurons])
