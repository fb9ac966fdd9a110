"""Step through a trainer's passes, and count out their addresses."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hdl.design.passes import SUMMING, Op, Pass, Schedule


class Sequencer(wiring.Component):
    """Issues an element in each cycle where `running` and `go` are high, then waits for the pass to take effect.

    `command` must be valid from the cycle after the COMMAND pass issues. `weight`, `value` and `step` are the
    element's addresses and `lane` its neuron's lane. `first` and `last` mark the ends of the inner loop, and
    `multiplies` is low for the elements that only bring a sum out of a lane. `turn` marks the last cycle of a pass,
    when `next_to` is the first address that the next pass writes. `final` marks a command's last pass, from its second
    cycle. Nothing moves while `en` is low.
    """

    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self._passes = [Pass(Op.COMMAND), Pass(Op.ACKNOWLEDGE)]
        self._passes += dict.fromkeys(p for ps in schedule.programs.values() for p in ps if p not in self._passes)
        depths = schedule.weight_bases[-1], schedule.value_bases[-1], schedule.step_bases[-1]
        super().__init__(
            {
                "command": In(range(max(schedule.programs) + 1)),
                "go": In(1),
                "en": In(1),
                "ops": Out(len(Op), init=1 << Op.COMMAND.value),
                "running": Out(1, init=1),
                "weight": Out(range(depths[0] + 1)),
                "value": Out(range(depths[1] + 1)),
                "step": Out(range(depths[2] + 1)),
                "lane": Out(range(schedule.lanes)),
                "first": Out(1, init=1),
                "last": Out(1),
                "multiplies": Out(1),
                "turn": Out(1),
                "next_to": Out(range(max(depths))),
                "final": Out(1),
            }
        )

    def doing(self, *ops: Op) -> Value:
        """Whether the present pass is one of `ops`."""
        return Cat(self.ops[op.value] for op in ops).any()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        schedule, passes = self.schedule, self._passes
        present = Signal(range(len(passes)))
        upcoming = Signal.like(present)
        self._follow(m, present, upcoming)

        def field(name: str, index: Signal, values: list[int], width: int | None = None) -> Signal:
            signal = Signal(max(values).bit_length() if width is None else width, name=name)
            with m.Switch(index):
                for value in dict.fromkeys(values):
                    with m.Case(*(number for number, other in enumerate(values) if other == value)):
                        m.d.comb += signal.eq(value % (1 << len(signal)))
            return signal

        def fetched(name: str, width: int) -> Signal:
            return field(f"next_{name}", upcoming, [getattr(one, name) for one in passes], width)

        def held(name: str, width: int) -> Signal:
            """A field of the present pass, which must be 0 or unused in the COMMAND pass that follows reset."""
            signal, source = Signal(width, name=f"pass_{name}"), fetched(name, width)
            with m.If(self.turn):
                m.d.sync += signal.eq(source)
            return signal

        inner_length = field("next_inner", upcoming, [one.inner - 1 for one in passes])
        outer_length = field("next_outer", upcoming, [one.outer - 1 for one in passes])
        wait_length = field("next_wait", upcoming, [schedule.depth(one.op) - 1 for one in passes])
        ops = field("next_ops", upcoming, [1 << one.op.value for one in passes], len(Op))
        inner, inner_start = Signal.like(inner_length, name="inner"), Signal.like(inner_length, name="inner_start")
        outer = Signal.like(outer_length, name="outer")
        wait = Signal.like(wait_length, name="wait", init=schedule.depth(Op.COMMAND) - 1)
        stride, jump = held("stride", len(self.weight)), held("jump", len(self.weight))
        value_start, step_start = held("value", len(self.value)), held("step", len(self.step))
        starts = {name: fetched(name, len(getattr(self, name))) for name in ("weight", "value", "step")}

        last_lane = self.lane == schedule.lanes - 1
        m.d.comb += [
            self.multiplies.eq(~self.doing(*SUMMING) | (self.lane == 0)),
            self.last.eq((inner == 0) | ~self.multiplies),
            self.turn.eq(self.en & ~self.running & (wait == 0)),
            self.next_to.eq(fetched("to", len(self.next_to))),
            self.final.eq(upcoming == 0),
        ]

        issues = self.running & self.go & self.en
        # LOAD and READ go back over a row's addresses for each lane. UPDATE's late reads go on past its last element.
        jumps = self.last & (self.doing(Op.BACKWARD) | ~last_lane)
        with m.If(issues & self.multiplies | self.doing(Op.UPDATE)):
            m.d.sync += self.weight.eq(self.weight + Mux(jumps, jump, stride))
        with m.If(issues):
            m.d.sync += self.first.eq(self.last), inner.eq(Mux(self.last, inner_start, inner - 1))
            with m.If(self.last & self.doing(*SUMMING, Op.UPDATE)):
                m.d.sync += self.value.eq(value_start)
            with m.Elif(~self.doing(Op.LOAD, Op.READ, Op.BACKWARD)):
                m.d.sync += self.value.eq(self.value + 1)
            with m.If(self.doing(Op.BACKWARD)):
                m.d.sync += self.step.eq(Mux(self.last, step_start, self.step + 1))
            with m.Elif(self.last & (self.doing(Op.UPDATE) | self.doing(Op.SQUARE, Op.SCALE, Op.SLOPE) & last_lane)):
                m.d.sync += self.step.eq(self.step + 1)
            with m.If(self.last):
                m.d.sync += self.lane.eq(Mux(last_lane, 0, self.lane + 1))
                m.d.sync += outer.eq(outer - 1), self.running.eq(outer != 0)
        with m.If(self.en & ~self.running):
            m.d.sync += wait.eq(wait - 1)
        with m.If(self.turn):
            m.d.sync += present.eq(upcoming), self.ops.eq(ops), self.running.eq(1), self.lane.eq(0)
            m.d.sync += inner.eq(inner_length), inner_start.eq(inner_length), outer.eq(outer_length)
            m.d.sync += wait.eq(wait_length), *(getattr(self, name).eq(start) for name, start in starts.items())
        return m

    def _follow(self, m: Module, present: Signal, upcoming: Signal) -> None:
        """Find the pass after the present one. Commands share passes, so that depends on the command too."""
        number = {one: at for at, one in enumerate(self._passes)}
        successors: list[dict[int, list[int]]] = [{} for _ in self._passes]
        successors[0][number[Pass(Op.ACKNOWLEDGE)]] = []
        for command, program in self.schedule.programs.items():
            chain = [number[one] for one in program]
            for before, after in zip([0, *chain], [*chain, 0], strict=True):
                successors[before].setdefault(after, []).append(command)
        with m.Switch(present):
            for before, choices in enumerate(successors):
                with m.Case(before):
                    usual, *others = choices
                    m.d.sync += upcoming.eq(usual)
                    for after in others:
                        with m.If(self.command.matches(*choices[after])):
                            m.d.sync += upcoming.eq(after)
