"""What the compiler decides about a folded network: its lanes, its waits, and where its tensors lie."""

from typing import NamedTuple

from msgspec import Struct

from hdl import limits
from hdl.design.base import check_stages
from hdl.errors import require

MOST_CYCLES = 1 << 28  # of a round
PAIR_BITS = 8  # of each operand, where two products share a multiplier block


class Phase(Struct, frozen=True, forbid_unknown_fields=True):
    """A layer works on `lanes` lanes, on the row that was begun `lag` rounds earlier, then idles for `pause` cycles.

    It also idles for at least `gap` cycles between its batches.
    """

    lanes: int
    pause: int
    lag: int
    gap: int = 0


class Stages(NamedTuple):
    """The pipeline depths of a lane's product, of a sum's scaling, and of all that follows."""

    multiply: int
    scale: int
    finish: int


class Schedule(Struct, frozen=True, forbid_unknown_fields=True):
    """A round of `interval` cycles gives each layer its phase.

    `addresses` has the place of each tensor that a layer reads, the input aside, in a memory of `banks` banks. It has
    room for the tensors of `slots` rows, and the output queue for `queued_rows` results. The last `logic_lanes` lanes
    multiply in logic, as a part has no multiplier blocks left for them, and the `paired_lanes` before those share an
    iCE40's blocks two by two. With `sides`, the memory is single-port RAM, and each tensor lies on side 0 or 1 of it.
    """

    multiply_stages: int
    finish_stages: int
    phases: tuple[Phase, ...]
    addresses: dict[str, int]
    banks: int
    slots: int
    queued_rows: int
    latency: int
    interval: int
    scale_stages: int = 0
    logic_lanes: int = 0
    paired_lanes: int = 0
    sides: dict[str, int] = {}

    def __post_init__(self) -> None:
        require(self.phases, "a schedule needs a phase")
        for stages in self.stages:
            check_stages(stages)
        require(0 < self.interval < MOST_CYCLES and 0 < self.latency < 1 << 36, "the schedule's timing is out of range")
        require(self.slots in (1, 2, 4), "tensors are kept for 1, 2 or 4 rows")
        require(0 < self.queued_rows <= self.latency // self.interval + 2, "the output queue does not suit the timing")
        for phase in self.phases:
            require(1 <= phase.lanes <= limits.LANES, f"lanes must be 1 to {limits.LANES}, not {phase.lanes}")
            require(all(0 <= idle < self.interval for idle in (phase.pause, phase.gap)), "a phase is too long")
            require(0 <= phase.lag <= self.phases[-1].lag < 1 << 10, "a phase lags too far")
        require(0 <= self.logic_lanes < self.lanes, "too many lanes are in logic")
        require(self.paired_lanes in range(0, self.lanes - self.logic_lanes + 1, 2), "the paired lanes do not add up")
        if self.sides:
            require(self.sides.keys() == self.addresses.keys(), "each tensor needs a side")
            require({*self.sides.values()} <= {0, 1} and self.slots == 1, "a tensor is misplaced")
        require(0 < self.banks <= limits.LANES and self.banks.bit_count() == 1, "the banks must be a power of two")
        require(all(at >= 0 and at % self.banks == 0 for at in self.addresses.values()), "a tensor is misplaced")

    @property
    def stages(self) -> Stages:
        return Stages(self.multiply_stages, self.scale_stages, self.finish_stages)

    @property
    def lanes(self) -> int:
        return max(phase.lanes for phase in self.phases)

    @property
    def lone_lanes(self) -> int:
        """The first lanes, which are neither paired nor in logic."""
        return self.lanes - self.paired_lanes - self.logic_lanes
