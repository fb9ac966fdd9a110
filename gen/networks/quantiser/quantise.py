"""A model in integers, and a table of what each layer became."""

from collections.abc import Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from gen.figures import Report
from gen.model.model import Model
from gen.networks.activations import Units
from gen.networks.calibration import Calibration
from gen.networks.checks import Checks
from gen.networks.figures import formats_text
from gen.networks.pins import PinnedFormats
from gen.networks.quantiser.plan import Plan
from gen.networks.quantiser.search import WIDEST, search
from gen.networks.quantiser.shares import error_shares
from hdl.bits import bits_for
from hdl.design.format import Format
from hdl.design.layers import Layer
from hdl.design.network import IntegerNetwork, least_bias_bits

_NAME_LENGTH = 40  # TensorFlow joins the names of all that it has fused
_RELOAD_BITS = 2  # room for a retrained model's larger weights and biases


def quantise(
    model: Model, calibration: Calibration, units: Units, tolerance: float, pins: PinnedFormats, *, reloadable: bool
) -> tuple[IntegerNetwork, list[Report]]:
    """The cheapest network found within `tolerance`, or else the most exact; and a row for its input and each layer."""
    with threadpool_limits(1):  # sums, and so the weights' rounding, would otherwise depend on the number of cores
        checks = Checks.of(model, calibration)
        plan = Plan(model, calibration, checks.fit, pins, reloadable=reloadable)
        widths, draft = search(plan, checks, units, tolerance)
        shares = error_shares(plan, draft, checks.judged)
    network = IntegerNetwork(
        draft.encoding,
        draft.flow,
        tuple(units.design(*spec) for spec in draft.units),
        weight_bits=pins.weight_bits or min(max(widths["weight"], plan.grid_bits) + _RELOAD_BITS * reloadable, WIDEST),
        bias_bits=least_bias_bits(draft.flow) + _RELOAD_BITS * reloadable,
        reloadable=reloadable,
        clips=draft.clips,
    )
    return network, _table(network, shares)


def _table(network: IntegerNetwork, shares: Sequence[float]) -> list[Report]:
    inputs = network.encoding.inputs
    table = [{"layer": "input", "size": len(inputs), "output": formats_text(inputs), "error_share": shares[0]}]
    for number, (layer, share) in enumerate(zip(network.layers, shares[1:], strict=True)):
        row: Report = {"layer": number, "size": layer.result.size, "output": _sums_text(layer), "error_share": share}
        if layer.name not in ("", f"layer {number}"):
            row["name"] = layer.name if len(layer.name) <= _NAME_LENGTH else f"...{layer.name[3 - _NAME_LENGTH :]}"
        if layer.terms[0].weights and not layer.maximum:
            row["weight_bits"] = network.weight_bits
        row["function"] = layer.activation
        if layer.unit is not None:
            unit = network.units[layer.unit]
            row |= {"output": str(unit.y), "unit_input": str(unit.x), "unit": unit.architecture}
        table.append(row)
    return table


def _sums_text(layer: Layer) -> str:
    """The formats of a layer's clamped sums or, where their steps are no powers of two, the width and those steps."""
    mantissas, exponents = np.frexp(layer.lsbs)
    if (mantissas == 0.5).all():
        return formats_text([Format.holding(layer.lo, layer.hi, 1 - exponent) for exponent in exponents.tolist()])
    steps = dict.fromkeys(f"{lsb:.2g}" for lsb in (min(layer.lsbs), max(layer.lsbs)))
    return f"{bits_for(layer.lo, layer.hi)} bits, in steps of {' to '.join(steps)}"
