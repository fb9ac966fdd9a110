"""What the link adds to a design, before any synthesis."""

from boards.link.protocol import SLOT_BYTES, SLOTS, data_requests
from hdl.design.interface import Interface
from hdl.design.resources import Store
from hdl.design.store import Design

_FIXED_CELLS = 380  # of an iCE40: the UART, the framing and the executor
_LOADER_CELLS = 160  # that read and check the flash


def memories_with_link(design: Design) -> list[Store]:
    """The design's own, and the link's: for replies, and for requests, which must hold a whole row."""
    sent, answered = design.interface.rows
    requests = len(list(data_requests([(bytes(sent.size), answered.size)])))
    slots = SLOTS, max(SLOTS, 1 << requests.bit_length())
    return [*design.resources.memories, *(Store("link", count * SLOT_BYTES, 8) for count in slots)]


def link_cells(interface: Interface) -> int:
    gathered = sum(stream.beat.size for stream in (interface.source, interface.load) if stream)
    return cells_for(gathered, interface.sink.beat.size) + (_LOADER_CELLS * interface.needs_load)


def cells_for(bytes_in: int, bytes_out: int) -> int:
    """A beat's bytes are gathered in a register on the way in, and chosen on the way out at a LUT for two bits."""
    return _FIXED_CELLS + (8 * bytes_in) + (4 * bytes_out)
