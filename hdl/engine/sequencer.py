"""The engine's control: step through a round's layers, groups and inputs."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from amaranth import Array, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hdl.design.folded import FoldedDesign


class Sequencer(wiring.Component):
    """Runs `design`'s schedule, a `step` a cycle, in rounds that never stall.

    A round that begins while `startable` is high has `start` raised in the cycle before it, and carries a new
    inference. Rounds go on without one while earlier inferences are under way; then `running` falls. `release` marks
    the end of an inference's first layer.

    In a step that is `busy`, the lanes take input `index` of `layer`, which for a later layer than the first is the
    hidden activation `neuron` of the round `slot`. `first` and `last` mark a group's ends, `closing` a layer's last
    group, and `live` a round whose last layer works on an inference.
    """

    def __init__(self, design: FoldedDesign) -> None:
        self._design = design
        layers, schedule = design.network.layers, design.schedule
        longest = max(max(phase.span, phase.tail) for phase in schedule.phases)
        flags = dict.fromkeys(("busy", "first", "last", "closing", "live"), 1)
        super().__init__(
            {
                "startable": In(1),
                "start": Out(1),
                "release": Out(1),
                "running": Out(1),
                "step": Out(data.StructLayout(flags | {"layer": range(max(len(layers), 2))})),
                "index": Out(range(max(longest, 2))),
                "neuron": Out(range(max(sum(layer.outputs for layer in layers[:-1]), 2))),
                "slot": Out(range(schedule.slots)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        layers, schedule = self._design.network.layers, self._design.schedule
        phases = schedule.phases
        groups = [-(-layer.outputs // schedule.lanes) for layer in layers]
        layer, group = Signal.like(self.step.layer, name="layer"), Signal(range(max(*groups, 2)))
        closing, padding = Signal(init=groups[0] == 1), Signal()
        rounds = Signal.like(self.slot)
        carried = Signal(sum(phase.lag for phase in phases) + 1)  # bit n: the round n rounds ago began an inference

        def by_layer(values: Sequence[int]) -> Value:
            return Array([*values, *[values[-1]] * ((1 << len(layer)) - len(values))])[layer]

        def following(values: Sequence[int]) -> Value:
            return by_layer([*values[1:], values[0]])

        def index_is(counts: Sequence[int]) -> Value:
            return self.index == by_layer([count - 1 for count in counts])

        group_ends, layer_ends, boundary = Signal(), Signal(), Signal()
        m.d.comb += [
            group_ends.eq(Mux(closing, index_is([p.tail for p in phases]), index_is([p.span for p in phases]))),
            layer_ends.eq(self.running & closing & index_is([p.tail for p in phases])),
            boundary.eq(~self.running | (layer_ends & (layer == len(layers) - 1))),
            self.start.eq(boundary & self.startable),
            self.release.eq(layer_ends & (layer == 0) & carried[0]),
            self.slot.eq(rounds - by_layer([phase.lag for phase in phases])),
            self.step.busy.eq(self.running & ~padding),
            self.step.first.eq(self.index == 0),
            self.step.last.eq(self.running & index_is([each.inputs for each in layers])),
            self.step.closing.eq(closing),
            self.step.live.eq(carried[-1]),
            self.step.layer.eq(layer),
        ]

        bases = [0, *accumulate((each.inputs for each in layers[1:-1]), initial=0)][: len(layers)]
        with m.If(self.running):
            m.d.sync += self.index.eq(self.index + 1), self.neuron.eq(self.neuron + 1)
            m.d.sync += padding.eq(padding | self.step.last)
            with m.If(group_ends):
                m.d.sync += self.index.eq(0), padding.eq(0)
                with m.If(closing):
                    m.d.sync += group.eq(0), closing.eq(following([count == 1 for count in groups]))
                    m.d.sync += layer.eq(following(range(len(layers)))), self.neuron.eq(following(bases))
                with m.Else():
                    m.d.sync += group.eq(group + 1), closing.eq(group == by_layer([max(n - 2, 0) for n in groups]))
                    m.d.sync += self.neuron.eq(by_layer(bases))
        with m.If(boundary):
            m.d.sync += carried.eq(Cat(self.startable, carried)), self.running.eq(self.startable | carried[:-1].any())
            m.d.sync += rounds.eq(rounds + self.running)
        return m
