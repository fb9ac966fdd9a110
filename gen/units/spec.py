"""What a unit is asked to compute, and how well a graph does it. Every unit generator starts and ends here."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from gen.core import Core, Report
from gen.functions.named import NAMED, RealFunction, canonical
from hdl.design.errors import require
from hdl.design.format import Codes, Format, Reals
from hdl.design.graph import Graph
from hdl.design.names import name_from
from hdl.design.pipeline import stages_for
from hdl.design.unit import UnitDesign
from sim.golden.graph import evaluate, narrowed

FunctionLike = str | Callable[..., object]
DomainLike = str | tuple[float, float] | None


@dataclass(frozen=True, eq=False)
class Spec:
    """A function between two formats.

    `domain` is the first and last input code that matter; others are clamped to it. `truth` has an element for each
    code of `x`, from the least: the true value there in output LSBs, clipped to the codes of `y`.
    """

    name: str
    function: RealFunction
    x: Format
    y: Format
    domain: tuple[int, int]
    truth: Reals

    @classmethod
    def of(
        cls,
        fn: FunctionLike = "tanh",
        x: str | Format = "s3.12",
        y: str | Format | None = None,
        *,
        domain: DomainLike = None,
        saturate: bool = False,
    ) -> "Spec":
        """Resolve a user's request. By default `y` is as wide as `x`, with just the integer bits that `fn` needs."""
        name = canonical(fn) if isinstance(fn, str) else getattr(fn, "__name__", "f")
        require(callable(fn) or name in NAMED, f"unknown function {fn!r}")
        function: RealFunction = fn if callable(fn) else NAMED[name]  # type: ignore[assignment]
        x = Format.parse(x)
        first, last = (x.lo, x.hi) if domain is None else x.encode(domain).tolist()
        values = function(x.decode(np.clip(x.codes(), first, last)))
        if y is None:
            signed = bool(values.min() < 0)
            integer = max(int(np.ceil(np.log2(np.abs(values).max()))), 0)
            y = Format(signed, integer, x.width - signed - integer)
        y = Format.parse(y)
        truth = np.clip(values / y.lsb, y.lo, y.hi)
        require(saturate or np.abs(truth - values / y.lsb).max() <= 1, f"{y} clips {name}: widen it or give --saturate")
        return cls(name, function, x, y, (first, last), truth)

    def accuracy(self, outputs: Codes) -> Report:
        """The error figures of a unit that gives `outputs` for the codes of `x`, from the least."""
        error = outputs - self.truth
        worst = float(np.abs(error).max())
        return {"max_error": worst * self.y.lsb, "max_error_lsb": worst}

    def core(
        self,
        graph: Graph,
        architecture: str,
        command: str,
        *,
        name: str | None = None,
        stages: int | None = None,
        dy: Format | None = None,
        breakpoints: Iterable[int] = (),
        figures: Report | None = None,
    ) -> Core:
        """Narrow `graph` and measure its error on every input. `architecture` ends the default name."""
        graph = narrowed(graph)
        design = UnitDesign(
            name=name_from(f"{self.name}_{architecture}", "unit") if name is None else name,
            function=self.name,
            architecture=architecture,
            x=self.x,
            y=self.y,
            dy=dy,
            domain=self.domain,
            breakpoints=tuple(map(int, breakpoints)),
            stages=stages_for(graph) if stages is None else stages,
            graph=graph,
        )
        formats = {port: f"{f} {f.span}" for port, f in ({"x": self.x} | design.outputs).items()}
        accuracy = self.accuracy(evaluate(graph, {"x": self.x.codes()})["y"])
        what = {"function": self.name, "architecture": architecture}
        return Core.of(design, command, what | formats | accuracy | (figures or {}))
