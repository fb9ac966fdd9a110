"""Find from its values that a floating-point function is an exponential, and what its core must then give."""

import numpy as np

from gen.units.floats import Magnitudes
from gen.units.search.bounds import Bounds
from gen.units.spec import Spec
from hdl.architectures.exponential import Exponential, FloatInput
from hdl.architectures.factor import Factor
from hdl.design.format import Format
from hdl.graph.builder import Builder
from hdl.graph.graph import Graph
from sim.golden.graph import evaluate

_LEAST_OCTAVES = 2  # of normal results; with fewer there is nothing to repeat
_GUARD_BITS = 2, 3, 4, 5  # of the power, below the result's last place
_MOST_BITS = 40  # of the power, so that no value is too wide for a graph


def as_exponential(spec: Spec, bounds: Bounds, y: Format) -> tuple[Exponential, Bounds] | None:
    """The narrowest circuit that `bounds` on the magnitude of the float `y` allow, with the bounds on its core."""
    assert y.layout
    patterns, bits = Magnitudes.of(y), y.layout.mantissa
    codes = spec.x.codes().clip(*spec.domain)
    inputs = spec.x.decode(codes)
    normal = np.isfinite(inputs) & (spec.truth >= (1 << bits)) & (spec.truth < len(patterns.finite) - 1)
    powers = np.log2(np.abs(spec.function(inputs[normal])) / patterns.finite[1 << bits])
    if not len(powers) or np.ptp(powers) < _LEAST_OCTAVES:
        return None
    ends = [inputs[normal].argmin(), inputs[normal].argmax()]
    rate = (np.diff(powers[ends]) / np.diff(inputs[normal][ends])).item()
    offsets = powers - rate * inputs[normal]
    if np.ptp(offsets) > 0.5 ** (bits + _GUARD_BITS[0]):
        return None

    greatest = int(np.ceil(spec.truth[~np.isnan(inputs)].max()))
    source: FloatInput | tuple[int, int] = spec.domain
    step, reach = rate * spec.x.lsb, max(map(abs, spec.domain))
    if layout := spec.x.layout:
        varying = codes[np.isfinite(inputs) & (spec.truth >= 1) & (spec.truth < greatest)]
        top, magnitudes = int((varying & (spec.x.hi >> 1)).max()) >> layout.mantissa, Magnitudes.of(spec.x)
        source = FloatInput(layout, top, magnitudes.first_nan, rate < 0)
        step, reach = abs(rate) * magnitudes.finite[top << layout.mantissa] / 2**layout.mantissa, 2 << layout.mantissa
    for fraction in (bits + guard for guard in _GUARD_BITS):
        if 1 < abs(step) * reach * 2**fraction < 2**_MOST_BITS:
            factor, offset = Factor.near(step * 2**fraction, reach), round(float(offsets.mean()) * 2**fraction)
            circuit = Exponential(source, factor, offset, fraction, bits, greatest, patterns.first_nan | greatest)
            if core := _core_bounds(circuit, spec.x, bounds):
                return circuit, core
    return None


def around(circuit: Exponential, x: Format, core: Graph) -> Graph:
    """The whole function, from the graph of its core."""
    builder = Builder()
    parts = circuit.parts(builder.input("x", x.lo, x.hi))
    return builder.finish(y=circuit.magnitude(parts, builder.inline(core, {"x": parts.u})["y"]))


def _core_bounds(circuit: Exponential, x: Format, bounds: Bounds) -> Bounds | None:
    builder, one = Builder(), 1 << circuit.mantissa
    parts = evaluate(builder.finish(**circuit.parts(builder.input("x", x.lo, x.hi))._asdict()), {"x": x.codes()})
    free, base = parts["is_fixed"] == 0, parts["exponent"] << circuit.mantissa
    if not (free | ((bounds.lo <= parts["fixed"]) & (parts["fixed"] <= bounds.hi))).all():
        return None
    least = ((bounds.lo - base) << parts["shift"]) - one
    most = ((bounds.hi + 1 - base) << parts["shift"]) - 1 - one
    ends = least.clip(0, one + 1)[free], most.clip(-1, one)[free]
    core = Bounds.gathered(1 << circuit.fraction, parts["u"][free], *ends)
    return core and core.filled()
