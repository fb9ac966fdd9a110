"""Rewrite a quantised model's integers so that they take less hardware. No result changes.

Such a model's codes count from a zero point: a ReLU's run from 0 to 255, and other tensors' perhaps from -211 to 44. A
word for all of them needs 9 bits, where each has 8. But a tensor may as well hold `code + move`, for any whole `move`:

    Σ code * weight  =  Σ (code + move) * weight  -  move * Σ weight

So its writers add `move`, its readers' biases take the last term, and its padding becomes `move`.

Its layers' shifts also differ: a copy has none, and a convolution about 28. But scale, bias and shift can all take the
same power of two, and the nearer the shifts are, the fewer bits must be chosen among and clamped.
"""

import math
from collections.abc import Callable, Mapping

import numpy as np
from msgspec.structs import replace

from hdl.bits import bits_for
from hdl.design.layers import Layer
from hdl.design.network import IntegerNetwork, least_bias_bits, signed_bits


def rebased(network: IntegerNetwork) -> IntegerNetwork:
    """`network` with its shifts near each other and its tensors in one word. Other weights would need other biases."""
    return network if network.reloadable else _in_one_word(_with_long_shifts(network))


def _with_long_shifts(network: IntegerNetwork) -> IntegerNetwork:
    """Lengthen each shift up to the longest, as far as that widens no word."""
    longest, scale_bits = max(layer.shift for layer in network.layers), network.greatest_scale.bit_length()
    scaled_bits = bits_for(*network.scaled_range)
    sum_ranges = dict(zip(map(id, network.layers), network.sum_ranges, strict=True))

    def lengthened(layer: Layer) -> Layer:
        scales = layer.scales or (1,) * layer.channels
        least, greatest = sum_ranges[id(layer)]
        more = min(
            longest - layer.shift,
            scale_bits - max(scales).bit_length(),
            scaled_bits - signed_bits((least * max(scales), greatest * max(scales))),
            network.bias_bits - signed_bits(layer.bias),
        )
        # A tie needs a total that is a multiple of 2**shift.
        tied = layer.even and any(
            b % math.gcd(s, 1 << layer.shift) == 0 for s, b in zip(scales, layer.bias, strict=True)
        )
        scales, bias = (tuple(each << more for each in words) for words in (scales, layer.bias))
        return replace(layer, scales=scales if more else layer.scales, bias=bias, shift=layer.shift + more, even=tied)

    return _with_layers(network, lengthened)


def _in_one_word(network: IntegerNetwork) -> IntegerNetwork:
    """The word is signed as the input is. Nothing moves unless the lanes' operands get narrower."""
    flow, ranges = network.flow, network.tensor_ranges
    bits = max((ranges[tensor][1] - ranges[tensor][0]).bit_length() for tensor in flow.read)
    least = -(1 << (bits - 1)) if network.feature.signed else 0
    greatest = least + (1 << bits) - 1
    moves = {tensor: max(least - ranges[tensor][0], 0) + min(greatest - ranges[tensor][1], 0) for tensor in flow.stored}
    # Outputs have their format, state starts from 0, and a product of two tensors has no constant to take a move.
    fixed = {*flow.state, *(layer.result.tensor for layer in flow.layers if layer.emit)}
    fixed |= {view.tensor for layer in flow.layers for term in layer.terms if term.y for view in term.operands}
    if bits >= bits_for(*network.operand_range) or any(moves.get(each) for each in fixed):
        return network
    return _with_layers(network, lambda layer: _writing(_reading(layer, moves), moves))


def _with_layers(network: IntegerNetwork, changed: Callable[[Layer], Layer]) -> IntegerNetwork:
    flow = network.flow.with_layers(lambda layer: [changed(layer)])
    return replace(network, flow=flow, bias_bits=least_bias_bits(flow))


def _reading(layer: Layer, moves: Mapping[str, int]) -> Layer:
    terms, excess = [], np.zeros(layer.channels, np.int64)
    for term, matrix in zip(layer.terms, layer.matrices, strict=True):
        move = moves.get(term.x.tensor, 0)
        excess += (move * matrix.sum(axis=1).ravel()) << term.shift
        terms.append(replace(term, padding=term.padding + move) if term.x.borders and not layer.maximum else term)
    bias = np.array(layer.bias) - excess * np.array(layer.scales or 1)
    return replace(layer, terms=tuple(terms), bias=tuple(bias.tolist()))


def _writing(layer: Layer, moves: Mapping[str, int]) -> Layer:
    """The move goes into the bias where it can, which saves an adder and gives the layers one clamp."""
    move = moves.get(layer.result.tensor, 0)
    if layer.unit is not None or layer.shift < 0 or (layer.even and move % 2):
        return replace(layer, offset=layer.offset + move)
    bias = tuple(each + (move << layer.shift) for each in layer.bias)
    return replace(layer, bias=bias, lo=layer.lo + move, hi=layer.hi + move)
