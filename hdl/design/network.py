"""A network in integers, whatever the number of lanes, and the ranges that prove its words wide enough."""

from collections.abc import Iterable
from functools import cached_property

from msgspec import Struct

from hdl import limits
from hdl.bits import bits_for, trailing_zeros
from hdl.design.encoding import Encoding
from hdl.design.format import Format
from hdl.design.layers import Dataflow, Layer, Term
from hdl.design.schedule import PAIR_BITS
from hdl.design.unit import UnitDesign
from hdl.errors import require
from hdl.graph.graph import Range


def hull(ranges: Iterable[Range]) -> Range:
    """The least range that holds all of `ranges`, and 0."""
    ends = [0, *(end for each in ranges for end in each)]
    return min(ends), max(ends)


class IntegerNetwork(Struct, frozen=True, dict=True, omit_defaults=True, forbid_unknown_fields=True):
    """`flow` with the `units` that its layers number. All inputs have one width, and so have all outputs.

    Weights and biases are signed words. With `reloadable`, the widths hold for any other weights in such words.
    `clips`, if given, are the codes within which the model itself holds each input; that raises no flag.
    """

    encoding: Encoding
    flow: Dataflow
    units: tuple[UnitDesign, ...]
    weight_bits: int
    bias_bits: int
    reloadable: bool = False
    clips: tuple[Range, ...] = ()

    def __post_init__(self) -> None:
        encoding, flow = self.encoding, self.flow
        sizes = flow.tensors[flow.input], flow.outputs
        require(sizes == (len(encoding.inputs), len(encoding.outputs)), "layer sizes differ")
        for formats in encoding.inputs, encoding.outputs:
            require(len({(f.lo, f.hi) for f in formats}) == 1, "a stream's formats must have one width")
        require(len(self.clips) in (0, len(encoding.inputs)), "each input needs a clip")
        require(all(self.feature.lo <= lo <= hi <= self.feature.hi for lo, hi in self.clips), "a clip is out of range")
        require(1 < self.weight_bits <= limits.FORMAT_BITS, f"weights have 2 to {limits.FORMAT_BITS} bits")
        require(1 < self.bias_bits < limits.VALUE_BITS, f"biases have 2 to {limits.VALUE_BITS - 1} bits")
        known = (None, *range(len(self.units)))
        require(all(layer.unit in known for layer in self.layers), "a layer's unit is missing")
        for layer in self.layers:
            require(not (self.reloadable and layer.scales), "a network with scales cannot be reloadable")
            for term in layer.terms:
                require(signed_bits(term.weights) <= self.weight_bits, "a weight is wider than its word")
                least, greatest = self.tensor_ranges[term.x.tensor]
                require(least <= term.padding <= greatest, "a term's padding is no code of its tensor")
            require(signed_bits(layer.bias) <= self.bias_bits, "a bias is wider than its word")
            if layer.unit is not None:
                x = self.units[layer.unit].x
                require(x.lo <= layer.lo and layer.hi <= x.hi, "a layer's limits exceed its unit's input")
            lo, hi = self.result_range(layer)
            require(not layer.emit or self.score.lo <= lo <= hi <= self.score.hi, "an output does not fit its format")
        widest = (
            max(bits_for(*self.scaled_range), self.bias_bits) + 1 + max(0, *(-layer.shift for layer in self.layers))
        )
        require(widest <= limits.VALUE_BITS, f"the sums need more than {limits.VALUE_BITS} bits")

    @property
    def layers(self) -> list[Layer]:
        return self.flow.layers

    @property
    def feature(self) -> Format:
        """An input, up to its binary point."""
        return self.encoding.inputs[0]

    @property
    def score(self) -> Format:
        """An output, up to its binary point."""
        return self.encoding.outputs[0]

    @property
    def load_bits(self) -> int:
        """Of a word on the port that loads weights and biases."""
        return max(self.weight_bits, self.bias_bits)

    @property
    def weight_range(self) -> Range:
        top = 1 << (self.weight_bits - 1)
        return -top, top - 1

    def result_range(self, layer: Layer) -> Range:
        result = layer if layer.unit is None else self.units[layer.unit].graph.output("y")
        return result.lo + layer.offset, result.hi + layer.offset

    @cached_property
    def tensor_ranges(self) -> dict[str, Range]:
        """Of each tensor's codes. All hold 0, as cleared state is."""
        ranges = {self.flow.input: (self.feature.lo, self.feature.hi)}
        for layer in self.layers:
            tensor = layer.result.tensor
            ranges[tensor] = hull([self.result_range(layer), ranges.get(tensor, (0, 0))])
        return ranges

    @property
    def operand_range(self) -> Range:
        """Of anything that a layer reads."""
        return hull([(0, 1), *(self.tensor_ranges[tensor] for tensor in self.flow.read)])

    @property
    def value_range(self) -> Range:
        """Of anything that is stored between layers."""
        return hull(self.tensor_ranges[tensor] for tensor in self.flow.stored)

    @property
    def pairable_from(self) -> int | None:
        """The first lane whose products are narrow enough to share a multiplier block, if any are.

        Lane 0 keeps a block to itself where it also multiplies tensors, shifts terms or finds maxima.
        """
        if max(bits_for(*self.operand_range), self.weight_bits) > PAIR_BITS:
            return None
        return int(any(layer.maximum or term.y or term.shift for layer in self.layers for term in layer.terms))

    @cached_property
    def sum_ranges(self) -> list[Range]:
        """Bound each layer's partial sums, for every input code: each product is taken at its own extreme."""
        ranges = []
        for layer in self.layers:
            terms = [self._term_range(layer, number, term) for number, term in enumerate(layer.terms)]
            ranges.append((sum(lo for lo, _ in terms), sum(hi for _, hi in terms)))
        return ranges

    @property
    def sum_range(self) -> Range:
        return hull([(-1, 1), *self.sum_ranges])

    @cached_property
    def greatest_scale(self) -> int:
        return max(max(layer.scales, default=1) for layer in self.layers)

    @property
    def scaled_range(self) -> Range:
        """Of any sum times its scale."""
        scales = (max(layer.scales, default=1) for layer in self.layers)
        return hull(
            [(-1, 1), *((lo * scale, hi * scale) for (lo, hi), scale in zip(self.sum_ranges, scales, strict=True))]
        )

    def unused_bits(self, layers: Iterable[Layer]) -> int:
        """The low bits of a sum that none of `layers` needs: each shifts them out, and its biases have none set."""
        if self.reloadable or any(layer.scales or layer.even for layer in self.layers):
            return 0
        unused = min(trailing_zeros([*layer.bias, 1 << max(layer.shift, 0)]) for layer in layers)
        return min(unused, self.bias_bits - 1)

    def _term_range(self, layer: Layer, number: int, term: Term) -> Range:
        lo, hi = self.tensor_ranges[term.x.tensor]
        # Each pair is the total of one result's positive factors, and that of its negative ones.
        if term.y or self.reloadable:
            taps = 1 if layer.maximum else layer.taps(term)
            least, greatest = self.tensor_ranges[term.y.tensor] if term.y else self.weight_range
            totals = [(taps * greatest, 0), (0, taps * least)]
        else:
            matrix = layer.matrices[number]
            positive, negative = matrix.clip(min=0).sum(axis=1), matrix.clip(max=0).sum(axis=1)
            totals = list(zip(positive.ravel().tolist(), negative.ravel().tolist(), strict=True))
        least, greatest = hull((up * lo + down * hi, up * hi + down * lo) for up, down in totals)
        return least << term.shift, greatest << term.shift


def least_bias_bits(flow: Dataflow) -> int:
    return max(2, *(signed_bits(layer.bias) for layer in flow.layers))


def signed_bits(values: tuple[int, ...]) -> int:
    return bits_for(min(-1, min(values, default=0)), max(values, default=0))
