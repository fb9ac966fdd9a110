"""What a design is made of: its memories and multipliers, and the blocks of its diagram."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Store(NamedTuple):
    """A memory of `words` words of `bits` bits. One that is `single_port` is meant for such RAM, and starts empty."""

    name: str
    words: int
    bits: int
    single_port: bool = False
    read_only: bool = False

    def __str__(self) -> str:
        return f"{self.words:,} × {self.bits} bits"


class Block(NamedTuple):
    """A box of the block diagram, with a `title` and `notes` under it, fed by the blocks whose titles are `sources`.

    `kind` is port, memory or logic. A source that comes later in the list is a feedback path.
    """

    title: str
    notes: Sequence[str] = ()
    sources: Sequence[str] = ()
    kind: str = "logic"


@dataclass(frozen=True)
class Resources:
    """`memories` need RAM, while `table_bits` may become logic. `multipliers` are those meant for a part's DSP blocks.

    `operations` is roughly what a simulator has to do for a row, in multiplications or adders. `primitives` names
    any of a vendor's that the Verilog can use.

    `savings` says how to generate the design so that it needs less `logic`, fewer `dsps` or fewer `block_rams`, or
    has a shorter `period`.
    """

    savings: Mapping[str, str]
    memories: Sequence[Store] = ()
    table_bits: int = 0
    multipliers: int = 0
    operations: int = 1
    primitives: str = ""
