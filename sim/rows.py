"""Put rows of codes through an inference design in a simulator, in the layout of `sim.golden.predict`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from hdl.design.errors import CheckFailed
from hdl.design.folded import FoldedDesign
from hdl.design.format import Codes
from hdl.design.packing import Row
from hdl.design.unit import UnitDesign
from hdl.design.unrolled import UnrolledDesign
from sim.benches.cycles import play
from sim.benches.streams import Beat, Channel, Exchange, Transcript, converse
from sim.golden import InferenceDesign
from sim.simulate import Device


@dataclass(frozen=True)
class Framing:
    """How a network's rows travel as beats."""

    design: FoldedDesign | UnrolledDesign

    @property
    def source(self) -> Channel:
        return Channel.axi("s_axis") if isinstance(self.design, FoldedDesign) else Channel("x_valid", "x_ready", ("x",))

    @property
    def sink(self) -> Channel:
        labelled = bool(self.design.encoding.label)
        if isinstance(self.design, FoldedDesign):
            return Channel.axi("m_axis", "tlast", *["tuser"] * labelled)
        return Channel("y_valid", "y_ready", ("y", *["label"] * labelled))

    @property
    def beats_per_result(self) -> int:
        return len(self.design.encoding.outputs) if isinstance(self.design, FoldedDesign) else 1

    def beats(self, codes: Codes) -> list[Beat]:
        if isinstance(self.design, FoldedDesign):
            return codes.reshape(-1, 1).tolist()
        return [[int.from_bytes(row, "little")] for row in Row.packed(self.design.encoding.inputs).pack(codes)]

    def results(self, beats: list[Beat]) -> Codes:
        outputs, folded = self.design.encoding.outputs, isinstance(self.design, FoldedDesign)
        word = Row.beats(outputs[:1]) if folded else Row.packed(outputs)
        scores = word.unpack(b"".join(beat[0].to_bytes(word.size, "little") for beat in beats)).reshape(
            -1, len(outputs)
        )
        sidebands = np.array([beat[1:] for beat in beats], dtype=np.int64)
        sidebands = sidebands.reshape(len(scores), self.beats_per_result, len(self.sink.payload) - 1)
        if folded and (sidebands[:, :-1, 0].any() or not sidebands[:, -1, 0].all()):
            raise CheckFailed("m_axis_tlast does not mark the last score of each row")
        return np.column_stack([scores, sidebands[:, -1, -1]]) if self.design.encoding.label else scores

    def exchange(self, codes: Codes, **options: Any) -> Exchange:
        """Send `codes` and take their results; `options` override that."""
        patience = 4 * (self.design.latency + self.design.interval) + 64
        plan = Exchange(self.source, self.beats(codes), self.sink, len(codes) * self.beats_per_result, patience)
        return msgspec.structs.replace(plan, **options)


def run_exchanges(device: Device, plans: Sequence[Exchange]) -> list[Transcript]:
    """Carry out `plans` one after another, in one simulation."""
    return msgspec.convert(device.run(converse, plans=msgspec.to_builtins(plans)), list[Transcript])


def play_unit(device: Device, design: UnitDesign, inputs: dict[str, Codes]) -> Codes:
    """A unit's output codes in each cycle of `inputs`."""
    seen = device.run(play, inputs={name: values.tolist() for name, values in inputs.items()})
    return np.column_stack([f.from_bits(np.array(seen[name])) for name, f in design.outputs.items()])


def simulate_rows(device: Device, design: InferenceDesign, codes: Codes) -> Codes:
    """The design's output codes for rows of input codes, sent as fast as it takes them."""
    if isinstance(design, UnitDesign):
        x = np.pad(codes[:, 0], (0, design.stages))
        enable = {"en": np.ones_like(x)} if design.stages else {}
        return play_unit(device, design, {"x": x} | enable)[design.stages :]
    framing = Framing(design)
    if design.latency:
        return framing.results(run_exchanges(device, [framing.exchange(codes, reset=True)])[0].beats)
    seen = device.run(play, inputs={"x": [x for (x,) in framing.beats(codes)]})
    return framing.results([list(beat) for beat in zip(*(seen[name] for name in framing.sink.payload), strict=True)])
