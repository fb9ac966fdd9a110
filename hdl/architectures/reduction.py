"""What surrounds a unit's core, so that the core sees less of the function."""

from typing import NamedTuple

from hdl.architectures.factor import Factor
from hdl.architectures.multiply import add_logic
from hdl.architectures.scaling import Rescaling
from hdl.architectures.symmetry import Mirror
from hdl.graph.builder import Wire
from hdl.graph.graph import Range
from hdl.graph.targets import Adders


class Reduction(NamedTuple):
    """The core maps the unsigned u = `reduce(x)` to a value r, from which `restore` makes y."""

    domain: Range | None = None  # x is first clamped to this
    factor: Factor | None = None  # and then multiplied by this
    period_bits: int = 0  # if not 0, x is then only its low bits, signed
    mirror: Mirror | None = None
    scaling: Rescaling | None = None
    trend: int | None = None  # y is r + (max(x, 0) << trend)
    saturate: Range | None = None  # y is last clamped to this

    def describe(self) -> str:
        parts = {
            "clamped input": self.domain,
            "scaled input": self.factor,
            self.mirror.wave if self.mirror else "period": self.period_bits,
            "odd" if self.mirror and self.mirror.odd else "even": self.mirror,
            "inverted input": self.mirror and not self.mirror.negate_input_below,
            "blocks" if self.scaling and self.scaling.block_bits else "octaves": self.scaling,
            "less a ReLU": self.trend is not None,
            "clamped output": self.saturate,
        }
        return ", ".join(text for text, present in parts.items() if present) or "none"

    def reduce(self, x: Wire, *, adders: Adders = "logic after") -> Wire:
        u = self._unscaled(x, adders)
        return self.scaling.reduce(u) if self.scaling else u

    def _unscaled(self, x: Wire, adders: Adders) -> Wire:
        x = self._wrapped(x)
        if self.mirror:
            return self.mirror.magnitude(x, adders=adders)
        # Only the bits in which the ends differ vary. A signed value rises once its sign is inverted.
        if x.lo >= 0 or x.hi < 0:
            return x.low(max((x.lo ^ x.hi).bit_length(), 1)).named("argument")
        return x.offset_binary().named("argument")

    def mirrors(self, x: Wire) -> Wire:
        """1 where r is negated."""
        if not self.mirror:
            return x.builder.wire(0)
        return self.mirror.mirrors(self.scaled(x) if self.mirror.half_period_bits else self._wrapped(x))

    def restore(self, x: Wire, terms: tuple[Wire, Wire], *, adders: Adders = "logic after") -> Wire:
        """y, where r is the sum of the two `terms`."""
        u = self._unscaled(x, adders)
        if self.scaling:
            terms = self.scaling.restore(u, terms), x.builder.wire(0)
        with x.builder.scope("output_adder", "Adds the last two terms, and undoes what was done to the input."):
            if self.mirror:
                value = self.mirror.restore(self.mirrors(x), u, terms, adders=adders)
            else:
                value = terms[0] + terms[1]
            if self.trend is not None:
                value = _plus_relu(value, self._clamped(x), self.trend, adders)
            return (value.clamp(*self.saturate) if self.saturate else value).named("result")

    def _clamped(self, x: Wire) -> Wire:
        return x.clamp(*self.domain).named("clamped") if self.domain else x

    def scaled(self, x: Wire) -> Wire:
        """The input that `period_bits` count the bits of."""
        return self.factor.times(self._clamped(x)) if self.factor else self._clamped(x)

    def _wrapped(self, x: Wire) -> Wire:
        x, top = self.scaled(x), self.period_bits - 1
        return x.bit(top).mux(-1, 0).join(x.low(top), top).named("phase") if self.period_bits else x


def _plus_relu(value: Wire, x: Wire, shift: int, adders: Adders) -> Wire:
    ramp = x.low(max(x.hi.bit_length(), 1)) << shift
    if adders == "logic after" and (value.lo or value.hi):
        return value.add_if(x.sign().mux(0, 1), ramp)
    return (add_logic if adders == "logic before" else Wire.add)(value, x.sign().mux(0, ramp))
