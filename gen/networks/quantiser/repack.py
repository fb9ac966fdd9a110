"""Round other weights into the formats of a reloadable network."""

import numpy as np
from msgspec.structs import replace

from gen.model.model import Model
from gen.networks.quantiser.layers import Meanings, Rounding, filled
from gen.networks.quantiser.lower import OUTPUT_COPY, Lowered, lower
from gen.networks.quantiser.ties import find_ties
from hdl.design.layers import Layer
from hdl.design.network import IntegerNetwork
from hdl.design.view import View
from hdl.errors import CheckFailed


def repack(network: IntegerNetwork, model: Model) -> IntegerNetwork:
    """`network` with the weights and biases of `model`. Raises `CheckFailed` if they do not fit."""
    lowered = lower(model, reloadable=True, any_output=network.layers[-1].name == OUTPUT_COPY)
    _require_same_structure(network, lowered)
    ties, encoding = find_ties(lowered), network.encoding
    meanings = Meanings(np.ones(ties.count), np.zeros(ties.count), ties.used.astype(float))
    meanings.lsbs[ties.inputs], meanings.offsets[ties.inputs] = [f.lsb for f in encoding.inputs], encoding.offsets or 0
    for layer, each in zip(network.layers, ties.steps, strict=True):
        lsbs = layer.lsbs if layer.unit is None else network.units[layer.unit].y.lsb * layer.gain
        meanings.lsbs[each.results.ravel()] = lsbs

    layers = []
    for number, (layer, step, each) in enumerate(zip(network.layers, lowered.steps, ties.steps, strict=True)):
        built = [layer.lsbs[0] * 2.0 ** (term.shift - layer.shift) for term in layer.terms if term.y]
        if built != meanings.products(step, each):
            raise CheckFailed(f"the model does not fit: layer {number} scales its products in another way")
        centre = np.reshape(layer.centre, each.taps.shape).astype(np.int64)
        layers.append(filled(layer, step, each, meanings, Rounding(network.weight_range[1], centre)))
        _require_room(network, layers[-1], number)
    remaining = iter(layers)
    return replace(network, flow=network.flow.with_layers(lambda _: [next(remaining)]))


def _require_same_structure(network: IntegerNetwork, lowered: Lowered) -> None:
    encoding, model, layers, steps = network.encoding, lowered.model, network.layers, lowered.steps
    pairs = {
        "layer sizes": (
            (len(encoding.inputs), *(layer.result.size for layer in layers)),
            (model.inputs, *(step.result.size for step in steps)),
        ),
        "functions": ([layer.activation for layer in layers], [str(step.activation) for step in steps]),
        "classes": (encoding.classes, model.classes),
        "features": (encoding.features or model.features, model.features or encoding.features),
        "steps": (network.flow.repeats, lowered.repeats),
    }
    for what, (built, given) in pairs.items():
        if built != given:
            raise CheckFailed(f"the model does not fit: its {what} are {given}, and the design's {built}")

    built_names, given_names = dict[str, int](), dict[str, int]()
    for number, (layer, step) in enumerate(zip(layers, steps, strict=True)):
        built_views = [_place(view, built_names, network.flow.state) for view in (*layer.operands, layer.result)]
        given_views = [_place(view, given_names, model.state) for view in (*step.operands, step.result)]
        kinds = layer.maximum, sum(bool(term.y) for term in layer.terms)
        if built_views != given_views or kinds != (step.MAXIMUM, len(step.gains)):
            raise CheckFailed(f"the model does not fit: its layer {number} is connected in another way")


def _place(view: View, names: dict[str, int], state: tuple[str, ...]) -> tuple[object, ...]:
    """What `view` reads. Tensors may have other names in another model, so `names` numbers them as they are met."""
    tensor = names.setdefault(view.tensor, len(names))
    return tensor, view.tensor in state, view.shape, view.step, view.indices.tobytes(), view.padding.tobytes()


def _require_room(network: IntegerNetwork, layer: Layer, number: int) -> None:
    weights = np.hstack(layer.matrices)
    for what, values, bits in ("weight", weights, network.weight_bits), ("bias", layer.bias, network.bias_bits):
        if (excess := np.abs(values).max(initial=0) / ((1 << (bits - 1)) - 1)) > 1:
            raise CheckFailed(
                f"the model does not fit: a {what} of layer {number} is {excess:.3g} times the largest that the "
                f"design's {bits}-bit words hold, so generate a design for it"
            )
