# amaranth: UnusedElaboratable=no
"""The top module of each kind of design."""

import warnings

from amaranth.hdl import Shape, UnusedElaboratable
from amaranth.lib import wiring

from hdl.design.folded import FoldedDesign
from hdl.design.port import Port
from hdl.design.store import Design
from hdl.design.trainer import TrainerDesign
from hdl.design.unit import UnitDesign
from hdl.design.unrolled import UnrolledDesign
from hdl.engine.axi import AxiEngine
from hdl.trainer.top import AxiTrainer
from hdl.unit import Unit
from hdl.unrolled import UnrolledNetwork

# Components are also made just to read their ports. The first line covers those made here, and this their parts.
warnings.filterwarnings("ignore", category=UnusedElaboratable, message=r"<hdl\.")


def top_component(design: Design) -> wiring.Component:
    """The component whose members are the ports of `design`'s Verilog module, apart from `clk` and `rst`."""
    match design:
        case UnitDesign():
            return Unit(design)
        case FoldedDesign():
            return AxiEngine(design)
        case UnrolledDesign():
            return UnrolledNetwork(design)
        case TrainerDesign():
            return AxiTrainer(design)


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
