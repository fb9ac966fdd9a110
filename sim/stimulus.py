"""Input codes that put a design to the test."""

from typing import NamedTuple

import numpy as np

from hdl.bits import Codes
from hdl.design.folded import FoldedDesign
from hdl.design.passes import Command
from hdl.design.store import Design
from hdl.design.trainer import TrainerDesign
from hdl.design.unit import UnitDesign
from hdl.design.unrolled import UnrolledDesign
from sim.golden import answers

EXHAUSTIVE_BITS = 16
_SAMPLE = 1 << 15
_WORK = 400_000  # multiplications, or adders, simulated by default
FEWEST_ROWS, _MOST_ROWS = 12, 1000
_FEWEST_ASKED = 4  # two for the interval, one with stalls and one after a reset


class Stimulus(NamedTuple):
    """`rows` random rows, by default as many as suit the design; or, if `exhaustive`, every input of a unit."""

    rng: np.random.Generator
    rows: int | None = None
    exhaustive: bool = False


def unit_inputs(design: UnitDesign, stimulus: Stimulus) -> Codes:
    """Every code, or else edges, breakpoints and a sample; shuffled, so that no stage can stand in for another."""
    x, (rng, rows, exhaustive) = design.x, stimulus
    if exhaustive or (x.width <= EXHAUSTIVE_BITS and not rows):
        return rng.permutation(x.codes())[:, None]
    powers = [sign << bit for bit in range(x.width) for sign in (1, -1)]
    edges = np.add.outer([x.lo, x.hi, 0, *powers, *design.domain, *design.breakpoints], np.arange(-2, 3))
    codes = np.concatenate([edges.ravel().clip(x.lo, x.hi), rng.integers(x.lo, x.hi + 1, rows or _SAMPLE)])
    return rng.permutation(np.unique(codes))[:, None]


def network_inputs(design: FoldedDesign | UnrolledDesign, stimulus: Stimulus) -> Codes:
    """Extreme rows, and random ones at several scales about a typical row, where units are not saturated."""
    rng, rows, _ = stimulus
    lo, hi = np.array([(f.lo, f.hi) for f in design.encoding.inputs]).T
    count = max(rows or min(_WORK // max(design.resources.operations, 1), _MOST_ROWS), FEWEST_ROWS)
    signs = np.array(design.fullest_corner)
    extremes = [lo, hi, np.where(signs, hi, lo), np.where(signs, lo, hi), 0 * lo, _one_at_port_limit(design, rng)]
    corners = np.where(rng.random((count // 12, len(lo))) < 0.5, lo, hi)
    scales = 2.0 ** rng.uniform(-1, 2.5, (count - len(extremes) - len(corners), 1))
    centre, spread = design.encoding.typical()
    near = np.rint(centre + scales * np.maximum(spread, 1) * rng.normal(size=(len(scales), len(lo)))).clip(lo, hi)
    return rng.permutation(np.vstack([*extremes, corners, near]).astype(np.int64))[: max(rows or count, _FEWEST_ASKED)]


def _one_at_port_limit(design: FoldedDesign | UnrolledDesign, rng: np.random.Generator) -> Codes:
    """A typical row, but for one input that is the greatest which its port can carry. Its format may end sooner."""
    fields, row = (
        design.interface.source.row,
        np.rint(design.encoding.typical()[0]).clip(*design.encoding.input_limits()),
    )
    at = rng.integers(len(row))
    row[at] = (1 << (fields.widths[at] - fields.signed[at])) - 1
    return row


def golden_rows(design: Design, stimulus: Stimulus) -> tuple[Codes, Codes]:
    """Rows for any design, as `design.interface.rows` has them, and the golden model's answers."""
    if isinstance(design, TrainerDesign):
        from sim.golden.trainer import Request, TrainerModel  # it loads numba

        values = stimulus.rng.normal(size=(stimulus.rows or FEWEST_ROWS, design.sizes[0]))
        request = Request(Command.INFER, design.value.encode(values))
        return request.words, TrainerModel(design).answer(request)
    inputs = unit_inputs(design, stimulus) if isinstance(design, UnitDesign) else network_inputs(design, stimulus)
    return inputs, answers(design, inputs)


def golden_vectors(
    design: Design, rng: np.random.Generator, count: int, *, learning: bool
) -> list[tuple[Codes, Codes]]:
    """The fields of the beats of up to `count` rows, each with its result's. With `learning`, a trainer learns."""
    source, sink = design.interface.source, design.interface.sink
    if learning and isinstance(design, TrainerDesign):
        from sim.golden.trainer import Request, TrainerModel

        patterns = design.value.encode(rng.normal(scale=0.5, size=(min(count, FEWEST_ROWS), design.pattern_words)))
        request = Request(Command.LEARN, patterns)
        inputs, outputs = request.words, TrainerModel(design).answer(request)
    else:
        inputs, outputs = golden_rows(design, Stimulus(rng, count))
    return [(source.beats_of(row), sink.beats_of(result)) for row, result in zip(inputs[:count], outputs, strict=False)]
