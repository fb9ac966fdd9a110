"""The engine's weight and bias memories, and the port that reloads them."""

from typing import Any, NamedTuple

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from hdl.design.folded import FoldedDesign
from hdl.design.program.pages import Pages
from hdl.engine.pager import Pager
from hdl.engine.sequencer import drain_layout, step_layout
from hdl.engine.sides import loan_signature
from hdl.engine.walker import Walker
from hdl.lib.counter import counter
from hdl.lib.memory import block_ram, single_port_ram
from hdl.lib.registers import delayed


def load_port(design: FoldedDesign) -> dict[str, wiring.Member]:
    """The member `load` of a design that has a weight port: a stream of `FoldedDesign.load_words`."""
    return {"load": In(stream.Signature(signed(design.load_bits)))} if design.load_bits else {}


_READ_CYCLES = 3  # from a step of the drain to its words: two for the address, and one for the memory
_ONE_BLOCK_DEEP = 256  # more words than this come from a choice of blocks


class _Loaded(NamedTuple):
    """A row of the weight memory from the stream `load`: if `en`, `word` belongs at `address`."""

    en: Signal
    address: Signal
    word: Signal


class WeightStore(wiring.Component):
    """Holds the weights and biases, and reads them in the program's order.

    There is a row of `weights` for each `step` of the sequencer, and a `bias` for each step of the drain, `draining`.
    `weights` come a cycle after the program's `address_stages`. Any `scale` comes after `sum_latency` cycles, and
    `bias` once the sum has been scaled. Any `load` stream begins only while `idle` is high or a volatile design has no
    weights, and `incomplete` is high until it ends.

    Weights in pages lie behind `loan`. When a layer ends, `turn` fetches those of `layer`, and is `fetching` meanwhile.
    """

    def __init__(self, design: FoldedDesign, result_latency: int) -> None:
        self._design, self._result_latency = design, result_latency
        network, schedule = design.network, design.schedule
        # A wide or a deep memory leaves the addition of its biases too little of a cycle, so those are registered.
        deep = len(design.program.bias_words) > _ONE_BLOCK_DEEP and schedule.multiply_stages > 0
        self.sum_latency = _READ_CYCLES + (deep and network.greatest_scale == 1)
        self._bias_registers = int(self.sum_latency + schedule.scale_stages > _READ_CYCLES)
        reading = {
            "step": In(step_layout(design)),
            "weights": Out(data.ArrayLayout(signed(network.weight_bits), design.schedule.lanes)),
            "draining": In(drain_layout(design)),
            "bias": Out(signed(network.bias_bits)),
        }
        reading |= {"scale": Out(range(network.greatest_scale + 1))} if network.greatest_scale > 1 else {}
        loading = {"idle": In(1), "incomplete": Out(1)} if design.load_bits else {}
        if design.pages:
            loading |= {"turn": In(1), "layer": In(range(max(len(network.layers), 2))), "fetching": Out(1)}
            loading |= {"loan": Out(loan_signature(design))}
        super().__init__(reading | loading | load_port(design))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        design, program = self._design, self._design.program
        m.submodules.bias_rom = bias_rom = block_ram(self.bias.shape(), len(program.bias_words), program.bias_words)
        bias_read = bias_rom.read_port()

        operands, layers = [*program.operands], list(range(len(program.sweeps)))
        row = Walker(
            program.weights,
            program.levels,
            operands,
            ceil_log2(max(design.weight_memory.words, 2)),
            program.address_stages,
            finds="each row of weights",
        )
        channel = Walker(
            program.biases,
            program.levels,
            layers,
            len(bias_read.addr),
            _READ_CYCLES - 1,
            finds="each result's bias",
        )
        m.submodules.weight_walker, m.submodules.bias_walker = row, channel
        m.d.comb += row.follow(self.step)
        spare = self.sum_latency + design.schedule.scale_stages - _READ_CYCLES - self._bias_registers
        later = delayed(m, channel.address, spare, "bias_address", reset_less=True)
        m.d.comb += *channel.follow(self.draining), bias_read.addr.eq(later)
        m.d.comb += self.bias.eq(delayed(m, bias_read.data, self._bias_registers, "bias", reset_less=True))
        if self._design.network.greatest_scale > 1:
            m.submodules.scale_rom = scale_rom = block_ram(
                self.scale.shape(), len(program.scale_words), program.scale_words
            )
            scale_read = scale_rom.read_port()
            m.d.comb += scale_read.addr.eq(channel.address), self.scale.eq(scale_read.data)
        loaded = self._loader(m, bias_rom) if design.load_bits else None
        if design.pages and loaded:
            self._paged(m, design.pages, row.address, loaded)
        else:
            self._whole(m, row.address, loaded)
        return m

    def _whole(self, m: Module, row: Value, loaded: _Loaded | None) -> None:
        """Keep all weights in one memory, and read its `row`."""
        design, bits = self._design, self._design.network.weight_bits
        store = design.weight_memory
        if design.volatile:
            memory = single_port_ram(store.bits, store.words)
        else:
            fields = (design.stored_weights & ((1 << bits) - 1)).tolist()
            words = [sum(field << (lane * bits) for lane, field in enumerate(each)) for each in fields]
            memory = block_ram(store.bits, store.words, words)
        m.submodules.weight_rom = memory
        read = memory.read_port()
        m.d.comb += read.addr.eq(row), self.weights.eq(read.data)
        if not loaded:
            return
        write = memory.write_port()
        m.d.comb += write.en.eq(loaded.en), write.addr.eq(loaded.address), write.data.eq(loaded.word)
        if design.volatile:  # one port, which does not read while it writes
            address = Signal.like(row, name="weight_address")
            m.d.comb += address.eq(Mux(loaded.en, loaded.address, row)), read.en.eq(~loaded.en)
            m.d.comb += read.addr.eq(address), write.addr.eq(address)

    def _paged(self, m: Module, pages: Pages, row: Value, loaded: _Loaded) -> None:
        """Keep the weights behind `loan`, and read `row` of the present page. A load has that fetched again."""
        m.submodules.pager = pager = Pager(self._design, pages, self._result_latency)
        m.d.comb += [
            pager.turn.eq(self.turn | self.incomplete),
            pager.layer.eq(self.layer),
            pager.row.eq(row),
            pager.word.eq(self.loan.word),
            self.weights.eq(pager.weights),
            self.fetching.eq(pager.busy),
            self.loan.write.eq(loaded.en),
            self.loan.address.eq(Mux(pager.copying, pager.address, loaded.address)),
            self.loan.data.eq(loaded.word),
        ]

    def _loader(self, m: Module, bias_rom: Memory) -> _Loaded:
        """Take the stream `load`, and write any biases in it."""
        design, bits = self._design, self._design.network.weight_bits
        rows, lanes = design.stored_weights.shape
        write = Signal(name="row_loaded")
        word = Signal(lanes * bits, name="loaded_row")
        at_biases = Signal(init=not rows)  # a network of products alone has no rows
        accepted = Signal()
        _, last_lane = counter(m, lanes, accepted & ~at_biases, "lane")
        row, last_row = counter(m, max(rows, 1), write, "row")
        earlier = Signal((lanes - 1) * bits, reset_less=True)  # the row's words so far
        m.d.comb += [
            self.load.ready.eq(self.incomplete | self.idle),
            accepted.eq(self.load.valid & self.load.ready),
            write.eq(accepted & ~at_biases & last_lane),
            word.eq(Cat(earlier, self.load.payload)),
        ]
        last_word = last_lane & last_row
        if design.network.reloadable:
            bias_write = bias_rom.write_port()
            channel, last_channel = counter(m, len(design.program.bias_words), bias_write.en, "channel")
            m.d.comb += bias_write.en.eq(accepted & at_biases), bias_write.addr.eq(channel)
            m.d.comb += bias_write.data.eq(self.load.payload)
            with m.If(accepted & bool(rows)):
                m.d.sync += at_biases.eq(Mux(at_biases, ~last_channel, last_word))
            last_word = at_biases & last_channel
        # A volatile design's weights are missing at power-up, and still are after a reset in mid-load.
        incomplete = Signal(init=design.volatile, reset_less=design.volatile, name="unfinished")
        m.d.comb += self.incomplete.eq(incomplete)
        with m.If(accepted):
            m.d.sync += earlier.eq(word[bits:]), incomplete.eq(~last_word)
        return _Loaded(write, row, word)
