"""Find, from the allowed values alone, the ways to reduce a function, and what each leaves for the core."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from gen.units.search.bounds import OPEN, Bounds
from gen.units.search.periods import factors, wave_of
from gen.units.search.scalings import scalings
from gen.units.spec import Spec
from hdl.architectures.reduction import Reduction
from hdl.architectures.symmetry import EVERYWHERE, Mirror
from hdl.graph.builder import Builder
from sim.golden.graph import evaluate

_TAIL_BITS = 3  # with the sign, one LUT's inputs
_SAMPLE = 4096  # inputs on which a period is looked for, before it is tried on all
_LEAST_PERIOD_BITS, _LEAST_SWING = 3, 4  # anything smaller is a table of a few LUTs


def reductions(spec: Spec, bounds: Bounds) -> Iterator[tuple[Reduction, Bounds]]:
    """Each promising reduction that the accuracy allows, with the bounds on its core."""
    clamps = [spec.domain, None] if spec.domain != (spec.x.lo, spec.x.hi) else [None]
    for domain in clamps:
        first, last = domain or (spec.x.lo, spec.x.hi)
        for trend in _trends(spec, first, last):
            for saturate in _saturations(spec, bounds):
                plain = Reduction(domain, trend=trend, saturate=saturate)
                mirrors = _mirrors(spec, bounds, plain) if first < 0 < last else []
                groups = [[plain._replace(mirror=mirror) for mirror in group] for group in mirrors]
                for alternatives in [*groups, *(_periods(spec, plain) if trend is None else ()), [plain]]:
                    if found := first_possible(spec, bounds, alternatives):
                        yield found
                        for scaling, core in scalings(found[1]) if trend is None else ():
                            yield found[0]._replace(scaling=scaling), core
        for alternatives in _scaled_periods(spec, bounds, Reduction(domain)):
            if found := first_possible(spec, bounds, alternatives):
                yield found


def first_possible(spec: Spec, bounds: Bounds, alternatives: Iterable[Reduction]) -> tuple[Reduction, Bounds] | None:
    """The first of `alternatives` that the accuracy allows, with the bounds on its core."""
    return next(((each, core) for each in alternatives if (core := core_bounds(spec, bounds, each))), None)


def lowered(reduction: Reduction, bounds: Bounds) -> tuple[Reduction, Bounds]:
    """The same for a core that ends in an adder, which can then negate as well."""
    mirror = reduction.mirror
    if not mirror or not mirror.negates or not mirror.negate_output[1] or reduction.scaling:
        return reduction, bounds
    return reduction._replace(mirror=mirror._replace(lowered=True)), bounds.lowered()


def core_bounds(spec: Spec, bounds: Bounds, reduction: Reduction) -> Bounds | None:
    """What the core must give so that `y` meets `bounds`; None if two inputs that it cannot tell apart disagree."""
    builder, mirror = Builder(), reduction.mirror
    x, zero = builder.input("x", spec.x.lo, spec.x.hi), builder.wire(0)
    # Without its clamp and its modulus, y is `offset + r` or `offset - r`.
    linear = reduction._replace(mirror=mirror and mirror._replace(modulus_bits=0), saturate=None)
    u = reduction.reduce(x)
    graph = builder.finish(u=u, offset=linear.restore(x, (zero, zero)), mirrored=reduction.mirrors(x))
    found = evaluate(graph, {"x": spec.x.codes()})
    lo, hi = bounds.lo, bounds.hi
    if mirror and mirror.modulus_bits:
        lo, hi = lo.clip(0), hi.clip(None, (1 << mirror.modulus_bits) - 1)
    if reduction.saturate:
        least, greatest = reduction.saturate
        lo, hi = np.where(lo <= least, -2 * OPEN, lo), np.where(hi >= greatest, 2 * OPEN, hi)
    lo, hi = (lo - found["offset"]).astype(np.int32), (hi - found["offset"]).astype(np.int32)
    ends = np.where(found["mirrored"], -hi, lo), np.where(found["mirrored"], -lo, hi)
    core = Bounds.gathered(1 << u.width, found["u"], *ends)
    if not core or reduction.factor:
        return core and core.filled()
    core_lo, core_hi = core.lo, core.hi
    if mirror and mirror.odd and bounds.direction > 0:  # the two halves must not overlap
        core_lo[0] = max(core_lo[0], -(-mirror.centre // 2))
    if mirror and mirror.odd and bounds.direction < 0:
        core_hi[0] = min(core_hi[0], mirror.centre // 2)
    if (core_lo > core_hi).any():
        return None
    direction = -bounds.direction if mirror and not mirror.odd else bounds.direction
    return Bounds.of(core_lo, core_hi, direction)


def _trends(spec: Spec, first: int, last: int) -> list[int | None]:
    """No trend, and the ReLU whose slope is the power of two nearest the function's toward the right."""
    start, end = (code - spec.x.lo for code in (last // 4, last * 3 // 4))
    if not first < 0 < last or start == end:
        return [None]
    slope = (spec.truth[end] - spec.truth[start]) / (end - start)
    shift = round(math.log2(slope)) if slope > 0 else 0
    return [shift, None] if abs(slope / 2**shift - 1) < 0.2 and last * 2**shift < 4 * spec.y.hi else [None]


def _saturations(spec: Spec, bounds: Bounds) -> list[tuple[int, int] | None]:
    """No clamp, and one on the output if the function runs steeply into a flat end."""
    least, greatest = spec.truth.min(), spec.truth.max()
    ends = round(least), round(greatest)
    for extreme in (least, greatest):
        flat = spec.truth == extreme
        corners = np.diff(flat).nonzero()[0]
        if flat.sum() > 2 and len(corners) and bounds.hi.min() < bounds.lo.max():
            near = spec.truth[max(corners[0] - 4, 0) : corners[0] + 5]
            if np.ptp(near) * len(flat) > 2 * (greatest - least):
                return [None, ends]
    return [None]


def _mirrors(spec: Spec, bounds: Bounds, plain: Reduction) -> Iterator[list[Mirror]]:
    """Groups of mirrors. In each, the first that is possible is the cheapest."""
    first, last = plain.domain or (spec.x.lo, spec.x.hi)
    span = 1 << max(~first, last).bit_length()
    tail = span - max(span >> _TAIL_BITS, 1)
    exact = [EVERYWHERE] if -first < span else [tail, EVERYWHERE]
    size, zero = min(-first, last) + 1, -spec.x.lo
    right_lo, right_hi = (ends[zero:][:size] for ends in (bounds.lo, bounds.hi))
    left_lo, left_hi = (ends[zero::-1][:size] for ends in (bounds.lo, bounds.hi))
    ramp = 0 if plain.trend is None else np.floor(np.arange(size) * 2.0**plain.trend)
    if (np.maximum(right_lo - ramp, left_lo) <= np.minimum(right_hi - ramp, left_hi)).all():
        yield [Mirror(odd=False, negate_input_below=below) for below in exact]
        yield [Mirror(odd=False, negate_input_below=0)]
    centre = round(2 * float(spec.truth[zero]))
    if plain.trend is None and (right_lo + left_lo).max() <= centre <= (right_hi + left_hi).min() + 1:
        wraps = centre > 1 and centre.bit_count() == 1 and not plain.saturate
        wraps = wraps and bounds.hi.min() >= 0 and bounds.lo.max() < centre
        odd = Mirror(odd=True, centre=centre, negate_input_below=0, modulus_bits=(centre.bit_length() - 1) * wraps)
        outputs = [odd._replace(negate_output=(0, end)) for end in _negation_ends(right_hi + left_hi < centre, span)]
        yield [mirror._replace(negate_input_below=below) for below in exact for mirror in outputs]
        yield [odd._replace(negate_output=(0, 0)), *outputs]


def _periods(spec: Spec, plain: Reduction) -> Iterator[list[Reduction]]:
    """Groups of reductions to the shortest period that is a power of two, and to a half or a quarter of that.

    All of an unsigned input counts as one period too, which finds a symmetry about its middle.
    """
    first, last = (end - spec.x.lo for end in spec.domain)
    truth = spec.truth[first : last + 1]
    stride = (len(truth) // _SAMPLE) | 1  # odd, so that it meets every phase

    def apart(bits: int) -> tuple[np.ndarray, np.ndarray]:
        return truth[: -(1 << bits) : stride], truth[1 << bits :: stride]

    sizes = range(_LEAST_PERIOD_BITS, (len(truth) - 1).bit_length()) if np.ptp(truth) > _LEAST_SWING else ()
    whole = next((bits for bits in sizes if np.abs(np.subtract(*apart(bits))).max() <= 1), None)
    half = next((bits for bits in sizes if np.ptp(np.add(*apart(bits))) <= 2), None)
    if half:
        centre = round(float(np.median(np.add(*apart(half)))))
        yield from (waves(plain, Mirror(odd, centre, half_period_bits=half)) for odd in (True, False))
    ahead, behind = spec.truth[1::stride], spec.truth[:0:-stride]
    about_middle = not spec.x.signed and min(np.ptp(ahead - behind), np.ptp(ahead + behind)) <= 2
    if bits := whole or (about_middle and spec.x.width > _LEAST_PERIOD_BITS and spec.x.width):
        periodic = plain._replace(period_bits=bits)
        halves = Mirror(odd=False), Mirror(odd=True, centre=round(2 * float(spec.truth[-spec.x.lo])))
        yield [periodic._replace(mirror=mirror) for mirror in halves] + [periodic] * bool(whole)


def _scaled_periods(spec: Spec, bounds: Bounds, plain: Reduction) -> Iterator[list[Reduction]]:
    """The same for any other period, after a factor. The product is so fine that inverting it serves for negating."""
    if bounds.direction or np.ptp(spec.truth) <= _LEAST_SWING or not (wave := wave_of(spec)):
        return
    for factor, bits in factors(spec, bounds, wave):
        periodic, half = plain._replace(factor=factor, period_bits=bits), wave.mirror
        quarters = waves(periodic, half._replace(half_period_bits=bits - 1)) if half and wave.alternates else []
        yield [*quarters, periodic._replace(mirror=half and half._replace(centre=half.centre * half.odd)), periodic]


def waves(plain: Reduction, mirror: Mirror) -> list[Reduction]:
    """Alternatives with a `mirror` that has `half_period_bits`, cheapest first."""
    span = 1 << (mirror.half_period_bits - 1)
    # A peak whose mirror image the format clips is inverted, not negated. It lies at one end or the other.
    peaks = [size for size in (0, 16, 256) if size < span]
    ranges = [(0, EVERYWHERE), *(ends for size in peaks for ends in ((0, span - size), (size or 1, EVERYWHERE)))]
    mirrors = (mirror._replace(negate_output=ends) for ends in ranges)
    return [plain._replace(period_bits=mirror.half_period_bits, mirror=each) for each in mirrors]


def _negation_ends(unmirrored: np.ndarray, span: int) -> list[int]:
    """Magnitudes from which to invert the output, not negate it: round ones before the first `unmirrored`."""
    last = int(unmirrored.argmax()) if unmirrored.any() else span - 1
    ends = dict.fromkeys((last >> bits) << bits for bits in range(span.bit_length(), -1, -1))
    return [EVERYWHERE] * (not unmirrored.any()) + [end for end in ends if end > 0][:4]
