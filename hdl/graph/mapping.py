"""Pack one-bit cells into LUTs.

A gate disappears if every gate that reads it can take in its inputs and still fit one LUT. In `(a & b) ^ c` the AND
goes into the XOR, which then reads a, b and c: one LUT where there were two.
"""

from collections.abc import Sequence, Set

from msgspec import Struct


class Cell(Struct, frozen=True, gc=False):
    """One bit of logic, which reads the earlier cells `inputs`. Only a `gate` can share its LUT with other gates."""

    inputs: tuple[int, ...]
    luts: float
    delay: float
    gate: bool = False


def live_cells(cells: Sequence[Cell], outputs: Set[int]) -> list[int]:
    """The cells that `outputs` depend on, in order."""
    live = set(outputs)
    for number in reversed(range(len(cells))):
        if number in live:
            live.update(cells[number].inputs)
    return sorted(live)


def pack(cells: Sequence[Cell], outputs: Set[int], lut_inputs: int) -> dict[int, set[int]]:
    """The cells that are left, in order, each with the cells that it now reads."""
    live = live_cells(cells, outputs)
    reads = {number: set(cells[number].inputs) for number in live}
    readers: dict[int, set[int]] = {number: set() for number in live}
    for number in live:
        for source in reads[number]:
            readers[source].add(number)

    def absorb(gate: int) -> None:
        # The gate's own output is among the reader's inputs, and frees its place.
        able = [at for at in readers[gate] if cells[at].gate and len(reads[at] | reads[gate]) - 1 <= lut_inputs]
        vanishes = len(able) == len(readers[gate]) and gate not in outputs
        if vanishes or len(reads[gate]) == 1:  # an inverter takes no room, so whoever can takes it in
            for reader in able:
                reads[reader] = (reads[reader] - {gate}) | reads[gate]
            readers[gate].difference_update(able)
            for source in reads[gate]:
                readers[source].update(able)
                if vanishes:
                    readers[source].discard(gate)

    # A gate with several readers uses up room in each, so it waits until those with one have had theirs.
    gates = [number for number in live if cells[number].gate]
    for shared in False, True:
        for number in gates:
            if (len(readers[number]) > 1 and len(reads[number]) > 1) == shared:
                absorb(number)
    return {number: reads[number] for number in live if readers[number] or number in outputs}
