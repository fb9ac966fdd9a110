"""The feed-forward parts of the folded engine: a lane's product, and all that follows a neuron's sum."""

from collections.abc import Mapping, Sequence

from hdl.architectures.multiply import multiply
from hdl.bits import bits_for
from hdl.design.layers import Layer
from hdl.design.network import IntegerNetwork, hull
from hdl.graph.builder import Builder, Wire
from hdl.graph.graph import Graph, Range

_BLOCK_BITS = 16  # of the narrowest multiplier block
_LONGEST_CARRY = 32  # of one addition; a wider one would set the pace of the whole pipeline


def term_shifts(network: IntegerNetwork) -> list[int]:
    """The shifts that any term has, in rising order."""
    return sorted({term.shift for layer in network.layers for term in layer.terms})


def product_graph(x: Range, weight_bits: int, shifts: Sequence[int] = (0,), *, dsp: bool) -> Graph:
    """`product = x * weight`, for a signed weight, shifted left by the one of `shifts` that `shift` numbers."""
    builder = Builder()
    top = 1 << (weight_bits - 1)
    product = multiply(builder.input("x", *x), builder.input("weight", -top, top - 1), dsp=dsp)
    if len(shifts) == 1:
        return builder.finish(product=product << shifts[0])
    options = {number: product.named("unshifted") << shift for number, shift in enumerate(shifts)}
    return builder.finish(product=_choose(builder.input("shift", 0, len(shifts) - 1), options))


def shallow_product_graph(x: Range, weight_bits: int) -> Graph:
    """The same product in logic, as a tree over pairs of the weight's bits, to keep up with multiplier blocks.

    That takes more LUTs than a chain of rows, but a third of the pipeline stages, whose registers cost more.
    """
    builder = Builder()
    top = 1 << (weight_bits - 1)
    value, weight = builder.input("x", *x), builder.input("weight", -top, top - 1)
    pairs = [(at, weight >> at if at + 2 >= weight_bits else (weight >> at).low(2)) for at in range(0, weight_bits, 2)]
    corners = [a * b for a in x for b in (-top, top - 1)]
    product = _tree_sum([(at, multiply(value, pair)) for at, pair in pairs])
    return builder.finish(product=product.within(min(corners), max(corners)))


def lane_graphs(network: IntegerNetwork, *, dsp: bool) -> tuple[Graph, Graph]:
    """The product of the first lane, which also multiplies tensors and shifts terms, and that of the others."""
    held = [network.tensor_ranges[term.y.tensor] for layer in network.layers for term in layer.terms if term.y]
    bits = bits_for(*hull([network.weight_range, *held]))
    first = product_graph(network.operand_range, bits, term_shifts(network), dsp=dsp)
    return first, product_graph(network.operand_range, network.weight_bits, dsp=dsp)


def scale_graph(network: IntegerNetwork, *, dsp: bool) -> Graph:
    """`scaled = sum * scale`. With `dsp` it is made of products that each fit one multiplier block of any family."""
    builder = Builder()
    total, scale = builder.input("sum", *network.sum_range), builder.input("scale", 0, network.greatest_scale)
    if not dsp:
        return builder.finish(scaled=multiply(total, scale))
    products = [
        (at + by, _kept_apart(a * b))
        for at, a in _limbs(total, _BLOCK_BITS - 1)
        for by, b in _limbs(scale, _BLOCK_BITS - 1)
    ]
    return builder.finish(scaled=_tree_sum(sorted(products, key=lambda term: term[0])))


def _kept_apart(product: Wire) -> Wire:
    """`product` behind a wire that synthesis cannot see through.

    Yosys 0.72 would move the addition of two products into one of their iCE40 blocks, give the other's last register to
    both, and so lose that product.
    """
    return product.builder.apply("keep", (product,), ((1 << product.width) - 1,))


def block_stages(graph: Graph) -> tuple[int, list[int]]:
    """For a sum of products in multiplier blocks: how many pipeline stages it takes, and that of each node.

    A block has a register for its operands and two for its product. Each level of additions then takes a stage.
    """
    stage_of: list[int] = []
    ready: list[int] = []  # the first stage that may add to each node
    for node in graph.nodes:
        stage = max((ready[arg] for arg in node.args), default=0)
        if node.op == "mul":
            stage_of.append(1)
            ready.append(3)
        else:
            stage_of.append(stage)
            ready.append(stage + (node.op == "add"))
    return max(ready), [min(stage, max(ready) - 1) for stage in stage_of]


def _tree_sum(terms: Sequence[tuple[int, Wire]]) -> Wire:
    """The sum of values at rising positions, from the first one's. Low bits that one side lacks need no adder."""
    if len(terms) == 1:
        return terms[0][1]
    half = (len(terms) + 1) // 2
    low, apart = _tree_sum(terms[:half]), terms[half][0] - terms[0][0]
    high = (low >> apart) + _tree_sum(terms[half:])
    return high.join(low.low(apart), apart) if apart else high


def scaler_blocks(network: IntegerNetwork) -> int:
    """The multiplier blocks that scaling takes."""
    nodes = scale_graph(network, dsp=True).nodes if network.greatest_scale > 1 else ()
    return sum(node.op == "mul" for node in nodes)


def _limbs(value: Wire, bits: int) -> list[tuple[int, Wire]]:
    """`value` in parts of `bits` bits, and the sign in the last, each with its position."""
    limbs, at = [], 0
    while value.width - (value.lo < 0) > bits:
        limbs.append((at, value.low(bits)))
        value, at = value >> bits, at + bits
    return [*limbs, (at, value)]


def finish_graph(network: IntegerNetwork) -> Graph:
    """`y` from a neuron's scaled `sum`, its `bias` and its `layer`'s number, and whether it `saturated` harmfully.

    Layers share their units, and their clamps where the limits are the same.
    """
    builder = Builder()
    top = 1 << (network.bias_bits - 1)
    unused = network.unused_bits(network.layers)
    products, bias = builder.input("sum", *network.scaled_range), builder.input("bias", -top, top - 1)
    total = _in_halves(products >> unused, bias >> unused).named("total")
    layers = dict(enumerate(network.layers))
    selector = builder.input("layer", 0, max(len(layers) - 1, 1))

    results: dict[int, Wire] = {}
    alarms = []
    with builder.scope("rescaler", "Shifts a sum to its layer's format, clamps it, and tells if that did harm."):
        for lo, hi in dict.fromkeys((layer.lo, layer.hi) for layer in layers.values()):
            users = {at: layer for at, layer in layers.items() if (layer.lo, layer.hi) == (lo, hi)}
            shifted = _choose(selector, {at: _rounded(total, layer, unused) for at, layer in users.items()})
            shifted = shifted.named("shifted")
            results |= dict.fromkeys(users, shifted.clamp(lo, hi).named("clamped"))
            for side, beyond in enumerate((_at_least(~shifted, -lo), _at_least(shifted, hi + 1))):
                harmful = [at in users and layer.harmful[side] for at, layer in layers.items()]
                alarms.append(selector.lookup(harmful).mux(beyond, 0))
        saturated = builder.wire(0)
        for alarm in alarms:
            saturated = alarm.mux(1, saturated) if saturated.hi else alarm

    for number, unit in enumerate(network.units):
        if inputs := {at: results[at] for at, layer in layers.items() if layer.unit == number}:
            x = _choose(selector, inputs).named("x")
            with builder.scope(f"activation{number}", "An activation unit, which layers share."):
                results |= dict.fromkeys(inputs, builder.inline(unit.graph, {"x": x})["y"])
    offset = selector.lookup(layer.offset for layer in layers.values())
    return builder.finish(y=_choose(selector, results) + offset, saturated=saturated)


def _in_halves(a: Wire, b: Wire) -> Wire:
    """`a + b`, as two additions if it is too wide for one."""
    width = max(a.width, b.width)
    if width <= _LONGEST_CARRY:
        return a + b
    half = width // 2
    low = a.low(half) + b.low(half)
    return (a >> half).add(b >> half, low >> half).join(low.low(half), half)


def _rounded(total: Wire, layer: Layer, unused: int) -> Wire:
    """`total`, which lacks its `unused` low bits, shifted as `layer` says."""
    shifted = total >> (layer.shift - unused)
    if not layer.even:
        return shifted
    return (shifted >> 1).join(shifted.low(1) & _at_least(total.low(layer.shift), 1), 1)


def _choose(selector: Wire, options: Mapping[int, Wire]) -> Wire:
    """The option that `selector` numbers, from a tree of multiplexers. For other numbers it is any of them."""
    distinct = list(dict.fromkeys(options.values()))
    if len(distinct) == 1:
        return distinct[0]
    upper = {at: wire for at, wire in options.items() if wire in distinct[len(distinct) // 2 :]}
    lower = {at: wire for at, wire in options.items() if at not in upper}
    is_upper = selector.lookup(at in upper for at in range(selector.hi + 1))
    return is_upper.mux(_choose(selector, upper), _choose(selector, lower))


def _at_least(value: Wire, bound: int) -> Wire:
    """`value >= bound`. Against 0 or a power of two this tests the high bits, as a clamp does, and shares its logic."""
    if bound == 0:
        return (~value).sign()
    if bound.bit_count() == 1 and bound > 0:
        return (value >> (bound.bit_length() - 1)).clamp(0, 1)
    return value >= bound
