"""Verify a folded or an unrolled network."""

from typing import cast

import numpy as np
from msgspec.structs import replace

from gen.figures import Report
from gen.verification.compare import require_equal
from gen.verification.stalls import with_stalls
from hdl.bits import Codes
from hdl.design.folded import FoldedDesign
from hdl.design.layers import Layer
from hdl.design.unrolled import UnrolledDesign
from sim.benches.streams import Channel, Exchange
from sim.device import Device
from sim.golden import answers
from sim.rows import exchange_of, first_load, play_cycles, rows_of, run_exchanges
from sim.stimulus import Stimulus, network_inputs

Network = FoldedDesign | UnrolledDesign


def verify_network(device: Device, design: Network, stimulus: Stimulus) -> Report:
    """Stream rows at full rate, then with random stalls on both sides, then after a reset in mid-stream.

    Each run starts from no state: the one with stalls by way of the port `clear`.
    """
    inputs, rng = network_inputs(design, stimulus), stimulus.rng
    if not design.latency:
        require_equal(inputs, answers(design, inputs), play_cycles(device, design, inputs))
        return {"inputs": len(inputs), "latency_cycles": 0, "interval_cycles": 1}

    sink, load = design.interface.sink, design.interface.load
    cleared = {"opening": design.interface.clear}
    steady, stalled, after_reset = np.split(inputs, [len(inputs) * 2 // 3, len(inputs) * 11 // 12])
    abandoned = exchange_of(design, inputs[:2], expected=sink.beats // 2)
    # Each step is a plan and, if its results are checked, the design that they must match, its rows and a description.
    steps: list[tuple[Exchange, tuple[Network, Codes, str] | None]] = [
        (exchange_of(design, steady, reset=True, quiet=design.latency + design.interval), (design, steady, "")),
        (
            with_stalls(exchange_of(design, stalled, **cleared), rng, design.latency + 2 * design.interval),
            (design, stalled, " with stalls"),
        ),
        (replace(abandoned, beats=abandoned.beats[:-1]), None),
        (exchange_of(design, after_reset, reset=True, quiet=design.latency), (design, after_reset, " after a reset")),
    ]
    if load and cast(FoldedDesign, design).network.reloadable:
        other = with_other_weights(cast(FoldedDesign, design), rng)
        loading = replace(abandoned, source=Channel.of(load), beats=other.load_words, expected=0)
        steps += [(replace(loading, gaps=rng.integers(0, 3, 64).tolist()), None)]
        steps += [(exchange_of(design, stalled, **cleared), (other, stalled, " after loading new weights"))]

    transcripts = run_exchanges(device, [*first_load(design), *(plan for plan, _ in steps)])[-len(steps) :]
    for transcript, (_, check) in zip(transcripts, steps, strict=True):
        if check:
            golden, rows, when = check
            require_equal(rows, answers(golden, rows), rows_of(sink, transcript.beats), when)
    finished = transcripts[0].offered[sink.beats - 1 :: sink.beats]
    latency, interval = finished[0] - transcripts[0].accepted[0], int(np.diff(finished).max())
    return {"inputs": len(inputs), "latency_cycles": latency, "interval_cycles": interval}


def with_other_weights(design: FoldedDesign, rng: np.random.Generator) -> FoldedDesign:
    """The same weights in other places, so that the units stay out of saturation."""
    flow = design.network.flow

    def shuffled(layer: Layer) -> list[Layer]:
        matrices = [rng.permuted(matrix, axis=2 if layer.neurons > 1 else 0) for matrix in layer.matrices]
        if layer is flow.layers[-1]:
            matrices = [~matrix for matrix in matrices]
        terms = (
            replace(term, weights=tuple(m.ravel().tolist())) for term, m in zip(layer.terms, matrices, strict=True)
        )
        return [replace(layer, terms=tuple(terms), bias=layer.bias[::-1])]

    return replace(design, network=replace(design.network, flow=flow.with_layers(shuffled)))
