"""The top module of each kind of design."""

import warnings
from typing import NamedTuple

from amaranth.hdl import Shape, UnusedElaboratable
from amaranth.lib import wiring

from hdl.design.store import Design
from hdl.design.unit import UnitDesign
from hdl.unit import Unit

# Components are also made just to read their ports.
warnings.filterwarnings("ignore", category=UnusedElaboratable, message=r"<hdl\.")


class Port(NamedTuple):
    """A port of the Verilog module."""

    name: str
    is_input: bool
    width: int
    signed: bool


def top_component(design: Design) -> wiring.Component:
    """The component whose members are the ports of `design`'s Verilog module, apart from `clk` and `rst`."""
    match design:
        case UnitDesign():
            return Unit(design)


def is_clocked(design: Design) -> bool:
    return design.latency > 0


def ports_of(component: wiring.Component, *, clocked: bool) -> list[Port]:
    """The Verilog ports of a component whose members are all plain signals."""
    ports = [Port("clk", True, 1, False), Port("rst", True, 1, False)] if clocked else []
    for name, member in component.signature.members.items():
        shape = Shape.cast(member.shape)
        ports.append(Port(name, member.flow == wiring.In, shape.width, shape.signed))
    return ports


def top_ports(design: Design) -> list[Port]:
    """The ports of `design`'s Verilog module."""
    return ports_of(top_component(design), clocked=is_clocked(design))
