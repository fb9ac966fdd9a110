"""An accuracy as the interval of output codes that each input allows."""

import math
import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gen.units.spec import Spec
from hdl.design.format import Format
from hdl.errors import CheckFailed, InputError, require

Ends = NDArray[np.int32]
OPEN = 1 << 29  # beyond any code: an end that does not bind
_MARGIN = 1e-7  # LSB; so that a unit is still faithful by another library's rounding of the function


@dataclass(frozen=True, eq=False)
class Bounds:
    """Input `i` allows the codes `lo[i]` to `hi[i]`.

    If `direction` is 1 or -1 the outputs must also rise or fall, and `pins[i]` is a code that may separate the outputs
    at `i` and `i + 1`: segments that respect it on both sides can be chosen without regard to each other.
    """

    lo: Ends
    hi: Ends
    direction: int = 0
    pins: Ends | None = None

    @classmethod
    def of(cls, lo: Ends, hi: Ends, direction: int) -> "Bounds":
        """With any pins: halfway between the middles of neighbouring intervals, made monotone themselves."""
        if not direction:
            return cls(lo, hi)
        used = (lo > -OPEN) | (hi < OPEN)
        middle = np.where(lo > -OPEN, np.where(hi < OPEN, (lo + hi) // 2, lo), hi)
        middle = np.maximum.accumulate(np.where(used, middle * direction, -OPEN)) * direction
        pins = (middle + np.roll(middle, -1)) // 2
        first, last = cls(lo, hi).used
        pins[:first], pins[last:] = -direction * OPEN, direction * OPEN
        return cls(lo, hi, direction, pins)

    @classmethod
    def gathered(cls, size: int, places: np.ndarray, lo: np.ndarray, hi: np.ndarray) -> "Bounds | None":
        """Of `size` inputs, each of which must suit all the intervals at its `places`; None if some disagree."""
        least, most = (np.full(size, end, dtype=np.int32) for end in (-OPEN, OPEN))
        np.maximum.at(least, places, lo.astype(np.int32))
        np.minimum.at(most, places, hi.astype(np.int32))
        return None if (least > most).any() else cls(least, most)

    @property
    def bits(self) -> int:
        return (len(self.lo) - 1).bit_length()

    @cached_property
    def halved(self) -> "Bounds":
        """The codes that both inputs of each pair allow."""
        lo, hi = np.maximum(self.lo[::2], self.lo[1::2]), np.minimum(self.hi[::2], self.hi[1::2])
        return Bounds(lo, hi, self.direction, None if self.pins is None else self.pins[1::2])

    def coarse(self, bits: int) -> "Bounds":
        """The bounds on a core that ignores the low `bits` bits of its input."""
        return self.halved.coarse(bits - 1) if bits else self

    def filled(self) -> "Bounds":
        """With bounds for the inputs that never occur, between their neighbours', so that any sample says enough."""
        used = np.flatnonzero((self.lo > -OPEN) & (self.hi < OPEN))
        gaps = np.flatnonzero((self.lo <= -OPEN) & (self.hi >= OPEN))
        lo, hi = self.lo.copy(), self.hi.copy()
        if len(used):
            lo[gaps] = np.floor(np.interp(gaps, used, lo[used], -OPEN, -OPEN))
            hi[gaps] = np.ceil(np.interp(gaps, used, hi[used], OPEN, OPEN))
        return Bounds(lo, hi)

    def lowered(self) -> "Bounds":
        """The bounds on one less than the output."""
        lo, hi = self.lo - (self.lo > -OPEN), self.hi - (self.hi < OPEN)
        return Bounds(lo, hi, self.direction, None if self.pins is None else self.pins - 1)

    def at(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ends at `inputs`, each row of which runs from the first input of a segment to its last."""
        lo, hi = self.lo.take(inputs).astype(np.int64), self.hi.take(inputs).astype(np.int64)
        if self.pins is not None:
            first, last = inputs[:, 0], inputs[:, -1]
            before = np.where(first > 0, self.pins[first - 1], -self.direction * OPEN)
            (floor, low), (ceiling, high) = ((before, 0), (self.pins[last], -1))[:: self.direction]
            lo[:, low], hi[:, high] = np.maximum(lo[:, low], floor), np.minimum(hi[:, high], ceiling)
        return lo, hi

    @cached_property
    def used(self) -> tuple[int, int]:
        """The first and last input that can occur."""
        bound = (self.lo > -OPEN) | (self.hi < OPEN)
        return int(bound.argmax()), len(bound) - 1 - int(bound[::-1].argmax())

    @cached_property
    def room(self) -> tuple[int, int]:
        """In bits, about the error that the tightest input allows, and that most do.

        They differ after a scaling, which leaves a few tight inputs among many loose ones. Those few count for more.
        """
        widths = (self.hi - self.lo)[(self.lo > -OPEN) & (self.hi < OPEN)]
        if not len(widths):
            return 0, 0
        least = int(widths.min())
        usual = min(np.median(widths[:: (len(widths) // 4096) | 1]), 8 * (least + 1))
        return max(least, 1).bit_length() - 1, int(np.log2(usual + 0.25).round())

    def admit(self, outputs: np.ndarray) -> bool:
        within = ((self.lo <= outputs) & (outputs <= self.hi)).all()
        return bool(within and (not self.direction or (np.diff(outputs) * self.direction >= 0).all()))


def error_in_lsb(max_error: float | str | None, y: Format) -> float | None:
    """The limit that `max_error` spells: a number is absolute, and text may end in `lsb`."""
    if max_error is None:
        return None
    number, in_lsb = re.subn(r"lsbs?$", "", str(max_error).strip().lower())
    try:
        limit = float(number) / (1 if in_lsb else y.lsb)
    except ValueError:
        raise InputError(f"{max_error!r} is not an error limit: write it like 0.001 or 2lsb") from None
    require(math.isfinite(limit) and limit >= 0, f"the error limit must be finite and not negative, not {max_error}")
    require(in_lsb or not y.floating, f"the error of {y} is in units of its last place: write it like 2lsb")
    return limit


def output_bounds(spec: Spec, limit: float | None, *, monotone: bool = False) -> Bounds:
    """The codes within `limit` LSB of the truth, or the faithful ones, for each code of `x` from the least."""
    reach = 1 - _MARGIN if limit is None else limit
    lo = np.clip(np.ceil(spec.truth - reach), spec.y.lo, None).astype(np.int32)
    hi = np.clip(np.floor(spec.truth + reach), None, spec.y.hi).astype(np.int32)
    lo += spec.truth - lo > reach  # the sums above may have rounded onto a code just out of reach
    hi -= hi - spec.truth > reach
    if (lo > hi).any():
        least = float(np.abs(np.rint(spec.truth) - spec.truth).max())
        bits = f", or an --out with {math.ceil(math.log2(0.5 / reach))} more fraction bits" if reach else ""
        raise CheckFailed(
            f"an error of {reach:.4g} LSB is out of reach, as rounding to {spec.y} alone costs {least:.4g} LSB: "
            f"give --max-error {math.ceil(least * 1000) / 1000:g}lsb{bits}"
        )
    return _monotone(spec, lo, hi) if monotone else Bounds(lo, hi)


def _monotone(spec: Spec, lo: Ends, hi: Ends) -> Bounds:
    direction = 1 if spec.truth[-1] >= spec.truth[0] else -1
    lo = np.maximum.accumulate(lo[::direction])[::direction]
    hi = np.minimum.accumulate(hi[::-direction])[::-direction]
    if (lo > hi).any():
        turn = int((direction * spec.truth - np.maximum.accumulate(direction * spec.truth)).argmin())
        raise CheckFailed(
            f"no monotone output is that close to {spec.name}, which turns back by x = "
            f"{(spec.x.lo + turn) * spec.x.lsb:g}: narrow --domain or leave out --monotone"
        )
    return Bounds(lo, hi, direction)
