"""What the report says of a folded network's engine."""

from collections.abc import Sequence

from gen.figures import Report
from gen.networks.program.budget import estimated_cells
from hdl.bits import bits_for
from hdl.design.folded import FoldedDesign
from hdl.design.layers import Layer
from hdl.design.program.pages import SIDES
from hdl.engine.pair import PAIR_MACRO


def engine_figures(design: FoldedDesign) -> Report:
    network, schedule = design.network, design.schedule
    tensors = network.flow.tensors
    sides = [[tensor for tensor, own in schedule.sides.items() if own == side] for side in range(SIDES)]
    words = sum(max((schedule.addresses[each] + tensors[each] for each in side), default=0) for side in sides)
    optional = {
        "lanes_in_logic": schedule.logic_lanes,
        "paired_lanes": schedule.paired_lanes and f"{schedule.paired_lanes}, in SB_MAC16s if {PAIR_MACRO} is defined",
        "values": schedule.sides and "in single-port RAM",
        "weights": design.volatile and "in single-port RAM: send them on w_axis after power-up",
    }
    return {
        "lanes": schedule.lanes,
        "multipliers": schedule.lanes,
        "multiplier_use": round(network.flow.macs / (schedule.lanes * design.interval), 3),
        "multiplier_bits": f"{bits_for(*network.operand_range)} x {network.weight_bits}",
        "accumulator_bits": bits_for(*network.sum_range),
        "value_memory_bits": (words or schedule.banks * design.bank.words) * design.value_bits,
        **{key: figure for key, figure in optional.items() if figure},
        "estimated_logic_cells": estimated_cells(design),
    }


def layer_figures(design: FoldedDesign, layers: Sequence[Layer]) -> list[Report]:
    """For each of `layers`: its lanes, its cycles of a round with its waits, and the bits of its constants.

    `design` may have split a layer into several, which are counted together.
    """
    network, schedule, pages = design.network, design.schedule, design.pages
    channel_bits = network.bias_bits + network.greatest_scale.bit_length() * (network.greatest_scale > 1)
    built, figures = enumerate(zip(design.program.sweeps, schedule.phases, strict=True)), []
    for layer in layers:
        row, neurons = {"lanes": 0, "cycles": 0, "memory_bits": 0}, 0
        while neurons < layer.neurons:
            number, (sweep, phase) = next(built)
            weights = pages.layers[number].words * pages.per_word if pages else len(sweep.weights[0]) * schedule.lanes
            row["lanes"] = max(row["lanes"], phase.lanes)
            row["cycles"] += (sweep.cycles + phase.pause) * network.flow.repeats[number]
            row["memory_bits"] += (weights * network.weight_bits) + (len(sweep.biases[0]) * channel_bits)
            neurons += sweep.layer.neurons
        figures.append(row)
    return figures
