"""A quick model of synthesis: a graph as one-bit cells, packed into LUTs beside carry chains.

Each node becomes a word of cells. Constants propagate, equal cells are made once, and a shift makes none. So
`(a + b).low(4)` is four sum gates and three carries, since nothing reads the rest.
"""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from hdl.bits import truth_of
from hdl.graph.graph import Graph, Node
from hdl.graph.mapping import Cell, live_cells, pack
from hdl.graph.targets import Target

ZERO, ONE = 0, 1  # the cells that stand for constants; all others have greater numbers
_CONSTANTS = {ZERO, ONE}
Bits = list[int]  # cells, from the least significant bit; the last repeats upward


class Footprint(NamedTuple):
    """The area of combinational logic, and the delay along its longest path."""

    luts: float
    nanoseconds: float


class _Column(NamedTuple):
    carry_in: int
    sum: int


class Netlist:
    """The cells of `graph` on `target`. With `dsp`, a product is a block that costs `Target.dsp_luts`.

    If `staged`, registers may yet come between the nodes, so each makes its own inverters.
    """

    def __init__(self, graph: Graph, target: Target, *, dsp: bool = False, staged: bool = False) -> None:
        self.target, self.dsp = target, dsp
        self.cells = [Cell((), 0, 0), Cell((), 0, 0)]
        self.words: list[Bits] = []  # of each node
        self.made: list[range] = []  # the cells that each node has added
        self._known: dict[tuple[object, ...], int] = {}
        self._columns: dict[int, _Column] = {}  # by their carries out, on an iCE40
        self._inverse = {ZERO: ONE, ONE: ZERO}
        for node in graph.nodes:
            first = len(self.cells)
            if node.lo == node.hi:
                bits = _constant(node.lo, node.width)
            else:
                bits = _extend(self._lower(node, [self.words[arg] for arg in node.args]), node.width)
            self.words.append(bits if node.signed else [*bits, ZERO])
            self.made.append(range(first, len(self.cells)))
            for cell in self.made[-1] if staged else ():
                if (bit := self._inverse.get(cell, cell)) < cell:
                    del self._inverse[bit], self._known["not", bit]
        self.outputs = {bit for number in graph.outputs.values() for bit in self.words[number]}

    @cached_property
    def packed(self) -> dict[int, set[int]]:
        """The cells that are left once gates share LUTs, each with the cells that it then reads."""
        return pack(self.cells, self.outputs, self.target.lut_inputs)

    def measure(self) -> Footprint:
        arrival: dict[int, float] = {}
        for number, sources in self.packed.items():
            arrival[number] = self.cells[number].delay + (max(map(arrival.__getitem__, sources)) if sources else 0.0)
        return Footprint(sum(self.cells[number].luts for number in self.packed), max(arrival.values()))

    def chain_cells(self) -> int:
        """The logic cells that an iCE40's carry chains take besides their LUTs.

        A carry takes one if nothing reads the sum beside it. So does a signal that enters a chain, or leaves it.
        """
        live = set(live_cells(self.cells, self.outputs))
        columns = {carry: column for carry, column in self._columns.items() if carry in live}
        alone = sum(column.sum not in live for column in columns.values())
        entering = sum(column.carry_in > ONE and column.carry_in not in columns for column in columns.values())
        return alone + entering + len(columns.keys() & {bit for word in self.words for bit in word})

    def lut_outputs(self) -> list[int]:
        """For each node of the graph, a mask of the bits at which a LUT ends and more logic follows."""
        ends = {number for sources in self.packed.values() for number in sources if self.cells[number].gate}
        return [
            sum(1 << at for at, bit in enumerate(word) if bit in ends and bit in made)
            for word, made in zip(self.words, self.made, strict=True)
        ]

    def _cell(self, kind: object, inputs: Sequence[int], luts: float, delay: float, gate: bool = False) -> int:
        """The cell of this `kind` on these inputs, made if it is new."""
        key = kind, *inputs
        number = self._known.setdefault(key, len(self.cells))
        if number == len(self.cells):
            self.cells.append(Cell(tuple({*inputs} - _CONSTANTS), luts, delay, gate))
        return number

    def _gate(self, kind: object, *inputs: int) -> int:
        return self._cell(kind, inputs, 1, self.target.lut_delay, gate=True)

    def _not(self, bit: int) -> int:
        if bit not in self._inverse:
            inverse = self._inverse[bit] = self._gate("not", bit)
            self._inverse[inverse] = bit
        return self._inverse[bit]

    def _xor(self, a: int, b: int) -> int:
        a, b = sorted((a, b))
        if a == b:
            return ZERO
        if a <= ONE:
            return self._not(b) if a == ONE else b
        return self._gate("xor", a, b)

    def _mux(self, select: int, a: int, b: int) -> int:
        if a == b or select <= ONE:
            return a if select else b
        if a <= ONE and b <= ONE:
            return select if a else self._not(select)
        return self._gate("mux", select, a, b)

    def _add(self, left: Bits, right: Bits, carry: int, width: int) -> Bits:
        """A ripple-carry adder, in the form that the target's carry chain has."""
        bits: Bits = []
        adders, carry_delay = self.target.adders, self.target.carry_delay
        # Plain adders come two bits to a cell, so half a LUT is left over on average, and a carry in takes a column.
        overhead, chained = 0.5 + (carry > ONE), False
        for a, b in zip(_extend(left, width), _extend(right, width), strict=True):
            first, second, third = sorted((a, b, carry))
            # With two constants, the carry is either those or the third. A plain chain ends in a LUT even so.
            if second <= ONE and not (chained and carry > ONE):
                bits.append(third if first == second else self._not(third))
                carry = first if first == second else third
            elif adders == "logic after":
                # The LUT shares its pins with the carry, so a constant takes one up too, except in the top bit.
                pins = [a, b, carry]
                if first <= ONE and len(bits) < width - 1:
                    pins = [self._cell(("tie", *pins), (), 0, 0) if bit <= ONE else bit for bit in pins]
                bits.append(self._gate("sum", *pins))
                carry_in, carry = carry, self._cell("carry", (a, b, carry), 0, carry_delay)
                self._columns[carry] = _Column(carry_in, bits[-1])
            else:
                if self.target.logic_before_carry:  # the chain reads one operand, and a LUT that forms the XOR
                    carry = self._cell("carry", (min(a, b) if b <= ONE else a, self._xor(a, b), carry), 0, carry_delay)
                else:
                    carry, chained = self._cell("carry", (a, b, carry), 1 + overhead * (not chained), carry_delay), True
                bits.append(self._cell("sum", (carry,), 0, self.target.lut_delay / 2))
        return bits

    def _at_least(self, a: Bits, b: Bits) -> int:
        """`a >= b`, as the sign of their difference. Synthesis finds gates if `b` is short or a power of two."""
        if max(b) <= ONE and (len(a) <= self.target.lut_inputs + 1 or b.count(ONE) <= 1):
            return self._reaches(a, b)
        return self._not(self._add(a, [self._not(bit) for bit in b], ONE, max(len(a), len(b)) + 1)[-1])

    def _reaches(self, a: Bits, b: Bits) -> int:
        """`a >= b` for a constant `b`, as a chain of gates from the lowest bit."""
        width = max(len(a), len(b))
        a, b = ([*_extend(word, width - 1), self._not(word[-1])] for word in (a, b))  # unsigned, in the same order
        result = ONE
        for bit, bound in zip(a, b, strict=True):
            result = self._mux(bit, result, ZERO) if bound else self._mux(bit, ONE, result)
        return result

    def _select(self, select: int, a: Bits, b: Bits, width: int) -> Bits:
        return [self._mux(select, *pair) for pair in zip(_extend(a, width), _extend(b, width), strict=True)]

    def _block(self, node: Node, inputs: Bits, costs: Sequence[float], delay: float) -> Bits:
        """A cell for each bit of an operation that is not modelled gate by gate."""
        kind = node.op, hash(node.params)
        return [self._cell((kind, at), inputs, luts, delay) for at, luts in enumerate(costs)]

    def _lower(self, node: Node, args: list[Bits]) -> Bits:
        width = node.width
        match node.op, args:
            case "input", _:
                return [self._cell((node.name, at), (), 0, 0) for at in range(width)]
            case "add", [a, b, carry]:
                return self._add(a, b, carry[0], width)
            case "sub", [a, b]:
                return self._add(a, [self._not(bit) for bit in b], ONE, width)
            case "add_if", [select, a, b]:
                return self._select(select[0], self._add(a, b, ZERO, width), a, width)
            case "mul", [a, b]:
                luts = self.target.product_luts(len(set(a) - {ZERO}), len(set(b) - {ZERO}), dsp=self.dsp)
                # Three rows become two in each level of a carry-save tree, and 1 / log2(3 / 2) is 1.7.
                levels = 3 if self.dsp else 3 + 1.7 * math.log2(min(len(a), len(b)))
                return self._block(
                    node, self._block(node, a + b, [luts], self.target.lut_delay * levels), [0] * width, 0
                )
            case "keep", [a]:
                kept = (bit > ONE and (node.params[0] >> at) & 1 for at, bit in enumerate(a))
                return [self._cell("keep", (bit,), 0, 0) if ends else bit for bit, ends in zip(a, kept, strict=True)]
            case "shl", [a]:
                return [ZERO] * node.params[0] + a
            case "shr", [a]:
                return a[node.params[0] :] or a[-1:]
            case "low", [a]:
                return [*_extend(a, node.params[0]), ZERO]
            case "join", [high, low]:
                return _extend(low, node.params[0]) + high
            case "not", [a]:
                return [self._not(bit) for bit in a]
            case "flip", [select, a]:
                return [self._xor(select[0], bit) for bit in a]
            case "and", [a, b]:
                pairs = zip(_extend(a, width), _extend(b, width), strict=True)
                return [self._mux(min(pair), max(pair), ZERO) for pair in pairs]
            case "ge", [a, b]:
                return [self._at_least(a, b)]
            case "mux", [select, a, b]:
                return self._select(select[0], a, b, width)
            case "clamp", [a]:
                lo, hi, above = (_constant(n, n.bit_length() + 1) for n in (*node.params, node.params[1] + 1))
                raised = self._select(self._reaches(a, lo), a, lo, width)
                return self._select(self._reaches(a, above), hi, raised, width)
            case "table", [index]:
                return self._table(node, index[:-1])
            case "rom", [index]:
                return self._block(node, index[:-1], [0] * width, 2 * self.target.lut_delay)
        raise NotImplementedError(f"the netlist has no model of the operation {node.op!r}")

    def _table(self, node: Node, index: Bits) -> Bits:
        entries = np.array(node.params)[np.minimum(np.arange(1 << len(index)), len(node.params) - 1)]
        truths = [truth_of((entries >> at) & 1) for at in range(node.width)]
        if len(index) <= self.target.lut_inputs:
            return [self._lookup(truth, index) for truth in truths]
        costs = [_column_luts(truth, len(entries), self.target) for truth in truths]
        return self._block(node, index, costs, self.target.table_delay(len(index)))

    def _lookup(self, truth: int, index: Bits) -> int:
        """One LUT, or less if the truth table depends on one input or on none."""
        match [index[at] for at in _support(truth, len(index))]:
            case []:
                return truth & 1
            case [bit]:
                return self._not(bit) if truth & 1 else bit
            case bits:
                return self._gate((truth, *index), *bits)


def _constant(value: int, width: int) -> Bits:
    return [(value >> at) & 1 for at in range(width)]


def _extend(bits: Bits, width: int) -> Bits:
    return bits[:width] + bits[-1:] * (width - len(bits))


@lru_cache(maxsize=1 << 12)
def _support(truth: int, inputs: int) -> list[int]:
    """The inputs that a truth table depends on."""
    codes = range(1 << inputs)
    return [at for at in range(inputs) if any(((truth >> code) ^ (truth >> (code ^ (1 << at)))) & 1 for code in codes)]


def _column_luts(truth: int, rows: int, target: Target) -> float:
    """LUTs for one bit of a table, from the nodes of its decision diagram that depend on three inputs or more."""
    nodes, functions = 0, {truth}
    while (rows := rows // 2) >= 4:
        halves = [(function >> rows, function & ((1 << rows) - 1)) for function in functions]
        nodes += sum(high != low for high, low in halves)
        functions = {half for pair in halves for half in pair}
    return max(nodes * target.luts_per_decision, min(nodes, 1))
