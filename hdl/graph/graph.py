"""Feed-forward integer arithmetic as data: a list of named operations, each with the range of its value.

Every operation is exact over the integers. Hardware gives a value just the bits that its range needs, so a true range
means that nothing wraps. `OPERATIONS` is the whole vocabulary; `sim.golden.graph` evaluates it and `hdl.datapath`
lowers it.
"""

from collections.abc import Callable, Container
from typing import NamedTuple

from msgspec import Struct

from hdl import limits
from hdl.bits import bits_for
from hdl.errors import InputError, require

Range = tuple[int, int]


class Node(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One value: `op` applied to the earlier nodes `args` and the constants `params`. It lies in [`lo`, `hi`].

    `name` and `scope` only label the hardware: the value's signal, and the module that holds it.
    """

    op: str
    lo: int
    hi: int
    args: tuple[int, ...] = ()
    params: tuple[int, ...] = ()
    name: str = ""
    scope: str = ""

    @property
    def width(self) -> int:
        return bits_for(self.lo, self.hi)

    @property
    def signed(self) -> bool:
        return self.lo < 0


def _hull(*values: int) -> Range:
    return min(values), max(values)


def _low_range(a: Node, bits: int) -> Range:
    mask = (1 << bits) - 1
    return (a.lo & mask, a.hi & mask) if a.lo >> bits == a.hi >> bits else (0, mask)


def _and_range(a: Node, b: Node) -> Range:
    if a.signed and b.signed:
        return -(1 << (max(a.width, b.width) - 1)), max(a.hi, b.hi)
    return 0, min(node.hi for node in (a, b) if not node.signed)


class Operation(NamedTuple):
    args: int
    params: int | None  # None for any number
    range: Callable[..., Range]  # of the argument nodes, then the parameters


_LOOKUP = Operation(1, None, lambda index, *entries: _hull(*entries[max(index.lo, 0) : index.hi + 1]))

OPERATIONS: dict[str, Operation] = {
    "input": Operation(0, 2, lambda lo, hi: (lo, hi)),
    "const": Operation(0, 1, lambda value: (value, value)),
    # a + b + carry
    "add": Operation(3, 0, lambda a, b, carry: (a.lo + b.lo + carry.lo, a.hi + b.hi + carry.hi)),
    "sub": Operation(2, 0, lambda a, b: (a.lo - b.hi, a.hi - b.lo)),
    # bit ? a + b : a, which is one LUT a bit on a carry chain
    "add_if": Operation(3, 0, lambda bit, a, b: (a.lo + min(b.lo, 0), a.hi + max(b.hi, 0))),
    "mul": Operation(2, 0, lambda a, b: _hull(a.lo * b.lo, a.lo * b.hi, a.hi * b.lo, a.hi * b.hi)),
    "shl": Operation(1, 1, lambda a, bits: (a.lo << bits, a.hi << bits)),
    # rounds toward minus infinity
    "shr": Operation(1, 1, lambda a, bits: (a.lo >> bits, a.hi >> bits)),
    # a modulo 2**bits
    "low": Operation(1, 1, _low_range),
    # high * 2**bits + low, where low is in [0, 2**bits): wiring, not an adder
    "join": Operation(2, 1, lambda high, low, bits: ((high.lo << bits) + low.lo, (high.hi << bits) + low.hi)),
    # -1 - a
    "not": Operation(1, 0, lambda a: (~a.hi, ~a.lo)),
    # bit ? -1 - a : a
    "flip": Operation(2, 0, lambda bit, a: _hull(a.lo, a.hi, ~a.lo, ~a.hi)),
    "and": Operation(2, 0, _and_range),
    "ge": Operation(2, 0, lambda a, b: (int(a.lo >= b.hi), int(a.hi >= b.lo))),
    # bit ? a : b
    "mux": Operation(3, 0, lambda bit, a, b: _hull(a.lo, a.hi, b.lo, b.hi)),
    "clamp": Operation(1, 2, lambda a, lo, hi: (min(max(a.lo, lo), hi), min(max(a.hi, lo), hi))),
    # a itself; synthesis must end a LUT at each bit that is set in the mask
    "keep": Operation(1, 1, lambda a, mask: (a.lo, a.hi)),
    # entries[index], in logic; an index past the end reads the last entry
    "table": _LOOKUP,
    # the same, read through a register where the pipeline has one to spare, so that it maps to block RAM
    "rom": _LOOKUP,
}
SHIFTS = ("shl", "shr", "low", "join")


def enclosing(scope: str) -> list[str]:
    """`scope` and the scopes around it, outermost first: `a`, `a.b` and `a.b.c` for `a.b.c`."""
    names = scope.split(".") if scope else []
    return [".".join(names[: depth + 1]) for depth in range(len(names))]


class Graph(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Nodes in dependency order. Inputs are the `input` nodes, by name; `outputs` maps names to node numbers.

    `scopes` is the block diagram: each block's path, such as `layer0.neuron3`, with a line that says what it does.
    """

    nodes: tuple[Node, ...]
    outputs: dict[str, int]
    scopes: dict[str, str] = {}

    def __post_init__(self) -> None:
        for scope in self.scopes:
            outer = scope.rpartition(".")[0]
            require(all(map(_is_name, scope.split("."))), f"the graph's scope {scope!r} is not made of identifiers")
            require(not outer or outer in self.scopes, f"the graph's scope {scope!r} lies in an unknown one")
        for number, node in enumerate(self.nodes):
            if fault := _fault(node, number, self.scopes):
                raise InputError(f"graph node {number} {fault}")
        require(all(0 <= number < len(self.nodes) for number in self.outputs.values()), "a graph output has no node")

    @property
    def inputs(self) -> dict[str, Node]:
        return {node.name: node for node in self.nodes if node.op == "input"}

    def output(self, name: str) -> Node:
        return self.nodes[self.outputs[name]]

    @property
    def rom_bits(self) -> int:
        """Stored constants: table entries and comparator thresholds."""
        tables = sum(len(node.params) * node.width for node in self.nodes if node.op in ("table", "rom"))
        compared = {arg for node in self.nodes if node.op == "ge" for arg in node.args}
        return tables + sum(self.nodes[arg].width for arg in compared if self.nodes[arg].op == "const")


def _is_name(text: str) -> bool:
    return text.isascii() and text.isidentifier()


def _fault(node: Node, number: int, scopes: Container[str]) -> str:
    operation = OPERATIONS.get(node.op)
    if operation is None:
        return f"has the unknown operation {node.op!r}"
    if len(node.args) != operation.args or (node.args and not 0 <= min(node.args) <= max(node.args) < number):
        return "has the wrong arguments"
    if len(node.params) != (max(len(node.params), 1) if operation.params is None else operation.params):
        return "has the wrong number of parameters"
    if node.op in SHIFTS and not 0 <= node.params[0] < limits.VALUE_BITS:
        return "shifts too far"
    if node.lo > node.hi:
        return "has an empty range"
    if bits_for(*_hull(node.lo, node.hi, *node.params)) > limits.VALUE_BITS:
        return f"needs more than {limits.VALUE_BITS} bits"
    if node.name and not _is_name(node.name):
        return "has a name that is no identifier"
    if node.scope and node.scope not in scopes:
        return "lies in an unknown scope"
    return ""
