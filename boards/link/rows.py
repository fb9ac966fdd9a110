"""How each kind of design's codes are written as bytes on the link."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from hdl.design.folded import FoldedDesign
from hdl.design.format import Codes, Format
from hdl.design.store import Design
from hdl.design.trainer import TrainerDesign


@dataclass(frozen=True)
class Row:
    """Fields of `widths` bits side by side, the first one lowest, sent low byte first and padded to whole bytes."""

    widths: tuple[int, ...]
    signed: tuple[bool, ...]

    @classmethod
    def packed(cls, formats: Iterable[Format]) -> "Row":
        """As on a parallel port."""
        return cls(*zip(*((f.width, f.signed) for f in formats), strict=True))

    @classmethod
    def beats(cls, formats: Iterable[Format]) -> "Row":
        """As on an AXI4-Stream, where each field fills whole bytes."""
        return cls(*zip(*((8 * bytes_for(f.width), f.signed) for f in formats), strict=True))

    @property
    def size(self) -> int:
        """In bytes."""
        return bytes_for(sum(self.widths))

    def pack(self, codes: Codes) -> list[bytes]:
        """The bytes of each row of `codes`."""
        kept = self._kept_bits()
        low_bytes = np.ascontiguousarray(codes, dtype="<i8")[..., None].view(np.uint8)[..., : kept.shape[1] // 8]
        bits = np.unpackbits(low_bytes, axis=2, bitorder="little")[:, kept]
        return [row.tobytes() for row in np.packbits(bits, axis=1, bitorder="little")]

    def unpack(self, data: bytes) -> Codes:
        """The rows of codes in `data`."""
        kept = self._kept_bits()
        rows = np.frombuffer(data, np.uint8).reshape(-1, self.size)
        bits = np.zeros((len(rows), *kept.shape), np.uint8)
        bits[:, kept] = np.unpackbits(rows, axis=1, count=sum(self.widths), bitorder="little")
        fields = np.packbits(bits, axis=2, bitorder="little") @ (1 << 8 * np.arange(kept.shape[1] // 8))
        sign = np.array(self.signed) << np.array(self.widths) - 1
        return (fields ^ sign) - sign

    def _kept_bits(self) -> np.ndarray:
        return np.arange(8 * bytes_for(max(self.widths))) < np.array(self.widths)[:, None]


def bytes_for(bits: int) -> int:
    return -(-bits // 8)


def words(bits: int, count: int) -> Row:
    """`count` signed words of `bits` bits, as on an AXI4-Stream."""
    return Row((8 * bytes_for(bits),) * count, (True,) * count)


def inference_rows(design: Design) -> tuple[Row, Row]:
    """What one inference sends, and what it brings back. A trainer's starts with its command word."""
    match design:
        case TrainerDesign():
            return words(design.bits, 1 + design.sizes[0]), words(design.bits, design.sizes[-1])
        case FoldedDesign():
            encoding = design.encoding
            label = [encoding.label] if encoding.label else []
            return Row.beats(encoding.inputs), Row.beats([*encoding.outputs, *label])
        case _:
            return Row.packed(design.inputs.values()), Row.packed(design.outputs.values())
