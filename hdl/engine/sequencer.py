"""The engine's control. Each round runs these loops, an innermost turn a cycle:

    for each routine, and each of its steps:
        for each layer, and each of its batches:
            for each term, which is an instruction, and each of its taps:
                one step, or two for a product
            idle for the gap or, after the layer's last batch, for its pause

The sequencer makes no addresses. It says which operand is due and which loop has just counted, and the walkers jump.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hdl.design.folded import FoldedDesign
from hdl.design.program.routes import START
from hdl.engine.tables import lookup


def notes_layout(design: FoldedDesign) -> data.StructLayout:
    """What goes with a row: whether an input was `clipped`, and whether it is `fresh`, and starts from no state."""
    return data.StructLayout({"clipped": int(design.flagged), "fresh": int(bool(design.network.flow.state))})


def step_layout(design: FoldedDesign) -> data.StructLayout:
    """What happens in a cycle that is `busy`: the walkers move to `operand`, at `level`.

    `short` marks the last batch along the lanes' axis. The layer works on a row that lies in `slot`, and `live` says
    that the last layer has a row in this round. `notes` are those of the round's new row.
    """
    return _layout(design, max(design.program.operands) + 1)


def drain_layout(design: FoldedDesign) -> data.StructLayout:
    """The same for a result that leaves the lanes, whose `operand` is its layer's number."""
    return _layout(design, len(design.network.layers))


def _layout(design: FoldedDesign, operands: int) -> data.StructLayout:
    place = {"operand": range(max(operands, 2)), "level": range(design.program.levels.total), "short": 1}
    row = {"slot": range(design.schedule.slots), "live": 1, "notes": notes_layout(design)}
    return data.StructLayout({"busy": 1} | place | row)


class Sequencer(wiring.Component):
    """Runs the program, a step a cycle, in rounds that never stall.

    A round that begins while `startable` is high carries a new row, with its `notes`, and has `start` raised in its
    first cycle. Rounds go on without one while earlier rows are under way; then `running` falls. `release` marks the
    last step that needs the row's input. `first` and `last` mark a batch's ends, and `batch` is its step in the drain.
    `layer_ends` marks a layer's last step, after which the operand of `batch` is already the next layer.
    """

    def __init__(self, design: FoldedDesign) -> None:
        self._design, self._program = design, design.program
        rounds = {"startable": In(1), "notes": In(notes_layout(design))}
        rounds |= dict.fromkeys(("start", "release", "running", "first", "last", "layer_ends"), Out(1))
        super().__init__(rounds | {"step": Out(step_layout(design)), "batch": Out(drain_layout(design))})

        self._instruction = Signal(range(max(len(self._program.instructions), 2)), name="instruction")
        self._following = Signal.like(self._instruction, name="following")
        self._term_ends = Signal(name="term_ends")

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        program, flow, step = self._program, self._design.network.flow, self.step
        levels, instructions = program.levels, program.instructions
        layers = [each.layer for each in instructions]
        closing = self._decoded(m, "closing", (a != b for a, b in zip(layers, [*layers[1:], None], strict=True)))

        # A product's tap takes two steps. Then come the loops over taps, the terms, and the loops over batches.
        product = self._decoded(m, "product", (each.product for each in instructions))
        second = Signal()
        tap_ends = Signal()
        m.d.comb += tap_ends.eq(step.busy & (second | ~product))
        m.d.sync += second.eq(step.busy & product & ~second)
        taps = self._loops(m, "tap", [each.inner for each in instructions], tap_ends)
        m.d.comb += self._term_ends.eq(tap_ends & Cat(taps).all()), self.last.eq(self._term_ends & closing)
        batches = self._loops(m, "batch", [each.outer for each in instructions], self.last)
        final_batch = Signal()
        layer_ends = self.layer_ends
        m.d.comb += final_batch.eq(Cat(batches).all()), layer_ends.eq(self.last & final_batch)

        again, opening = self._repeats(m, layer_ends)
        self._branch(m, closing, final_batch, again)

        # A step's level is the loop that counted on the way to it. Each term of a batch starts at the batch's level.
        next_batch = Signal.like(step.level)
        m.d.comb += next_batch.eq(_first_open(batches, map(levels.of_outer, range(levels.outer)), opening))
        next_term = Mux(closing, next_batch, self.batch.level)
        with m.If(tap_ends):
            m.d.sync += step.level.eq(_first_open(taps, map(levels.of_inner, range(levels.inner)), next_term))
        with m.If(self.last):
            m.d.sync += self.batch.level.eq(next_batch)
        continuing = Signal()
        m.d.sync += continuing.eq(step.busy & ~self.last)

        reader = flow.last_input_reader
        releasing = self._decoded(m, "releasing", (layer == reader for layer in layers))
        ending = self._decoded(m, "ending", (layer == layers[-1] for layer in layers))
        carried = self._rounds(m, layer_ends & ending & ~again, self._waits(m, final_batch))
        m.d.comb += [
            self.first.eq(~continuing),
            self.release.eq(layer_ends & releasing & ~again & carried[0]),
            step.operand.eq(Cat(second, self._instruction)),
            step.short.eq(batches[0] if batches else 1),
            step.live.eq(carried[-1]),
            self.batch.busy.eq(self.last),
            self.batch.operand.eq(self._looked_up(m, "layer", layers)),
            *(self.batch[field].eq(step[field]) for field in ("short", "slot", "live", "notes")),
        ]
        return m

    def _repeats(self, m: Module, layer_ends: Value) -> tuple[Value, Value]:
        """Count a routine's steps. Returns whether it starts again after this layer, and the next layer's level."""
        flow, levels = self._design.network.flow, self._program.levels
        if not levels.repeats:
            return Const(0), Const(START)
        layers, spans = [each.layer for each in self._program.instructions], flow.routine_spans
        returning = self._decoded(m, "returning", (at == spans[at][-1] and flow.repeats[at] > 1 for at in layers))
        (last_step,) = self._loops(m, "repeat", [(flow.repeats[at],) for at in layers], layer_ends & returning)
        again = Signal()
        repeated = Signal()  # the routine is past its first step
        m.d.comb += again.eq(returning & ~last_step)
        with m.If(layer_ends & returning):
            m.d.sync += repeated.eq(again)
        return again, Mux(Mux(returning, again, repeated), levels.again, START)

    def _branch(self, m: Module, closing: Value, final_batch: Value, again: Value) -> None:
        """After a layer's `closing` term, go back to its first, or to its routine's. Otherwise go on to the next."""
        layers, spans = [each.layer for each in self._program.instructions], self._design.network.flow.routine_spans
        onward = next_layer = self._looked_up(m, "onward", [*range(1, len(layers)), 0])
        if self._program.levels.repeats:
            routine_start = self._looked_up(m, "routine_start", (layers.index(spans[at][0]) for at in layers))
            next_layer = Mux(again, routine_start, onward)
        layer_start = self._looked_up(m, "layer_start", map(layers.index, layers))
        m.d.comb += self._following.eq(Mux(closing, Mux(final_batch, next_layer, layer_start), onward))
        with m.If(self._term_ends):
            m.d.sync += self._instruction.eq(self._following)

    def _waits(self, m: Module, final_batch: Value) -> Value:
        """Idle after batches and layers. Returns whether the next cycle may be busy."""
        layers = [each.layer for each in self._program.instructions]
        gaps = [self._program.sweeps[at].gap for at in layers]
        pauses = [self._design.schedule.phases[at].pause for at in layers]
        if not any(gaps + pauses):
            return Const(1)
        idle_cycles = Signal(range(max(gaps + pauses) + 1))
        free = Signal()
        wait = Mux(final_batch, self._decoded(m, "pause", pauses), self._decoded(m, "gap", gaps))
        has_pause, has_gap = (
            self._decoded(m, "has_pause", map(bool, pauses)),
            self._decoded(m, "has_gap", map(bool, gaps)),
        )
        m.d.sync += idle_cycles.eq(Mux(self.last, wait, idle_cycles - idle_cycles.any()))
        m.d.comb += free.eq(~Mux(self.last, Mux(final_batch, has_pause, has_gap), idle_cycles[1:].any()))
        return free

    def _rounds(self, m: Module, round_ends: Value, free: Value) -> Signal:
        """Begin rounds. Bit n of the result says that the round n rounds ago took a row."""
        schedule, step = self._design.schedule, self.step
        phases = [schedule.phases[each.layer] for each in self._program.instructions]
        carried = Signal(phases[-1].lag + 1)
        rounds = Signal.like(step.slot)
        between = Signal(init=1)
        boundary = Signal()
        going = Signal()
        m.d.comb += boundary.eq(free & (between | round_ends)), going.eq(self.startable | carried[:-1].any())
        m.d.sync += self.start.eq(boundary & self.startable)
        with m.If(boundary):
            m.d.sync += carried.eq(Cat(self.startable, carried)), step.notes.eq(self.notes)
            m.d.sync += step.busy.eq(going), between.eq(~going), rounds.eq(rounds + going)
        with m.Else():
            m.d.sync += step.busy.eq(free), between.eq(between | round_ends)
        m.d.comb += step.slot.eq(rounds - self._decoded(m, "lag", (phase.lag % schedule.slots for phase in phases)))
        m.d.comb += self.running.eq(carried.any())
        return carried

    def _looked_up(self, m: Module, name: str, values: Iterable[int]) -> Value:
        """The one of `values` for the present instruction."""
        return lookup(m, name, self._instruction, dict(enumerate(values)))

    def _decoded(self, m: Module, name: str, values: Iterable[int]) -> Value:
        """The same from a register, for what decides whether a loop ends in this very cycle."""
        entries = dict(enumerate(values))
        upcoming = lookup(m, f"next_{name}", self._following, entries)
        if isinstance(upcoming, Const):
            return upcoming
        field = Signal(upcoming.shape(), name=name, init=entries[0])
        with m.If(self._term_ends):
            m.d.sync += field.eq(upcoming)
        return field

    def _loops(self, m: Module, name: str, counts: Sequence[tuple[int, ...]], advance: Value) -> list[Value]:
        """Nested counters, with `counts` for each instruction, innermost first. Returns which are at their end."""
        lasts: list[Value] = []
        for depth in range(max(map(len, counts))):
            turns = [each[depth] if depth < len(each) else 1 for each in counts]
            single = self._decoded(m, f"{name}{depth}_single", (count == 1 for count in turns))
            limits = {at: count - 2 for at, count in enumerate(turns) if count > 1}
            limit = lookup(m, f"{name}{depth}_limit", self._instruction, limits)
            turn, reached = Signal(len(limit), name=f"{name}{depth}"), Signal(name=f"{name}{depth}_reached")
            last = Signal(name=f"{name}{depth}_last")
            m.d.comb += last.eq(single | reached)
            # The limit is the turn before the last. Counting up, it is the first to have all of the limit's bits set.
            with m.If(advance & Cat(lasts).all()):
                m.d.sync += turn.eq(Mux(last, 0, turn + 1)), reached.eq(~last & (turn | ~limit).all())
            lasts.append(last)
        return lasts


def _first_open(lasts: Sequence[Value], levels: Iterable[int], otherwise: Value) -> Value:
    """The level of the innermost loop that has turns left."""
    for last, level in reversed(list(zip(lasts, levels, strict=True))):
        otherwise = Mux(last, otherwise, level)
    return otherwise
