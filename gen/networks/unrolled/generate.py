"""Generate an unrolled network: find the smallest budget on which the tolerance holds."""

from collections.abc import Mapping
from itertools import cycle
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from gen.figures import Report
from gen.model.model import Model
from gen.networks.activations import Units
from gen.networks.calibration import Calibration
from gen.networks.checks import Check, Checks
from gen.networks.figures import outputs_of
from gen.networks.pins import PinnedFormats
from gen.networks.pipelined import logic_figures, pipelined
from gen.networks.ranges import driving_corners
from gen.networks.unrolled.layers import Unroller
from gen.networks.unrolled.operands import Budget
from gen.networks.unrolled.prune import smaller_students
from gen.networks.unrolled.samples import draw
from gen.networks.unrolled.student import Student
from gen.progress import progress
from hdl.bits import Reals
from hdl.design.encoding import Encoding
from hdl.design.unrolled import UnrolledDesign
from hdl.errors import CheckFailed
from hdl.graph.cost import area
from hdl.graph.keep import with_luts_kept
from hdl.graph.netlist import Netlist
from hdl.graph.targets import Target

_CELLS_PER_WEIGHT, _CELLS_PER_NEURON = 6, 40
_ROWS_PER_WEIGHT, _FEWEST_ROWS, _MOST_ROWS, _CHECK_ROWS = 30, 6000, 16000, 8000
_TRIAL_WEIGHTS = 7_000  # rounded in all trials together, within the bounds on their number
_FEWEST_TRIALS, _MOST_TRIALS = 4, 14
# Shares of the tolerance. A few dozen new rows often deviate a fifth more than the calibration rows do. Drawn rows and
# probes lie further out than real ones, and stand for the outliers among them.
_MARGIN, _DRAWN_MARGIN = 0.8, 0.9
_PRUNING_SHARE = 0.7
_HARMLESS = 4  # tolerances: rounding alone puts the odd row so far off
# Near the limit, trials pass or fail by luck. So they aim at different shares of it, and never try one budget twice.
_AIMS = 1.01, 1.02, 0.99, 0.95, 0.94, 0.97
_LUCK = 1.25  # by which two trials on like budgets may differ in area
_AREA_POWER = 0.35  # the area falls about as this power of the tolerance with ReLU, and faster with tables
_LOOSEST = 0.3  # tolerance that is worth suggesting
_BUDGET_POWER = 1.7  # the deviation falls about as this root of the budget


class _Trial(NamedTuple):
    design: UnrolledDesign
    layers: list[Report]
    cells: float
    deviation: float  # as a share of what is allowed, on the check that comes nearest to failing


def unroll(
    model: Model,
    calibration: Calibration,
    units: Units,
    tolerance: float,
    *,
    name: str,
    stages: int | None,
    clock: float | None,
    target: Target,
    pins: PinnedFormats,
    most_luts: int | None = None,
) -> tuple[UnrolledDesign, Report]:
    """The smallest design found within `tolerance`, or else the most exact, and the figures that only it has.

    It gives up as soon as a trial shows that no design would come near `most_luts`.
    """
    rows = _as_carried(_fitting_rows(model, calibration), pins)
    real = Checks.of(model, calibration)
    drawn = Check.of(model, _as_carried(draw(calibration, calibration.known, _CHECK_ROWS, seed=2), pins))
    margins = {real.fit: _MARGIN, real.judged: _MARGIN} | dict.fromkeys((drawn, *real.probes), _DRAWN_MARGIN)

    def attempt(losses: Mapping[Student, float], cells_per_loss: float) -> _Trial:
        chosen = min(losses, key=lambda each: _guessed_cells(each) + cells_per_loss * losses[each])
        unroller = Unroller(model, calibration, units, pins, rows, Budget(cells_per_loss, _HARMLESS * tolerance))
        encoding, graph = unroller.build(chosen)
        design = UnrolledDesign(name, 0, graph, encoding)
        worst = max(check.deviation(outputs_of(design, check.rows)) / margin for check, margin in margins.items())
        if most_luts:
            # At best, a smaller budget would shrink the design in step with its error, and take the smallest student.
            shrinking = min(worst / tolerance, 1) * min(map(_guessed_cells, losses)) / _guessed_cells(chosen)
            luts = Netlist(graph, target).measure()[0]
            if luts * shrinking > _LUCK * most_luts:
                raise too_large(luts * (worst / tolerance) ** _AREA_POWER, most_luts, tolerance)
        return _Trial(design, unroller.summary, area(graph), worst / tolerance)

    # NumPy's and SciPy's thread pools fight over these small matrices, and their sums would depend on the core count.
    with threadpool_limits(1), progress("Pruning neurons", sum(model.sizes[1:-1])) as advance:
        losses = {}
        for smallest in smaller_students(_student(model, calibration, rows), (_PRUNING_SHARE * tolerance) ** 2):
            losses[smallest] = smallest.loss()
            advance(1)
    planned = int(np.clip(_TRIAL_WEIGHTS // model.macs, _FEWEST_TRIALS, _MOST_TRIALS))
    with threadpool_limits(1), progress("Unrolling", planned) as advance:
        # The first guess is that all the loss that is allowed is worth a good half of the design.
        cells_per_loss, trials, aims = 0.6 * _guessed_cells(smallest) / tolerance**2, list[_Trial](), cycle(_AIMS)
        while _worth_another([trial.deviation for trial in trials], planned):
            trials.append(attempt(losses, cells_per_loss))
            cells_per_loss *= float(np.clip(trials[-1].deviation / next(aims), 0.3, 3)) ** _BUDGET_POWER
            advance(1)
    best = min(trials, key=lambda trial: (max(trial.deviation, 1), trial.cells))
    graph = with_luts_kept(best.design.graph, target)
    design = pipelined(name, graph, best.design.encoding, stages, clock)
    return design, logic_figures(graph, target) | {"layers": best.layers}


def too_large(luts: float, most_luts: int, tolerance: float) -> CheckFailed:
    """The refusal of a network of about `luts`, with the tolerance that might fit."""
    looser = tolerance * (_LUCK * luts / most_luts) ** (1 / _AREA_POWER)
    remedy = f", or try --tolerance {looser:.2g}" if looser < _LOOSEST else ""
    needs = f"about {round(luts, -1):,.0f} LUTs, and the board has room for {most_luts:,} beside the link"
    return CheckFailed(f"unrolled, the network takes {needs}: fold it{remedy}")


def _fitting_rows(model: Model, calibration: Calibration) -> Reals:
    count = int(np.clip(_ROWS_PER_WEIGHT * model.macs, _FEWEST_ROWS, _MOST_ROWS))
    sets = [draw(calibration, calibration.fit, count, seed=1)]
    if calibration.data:
        sets += calibration.probes.values()
    if calibration.stated_range is not None:
        sets.append(driving_corners(calibration, model.layers[0].weights))
    return np.vstack(sets)


def _as_carried(rows: Reals, pins: PinnedFormats) -> Reals:
    """Rows that we made up, moved to values that pinned ports can carry."""
    if not pins.inputs:
        return rows
    encoding = Encoding(pins.inputs, pins.inputs)
    return encoding.values(encoding.encode(rows))


def _student(model: Model, calibration: Calibration, rows: Reals) -> Student:
    """Errors count against the spread of the calibration rows, unless an output has none there."""
    drawn, real = Check.of(model, rows), Check.of(model, calibration.known)
    scales = np.where(drawn.ordinary, real.ordinary_scales, real.scales)
    scales = np.where(np.ptp(real.wanted, axis=0) > 0, scales, drawn.row_scales)
    return Student(model.layers, rows, drawn.wanted, scales).fed_by(rows)


def _guessed_cells(student: Student) -> float:
    return sum(_CELLS_PER_WEIGHT * layer.weights.size + _CELLS_PER_NEURON * layer.bias.size for layer in student.layers)


def _worth_another(deviations: list[float], planned: int) -> bool:
    """Until one trial passes, go on while a larger budget still helps: it cannot once formats are at their widest."""
    if any(deviation <= 1 for deviation in deviations):
        return len(deviations) < planned
    stuck = len(deviations) >= 3 and min(deviations) > 3 and deviations[-1] > 0.8 * deviations[-3]
    return not stuck and len(deviations) < _MOST_TRIALS
