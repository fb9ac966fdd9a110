"""How many RAM blocks Yosys makes of a memory."""

import math
from collections.abc import Iterable

from boards.parts import Fpga
from hdl.design.resources import Store
from hdl.lib.memory import is_tiny

# Words × bits of a RAM block with one port to write and one to read, by the bits that it holds.
_BLOCK_SHAPES = {
    4096: [(256, 16), (512, 8), (1024, 4), (2048, 2)],
    18432: [(512, 36), (1024, 18), (2048, 9), (4096, 4), (8192, 2), (16384, 1)],
}
# What Yosys takes a block to cost, where a flip-flop is 1, and a choice between two bits a half.
_BLOCK_COSTS = {4096: 64, 18432: 128}
_SINGLE_PORT_WORDS, _SINGLE_PORT_WIDTH = 16384, 16
SINGLE_PORT_BITS = _SINGLE_PORT_WORDS * _SINGLE_PORT_WIDTH


def memory_needs(memories: Iterable[Store], part: Fpga) -> dict[str, int]:
    """The `block_rams` and `single_port_rams` that `memories` take, at most: synthesis drops bits that never vary."""
    needs = {"block_rams": 0, "single_port_rams": 0}
    for memory in memories:
        if memory.single_port:
            needs["single_port_rams"] += -(-memory.words // _SINGLE_PORT_WORDS) * -(-memory.bits // _SINGLE_PORT_WIDTH)
        else:
            needs["block_rams"] += _ram_blocks(memory, part.family.ram_block_bits)
    return needs


def fill(memories: Iterable[Store], part: Fpga) -> float:
    """How many times over `memories` would fill the kind of RAM that is scarcest on `part`."""
    needs = memory_needs(memories, part).items()
    return max(needed / part.has(kind) if part.has(kind) else math.inf if needed else 0.0 for kind, needed in needs)


def _ram_blocks(memory: Store, block_bits: int) -> int:
    cost = _BLOCK_COSTS[block_bits]
    if is_tiny(memory.bits, memory.words) and (memory.read_only or memory.words * memory.bits <= cost):
        return 0
    options = []
    for words, bits in _BLOCK_SHAPES[block_bits]:
        deep = -(-memory.words // words)
        # A ROM's columns fill the blocks whichever stretch of addresses they are for. A RAM's are written apart.
        blocks = -(-deep * memory.bits // bits) if memory.read_only else deep * -(-memory.bits // bits)
        options.append(((cost * blocks) + ((deep - 1) * memory.bits / 2), -blocks))
    return -min(options)[1]
