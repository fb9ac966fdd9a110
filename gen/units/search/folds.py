"""Find, from the allowed values alone, the ways to fold a function, and what each leaves for the core."""

import math
from collections.abc import Iterator

import numpy as np

from gen.units.search.bounds import OPEN, Bounds
from gen.units.spec import Spec
from hdl.architectures.folding import Fold, fold_input, unfold_output
from hdl.design.builder import Builder
from hdl.design.format import Codes
from sim.golden.graph import evaluate

_EVERYWHERE = 1 << 24
_TAIL_BITS = 3  # with the sign, one LUT's inputs


def folds(spec: Spec, bounds: Bounds) -> Iterator[tuple[Fold, Bounds]]:
    """Each promising fold that the accuracy allows, with the bounds on its core."""
    clamps = [spec.domain, None] if spec.domain != (spec.x.lo, spec.x.hi) else [None]
    for domain in clamps:
        first, last = domain or (spec.x.lo, spec.x.hi)
        for trend in _trends(spec, first, last):
            for saturate in _saturations(spec, bounds):
                plain = Fold(domain, trend=trend, saturate=saturate)
                mirrors = _mirrors(spec, bounds, plain) if first < 0 < last else []
                for alternatives in [*mirrors, [plain]]:
                    cores = ((fold, core) for fold in alternatives if (core := core_bounds(spec, bounds, fold)))
                    if found := next(cores, None):
                        yield found


def core_bounds(spec: Spec, bounds: Bounds, fold: Fold) -> Bounds | None:
    """What the core must give so that `y` meets `bounds`; None if two inputs that it cannot tell apart disagree."""
    builder = Builder()
    x, zero = builder.input("x", spec.x.lo, spec.x.hi), builder.wire(0)
    u = fold_input(x, fold, conditional=True)
    offset = unfold_output(x, (zero, zero), fold._replace(modulus_bits=0, saturate=None), conditional=True)
    found = evaluate(builder.finish(u=u, offset=offset), {"x": spec.x.codes()})
    lo, hi = bounds.lo, np.minimum(bounds.hi, (1 << fold.modulus_bits) - 1) if fold.modulus_bits else bounds.hi
    if fold.saturate:
        lo, hi = np.where(lo <= fold.saturate[0], -2 * OPEN, lo), np.where(hi >= fold.saturate[1], 2 * OPEN, hi)
    lo, hi = (lo - found["offset"]).astype(np.int32), (hi - found["offset"]).astype(np.int32)
    if fold.centre is not None:
        negative = slice(-spec.x.lo)
        lo[negative], hi[negative] = -hi[negative], -lo[negative]
    core_lo, core_hi = (np.full(1 << u.width, end, dtype=np.int32) for end in (-OPEN, OPEN))
    np.maximum.at(core_lo, found["u"], lo)
    np.minimum.at(core_hi, found["u"], hi)
    if bounds.direction and fold.centre is not None:  # the two halves must not overlap
        if bounds.direction > 0:
            core_lo[0] = max(core_lo[0], -(-fold.centre // 2))
        else:
            core_hi[0] = min(core_hi[0], fold.centre // 2)
    if (core_lo > core_hi).any():
        return None
    if not bounds.direction:
        return Bounds(core_lo, core_hi)
    # Pins lie halfway between the middles of neighbouring intervals, made monotone themselves.
    direction = bounds.direction if fold.centre is not None or not fold.mirror else -bounds.direction
    used = (core_lo > -OPEN) | (core_hi < OPEN)
    middle = np.maximum.accumulate(np.where(used, (core_lo + core_hi) // 2 * direction, -OPEN)) * direction
    pins = np.append((middle[:-1] + middle[1:]) // 2, direction * OPEN)
    pins = np.where(used & np.roll(used, -1), pins, np.where(used.cumsum() > 0, 1, -1) * direction * OPEN)
    return Bounds(core_lo, core_hi, direction, pins.astype(np.int32))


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
    ends = int(bounds.hi.min()), int(bounds.lo.max())
    for extreme in (least, greatest):
        flat = spec.truth == extreme
        corner = np.flatnonzero(flat[1:] != flat[:-1])
        if flat.sum() > 2 and len(corner) and ends[0] < ends[1]:
            near = spec.truth[max(corner[0] - 4, 0) : corner[0] + 5]
            if np.ptp(near) * len(flat) > 2 * (greatest - least):
                return [
                    None,
                    (max(min(round(least), ends[0]), spec.y.lo), min(max(round(greatest), ends[1]), spec.y.hi)),
                ]
    return [None]


def _mirrors(spec: Spec, bounds: Bounds, plain: Fold) -> Iterator[list[Fold]]:
    """Groups of mirrored folds. In each, the first that is possible is the cheapest."""
    first, last = plain.domain or (spec.x.lo, spec.x.hi)
    span = 1 << max(-first - 1, last).bit_length()
    exact = [_EVERYWHERE] if -first < span else [span - (span >> min(_TAIL_BITS, span.bit_length() - 1)), _EVERYWHERE]
    reach = min(-first, last)
    right, left = np.arange(reach + 1) - spec.x.lo, -np.arange(reach + 1) - spec.x.lo
    ramp = 0 if plain.trend is None else np.arange(reach + 1) * 2.0**plain.trend
    if (
        np.maximum(bounds.lo[right] - ramp, bounds.lo[left]) <= np.minimum(bounds.hi[right] - ramp, bounds.hi[left]) + 1
    ).all():
        yield [plain._replace(mirror=True, negate_input_below=below) for below in exact]
        yield [plain._replace(mirror=True)]
    if plain.trend is not None:
        return
    centre = round(2 * float(spec.truth[-spec.x.lo]))
    if ((bounds.lo[right] + bounds.lo[left] <= centre) & (centre - 1 <= bounds.hi[right] + bounds.hi[left])).all():
        wraps = centre > 1 and centre & centre - 1 == 0 and not plain.saturate
        wraps = wraps and bounds.lo.min() >= 0 and bounds.lo.max() < centre
        odd = plain._replace(mirror=True, centre=centre, modulus_bits=(centre.bit_length() - 1) * wraps)
        ends = [_EVERYWHERE, *_negation_end(centre - bounds.hi[left] > bounds.hi[right] - 0, span)]
        outputs = [odd._replace(negate_output_below=below) for below in ends]
        yield [fold._replace(negate_input_below=below) for below in exact for fold in outputs]
        yield [odd, *outputs]


def _negation_end(too_large: Codes, span: int) -> list[int]:
    """Round magnitudes from which to invert, not negate, the output: the last before negating fails, roundest first."""
    fails = int(too_large.argmax()) - 1 if too_large.any() else span - 1
    return list(dict.fromkeys(end for bits in range(span.bit_length(), -1, -1) if (end := fails >> bits << bits) > 0))[
        :6
    ]
