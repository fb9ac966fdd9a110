"""Lay a network's layers out in a round of fixed length, so that the lanes wait as little as they can.

A layer needs the results of those before it, which take a while to pass through the unit. It usually waits for them.
In a plain chain of small layers such waits would be much of the round, so there a layer works on an earlier row
instead, and the lanes stay busy.

Values in single-port RAM cannot be read from a side while it is written. There each layer's results are all written
before the next layer starts, and a layer that reads the side which it writes waits for each batch's.
"""

from collections.abc import Sequence
from enum import Enum, auto
from itertools import accumulate, pairwise

from gen.networks.program.memory import place_tensors
from gen.networks.program.multipliers import Split
from gen.networks.program.sides import choose_sides, reads_where_it_writes
from gen.networks.program.timeline import Timeline
from hdl.bits import bits_for
from hdl.design.layers import Dataflow
from hdl.design.network import IntegerNetwork
from hdl.design.program.pages import SIDES, Pages, side_banks
from hdl.design.program.program import MOST_ADDRESS_STAGES, Program
from hdl.design.program.sweep import Sweep, most_lanes
from hdl.design.schedule import MOST_CYCLES, Phase, Schedule, Stages
from hdl.engine.engine import Engine
from hdl.engine.pager import Pager
from hdl.errors import require

_SHORT_WAIT = 1 / 32  # of the round, for all of a chain's waits together
_BANKS_WORTH = 0.05  # of the round: more banks must save this much


class Placing(Enum):
    """What lies in single-port RAM."""

    NOTHING = auto()
    WEIGHTS = auto()
    VALUES = auto()
    BOTH = auto()

    @property
    def weights(self) -> bool:
        return self in (Placing.WEIGHTS, Placing.BOTH)

    @property
    def values(self) -> bool:
        return self in (Placing.VALUES, Placing.BOTH)


def busy_cycles(flow: Dataflow, lanes: int, banks: int) -> int:
    """A round without its waits, which no interval is shorter than."""
    sweeps = (Sweep(layer, most_lanes(layer, lanes, banks, flow.input), share=False) for layer in flow.layers)
    return sum(sweep.cycles * count for sweep, count in zip(sweeps, flow.repeats, strict=True))


def banks_for(network: IntegerNetwork, lanes: int, placing: Placing) -> int:
    """The fewest banks of memory that keep the lanes nearly as busy as any number does, or those that fill a side."""
    if placing.values:
        return side_banks(bits_for(*network.value_range))
    cycles = {1 << bits: busy_cycles(network.flow, lanes, 1 << bits) for bits in range(lanes.bit_length())}
    return next(banks for banks, count in cycles.items() if count * (1 - _BANKS_WORTH) <= min(cycles.values()))


class Round:
    """`network` on up to `lanes` lanes: the `pauses` after its layers, their `lags`, and the `interval`."""

    def __init__(self, network: IntegerNetwork, lanes: int, stages: Stages, placing: Placing = Placing.NOTHING) -> None:
        self._network, self._stages, self._paged = network, stages, placing is Placing.BOTH
        flow = network.flow
        self._banks = banks_for(network, lanes, placing)
        self._sides = choose_sides(flow) if placing.values else {}
        latency = Engine.result_latency(network, self._banks, stages, single_port=placing.values)
        counts = [most_lanes(layer, lanes, self._banks, flow.input) for layer in flow.layers]
        self._gaps = [
            (latency + count - 1) * reads_where_it_writes(layer, self._sides)
            for layer, count in zip(flow.layers, counts, strict=True)
        ]
        sweeps = [
            Sweep(*each, share=not network.reloadable) for each in zip(flow.layers, counts, self._gaps, strict=True)
        ]
        self._timeline = timeline = Timeline(flow, sweeps, latency)
        self.lanes = max(counts)

        chain = _is_chain(flow) and not placing.values
        if placing.values:
            self.pauses = self._single_port_pauses(latency)
        else:
            self.pauses = timeline.drain_pauses() if chain else timeline.safe_pauses()
        self._let_rows_stream_in()
        self.lags, self._slots = [0] * len(flow.layers), 1
        if chain:
            self._overlap_rows()

    @property
    def interval(self) -> int:
        return sum(self._timeline.layer_cycles(self.pauses))

    def schedule(self, split: Split) -> Schedule:
        """With the tensors placed in memory."""
        timeline, interval = self._timeline, self.interval
        require(interval < MOST_CYCLES, f"a row would take {interval:,} cycles, and the most is {MOST_CYCLES:,}")
        lanes = [sweep.lanes for sweep in timeline.sweeps]
        lives, addresses = timeline.lifetimes(self.pauses), dict[str, int]()
        for side in range(SIDES):  # without sides, all are on the first
            own = {tensor: life for tensor, life in lives.items() if self._sides.get(tensor, 0) == side}
            addresses |= place_tensors(own, self._banks, reuse=not self.lags[-1])
        last_start = interval - timeline.sweeps[-1].cycles - self.pauses[-1]
        last_result = self.lags[-1] * interval + last_start + int(timeline.writes[-1].last[-1])
        last_beat = self._address_stages() + last_result + Engine.OUTPUT_LATENCY
        return Schedule(
            multiply_stages=self._stages.multiply,
            scale_stages=self._stages.scale,
            finish_stages=self._stages.finish,
            phases=tuple(map(Phase, lanes, self.pauses, self.lags, self._gaps)),
            addresses=addresses,
            banks=self._banks,
            slots=self._slots,
            # Room is needed the cycle before a round, and is free again two cycles after its last beat.
            queued_rows=-(-(last_beat + 3) // interval),
            latency=len(self._network.encoding.inputs) - 1 + Engine.START_LATENCY + last_beat,
            interval=interval,
            logic_lanes=split.logic,
            paired_lanes=split.paired,
            sides=self._sides,
        )

    def _single_port_pauses(self, latency: int) -> list[int]:
        """Until a layer's last result is written, and then until any page of the next layer has been fetched."""
        sweeps = self._timeline.sweeps
        pauses = [latency + sweep.rest - 1 for sweep in sweeps]
        if self._paged:
            pages = Pages(sweeps, self._network.weight_bits).layers
            for number, following in self._timeline.successions:
                pauses[number] = max(pauses[number], Pager.pause_before(pages[following], latency, self.lanes))
        return pauses

    def _let_rows_stream_in(self) -> None:
        """A row must arrive within a round, and between the release of its buffer and its own round."""
        flow = self._network.flow
        arrival = flow.tensors[flow.input] + 1
        if self.interval >= arrival + MOST_ADDRESS_STAGES:
            return
        stages, reader = self._address_stages(), flow.last_input_reader
        released = sum(self._timeline.layer_cycles(self.pauses)[: reader + 1]) - self.pauses[reader] + stages
        # A last routine pauses in each of its steps, which may delay the release as well.
        needed = arrival + stages if flow.repeats[-1] > 1 else max(arrival, -(-(released + arrival) // 2))
        self.pauses[-1] += max(-((self.interval - needed) // flow.repeats[-1]), 0)

    def _address_stages(self) -> int:
        addresses = dict.fromkeys(self._network.flow.stored, 0)
        return Program(self._network, self._timeline.sweeps, addresses, paged=self._paged).address_stages

    def _overlap_rows(self) -> None:
        """Take a chain's short waits. A layer whose operands would still come late lags behind by whole rounds."""
        timeline = self._timeline
        layers = range(len(timeline.sweeps) - 1)

        def slack(number: int) -> tuple[int, int]:
            """How long after their writing the next layer would read this one's results, at least and at most."""
            (read,), write = timeline.reads[number + 1], timeline.writes[number]
            ahead = timeline.sweeps[number].cycles + self.pauses[number] - write.first[read.places]
            return int((ahead + read.first).min()), int((ahead + read.last).max())

        allowance = int(self.interval * _SHORT_WAIT)
        for number in layers:
            if 0 < (wait := 1 - slack(number)[0]) <= allowance:
                self.pauses[number] += wait
                allowance -= wait
        lags = [max(-((slack(number)[0] - 1) // self.interval), 0) for number in layers]
        for number, lag in zip(layers, lags, strict=True):
            while slack(number)[1] + lag * self.interval >= self._slots * self.interval:
                self._slots *= 2
        self.lags = list(accumulate(lags, initial=0))


def _is_chain(flow: Dataflow) -> bool:
    """Whether each layer runs once, and reads only a tensor that the layer before it alone has written, in order."""
    tensors = [flow.input, *(layer.result.tensor for layer in flow.layers)]
    operands: Sequence[list[str]] = [[view.tensor for view in layer.operands] for layer in flow.layers]
    linked = all(read == [before] for read, (before, _) in zip(operands, pairwise(tensors), strict=True))
    whole = all(each.result.is_consecutive and each.result.base == 0 and not each.emit for each in flow.layers[:-1])
    return linked and whole and len(set(tensors)) == len(tensors) and max(flow.repeats) == 1 and not flow.state
