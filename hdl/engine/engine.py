"""The folded inference engine."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from hdl.architectures.neuron import block_stages, finish_graph, scale_graph
from hdl.datapath import Datapath, shape_of
from hdl.design.folded import FoldedDesign
from hdl.design.network import IntegerNetwork
from hdl.design.program.routes import START
from hdl.design.schedule import Stages
from hdl.engine.argmax import Labeller, beat_layout
from hdl.engine.buffers import ResultQueue, RowBuffer
from hdl.engine.drain import Drain
from hdl.engine.lanes import Lanes
from hdl.engine.sequencer import Sequencer
from hdl.engine.tables import lookup
from hdl.engine.values import ValueStore
from hdl.engine.weights import WeightStore, load_port
from hdl.lib.registers import delayed


class Engine(wiring.Component):
    """Runs a network's program on a few multiply-accumulate lanes.

    It takes a feature a beat on `i`, and gives a score a beat on `o`, with `last`, a classifier's `label` and the flag
    `saturated`. Latency and interval are the design's. `clipped` says that the beat on `i` had to be saturated, which
    raises its row's flag. A network with state has `clear`: once that has been high, the next row to be completed
    starts from a state of zero, as the first after a reset does.

    A reloadable or volatile design also has the stream `load`. It is ready once every whole row taken so far has been
    computed, and later rows wait for its end. Reset leaves the weights as they are. A volatile design starts without
    any, and rows wait for them. With weights in pages, `i` is not ready after a reset or a load until the first layer's
    have been fetched.
    """

    # Cycles from a row's last feature to its round's first step, and from the last result to its beat on `o`.
    START_LATENCY = 2
    OUTPUT_LATENCY = Labeller.LATENCY + ResultQueue.LATENCY

    def __init__(self, design: FoldedDesign) -> None:
        self.design = design
        i = stream.Signature(shape_of(design.network.feature))
        o = stream.Signature(beat_layout(design.encoding, flagged=design.flagged))
        notes = ["clipped"] * design.flagged + ["clear"] * bool(design.network.flow.state)
        super().__init__({"i": In(i), "o": Out(o)} | dict.fromkeys(notes, In(1)) | load_port(design))

    @staticmethod
    def result_latency(network: IntegerNetwork, banks: int, stages: Stages, *, single_port: bool) -> int:
        """Cycles from the addresses of a batch's last step to its first result: memory, lanes, unit."""
        memory = ValueStore.latency_for(network, banks, single_port=single_port)
        return memory + Lanes.latency_for(stages.multiply) + stages.scale + stages.finish

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        design, network, schedule = self.design, self.design.network, self.design.schedule
        m.submodules.features = features = RowBuffer(design)
        m.submodules.sequencer = sequencer = Sequencer(design)
        m.submodules["values"] = values = ValueStore(design)
        result_latency = self.result_latency(network, schedule.banks, schedule.stages, single_port=bool(schedule.sides))
        m.submodules.store = store = WeightStore(design, result_latency)
        m.submodules.lanes = lanes = Lanes(design)
        m.submodules.drain = drain = Drain(design)
        m.submodules.finish = finish = Datapath(
            finish_graph(network),
            schedule.finish_stages,
            reset_less=True,
            description="Turns a finished sum into a result: bias, shift, clamp and activation.",
        )
        m.submodules.labeller = labeller = Labeller(network.encoding)
        m.submodules.results = results = ResultQueue(self.o.payload.shape(), schedule.queued_rows, network.flow.outputs)
        wiring.connect(m, wiring.flipped(self.i), features.i)
        wiring.connect(m, results.o, wiring.flipped(self.o))

        # Cycles from a step to its addresses, to its operands at the lanes, and from a batch's last to its first sum.
        to_address = design.program.address_stages
        to_lanes = to_address + values.latency
        to_sum = to_lanes + lanes.latency
        loading = store.incomplete if design.load_bits else 0
        if design.pages:
            self._turn_pages(m, sequencer, store, features)
            wiring.connect(m, store.loan, values.loan)
            loading |= store.fetching
        m.d.comb += [
            sequencer.startable.eq(features.waiting & results.room & (loading == 0)),
            sequencer.notes.eq(features.notes),
            features.take.eq(sequencer.start),
            results.reserve.eq(sequencer.start),
            features.release.eq(delayed(m, sequencer.release, to_address, "release")),
            features.address.eq(values.column),
            values.feature.eq(features.word),
            values.step.eq(sequencer.step),
            store.step.eq(delayed(m, sequencer.step, values.latency - 1, "step")),
            lanes.x.eq(values.x),
            lanes.weights.eq(store.weights),
            lanes.operand.eq(delayed(m, sequencer.step.operand, to_lanes, "operand", reset_less=True)),
            lanes.first.eq(delayed(m, sequencer.first, to_lanes, "first", reset_less=True)),
            lanes.last.eq(delayed(m, sequencer.last, to_lanes, "last", reset_less=True)),
        ]

        # The drain runs ahead of the sums, so that their biases are read and their addresses made in time.
        m.d.comb += drain.batch.eq(delayed(m, sequencer.batch, to_sum - store.sum_latency - 1, "batch"))
        to_finish = store.sum_latency + schedule.scale_stages
        to_result = to_finish + finish.latency
        scaled = lanes.sum
        if network.greatest_scale > 1:
            graph = scale_graph(network, dsp=design.dsp)
            stages, stage_of = block_stages(graph)
            m.submodules.scaler = scaler = Datapath(
                graph,
                schedule.scale_stages,
                stage_of=stage_of if design.dsp and stages == schedule.scale_stages else (),
                reset_less=True,
                description="Multiplies a finished sum by its channel's scale.",
            )
            m.d.comb += scaler.sum.eq(lanes.sum), scaler.scale.eq(store.scale)
            scaled = scaler.scaled
        draining = [drain.step]
        for cycle in range(1, to_result + 1):
            draining.append(Signal.like(drain.step, name=f"draining{cycle}"))
            m.d.sync += draining[-1].eq(draining[-2])
        done = draining[to_result]
        emits = lookup(m, "emits", done.operand, {at: layer.emit for at, layer in enumerate(network.layers)})
        m.d.comb += [
            store.draining.eq(drain.step),
            finish.sum.eq(scaled),
            finish.bias.eq(store.bias),
            finish.layer.eq(draining[to_finish].operand),
            values.finishing.eq(draining[to_result - values.WRITE_STAGES]),
            values.result.eq(finish.y),
            labeller.valid.eq(done.busy & done.live & emits),
            labeller.score.eq(finish.y),
            results.write.eq(labeller.done),
            *(results.beat[field].eq(labeller.beat[field]) for field, _ in labeller.beat.shape()),
        ]

        if design.flagged:
            m.d.comb += features.noted.clipped.eq(self.clipped & self.i.valid & self.i.ready)
            m.d.comb += results.beat.saturated.eq(self._flag(m, done, finish.saturated))
        if network.flow.state:
            m.d.comb += features.noted.fresh.eq(self.clear)
        if design.load_bits:
            wiring.connect(m, wiring.flipped(self.load), store.load)
            since = Signal(range(to_sum + schedule.lanes + 1))  # the last bias is read this long after a round
            m.d.sync += since.eq(Mux(sequencer.running, to_sum + schedule.lanes, since - since.any()))
            # A row is completed, then waiting, then running, with no cycle between.
            occupied = features.completed | features.waiting | sequencer.running | since.any()
            m.d.sync += store.idle.eq(~(occupied | loading))
        return m

    def _turn_pages(self, m: Module, sequencer: Sequencer, store: WeightStore, features: RowBuffer) -> None:
        """Fetch each layer's weights in the pause before it. An idle engine holds rows back, to keep its latency."""
        settling = Signal(init=1)
        m.d.sync += settling.eq(store.fetching & ~sequencer.running & ~store.incomplete)
        m.d.comb += store.turn.eq(sequencer.layer_ends), store.layer.eq(sequencer.batch.operand)
        with m.If(settling):
            m.d.comb += self.i.ready.eq(0), features.i.valid.eq(0)

    def _flag(self, m: Module, done: Any, saturated: Value) -> Value:
        """Whether anything has saturated in the last layer's row, up to the result that was `done` a cycle ago."""
        phases = self.design.schedule.phases
        flags = Signal(phases[-1].lag + 1, reset_less=True)  # bit n: of the row that was begun n rounds ago
        row = lookup(m, "flagged_row", done.operand, {at: 1 << phase.lag for at, phase in enumerate(phases)})
        round_opens = (done.operand == 0) & (done.level == START)
        with m.If(done.busy):
            m.d.sync += flags.eq(Mux(round_opens, Cat(done.notes.clipped, flags), flags) | Mux(saturated, row, 0))
        return flags[-1]
