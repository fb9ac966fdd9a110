"""A design as its user wires it up: ports, timing and formats, in words."""

from collections.abc import Sequence
from typing import NamedTuple

from gen.figures import Report
from hdl.design.folded import FoldedDesign
from hdl.design.format import Format
from hdl.design.store import Design
from hdl.design.trainer import TrainerDesign
from hdl.design.unit import UnitDesign
from hdl.design.unrolled import UnrolledDesign
from hdl.top import top_ports

_MOST_FORMATS = 24  # listed one by one
_COMMON = {
    "clk": "Clock; rising edges",
    "rst": "Synchronous reset, active high",
    "en": "While low, the whole pipeline holds",
    "dy": "The derivative",
    "label": "The class with the greatest score",
    "w_axis_tdata": "New weights, a word a beat",
    "m_axis_tuser": "On a row's last beat, the class with the greatest score",
    "tvalid": "The sender has a beat",
    "tready": "The receiver takes it",
    "valid": "The sender has a row",
    "ready": "The receiver takes it",
}
_OWN: dict[type, dict[str, str]] = {
    UnitDesign: {"x": "The input", "y": "The function's value"},
    UnrolledDesign: {"x": "All features, the first in the low bits", "y": "All scores, the first in the low bits"},
    FoldedDesign: {
        "s_axis_tdata": "One feature a beat",
        "m_axis_tdata": "One score a beat",
        "m_axis_tlast": "Marks a row's last score",
    },
    TrainerDesign: {
        "s_axis_tdata": "A command, then its arguments",
        "m_axis_tdata": "The answer, a word a beat",
        "m_axis_tlast": "Marks an answer's last word",
    },
}


class Timing(NamedTuple):
    """For the timing diagram: the data ports, what passes through them, and the cycles between."""

    source: str
    sink: str
    request: str
    answer: str
    latency: int
    interval: int


def ports_of(design: Design) -> list[Report]:
    meanings = _COMMON | _OWN[type(design)]
    return [
        {
            "port": port.name,
            "direction": "in" if port.is_input else "out",
            "bits": port.width,
            "signed": port.signed,
            "meaning": meanings.get(port.name) or meanings.get(port.name.rpartition("_")[2]),
        }
        for port in top_ports(design)
    ]


def timing_of(design: Design) -> Timing:
    words = {
        UnitDesign: ("x", "y", "x", "y"),
        UnrolledDesign: ("x", "y", "x", "y"),
        FoldedDesign: ("s_axis", "m_axis", "row", "scores"),
        TrainerDesign: ("s_axis", "m_axis", "INFER", "outputs"),
    }
    return Timing(*words[type(design)], design.latency, design.interval)


def formats_of(design: Design) -> list[Report]:
    """A row for each value that a user encodes or decodes."""
    if isinstance(design, UnitDesign):
        named = list(({"x": design.x} | design.outputs).items())
    elif isinstance(design, TrainerDesign):
        named = [("inputs, targets, outputs and weights", design.value), ("rate", design.step)]
    else:
        encoding = design.encoding
        scores = encoding.classes if len(encoding.classes or ()) == len(encoding.outputs) else None
        named = _listed("x", encoding.inputs, encoding.features) + _listed("y", encoding.outputs, scores)
    return [{"value": name, "format": str(word), "range": word.span, "step": word.lsb} for name, word in named]


def _listed(port: str, formats: Sequence[Format], names: Sequence[str] | None) -> list[tuple[str, Format]]:
    if len(formats) <= _MOST_FORMATS:
        return [(f"{port}{at}" + (f": {names[at]}" if names else ""), word) for at, word in enumerate(formats)]
    sharing: dict[Format, list[str]] = {}
    for at, word in enumerate(formats):
        sharing.setdefault(word, []).append(f"{port}{at}")
    return [(f"every {port}" if len(sharing) == 1 else ", ".join(values), word) for word, values in sharing.items()]
