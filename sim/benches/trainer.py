"""Commands to a trainer's AXI4-Streams, as plans for the stream bench, and their beats as answers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hdl.design.errors import CheckFailed
from hdl.design.format import Codes
from hdl.design.packing import bytes_for
from hdl.design.trainer import TrainerDesign
from sim.benches.streams import Channel, Exchange
from sim.golden.trainer import Request


def plan(design: TrainerDesign, requests: Sequence[Request], **options: Any) -> Exchange:
    """The exchange that sends `requests` and takes their answers. `options` are further fields of `Exchange`."""
    beats = np.concatenate([request.words.ravel() for request in requests])[:, None].tolist()
    source, sink = Channel.axi("s_axis"), Channel.axi("m_axis", "tlast")
    return Exchange(source, beats, sink, answer_words(design, requests), patience(design), **options)


def answer_words(design: TrainerDesign, requests: Sequence[Request]) -> int:
    return sum(rows * words for rows, words in _answer_shapes(design, requests))


def patience(design: TrainerDesign) -> int:
    """More cycles than the longest silence: an EPOCH that ends by aiming, with a division for each pattern."""
    return (2 * design.patterns + 2) * (2 * design.step_cycles + 4 * design.bits) + len(design.weights)


def answers(design: TrainerDesign, requests: Sequence[Request], taken: ArrayLike) -> list[Codes]:
    """The beats `taken`, as the golden model gives its answers. Raises `CheckFailed` if tlast does not end each."""
    shapes = _answer_shapes(design, requests)
    half = 1 << 8 * bytes_for(design.bits) - 1  # tdata has whole bytes
    beats = np.split(np.array(taken), np.cumsum([rows * words for rows, words in shapes])[:-1])
    found = []
    for request, shape, part in zip(requests, shapes, beats, strict=True):
        data, last = part.T.reshape(2, *shape)
        if last[:, :-1].any() or not last[:, -1].all():
            raise CheckFailed(f"m_axis_tlast does not mark the end of an answer to {request.name}")
        found.append((data ^ half) - half)
    return found


def _answer_shapes(design: TrainerDesign, requests: Sequence[Request]) -> list[tuple[int, int]]:
    return [(len(request.arguments), design.lengths(request.command)[1]) for request in requests]
