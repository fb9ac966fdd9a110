"""From a network in integers to a design: choose the lanes."""

from collections.abc import Iterator
from functools import cache

from msgspec.structs import replace

from boards.parts import GOWIN, Fpga
from gen.networks.program.budget import memory_fill, needs_of
from gen.networks.program.multipliers import MultiplierBlocks, Split
from gen.networks.program.rounds import Placing, Round, banks_for, busy_cycles
from gen.networks.program.split import with_short_pages
from gen.networks.program.timeline import check_order
from hdl import limits
from hdl.architectures.neuron import (
    block_stages,
    finish_graph,
    lane_graphs,
    scale_graph,
    scaler_blocks,
    shallow_product_graph,
    term_shifts,
)
from hdl.bits import bits_for
from hdl.design.folded import FoldedDesign
from hdl.design.network import IntegerNetwork
from hdl.design.schedule import Stages
from hdl.errors import CheckFailed, require
from hdl.graph.pipeline import stages_for

_DEFAULT_INTERVAL, _DEFAULT_LANES = 512, 8
# Clocks to pipeline for, as an iCE40 HX would run. The first gives 48 MHz on the slower UltraPlus. Parts without
# multiplier blocks are small, and cannot spare the registers.
_MHZ_WITH_DSP, _MHZ_WITHOUT_DSP = 135.0, 45.0
_QUICK_SUM_BITS = 25  # a wider accumulator has no time left in its cycle for the end of a multiplier block's work
_NEARLY = 1.01  # times the shortest interval: a few cycles are not worth further lanes
# Lanes in logic are added unasked while the design stays within this share of the part's cells, beyond which routing
# costs it the clock. They must also shorten the interval to this share.
_FULLEST, _LOGIC_WORTH = 0.78, 0.8
_LOADING_WORTH = 0.75  # of the interval, to be worth the chore of loading the weights at power-up


def compile_network(
    name: str, network: IntegerNetwork, lanes: int | None = None, interval: int | None = None, part: Fpga | None = None
) -> FoldedDesign:
    """A design with `lanes` lanes; or the fewest that reach `interval`; or the fastest that `part` has room for.

    With none of these, it has the fewest lanes, up to 8, that give a result every 512 cycles. Lanes for which `part`
    has no multiplier blocks left multiply in logic, and weights and values that are too many for its RAM blocks go
    into any single-port RAM. If nothing fits, the design is one that comes near.
    """
    require(lanes is None or 1 <= lanes <= limits.LANES, f"lanes must be 1 to {limits.LANES}, not {lanes}")
    require(interval is None or interval >= 1, f"the interval must be at least 1 cycle, not {interval}")
    check_order(network.flow)
    choices = placings(network) if part and part.single_port_rams else [Placing.NOTHING]
    plain, *others = (_Options(name, network, part, placing) for placing in choices)
    if not part:
        return _as_asked(plain, lanes, interval)
    best = _as_asked(plain, lanes, interval) if lanes or interval else _fastest_on(plain, part)

    def rank(design: FoldedDesign) -> tuple[float, float]:
        """Those that fit by their speed, and then the others by how nearly they do."""
        return max(memory_fill(design, part), 1), design.interval * _chore(design.volatile)

    for options in others:
        fill, cost = rank(best)
        if lanes or interval:
            if fill > 1 and (not interval or options.fewest(interval, limits.LANES)):
                design = _as_asked(options, lanes, interval)
                best = best if interval and design.interval > interval else min(best, design, key=rank)
        elif fill > 1 or options.least_cost() < cost:
            best = min(best, _fastest_on(options, part), key=rank)
    return best


def placings(network: IntegerNetwork) -> list[Placing]:
    """Those for which `network` has the weights and the values, from the simplest."""
    weighted = any(term.weights for layer in network.layers for term in layer.terms)
    return [each for each in Placing if (weighted or not each.weights) and (network.flow.stored or not each.values)]


def placed(name: str, network: IntegerNetwork, lanes: int, part: Fpga, placing: Placing) -> FoldedDesign:
    """The design for `part` with these lanes and memories, whether or not it fits."""
    return _Options(name, network, part, placing).design(lanes)


def with_lanes(design: FoldedDesign, lanes: int) -> FoldedDesign:
    """The same network and pipelines on another number of lanes, none of which goes into logic for want of blocks."""
    return replace(design, schedule=Round(design.network, lanes, design.schedule.stages).schedule(Split()))


def most_useful_lanes(network: IntegerNetwork) -> int:
    """Further lanes would never have a result to work on."""
    return min(max(layer.neurons if layer.neurons > 1 else layer.groups for layer in network.layers), limits.LANES)


class _Options:
    """`network` with its memories as `placing` says, on any number of lanes.

    Up to `dsp_lanes` of them find multiplier blocks on `part`.
    """

    def __init__(self, name: str, network: IntegerNetwork, part: Fpga | None, placing: Placing) -> None:
        self._name, self._network, self._part, self._placing = name, network, part, placing
        self._dsp = not part or part.dsps > 0
        self._blocks = MultiplierBlocks(network, part)
        self.dsp_lanes = self._blocks.lanes
        # A Gowin part has fewer flip-flops than LUTs, and nextpnr does not finish once lanes in logic have filled them.
        self.most_unasked = self.dsp_lanes * (1 if part and part.family is GOWIN else 2) if self._dsp else 1
        self.round, self._floor, self._stages = cache(self._round), cache(self._busy_cycles), cache(self._pipelines)

    def design(self, lanes: int) -> FoldedDesign:
        """With its layers split, if its pages are otherwise too long for the part."""
        design = self._design(self._network, self.round(lanes))
        if design.pages and self._part and memory_fill(design, self._part) > 1:
            network = with_short_pages(self._network, design.schedule.lanes)
            if len(network.layers) > len(self._network.layers):
                return self._design(network, Round(network, lanes, design.schedule.stages, self._placing))
        return design

    def _design(self, network: IntegerNetwork, chosen: Round) -> FoldedDesign:
        schedule = chosen.schedule(self._blocks.split(chosen.lanes))
        return FoldedDesign(self._name, network, schedule, self._dsp, volatile=self._placing.weights)

    def least_cost(self) -> float:
        """No interval on up to `most_unasked` lanes is shorter, with the chore of any loading."""
        return min(map(self._floor, self._counts(self.most_unasked))) * _chore(self._placing.weights)

    def fewest(self, cycles: int, most: int) -> int | None:
        """The fewest lanes, up to `most`, with an interval of at most `cycles`."""
        # Laying out a round takes time in a large network, so it is done only where the busy cycles leave a chance.
        hopeful = (lanes for lanes in self._counts(most) if self._floor(lanes) <= cycles)
        return next((lanes for lanes in hopeful if self.round(lanes).interval <= cycles), None)

    def fastest(self, most: int) -> int:
        """The fewest lanes that are as fast as any up to `most`."""
        best = min(self._counts(most), key=self._floor)
        while faster := self.fewest(self.round(best).interval - 1, most):
            best = faster
        return self.fewest(self.round(best).interval, most) or best

    def by_speed(self, most: int) -> Iterator[int]:
        """Ever fewer lanes, each the fewest that are nearly as fast as any that are left."""
        while most:
            yield (best := self.fewest(int(_NEARLY * self.round(self.fastest(most)).interval), most) or most)
            most = best - 1

    def _counts(self, most: int) -> range:
        return range(1, min(most, most_useful_lanes(self._network)) + 1)

    def _busy_cycles(self, lanes: int) -> int:
        return busy_cycles(self._network.flow, lanes, banks_for(self._network, lanes, self._placing))

    def _round(self, lanes: int) -> Round:
        return Round(self._network, lanes, self._stages(lanes > self.dsp_lanes), self._placing)

    def _pipelines(self, some_in_logic: bool) -> Stages:
        network, mhz = self._network, _MHZ_WITH_DSP if self._dsp else _MHZ_WITHOUT_DSP
        first, other = (
            lane_graphs(network, dsp=False)[0],
            shallow_product_graph(network.operand_range, network.weight_bits),
        )
        blocks = scaler_blocks(network)
        if self._dsp:  # multiplier blocks, then any choice of shifts or each level of additions
            slow = len(term_shifts(network)) > 1 or bits_for(*network.sum_range) > _QUICK_SUM_BITS
            multiply = max(1 + slow, some_in_logic and stages_for(other, mhz))
            scale = blocks and block_stages(scale_graph(network, dsp=True))[0]
        else:
            multiply, scale = stages_for(first, mhz), blocks and stages_for(scale_graph(network, dsp=False), mhz)
        return Stages(multiply, scale, stages_for(finish_graph(network), mhz))


def _as_asked(options: _Options, lanes: int | None, interval: int | None) -> FoldedDesign:
    if lanes:
        return options.design(lanes)
    if not interval:
        return options.design(options.fewest(_DEFAULT_INTERVAL, _DEFAULT_LANES) or options.fastest(_DEFAULT_LANES))
    if count := options.fewest(interval, limits.LANES):
        return options.design(count)
    best = options.round(options.fastest(limits.LANES))
    raise CheckFailed(
        f"an interval of {interval} cycles is out of reach: the shortest is {best.interval}, "
        f"with {best.lanes} lanes; --unrolled gives a result every cycle"
    )


def _fastest_on(options: _Options, part: Fpga) -> FoldedDesign:
    """On the fastest lanes that fit `part`, or else on those whose memories come nearest."""
    enough = _LOGIC_WORTH * options.round(options.fastest(min(options.dsp_lanes, options.most_unasked))).interval
    tried = []
    for lanes in options.by_speed(options.most_unasked):
        in_logic = lanes > options.dsp_lanes
        if in_logic and options.round(lanes).interval > enough:
            continue
        design = options.design(lanes)
        room = part.luts * (_FULLEST if in_logic else 1)
        if memory_fill(design, part) <= 1 and needs_of(design, part)["logic_cells"] <= room:
            return design
        tried += [design] * (not in_logic)
    return min(reversed(tried), key=lambda design: max(memory_fill(design, part), 1))


def _chore(volatile: bool) -> float:
    return 1 / _LOADING_WORTH if volatile else 1
