"""Keep the promise of --board: a network fits it, link and all, or is refused with what would."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from msgspec.structs import replace

from boards.board import Board
from boards.catalog import BOARDS
from boards.flow import NoFit
from boards.link.size import cells_for, link_cells, memories_with_link
from boards.memories import SINGLE_PORT_BITS, fill
from boards.parts import ICE40, Fpga
from gen.model.activation import Quantised
from gen.model.model import OUTPUT, Model
from gen.model.operations import Linear
from gen.model.prune import pruned
from gen.networks.program.budget import needs_of
from gen.networks.program.compile import compile_network
from gen.output.core import Core
from hdl.datapath.cells import logic_cells
from hdl.design.folded import FoldedDesign
from hdl.design.resources import Store
from hdl.design.unrolled import UnrolledDesign
from hdl.errors import CheckFailed
from hdl.graph.cost import area

_TOLERANCES = (0.3, 0.15, 0.1, 0.05, 0.03, 0.02, 0.015, 0.01, 0.007, 0.005, 0.003, 0.002, 0.001, 0.0005, 0.0002)
_ROOMIER = ("icebreaker", "ulx3s-25f", "ulx3s-45f", "ulx3s-85f")  # each has more memory than the one before
_ROOMY = 0.9  # of a part's cells, which leaves the estimate room to err
_LUCKY_BITS = 3  # fewer than a tolerance usually needs: no network has been seen to do with less


def require_room(model: Model, tolerance: float, weight_bits: int | None, board: Board) -> None:
    """Refuse, before any search, a model whose weights and values could not fit even in unusually narrow words."""
    usual = math.ceil(math.log2(1 / tolerance)) + 1  # 8 bits for 1%
    layers = [each for each in pruned(model).operations if isinstance(each, Linear) and each.neurons > 1]
    count = sum(each.weights.size for each in layers)
    fixed = weight_bits or (max(map(_told_apart, layers), default=0) if model.quantised else 0)

    def bits_at(width: int) -> int:
        """The weights, the two input rows, and the largest tensor, with words of `width` where nothing fixes them."""
        values = [each.result.size * _code_bits(each, width) for each in layers if each.result.tensor != OUTPUT]
        return (count * (fixed or width)) + (2 * model.inputs * min(width, 2)) + max(values, default=0)

    least = bits_at(max(usual - _LUCKY_BITS, 2))
    if least <= _ram_bits(board.part):
        return
    remedies = [f"--board {name}" for name in _ROOMIER if bits_at(usual) <= _ram_bits(BOARDS[name].part)][:1]
    if bits_at(3) <= _ram_bits(board.part):
        remedies.append("--tolerance fit")
    raise CheckFailed(
        f"{count:,} weights and their values need at least {least:,} bits of RAM, and the {board.name} has "
        f"{_ram_bits(board.part):,}: try {' or '.join(remedies) or 'a smaller model'}"
    )


def require_fit(design: FoldedDesign, tolerance: float, board: Board) -> None:
    """Raise `CheckFailed` if `design` and its link need more of anything than `board` has."""
    if not (shortfall := _shortfall(design, board.part)):
        return
    remedies = []
    if shortfall.resource in ("logic_cells", "dsps"):
        remedies.append("fewer --lanes" if design.schedule.lanes > 1 else "--tolerance fit")
    elif design.network.greatest_scale == 1 and (spared := _bits_to_spare(design, board.part)):
        looser = tolerance * 2**spared  # each bit halves the error
        remedies += [f"--tolerance {looser:.2g} (an estimate; `fit` finds the least)"] * (looser < _TOLERANCES[0])
    for name in _ROOMIER:
        part = BOARDS[name].part
        if not _shortfall(other := compile_network(design.name, design.network, part=part), part):
            # This board can only do with other lanes than were asked for.
            remedies.append(f"--lanes {other.schedule.lanes}" if name == board.name else f"--board {name}")
            break
    raise CheckFailed(f"with its serial link, {shortfall}: try {' or '.join(remedies) or 'a smaller model'}")


def luts_beside_link(model: Model, board: Board) -> int:
    """The most that `model` could have if unrolled, even with no registers and with a byte for each input."""
    return max(board.part.luts - cells_for(model.inputs, model.sizes[-1]), 1)


def fitted_pipeline(design: UnrolledDesign, board: Board, *, free_stages: bool, remedy: str) -> UnrolledDesign:
    """`design` if it fits `board` with its link. With `free_stages`, it gives up stages for room until it does.

    Otherwise raise `CheckFailed`, which says `remedy`.
    """
    part, link = board.part, link_cells(design.interface)

    # Only an iCE40's registers and carries take the places of LUTs.
    luts = None if part.family is ICE40 else round(area(design.graph, part.family.name))

    @cache
    def cells(stages: int) -> int:
        return link + (logic_cells(design.graph, stages) if luts is None else luts)

    fewest = min(design.stages, 1) if free_stages else design.stages
    if cells(fewest) > part.luts:
        fewer = " or fewer --stages" * (fewest > 1 and cells(1) <= part.luts)
        raise CheckFailed(
            f"with its serial link, {NoFit(part, 'logic_cells', cells(fewest), 'about')}: {remedy}{fewer}"
        )
    roomy = (stages for stages in range(design.stages, fewest, -1) if cells(stages) <= _ROOMY * part.luts)
    return replace(design, stages=next(roomy, fewest))


def most_exact(generate: Callable[[float], Core]) -> Core:
    """The result of `generate` at the least tolerance at which it does not fail, found by bisection."""
    best, left, failure = None, list(_TOLERANCES), None
    while left:
        middle = len(left) // 2
        try:
            best, left = generate(left[middle]), left[middle + 1 :]
        except CheckFailed as error:
            failure, left = error, left[:middle]
    if not best:
        raise CheckFailed(f"no tolerance up to {_TOLERANCES[0]} fits: {failure}".replace(" or --tolerance fit", ""))
    return best


def _ram_bits(part: Fpga) -> int:
    return part.block_rams * part.family.ram_block_bits + part.single_port_rams * SINGLE_PORT_BITS


def _told_apart(layer: Linear) -> int:
    """The bits that the different weights of one of a quantised layer's neurons need."""
    steps = np.diff(np.sort(layer.weights, axis=1), axis=1)
    return int(np.count_nonzero(steps, axis=1).max()).bit_length()


def _code_bits(layer: Linear, otherwise: int) -> int:
    given = layer.activation
    return (given.hi - given.lo).bit_length() if isinstance(given, Quantised) else otherwise


def _shortfall(design: FoldedDesign, part: Fpga) -> NoFit | None:
    for resource, needed in needs_of(design, part).items():
        if needed > part.has(resource):
            return NoFit(part, resource, needed, "about" * (resource == "logic_cells"))
    return None


def _bits_to_spare(design: FoldedDesign, part: Fpga) -> int:
    """How much narrower the weights and values would have to be for the memories to fit, or 0 if no width would do."""
    bits, value_bits = design.network.weight_bits, design.value_bits

    def narrower(memory: Store, fewer: int) -> Store:
        width = bits if memory.name in ("weights", "page") else value_bits if memory.name == "values" else 0
        return memory._replace(bits=memory.bits * max(width - fewer, 1) // width) if width else memory

    memories = memories_with_link(design)
    for fewer in range(1, bits - 1):
        if fill([narrower(memory, fewer) for memory in memories], part) <= 1:
            return fewer
    return 0
