"""A one-bit function of a few bits as a short formula, which synthesis maps to fewer LUTs than it does a tiny ROM."""

from collections.abc import Sequence
from functools import lru_cache

from amaranth import Const, Mux, Value

MOST_INPUTS = 6
Entries = tuple[int, ...]


def formula(entries: Entries, bits: Sequence[Value]) -> Value:
    """`entries[i]`, where `bits` spell `i` from the least significant."""
    if len(set(entries)) == 1:
        return Const(entries[0], 1)
    at = _cheapest_split(entries)[1]
    clear, set_ = _cofactors(entries, at)
    bit, rest = bits[at], [*bits[:at], *bits[at + 1 :]]
    if clear == set_:
        return formula(clear, rest)
    if len(set(clear)) == len(set(set_)) == 1:
        return bit if set_[0] else ~bit
    if len(set(clear)) == 1:
        return ~bit | formula(set_, rest) if clear[0] else bit & formula(set_, rest)
    if len(set(set_)) == 1:
        return bit | formula(clear, rest) if set_[0] else ~bit & formula(clear, rest)
    if _opposite(clear, set_):
        return bit ^ formula(clear, rest)
    return Mux(bit, formula(set_, rest), formula(clear, rest))


@lru_cache(maxsize=1 << 16)
def _cheapest_split(entries: Entries) -> tuple[int, int]:
    """The AND gates that a function takes, and the input on which to split it first."""
    if len(set(entries)) == 1 or len(entries) == 2:
        return 0, 0
    costs = []
    for at in range(len(entries).bit_length() - 1):
        clear, set_ = _cofactors(entries, at)
        gates = [_cheapest_split(half)[0] for half in (clear, set_) if len(set(half)) > 1]
        if clear == set_ or not gates:
            return max(gates, default=0), at
        costs.append((1 + gates[0] if len(gates) == 1 else 3 + sum(gates[_opposite(clear, set_) :]), at))
    return min(costs)


def _cofactors(entries: Entries, at: int) -> tuple[Entries, Entries]:
    clear, set_ = (tuple(entry for code, entry in enumerate(entries) if code >> at & 1 == bit) for bit in (0, 1))
    return clear, set_


def _opposite(a: Entries, b: Entries) -> bool:
    return all(x != y for x, y in zip(a, b, strict=True))
