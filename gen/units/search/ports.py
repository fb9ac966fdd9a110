"""Search for each of a unit's outputs, and join their designs so that they share what they can."""

from dataclasses import replace
from itertools import combinations

from gen.units.search.bounds import error_in_lsb, output_bounds
from gen.units.search.candidate import Goal
from gen.units.search.choose import Found, choose
from gen.units.search.floats import choose_floating
from gen.units.search.quadrature import exchanged
from gen.units.spec import Spec
from hdl.errors import require
from hdl.graph.builder import Builder
from hdl.graph.graph import Graph


def choose_ports(specs: dict[str, Spec], max_error: float | str | None, goal: Goal) -> dict[str, Found]:
    """A design for each port. The derivative `dy` need not be monotone."""
    limits = {port: error_in_lsb(max_error, spec.y) for port, spec in specs.items()}
    found = {
        port: _search(spec, limits[port], replace(goal, monotone=goal.monotone and port != "dy"))
        for port, spec in specs.items()
    }
    single = [port for port, spec in specs.items() if not (spec.x.floating or spec.y.floating)]
    for pair in combinations(tuple(single), 2):
        if all(port in single for port in pair):
            bounds = [output_bounds(specs[port], limits[port]) for port in pair]
            if both := exchanged([specs[port] for port in pair], bounds, found[pair[0]], goal):
                paired = found | dict(zip(pair, both, strict=True))
                if goal.score(merged(paired, goal)) < goal.score(merged(found, goal)):
                    found, single = paired, [port for port in single if port not in pair]
    return found


def merged(found: dict[str, Found], goal: Goal) -> Graph:
    """One graph for all ports. Whatever two of them need, such as |x| or the normaliser, is made once."""
    if len(found) == 1:
        return found["y"].graph
    builder, outputs = Builder(), {}
    inputs = {"x": builder.input("x", goal.x.lo, goal.x.hi)}
    for port, each in found.items():
        with builder.scope(f"{port}_function", f"Computes {port}, from what earlier outputs have already computed."):
            outputs[port] = builder.inline(each.graph, inputs)["y"]
    return builder.finish(**outputs)


def _search(spec: Spec, limit: float | None, goal: Goal) -> Found:
    if spec.x.floating or spec.y.floating:
        require(not goal.monotone, "--monotone needs fixed-point formats")
        return choose_floating(spec, limit, goal)
    return choose(spec, output_bounds(spec, limit, monotone=goal.monotone), goal)
