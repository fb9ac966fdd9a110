"""Write an arithmetic graph as ordinary expressions."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from msgspec import Struct
from msgspec.structs import replace

from hdl.graph.graph import OPERATIONS, Graph, Node, enclosing


class Builder:
    """Collects nodes. Repeated expressions are shared, and one with a single possible value becomes a constant."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._known: dict[tuple[str, tuple[int, ...], tuple[int, ...]], int] = {}
        self._scope = ""
        self._descriptions: dict[str, str] = {}

    @contextmanager
    def scope(self, name: str, description: str) -> Iterator[None]:
        """Put the nodes made inside into a module `name`, which the one line `description` explains.

        Scopes nest, and one that is entered again collects further nodes. A shared expression stays where it was first
        made. Scopes change no value and no cost.
        """
        outer, self._scope = self._scope, self._inside(name)
        self._descriptions.setdefault(self._scope, description)
        try:
            yield
        finally:
            self._scope = outer

    def _inside(self, path: str) -> str:
        return f"{self._scope}.{path}".strip(".")

    def input(self, name: str, lo: int, hi: int) -> "Wire":
        self.nodes.append(Node("input", lo, hi, params=(lo, hi), name=name))
        return Wire(self, len(self.nodes) - 1)

    def wire(self, value: "Wire | int") -> "Wire":
        """`value` itself, or a constant."""
        return value if isinstance(value, Wire) else self.apply("const", (), (value,))

    def apply(self, op: str, args: Iterable["Wire | int"], params: Iterable[int] = ()) -> "Wire":
        key = op, tuple([self.wire(arg).number for arg in args]), tuple(map(int, params))
        if key not in self._known:
            lo, hi = OPERATIONS[op].range(*map(self.nodes.__getitem__, key[1]), *key[2])
            if lo == hi and op != "const":
                return self.wire(lo)
            self._known[key] = len(self.nodes)
            self.nodes.append(Node(op, lo, hi, key[1], key[2], scope="" if op == "const" else self._scope))
        return Wire(self, self._known[key])

    def inline(self, graph: Graph, inputs: Mapping[str, "Wire"]) -> dict[str, "Wire"]:
        """A copy of `graph` fed by `inputs`, which must lie within the ranges that it was built for.

        Its scopes go inside the present one.
        """
        self._descriptions = {self._inside(path): text for path, text in graph.scopes.items()} | self._descriptions
        outer, scopes = self._scope, {path: self._inside(path) for path in ("", *graph.scopes)}
        copies: list[Wire] = []
        for node in graph.nodes:
            if node.op == "input":
                copy = inputs[node.name]
                assert node.lo <= copy.lo and copy.hi <= node.hi, f"{node.name} is out of range"
            else:
                self._scope = scopes[node.scope]
                copy = self.apply(node.op, [copies[arg] for arg in node.args], node.params)
                copy = copy.within(node.lo, node.hi).named(node.name)
            copies.append(copy)
        self._scope = outer
        return {name: copies[number] for name, number in graph.outputs.items()}

    def finish(self, **outputs: "Wire | int") -> Graph:
        """The graph of the inputs and of all that `outputs` depend on."""
        results = {name: self.wire(value).number for name, value in outputs.items()}
        live = set(results.values())
        for number, node in reversed(list(enumerate(self.nodes))):
            if number in live or node.op == "input":
                live.update((number, *node.args))
        moved = {old: new for new, old in enumerate(sorted(live))}
        nodes = (replace(self.nodes[old], args=tuple(map(moved.__getitem__, self.nodes[old].args))) for old in moved)
        used = {path for scope in {self.nodes[old].scope for old in moved} for path in enclosing(scope)}
        scopes = {path: text for path, text in self._descriptions.items() if path in used}
        return Graph(tuple(nodes), {name: moved[number] for name, number in results.items()}, scopes)


class Wire(Struct, frozen=True):
    """A value in a graph under construction. Operators are exact, as on Python's integers."""

    builder: Builder
    number: int

    @property
    def node(self) -> Node:
        return self.builder.nodes[self.number]

    @property
    def lo(self) -> int:
        return self.node.lo

    @property
    def hi(self) -> int:
        return self.node.hi

    @property
    def width(self) -> int:
        return self.node.width

    def named(self, name: str) -> "Wire":
        """Give the value a name in the Verilog, unless it has one."""
        self.builder.nodes[self.number] = replace(self.node, name=self.node.name or name)
        return self

    def within(self, lo: int, hi: int) -> "Wire":
        """Narrow the range to one that the caller has proven for every input of the graph."""
        self.builder.nodes[self.number] = replace(self.node, lo=max(self.lo, lo), hi=min(self.hi, hi))
        return self

    def add(self, other: "Wire | int", carry: "Wire | int" = 0) -> "Wire":
        """`self + other + carry` on one carry chain; `carry` is 0 or 1."""
        terms = [wire for wire in map(self.builder.wire, (self, other, carry)) if wire.lo or wire.hi]
        return terms[0] if len(terms) == 1 else self.builder.apply("add", (self, other, carry))

    def __add__(self, other: "Wire | int") -> "Wire":
        return self.add(other)

    __radd__ = __add__

    def __sub__(self, other: "Wire | int") -> "Wire":
        return self.builder.apply("sub", (self, other)) if isinstance(other, Wire) else self + -other

    def __rsub__(self, other: int) -> "Wire":
        return self.builder.apply("sub", (other, self))

    def __neg__(self) -> "Wire":
        return 0 - self

    def __mul__(self, other: "Wire | int") -> "Wire":
        return self.builder.apply("mul", (self, other))

    def __lshift__(self, bits: int) -> "Wire":
        """A negative count shifts the other way."""
        return self.builder.apply("shl" if bits > 0 else "shr", (self,), (abs(bits),)) if bits else self

    def __rshift__(self, bits: int) -> "Wire":
        return self << -bits

    def __invert__(self) -> "Wire":
        return self.builder.apply("not", (self,))

    def __and__(self, other: "Wire | int") -> "Wire":
        return self.builder.apply("and", (self, other))

    def __ge__(self, other: "Wire | int") -> "Wire":
        return self.builder.apply("ge", (self, other))

    def low(self, bits: int) -> "Wire":
        """The low `bits` bits, unsigned."""
        return self if self.lo >= 0 and self.hi < 1 << bits else self.builder.apply("low", (self,), (bits,))

    def bit(self, position: int) -> "Wire":
        return (self >> position).low(1)

    def sign(self) -> "Wire":
        """1 where the value is negative."""
        return self.bit(self.width)

    def offset_binary(self) -> "Wire":
        """A signed value with its sign bit inverted: unsigned, and in the same order."""
        return self.sign().mux(0, 1).join(self.low(self.width - 1) if self.width > 1 else 0, self.width - 1)

    def join(self, low: "Wire | int", bits: int) -> "Wire":
        """This value above the `bits` bits of the unsigned `low`."""
        return self.builder.apply("join", (self, low), (bits,)) if bits else self

    def add_if(self, bit: "Wire", other: "Wire | int") -> "Wire":
        """`self + other` where `bit` is 1, else `self`."""
        if bit.lo == bit.hi:
            return self + other if bit.lo else self
        return self.builder.apply("add_if", (bit, self, other))

    def flip(self, bit: "Wire") -> "Wire":
        """`~self` where `bit` is 1, else `self`."""
        if bit.lo == bit.hi:
            return ~self if bit.lo else self
        return self.builder.apply("flip", (bit, self))

    def mux(self, if_set: "Wire | int", if_clear: "Wire | int") -> "Wire":
        """Choose by this one-bit value."""
        if self.lo == self.hi or if_set == if_clear:
            return self.builder.wire(if_set if self.lo else if_clear)
        return self.builder.apply("mux", (self, if_set, if_clear))

    def clamp(self, lo: int, hi: int) -> "Wire":
        return self if lo <= self.lo and self.hi <= hi else self.builder.apply("clamp", (self,), (lo, hi))

    def lookup(self, entries: Iterable[int], *, block_ram: bool = False) -> "Wire":
        """The entry that this unsigned value indexes."""
        assert self.lo >= 0, "a table's index is unsigned"
        return self.builder.apply("rom" if block_ram else "table", (self,), entries)
