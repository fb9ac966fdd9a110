"""Place the binary points: from a plan and a few word widths to a whole network in integers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from msgspec.structs import replace

from gen.model.model import INPUT, OUTPUT, Activation
from gen.networks.quantiser.functions import UnitSpec, Use, unit_spec
from gen.networks.quantiser.kept import Grid
from gen.networks.quantiser.layers import Meanings, Rounding, empty_terms, filled, filled_exactly, with_round_biases
from gen.networks.quantiser.plan import Plan, Widths, codes_in
from gen.networks.quantiser.scales import ShiftChoice, balanced_inputs, binary_above, longest_shift
from gen.networks.quantiser.steps import common_quantiser
from gen.networks.ranges import clamp_harms
from hdl.bits import Codes, Reals
from hdl.design.encoding import Encoding
from hdl.design.format import Format
from hdl.design.layers import Dataflow, Layer, Routine
from hdl.design.network import hull
from hdl.errors import require
from hdl.graph.graph import Range
from sim.golden.network import Flags, UnitTable, flow_answers

Tables = Callable[..., Codes]  # a unit's output for each code of its input, given a `UnitSpec`'s fields
_FINEST = 2.0**-60


@dataclass(frozen=True, eq=False)
class Draft:
    """A network in integers, before its units are built."""

    encoding: Encoding
    flow: Dataflow
    clips: tuple[Range, ...]
    units: list[UnitSpec]
    tables: list[UnitTable]
    meanings: Meanings

    def __call__(self, rows: Reals) -> Reals:
        return self.answers(rows)[0]

    def answers(self, rows: Reals) -> tuple[Reals, Flags]:
        """Each row's outputs and its flag. Each stretch of stretches × steps × features starts from a reset."""
        codes = self.encoding.encode(rows.reshape(-1, rows.shape[-1]))
        if self.clips:
            codes = codes.clip(*np.array(self.clips).T)
        starts = np.arange(len(codes)) % rows.shape[-2] == 0
        scores, saturated = flow_answers(self.flow, self.tables, codes, starts)
        return self.encoding.decode(scores), saturated


def make_draft(plan: Plan, widths: Widths, tables: Tables, slip: float) -> Draft:
    """The network with words of `widths`, whose units give `tables`.

    In each layer that a quantised model fixes, the share `slip` of the codes may differ from the model's.
    """
    return _Drafter(plan, widths, slip).draft(tables)


def _signed_codes(bits: int) -> Range:
    return -(1 << (bits - 1)), (1 << (bits - 1)) - 1


def _formats(lsbs: Reals, codes: Range, pinned: Sequence[Format], option: str) -> list[Format]:
    """The formats of a stream. It has one width, so where `pinned` formats differ in that, it is the widest."""
    mantissas, exponents = np.frexp(lsbs)
    fractions = (1 - exponents).tolist()
    require((mantissas == 0.5).all(), "the model joins quantised values with others: quantise them after the join")
    kept = not pinned or fractions == [f.fraction for f in pinned]
    require(kept, f"{option}: the model shares its weights among these values, so give them all one format")
    least, greatest = codes_in(pinned) if pinned else codes
    return [Format.holding(least, greatest, fraction) for fraction in fractions]


class _Drafter:
    """One draft. Each tie starts at the finest lsb that holds its range, and stays open to a coarser one until the
    first step that writes or reads it is rounded."""

    def __init__(self, plan: Plan, widths: Widths, slip: float) -> None:
        self._plan, self._ties, self._widths, self._slip = plan, plan.ties, widths, slip
        self._top = (1 << (widths["weight"] - 1)) - 1
        self._open, self._shifts = np.ones(self._ties.count, bool), set[int]()
        self._lsbs = np.maximum(plan.inputs.reaches / max((1 << (widths["input"] - 1)) - 1, 1), _FINEST)
        for number, reach in plan.result_reaches.items():
            codes = 1 << (widths[plan.width_name(number)] - 1)
            np.maximum.at(self._lsbs, self._ties.steps[number].results, reach / codes)
        self._lsbs[self._ties.binary] = binary_above(self._lsbs[self._ties.binary])
        self._meanings = Meanings(self._lsbs, plan.inputs.offsets, self._ties.used.astype(float))
        for pinned, formats in (self._ties.inputs, plan.pins.inputs), (self._ties.outputs, plan.pins.outputs):
            if formats:
                self._lsbs[pinned], self._open[pinned] = [f.lsb for f in formats], False
        fixed = [(ties.results, step.quantiser) for step, ties in zip(plan.steps, self._ties.steps, strict=True)]
        steps = [(ties, given.step) for ties, given in (*fixed, (self._ties.inputs, plan.lowered.grid)) if given]
        for ties, step in steps:
            self._lsbs[ties], self._open[ties] = step, False
        self._units = self._fit_units()
        kept = all((self._lsbs[ties] == step).all() for ties, step in steps)
        require(kept, "the model joins values that are quantised in different ways: quantise them after the join")
        if not (plan.pins.inputs or plan.lowered.grid):
            self._balance_inputs()

    def draft(self, tables: Tables) -> Draft:
        plan, model = self._plan, self._plan.lowered.model
        layers = [self._layer(number) for number in range(len(plan.steps))]
        remaining = iter(layers if plan.reloadable or plan.model.quantised else with_round_biases(layers))
        routines = tuple(Routine(tuple(islice(remaining, len(loop.operations))), loop.steps) for loop in model.loops)
        flow = Dataflow(INPUT, model.tensors, routines, model.state)

        encoding = self._encoding(layers)
        clips = encoding.encode(plan.lowered.clips)
        acts = (clips != encoding.input_limits()).any()
        specs = list(self._units.values())
        made = [UnitTable(spec.x.lo, tables(*spec)) for spec in specs]
        return Draft(encoding, flow, tuple(map(tuple, clips.T.tolist())) if acts else (), specs, made, self._meanings)

    def _encoding(self, layers: list[Layer]) -> Encoding:
        plan, ties, grid = self._plan, self._ties, self._plan.lowered.grid
        last = common_quantiser(plan.steps, OUTPUT)
        scales = grid.step if grid else 1.0, last.step if last else 1.0
        features = (grid.lo, grid.hi) if grid else _signed_codes(self._widths["input"])
        scores = hull(self._word(number, layer) for number, layer in enumerate(layers) if layer.emit)
        inputs = _formats(self._lsbs[ties.inputs] / scales[0], features, plan.pins.inputs, "--in")
        outputs = _formats(self._lsbs[ties.outputs] / scales[1], scores, plan.pins.outputs, "--out")
        return plan.calibration.encoding(plan.model, inputs, outputs, plan.inputs.offsets[ties.inputs], scales)

    def _word(self, number: int, layer: Layer) -> Range:
        """The codes of the word that a layer's results take."""
        plan = self._plan
        if number in plan.uses:
            y = self._units[plan.uses[number].unit].y
            return y.lo + layer.offset, y.hi + layer.offset
        if quantiser := plan.steps[number].quantiser:
            return quantiser.lo, quantiser.hi
        if layer.emit and plan.pins.outputs:
            return codes_in(plan.pins.outputs)
        return _signed_codes(self._widths[plan.width_name(number)])

    def _fit_units(self) -> dict[Activation, UnitSpec]:
        """A unit sets the lsb of its results. It gives up any bits that values tied to them have no room for."""
        widths, uses = self._widths, self._plan.uses
        units = {
            function: unit_spec(function, ends, widths.get(f"{function} x", 0), widths.get(f"{function} y", 0))
            for function, ends in self._plan.unit_ranges.items()
        }
        for _ in range(len(units) + 1):  # each round passes a coarser lsb on to at least one more unit
            for number, use in uses.items():
                spec, results = units[use.unit], self._ties.steps[number].results
                fraction = min(spec.y.fraction, math.floor(1e-9 - math.log2(self._lsbs[results].max() / use.gain)))
                y = Format(spec.y.signed, max(spec.y.integer, 2 - fraction), fraction)
                units[use.unit], self._lsbs[results], self._open[results] = spec._replace(y=y), y.lsb * use.gain, False
        return units

    def _sum_lsbs(self, number: int) -> Reals:
        results = self._ties.steps[number].results
        if use := self._plan.uses.get(number):
            return np.full(results.shape, self._units[use.unit].x.lsb * use.stretch)
        return self._lsbs[results]

    def _balance_inputs(self) -> None:
        plan, given, inputs = self._plan, self._plan.inputs, np.unique(self._ties.inputs)
        wanted = np.full(self._ties.count, np.inf)
        for number, (step, ties) in enumerate(zip(plan.steps, self._ties.steps, strict=True)):
            wanted[np.ravel(ties.products).astype(int)] = wanted[ties.results] = 0
            if step.weighted and any(view.tensor == INPUT for view in step.operands):
                weights = step.weights / self._sum_lsbs(number)[:, None]
                finest, spreads, exact = np.array([self._lsbs, given.spreads, given.exact_steps])[:, ties.taps]
                np.minimum.at(wanted, ties.taps, balanced_inputs(weights, finest, spreads, exact, self._top))
        coarser = inputs[np.isfinite(wanted[inputs]) & (wanted[inputs] > self._lsbs[inputs])]
        self._lsbs[coarser] = np.exp2(np.floor(np.log2(wanted[coarser])))
        self._open[inputs] = False

    def _layer(self, number: int) -> Layer:
        plan, step, ties = self._plan, self._plan.steps[number], self._ties.steps[number]
        self._open[ties.taps] = self._open[np.ravel(ties.products).astype(int)] = False
        grid, weight_shift, product_shifts = plan.grids.get(number), 0, [0] * len(step.gains)
        shift, lsbs = (0, self._kept_lsbs(number, grid)) if grid else self._shift(number)
        if step.gains and not grid:
            weight_shift, product_shifts = self._term_shifts(number, float(lsbs.max()) * 2.0**-shift)
        if number not in plan.uses:
            self._lsbs[ties.results], self._open[ties.results] = lsbs, False
        self._shifts.add(shift)
        centre = np.rint(self._meanings.codes(plan.moments[number].mean, ties)).astype(np.int64)
        layer = Layer(
            terms=empty_terms(step, weight_shift, product_shifts),
            result=step.result,
            bias=(0,) * step.channels,
            shift=shift,
            lo=0,
            hi=0,
            maximum=step.MAXIMUM,
            emit=step.result.tensor == OUTPUT,
            name=step.name,
            activation=str(step.activation),
            lsbs=tuple(lsbs.ravel().tolist()),
            centre=tuple(centre.ravel().tolist()) if plan.reloadable else (),
        )
        use = plan.uses.get(number)
        layer = self._with_unit(layer, number, use) if use else self._with_limits(layer, number)
        if grid:
            bits, slip = self._widths["scale"], self._slip if step.quantiser else math.inf
            return filled_exactly(layer, step, ties, self._meanings, grid, least_bits=bits, slip=slip)
        # `weights` must round a model as it was rounded here, and may have no rows to do it with. A pool's weights stay
        # equal, so that the engine stores just one.
        plain = plan.reloadable or step.is_elementwise or (step.weights == step.weights[:, :1]).all()
        rounding = Rounding(self._top, centre, None if plain else plan.moments[number])
        return filled(layer, step, ties, self._meanings, rounding)

    def _shift(self, number: int) -> tuple[int, Reals]:
        """The step's shift, and the lsbs of its sums."""
        plan, step, ties = self._plan, self._plan.steps[number], self._ties.steps[number]
        finest, is_open = self._sum_lsbs(number), self._open[ties.results]
        if step.gains:
            product = min(self._meanings.products(step, ties))
            lsbs = np.where(is_open, np.maximum(finest, product), finest)
            return round(math.log2(lsbs.max() / product)), lsbs
        variances = plan.moments[number].variance / self._lsbs[ties.taps] ** 2 * self._ties.used[ties.taps]
        sizes = np.maximum(np.abs(plan.reaches[number].expected).max(axis=0).reshape(finest.shape), finest)
        choice = ShiftChoice(self._meanings.weights(step, ties), variances, self._top, finest, ties.results)
        return choice.best(is_open, self._ties.binary[ties.results], sizes, self._shifts)

    def _kept_lsbs(self, number: int, grid: Grid) -> Reals:
        """The lsbs of the sums of a step whose weights are kept.

        Between two quantisers, results that are free count in the sums' own unit. With bits enough they are then exact,
        and so is a tie that the next quantiser meets.
        """
        step, ties = self._plan.steps[number], self._ties.steps[number]
        finest, units = self._sum_lsbs(number), self._meanings.sum_units(step, ties, grid)
        free = self._open[ties.results].all() and not np.isin(ties.results, self._ties.outputs).any()
        if free and "code" in self._widths and not np.ptp(units):
            return units * binary_above(np.maximum(finest / units, 1))
        return finest

    def _term_shifts(self, number: int, total_lsb: float) -> tuple[int, list[int]]:
        """What aligns the weighted terms, and each product, with a total of `total_lsb`."""
        step, ties = self._plan.steps[number], self._ties.steps[number]
        lift = -longest_shift(self._meanings.weights(step, ties) / total_lsb, self._top)
        return max(lift, 0), [round(math.log2(lsb / total_lsb)) for lsb in self._meanings.products(step, ties)]

    def _with_limits(self, layer: Layer, number: int) -> Layer:
        """Clamping does no harm at the model's own limit, nor where no input can take the results any further."""
        function, word = self._plan.steps[number].activation, self._word(number, layer)
        lo, hi = np.rint(np.divide(function.limits or (), layer.lsbs[0])).clip(*word).astype(int).tolist()
        least, greatest = function(self._plan.reaches[number].proven) / layer.lsbs
        return replace(layer, lo=lo, hi=hi, harmful=(bool(least.min() < lo - 0.51), bool(greatest.max() > hi + 1.01)))

    def _with_unit(self, layer: Layer, number: int, use: Use) -> Layer:
        spec = self._units[use.unit]
        (lo, hi), proven = spec.limits, self._plan.reaches[number].proven / layer.lsbs
        below, above = clamp_harms(use.unit, spec.x.decode(spec.limits), 2 * spec.y.lsb)
        return replace(
            layer,
            lo=lo,
            hi=hi,
            unit=list(self._units).index(use.unit),
            offset=round(use.offset / use.gain / spec.y.lsb),
            gain=use.gain,
            harmful=(below and bool(proven.min() < lo), above and bool(proven.max() > hi + 1)),
        )
