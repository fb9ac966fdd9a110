"""Find a period that is no power of two, and the factor on the input that makes it one.

A function that repeats crosses any level at the same places in each period. So the distance from the first crossing to
one of the next few is the period, if there is one. For sin(x) that is 2π, and t = x · 2**k / 2π repeats after 2**k.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gen.units.floats import FloatSpec
from gen.units.search.bounds import Bounds
from gen.units.spec import Spec
from hdl.architectures.factor import Factor
from hdl.architectures.symmetry import Mirror
from hdl.bits import Reals

_LEVEL = 0.382  # of the way up the function's range: no round share, at which a wave might only touch it
_CROSSINGS = 4  # the most in one direction in a period
_HALVINGS = 40  # of the gap between two codes, which place a crossing as finely as double precision can
_LEAST_CODES = 8  # in a period; fewer do not show its shape
_SAMPLE = 512  # inputs on which a period is tested
_DRIFT = 0.25  # LSB, by which one period may differ from the next
# The product's rounding is about one step of t. A step may move the output by 2**-this of the allowed error's span.
_SPARE_BITS = 3, 4
_MOST_BITS = 23  # of a period of t; the bounds on its core have an element for each step


class Wave(NamedTuple):
    """A `period` in input codes. Any `mirror` holds about the place `axis`, in periods from x = 0."""

    period: float
    axis: float = 0
    mirror: Mirror | None = None
    alternates: bool = False  # the second half of a period is the first, mirrored about the centre


def wave_of(spec: Spec) -> Wave | None:
    """None unless the function has a period that is no power of two.

    Symmetry is judged here, between the codes too: few codes share a place in the period, so they hardly test it.
    """
    period, first = None if isinstance(spec, FloatSpec) else _period_of(spec), spec.domain[0]
    if not period or math.isclose(period, 2 ** round(math.log2(period))):
        return None

    def around(axis: float) -> Reals:
        phases = axis + (np.arange(_SAMPLE) + 0.5) / _SAMPLE
        return values_at(spec, first + (phases * period - first) % period)

    # If there is an axis other than 0, the first harmonic has its peak there.
    peak = 0.5 / _SAMPLE - float(np.angle(np.fft.rfft(around(0))[1])) / (2 * math.pi)
    for axis in 0, peak:
        values = around(axis)
        centre, alternates = round(2 * values.mean()), np.ptp(values + np.roll(values, _SAMPLE // 2)) <= 2 * _DRIFT
        for odd in True, False:
            if np.ptp(values + values[::-1] if odd else values - values[::-1]) <= 2 * _DRIFT:
                return Wave(period, axis, Mirror(odd, centre, negate_input_below=0), bool(alternates))
    return Wave(period)


def _period_of(spec: Spec) -> float | None:
    """In input codes, if the domain holds more than one."""
    first, last = spec.domain
    truth = spec.truth[first - spec.x.lo : last + 1 - spec.x.lo]
    level = truth.min() + _LEVEL * np.ptp(truth)
    steps = np.diff((truth > level).astype(np.int8))
    for direction in 1, -1:
        places = first + np.flatnonzero(steps == direction)[: _CROSSINGS + 1].astype(float)
        if len(places) < 2:
            continue
        for halving in range(1, _HALVINGS):
            places += 0.5**halving * ((values_at(spec, places + 0.5**halving) > level) == (direction < 0))
        for period in (places[1:] - places[0]).tolist():
            inputs = np.linspace(first, last - period, _SAMPLE)
            drift = np.abs(values_at(spec, inputs + period) - values_at(spec, inputs))
            if period >= _LEAST_CODES and drift.max() <= _DRIFT:
                return period
    return None


def values_at(spec: Spec, codes: Reals) -> Reals:
    """The function in LSB, unclipped, at codes that need not be whole."""
    return spec.function(codes * spec.x.lsb) / spec.y.lsb


def factors(spec: Spec, bounds: Bounds, wave: Wave) -> Iterator[tuple[Factor, int]]:
    """Factors that are exact enough, each with the bits of the period that it leaves."""
    steepest = float(np.abs(np.diff(spec.truth)).max()) / float(np.median(bounds.hi - bounds.lo + 1))
    for spare in _SPARE_BITS:
        if (bits := math.ceil(math.log2(max(steepest * wave.period, _LEAST_CODES))) + spare) <= _MOST_BITS:
            factor = Factor.near(2**bits / wave.period, max(map(abs, spec.domain)))
            yield factor._replace(offset=round(-wave.axis * 2**bits)), bits
