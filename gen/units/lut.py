"""The table unit."""

import math

import numpy as np

from gen.core import Core, command_line
from gen.progress import progress
from gen.units.curve import Curve
from gen.units.span import RangeLike, Span, spelt
from gen.units.spec import DomainLike, FunctionLike, Spec, check_count, check_request
from hdl.architectures.lut import Parabola, Table, lut_graph
from hdl.design import limits
from hdl.design.errors import InputError, require
from hdl.design.format import Codes, Format, Reals


def lut(
    q: int,
    fn: FunctionLike = "tanh",
    x: str | Format = "s3.12",
    y: str | Format | None = None,
    *,
    range: RangeLike = None,
    symmetric: bool = False,
    sliced: bool = False,
    derivative: bool | str = False,
    dy: str | Format | None = None,
    domain: DomainLike = None,
    saturate: bool = False,
    dsp: bool = False,
    stages: int | None = None,
    name: str | None = None,
) -> Core:
    """The paper's table: `range` in `q` equal cells, each sampled at its centre, and constants outside.

    `symmetric` stores half of the cells. `sliced` widens each cell to a power of two, so that the address is a slice of
    the input's bits, and stores the value of least error. `derivative` is "stored" (or True) for a second table, or
    "computed" for 1 - y² or y(1 - y). One result a clock; with `stages` above 0 a large table maps to block RAM.
    """
    q = check_count(q, "table entries", 1, limits.TABLE_ENTRIES)
    require(
        derivative in (False, True, "stored", "computed"), f"a derivative is stored or computed, not {derivative!r}"
    )
    check_request(name, stages)
    spec = Spec.of(fn, x, y, domain=domain, saturate=saturate)
    slope = spec.derivative(dy) if derivative or dy else None
    dy, span = slope and slope.y, Span.of(spec, range, closed=False)
    curve = Curve.of(spec, fold=symmetric)
    if symmetric:
        require(curve.mirror, f"--symmetric needs a symmetry about x = 0 that {spec.name} in {spec.y} does not have")
        require(range is None or span.low == -span.high, "--symmetric needs a range that is symmetric about 0")
        require(not (sliced and q % 2), "--symmetric with --sliced needs an even number of cells")
        span = span._replace(low=min(span.low, -span.high), high=max(span.high, -span.low))

    with progress("Filling the table"):
        cells = _Cells(spec, curve, span, q, sliced)
        table = cells.table()
        slopes = _parabola(spec) if derivative == "computed" else cells.slopes(slope) if slope else ()
        graph = lut_graph(table, curve.mirror, spec.x, spec.domain, spec.y, dy, slopes, dsp=dsp)
    options = {"symmetric": symmetric, "sliced": sliced, "computed": derivative == "computed", "dy": dy, "dsp": dsp}
    command = command_line("lut", q=q, range=spelt(range), **spec.options, **options, stages=stages, name=name)
    figures = {"entries": len(table.entries), "multipliers": int(derivative == "computed")}
    # `verify` tests both sides of each of these, so a huge table gives a spread of its edges.
    edges = np.append(cells.edges[: -1 : -(-len(cells.edges) // limits.BREAKPOINTS)], cells.edges[-1])
    codes = curve.breakpoints(edges[edges > curve.first].tolist(), spec)
    return spec.core(graph, f"lut{q}", command, name=name, stages=stages, dy=slope, breakpoints=codes, figures=figures)


class _Cells:
    """The cells that hold a code of `curve`: cell i runs from `edges[i]` up to `edges[i + 1]`."""

    def __init__(self, spec: Spec, curve: Curve, span: Span, q: int, sliced: bool) -> None:
        self.spec, self.curve, self.span, self.sliced = spec, curve, span, sliced
        low, high = span.low / spec.x.lsb, span.high / spec.x.lsb
        width = (high - low) / q
        if sliced:
            width = 2.0 ** max(math.ceil(math.log2(width) - 1e-9), 0)
            # Cells start on multiples of their width, and the table stays centred on the range.
            low = math.floor(((low + high) / width - q + 1) / 2) * width
        borders = low + width * np.arange(q + 1)
        edges = np.clip(np.ceil(borders - 1e-7), curve.first, curve.last + 1).astype(int)
        used = np.flatnonzero(np.diff(edges))
        require(len(used), f"the range {span.low:g}:{span.high:g} holds no input of the format {spec.x}")
        self.edges, self.width = np.append(edges[used], edges[-1]), max(width, 1)
        # A centre counts only within the codes that read it, so a cell of one code is exact.
        self.centres = np.clip(borders[used] + width / 2, self.edges[:-1], self.edges[1:] - 1)

    def table(self) -> Table:
        curve, y = self.curve, self.spec.y
        entries = self._sample(curve)
        centre = curve.mirror.centre if curve.mirror else 0
        tails = np.rint(np.clip(np.array([self.span.below, self.span.above]) / y.lsb, y.lo, y.hi + 1)) - centre
        if self.sliced:
            outside = curve.truth[: self.edges[0] - curve.first], curve.truth[self.edges[-1] - curve.first :]
            tails = np.rint([(part.min() + part.max()) / 2 if len(part) else 0 for part in outside])
        stored = np.concatenate([tails, entries]).astype(int)
        if self.width > 1 and np.abs(stored - np.clip(stored, *curve.limits)).max() <= 1:
            stored = np.clip(stored, *curve.limits)  # spares a clamp, for one LSB where the function is flat
        below, above, *values = stored.tolist()
        return Table((int(self.edges[0]), int(self.edges[-1]) - 1), *self._address(), values, (below, above))

    def slopes(self, slope: Spec) -> list[int]:
        """The entries of the derivative's table."""
        first, last = slope.domain
        truth = slope.truth[self.curve.first - slope.x.lo : last - slope.x.lo + 1]
        if self.curve.mirror:
            sign = 1 if self.curve.mirror.odd else -1
            truth = np.concatenate([truth, sign * slope.truth[-slope.x.lo :: -1][len(truth) : 1 - first]])
        return self._sample(Curve(self.curve.first, truth, (slope.y.lo, slope.y.hi))).tolist()

    def _sample(self, curve: Curve) -> Codes:
        if self.sliced:
            truth, starts = curve.truth[: self.edges[-1] - curve.first], self.edges[:-1] - curve.first
            values = (np.minimum.reduceat(truth, starts) + np.maximum.reduceat(truth, starts)) / 2
        else:
            values = _between(curve.truth, self.centres - curve.first)
        return np.rint(values).astype(int)

    def _address(self) -> tuple[int, int, int]:
        """The scale, offset and shift of fewest bits that send each code to its cell."""
        firsts, lasts, cell = self.edges[:-1], self.edges[1:] - 1, np.arange(len(self.edges) - 1)
        reach = max(-self.curve.first, self.curve.last + 1, int(self.edges[-1] - self.edges[0]))
        most = limits.VALUE_BITS - 3 - math.ceil(math.log2(reach / self.width + 1))
        for shift in np.arange(min(most, 60) + 1).tolist():
            for scale in sorted({max(math.floor(2**shift / self.width), 1), math.ceil(2**shift / self.width)}):
                least = int(((cell << shift) - firsts * scale).max())
                greatest = int(((cell + 1 << shift) - 1 - lasts * scale).min())
                if least <= greatest:
                    return scale, _roundest(least, greatest), shift
        raise InputError("the cells' edges cannot be computed in 63 bits: give a rounder --range, or --sliced")


def _between(truth: Reals, places: Reals) -> Reals:
    """`truth` at real indices."""
    below = places.astype(int)
    return truth[below] + (places - below) * (truth.take(below + 1, mode="clip") - truth[below])


def _roundest(least: int, greatest: int) -> int:
    """The integer in a range that has the most trailing zeros."""
    zeros = ((least - 1) ^ greatest).bit_length() - 1
    return 0 if least <= 0 <= greatest else greatest >> zeros << zeros


def _parabola(spec: Spec) -> Parabola:
    """Which of the paper's two rules gives the derivative, judged by the function's values."""
    inputs = spec.x.decode(np.linspace(*spec.domain, 257))
    y, slope = spec.function(inputs), spec.derivative().function(inputs)
    for form, rule in (Parabola(logistic=False), 1 - y * y), (Parabola(logistic=True), y * (1 - y)):
        if np.allclose(slope, rule, rtol=0, atol=1e-5) and 0 <= spec.y.fraction <= limits.FORMAT_BITS:
            return form
    raise InputError(f"the derivative of {spec.name} in {spec.y} is neither 1 - y^2 nor y(1 - y): store it instead")
