"""How each kind of design's codes are written as bytes on the link."""

from hdl.design.folded import FoldedDesign
from hdl.design.packing import Row, bytes_for
from hdl.design.store import Design
from hdl.design.trainer import TrainerDesign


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
