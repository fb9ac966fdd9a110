"""A one-bit function of a few bits as a short formula, which synthesis maps to fewer LUTs than it does a tiny ROM."""

from amaranth import Const, Mux, Value

from hdl.design.formula import ONES, cheapest_split, cofactors


def formula(truth: int, inputs: Value) -> Value:
    """The function of `inputs` that has the widened truth table `truth`."""
    if truth in (0, ONES):
        return Const(truth & 1, 1)
    at = cheapest_split(truth)[1]
    bit, (clear, set_) = inputs[at], cofactors(truth, at)
    if {clear, set_} == {0, ONES}:
        return bit if set_ else ~bit
    if clear in (0, ONES):
        return ~bit | formula(set_, inputs) if clear else bit & formula(set_, inputs)
    if set_ in (0, ONES):
        return bit | formula(clear, inputs) if set_ else ~bit & formula(clear, inputs)
    if clear ^ set_ == ONES:
        return bit ^ formula(clear, inputs)
    return Mux(bit, formula(set_, inputs), formula(clear, inputs))
