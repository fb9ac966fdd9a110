"""The trainer's memories and arithmetic, around its sequencer."""

from functools import reduce
from itertools import pairwise
from operator import or_
from typing import Any

import numpy as np
from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from hdl.architectures.neuron import product_graph
from hdl.datapath import Datapath
from hdl.design.passes import (
    ANSWERING,
    COMMAND_BITS,
    DITHERED,
    ERROR_WORDS,
    READ_STAGE,
    SUMMING,
    TAKING,
    Op,
)
from hdl.design.trainer import DITHER_BITS, DITHER_LEAP, DITHER_SEED, DITHER_TAP, TrainerDesign
from hdl.engine.parts import block_ram, delayed
from hdl.trainer.sequencer import Sequencer
from hdl.unit import Unit


def word_streams(bits: int) -> dict[str, wiring.Member]:
    """A stream `i` of signed words, and a stream `o` of words with `last` set at the end of each answer."""
    answer = data.StructLayout({"data": signed(bits), "last": 1})
    return {"i": In(stream.Signature(signed(bits))), "o": Out(stream.Signature(answer))}


class Machine(wiring.Component):
    """Backpropagation, by the commands in `hdl.design.trainer`, on the streams `i` and `o`.

    The other ports serve the alternate rule. `idle` is high while a command word is awaited, and `service` makes that
    word a `Service`. In the cycle after a target is taken, `value`, `slope` and `difference` are its neuron's, and
    `mute` makes the difference 0. `error` is the error register, and `clear` clears it.
    """

    def __init__(self, design: TrainerDesign) -> None:
        self.design = design
        self._sequencer = Sequencer(design.schedule)
        word = signed(design.bits)
        inputs = dict.fromkeys(("service", "mute", "clear"), In(1))
        outputs = dict.fromkeys(("value", "slope", "difference"), Out(word))
        outputs |= {"idle": Out(1), "error": Out(ERROR_WORDS * design.bits)}
        super().__init__(word_streams(design.bits) | inputs | outputs)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        design, schedule = self.design, self.design.schedule
        bits, fraction, lanes = design.bits, design.value.fraction, design.lanes
        m.submodules.sequencer = sequencer = self._sequencer
        m.submodules.unit = unit = Unit(design.unit, reset_less=True)
        doing = sequencer.doing

        def register(name: str, source: Value, en: Value | int = 1) -> Signal:
            signal = Signal(source.shape(), name=name, reset_less=True)
            with m.If(en):
                m.d.sync += signal.eq(source)
            return signal

        def saturated(name: str, source: Value) -> Signal:
            wide, narrow = Signal(source.shape(), name=f"{name}_wide"), Signal(signed(bits), name=name)
            high, sign = wide[bits - 1 :], wide[-1]
            m.d.comb += wide.eq(source)
            m.d.comb += narrow.eq(Mux(high.any() & ~high.all(), Cat((~sign).replicate(bits - 1), sign), wide))
            return narrow

        # Only an answer that waits can stop the machine, and then no arithmetic is under way.
        en, issues = Signal(name="en"), Signal(name="issues")
        m.d.comb += [
            en.eq(~self.o.valid | self.o.ready),
            sequencer.en.eq(en),
            sequencer.go.eq(~doing(*TAKING) | self.i.valid),
            issues.eq(sequencer.running & sequencer.go),
            self.i.ready.eq(sequencer.running & doing(*TAKING)),
            self.idle.eq(sequencer.running & doing(Op.COMMAND)),
        ]
        word = register("word", self.i.payload)
        rate = Signal(bits - 1, init=design.rate)
        with m.If(self.idle):
            m.d.sync += sequencer.command.eq(Cat(self.i.payload[:COMMAND_BITS], self.service))
            # Without services the register has no room for the top bit, and an unknown word must stay unknown.
            with m.If(self.i.payload[:COMMAND_BITS].shift_right(len(sequencer.command)).any()):
                m.d.sync += sequencer.command.eq(0)
        with m.If(issues & doing(Op.SET_RATE)):
            m.d.sync += rate.eq(self.i.payload)

        # `results[n]` marks an element, issued n cycles ago, that has an effect when it reaches its pass's depth.
        deepest = schedule.depth(Op.FORWARD)
        results = [issues & (sequencer.last | doing(Op.UPDATE, Op.READ))]
        results += [Signal(name=f"result_q{stage + 1}") for stage in range(deepest)]
        with m.If(en):
            m.d.sync += [later.eq(earlier & ~sequencer.turn) for earlier, later in pairwise(results)]
        adds = delayed(m, sequencer.multiplies, schedule.add_stage, "adds", reset_less=True)
        starts = delayed(m, sequencer.first | doing(Op.UPDATE), schedule.add_stage, "starts", reset_less=True)
        read_lane = register("read_lane", sequencer.lane, en)
        sum_lane = delayed(m, read_lane, schedule.sum_stage - READ_STAGE, "lane", reset_less=True)

        def lands(*ops: Op) -> Value:
            return Cat(doing(op) & results[schedule.depth(op)] for op in ops).any()

        to, to_lane = Signal.like(sequencer.next_to, name="to", reset_less=True), Signal(range(lanes), reset_less=True)
        writes_value, writes_step = Signal(name="writes_value"), Signal(name="writes_step")
        writes_weight = lands(Op.UPDATE)
        m.d.comb += writes_value.eq(lands(Op.TAKE, *SUMMING))
        m.d.comb += writes_step.eq(lands(Op.COMPARE, Op.SCALE, Op.SLOPE, Op.BACKWARD))
        with m.If(writes_step):
            m.d.sync += to_lane.eq(Mux(to_lane == lanes - 1, 0, to_lane + 1))
        with m.If(writes_value | writes_weight | writes_step & (to_lane == lanes - 1)):
            m.d.sync += to.eq(to + 1)
        with m.If(sequencer.turn):
            m.d.sync += to.eq(sequencer.next_to), to_lane.eq(0)

        def memory(name: str, init: Any, address: Value, write: Value, at: Value, written: Value) -> Value:
            # One word more, for the address that a pass rests on when it has ended.
            m.submodules[name] = ram = block_ram(signed(bits), len(init) + 1, map(int, init))
            reader, writer = ram.read_port(), ram.write_port()
            m.d.comb += reader.addr.eq(address), reader.en.eq(en)
            m.d.comb += writer.addr.eq(at), writer.en.eq(write), writer.data.eq(written)
            return reader.data

        total = Signal(signed(2 * bits + max(design.sizes).bit_length()), name="total", reset_less=True)
        result = saturated("result", Mux(doing(Op.SLOPE), total.shift_right(bits - 1), total.shift_right(fraction)))
        m.d.comb += unit.x.eq(register("sum", result))
        ones = np.zeros(schedule.value_bases[-1], dtype=np.int64)
        ones[np.array(schedule.value_bases[1:]) - 1] = 1 << fraction
        new_value = Mux(doing(Op.FORWARD), unit.y, Mux(doing(Op.TAKE), word, unit.x))
        m.d.comb += [
            self.value.eq(memory("values", ones, sequencer.value, writes_value, to, new_value)),
            self.slope.eq(memory("slopes", 0 * ones, sequencer.value, lands(Op.FORWARD), to, unit.dy)),
            self.difference.eq(Mux(self.mute, 0, saturated("difference", word - self.value))),
        ]
        new_step, shared = Signal(signed(bits), name="new_step"), Signal(signed(bits), name="shared")
        m.d.comb += new_step.eq(Mux(doing(Op.COMPARE), self.difference, result))
        m.d.comb += shared.eq(Mux(doing(Op.SCALE), rate, Mux(doing(Op.SLOPE), self.slope, self.value)))

        rounding = self._rounding(m)
        product = product_graph((design.value.lo, design.value.hi), bits, dsp=design.dsp)
        weights, sums = [], []
        for number, bank in enumerate(self._banks()):
            # 2 * bits hold any product, and each further bit twice as many of them.
            accumulator = Signal.like(total, name=f"accumulator{number}")
            updated = saturated(f"updated{number}", accumulator[: 2 * bits + 1].as_signed().shift_right(bits - 1))
            loading = doing(Op.LOAD)
            write = writes_weight | loading & issues & (sequencer.lane == number)
            at, written = Mux(loading, sequencer.weight, to), Mux(loading, self.i.payload, updated)
            weight = memory(f"weights{number}", bank, sequencer.weight, write, at, written)
            write = writes_step & (to_lane == number)
            step = memory(f"steps{number}", [0] * schedule.step_bases[-1], sequencer.step, write, to, new_step)

            a = register(f"a{number}", Mux(doing(*SUMMING, Op.BACKWARD), weight, step))
            b = register(f"b{number}", Mux(doing(Op.BACKWARD, Op.SQUARE), step, shared))
            # BACKWARD adds up the lanes, so only one of them may round.
            low = Mux(doing(Op.BACKWARD), 0, rounding) if number else rounding
            start = Cat(low, Mux(doing(Op.UPDATE), weight, Const(0, signed(bits)))).as_signed()
            m.submodules[f"multiplier{number}"] = multiplier = Datapath(
                product, schedule.multiply_stages, reset_less=True
            )
            m.d.comb += multiplier.x.eq(b), multiplier.weight.eq(a)
            with m.If(adds):
                m.d.sync += accumulator.eq(Mux(starts, start, accumulator) + multiplier.product)
            weights.append(weight)
            sums.append(Mux(doing(Op.BACKWARD) | (sum_lane == number), accumulator, 0))
        while len(sums) > 1:
            sums = [sum(sums[at + 1 : at + 2], sums[at]) for at in range(0, len(sums), 2)]
        m.d["sync" if lanes > 1 else "comb"] += total.eq(sums[0])

        with m.If(lands(Op.SQUARE) & ~self.error[-1]):
            m.d.sync += self.error.eq(self.error + total[: 2 * bits - 1])
        with m.If(self.clear | doing(Op.REPORT) & sequencer.turn):
            m.d.sync += self.error.eq(0)

        place = register("place", sequencer.value[:2], en)
        answers = [(doing(Op.GIVE), self.value)]
        answers += [(doing(Op.READ) & (read_lane == number), weight) for number, weight in enumerate(weights)]
        answers += [(doing(Op.REPORT) & (place == at), self.error.word_select(at, bits)) for at in range(ERROR_WORDS)]
        m.d.comb += [
            self.o.valid.eq(doing(*ANSWERING) & results[READ_STAGE]),
            self.o.payload.data.eq(reduce(or_, (Mux(chosen, source, 0) for chosen, source in answers))),
            self.o.payload.last.eq(sequencer.final & ~sequencer.running),
        ]
        return m

    def _rounding(self, m: Module) -> Signal:
        """What a sum starts from: half a place to round to the nearest, or a dither that is new for each pass."""
        sequencer, fraction = self._sequencer, self.design.value.fraction
        dither = Signal(DITHER_BITS, init=DITHER_SEED)
        rounding = Signal(self.design.step.fraction)
        with m.If(sequencer.doing(Op.LOAD)):
            m.d.sync += dither.eq(DITHER_SEED)
        with m.Elif(sequencer.turn & sequencer.doing(*DITHERED)):
            m.d.sync += dither.eq(Cat(dither[DITHER_LEAP:], (dither ^ dither[DITHER_TAP:])[:DITHER_LEAP]))
        with m.If(sequencer.doing(*SUMMING)):
            m.d.comb += rounding.eq(1 << fraction - 1)
        with m.Elif(~sequencer.doing(Op.SQUARE)):
            m.d.comb += rounding.eq(Mux(sequencer.doing(Op.SLOPE, Op.UPDATE), dither, dither[:fraction]))
        return rounding

    def _banks(self) -> np.ndarray:
        """Each lane's weights at power-up. Those of a neuron that a last row lacks are 0, and stay so."""
        design, lanes = self.design, self.design.lanes
        banks, rest = [], np.array(design.weights)
        for inputs, neurons in pairwise(design.sizes):
            layer, rest = np.split(rest, [(inputs + 1) * neurons])
            padded = np.pad(layer.reshape(neurons, -1), ((0, -neurons % lanes), (0, 0)))
            banks.append(padded.reshape(-1, lanes, inputs + 1).swapaxes(0, 1).reshape(lanes, -1))
        return np.hstack(banks)
