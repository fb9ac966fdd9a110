"""Foresee that a design cannot fit a part, and say what would help."""

from boards import flow
from boards.link.size import memories_with_link
from boards.parts import Fpga
from gen.output.core import Core
from hdl.design.store import Design
from hdl.errors import CheckFailed
from hdl.lib.memory import is_tiny

_LUT_BITS = 16
_ESTIMATE_MARGIN = 1.5  # nearer than this, only synthesis can tell


def require_single_port_ram(design: Design, part: Fpga) -> None:
    """Raise `CheckFailed` if `design` was planned for such RAM, and `part` has none."""
    if any(memory.single_port for memory in design.resources.memories) and not part.single_port_rams:
        raise CheckFailed(
            f"the design is for an UltraPlus's single-port RAM, and the {part.name} has none: "
            "choose an UltraPlus, or generate it with another --board"
        )


def foresee(core: Core, part: Fpga) -> None:
    """Raise `NoFit` if the least that `core` and its link could need is already too much for `part`."""
    resources = core.design.resources
    sizes = [
        memory.words * memory.bits
        for memory in memories_with_link(core.design)
        if not (memory.single_port or is_tiny(memory.bits, memory.words))
    ]
    sizes.append(max(resources.table_bits - _LUT_BITS * part.luts, 0))  # tables may become logic
    blocks = sum(-(-bits // part.family.ram_block_bits) for bits in sizes)
    dsps = -(-resources.multipliers // 2) if part.family.half_dsp_width else resources.multipliers
    flow.check_fit(part, {"block_rams": blocks, "dsps": dsps if part.dsps else 0}, "at least")
    for resource in "luts", "logic_cells":
        if (estimate := core.report.get(f"estimated_{resource}", 0)) > _ESTIMATE_MARGIN * part.luts:
            raise flow.NoFit(part, resource, estimate, "an estimated")


def advice_to_fit(design: Design, resource: str) -> str:
    """What would make `design` need less of `resource`."""
    savings = design.resources.savings
    return f"generate it {savings.get(resource, savings['logic'])}, or choose a larger --board"
