"""`unit`: the best hardware for a function, two formats and an accuracy."""

from collections.abc import Sequence
from typing import Annotated

from gen import options
from gen.figures import Report
from gen.functions.resolve import FunctionLike
from gen.options import Option, command_line
from gen.output.core import Core
from gen.progress import progress
from gen.request import check_request
from gen.units.pipelining import CLOCK, TARGET, Pipelining
from gen.units.points import POINTS, SMOOTH
from gen.units.request import specs_of
from gen.units.search.candidate import Goal
from gen.units.search.explain import explain
from gen.units.search.ports import choose_ports, merged
from gen.units.spec import DomainLike, function_ports
from hdl.design.format import Format
from hdl.errors import require
from hdl.graph.cost import area
from hdl.graph.keep import with_luts_kept
from sim.golden.graph import narrowed

GOALS = ("area", "speed")
_FUNCTIONS = Option("A function's name, or an expression in x; or several, with commas between them.")


def unit(
    fn: Annotated[FunctionLike | Sequence[FunctionLike], _FUNCTIONS] = "tanh",
    x: Annotated[str | Format, options.IN_FORMAT] = "s3.12",
    y: Annotated[str | Format | None, options.OUT_FORMAT] = None,
    *,
    max_error: Annotated[
        float | str | None, Option("Absolute, like 0.001, or like 2lsb.  [default: under 1 LSB]", "E")
    ] = None,
    goal: Annotated[str, Option("Fewest LUTs, or least area times delay.", "area|speed")] = "area",
    target: Annotated[str, TARGET] = "ice40",
    dsp: Annotated[bool, options.DSP] = False,
    monotone: Annotated[bool, Option("Guarantee that the output never turns back.")] = False,
    points: Annotated[object, POINTS] = None,
    smooth: Annotated[bool, SMOOTH] = False,
    domain: Annotated[DomainLike, options.DOMAIN] = None,
    saturate: Annotated[bool, options.SATURATE] = False,
    derivative: Annotated[bool, options.DERIVATIVE] = False,
    dy: Annotated[str | Format | None, options.DY_FORMAT] = None,
    stages: Annotated[int | None, options.STAGES] = None,
    clock: Annotated[float | None, CLOCK] = None,
    name: Annotated[str | None, options.NAME] = None,
    quick: bool = False,
) -> Core:
    """Search architectures for `fn` from the format `x` to `y`, and return the best, checked on every input.

    It is faithful unless `max_error` is given: an absolute error, or text such as "2lsb". `goal` is "area" for the
    fewest LUTs on `target`, or "speed" for the least area times delay. With `clock`, in MHz, it is the fewest
    logic cells in a pipeline that fast. `derivative` adds the port `dy`, of the same accuracy. The report's
    `candidates` are the architectures that were compared. One result a clock.

    Either format may be f16, bf16, f8e4m3 or f8e5m2. Several functions make one unit with the ports y0, y1, ...
    `quick` halves the time for an input of up to 10 bits, for a caller that makes many; it may cost a few LUTs.
    """
    request = dict(locals())
    check_request(name, stages)
    pipelining = Pipelining.of(stages, clock, target, dsp)
    goal, target = str(goal).lower(), str(target).lower()
    require(goal in GOALS, f"unknown goal {goal!r}: choose from {', '.join(GOALS)}")
    require(not (clock and goal == "speed"), "give --goal speed or --clock, not both")
    spec, *more = specs_of(fn, x, y, points=points, smooth=smooth, domain=domain, saturate=saturate)
    require(not (more and (derivative or dy)), "--derivative takes one function: list the derivatives in --fn instead")
    slope = spec.derivative(dy) if derivative or dy else None
    ports = function_ports([spec, *more]) | ({"dy": slope} if slope else {})
    aim = Goal(spec.x, pipelining.target, goal == "speed", dsp, monotone, pipelining.period, thorough=not quick)
    found = choose_ports(ports, max_error, aim)
    with progress("Mapping to LUTs"):
        graph = with_luts_kept(narrowed(merged(found, aim)), aim.target)

    command = command_line(unit, request | spec.options | {"dy": slope and slope.y, "derivative": False})
    first = next(iter(found.values()))
    figures: Report = {"target": target, "estimated_luts": round(area(graph, target, dsp=dsp)), **explain(first, aim)}
    codes = [] if spec.x.floating else sorted({code for each in found.values() for code in each.breakpoints()})
    return spec.core(
        graph,
        first.winner.architecture,
        command,
        pipelining,
        name=name,
        dy=slope,
        more=more,
        breakpoints=codes,
        figures=figures,
    )
