"""How deep a unit's pipeline is, and where its registers go."""

from typing import NamedTuple

from gen.options import Option
from hdl.errors import CheckFailed, require
from hdl.graph.graph import Graph
from hdl.graph.retime import Pipeline, Retimer
from hdl.graph.targets import TARGETS, Target, target_named

CLOCK = Option("The clock that the pipeline must meet on the target, in the fewest logic cells.", "MHZ")
TARGET = Option("The family to suit.", "|".join(TARGETS))
_DEFAULT_CLOCK = 120  # MHz; an iCE40 HX's carry chains then still take three or four adders in a stage
_MARGIN = 1.1  # for the model's error and the luck of placement, which together are about 6%


class Pipelining(NamedTuple):
    """The options --stages, --clock, --target and --dsp."""

    stages: int | None = None
    clock: float | None = None
    target: Target = TARGETS["ice40"]
    dsp: bool = False

    @classmethod
    def of(cls, stages: int | None, clock: float | None, target: str, dsp: bool) -> "Pipelining":
        require(stages is None or clock is None, "give --stages or --clock, not both")
        require(clock is None or 0 < clock < float("inf"), f"--clock is a positive number of MHz, not {clock}")
        return cls(stages, clock, target_named(target), dsp)

    @property
    def period(self) -> float | None:
        """The nanoseconds that a stage may take by the cost model, if there is a clock to meet."""
        return self.clock and 1000 / self.clock / _MARGIN

    def pipeline(self, graph: Graph) -> Pipeline | None:
        """The registers for `graph`; None if it is to be combinational."""
        if self.stages == 0:
            return None
        retimer = Retimer(graph, self.target, dsp=self.dsp)
        if self.stages:
            return retimer.for_stages(self.stages)
        if not self.period:  # as many levels of logic on every target as give the default clock on an iCE40 HX
            slower = self.target.lut_delay / TARGETS["ice40"].lut_delay
            return retimer.for_period(1000 / _DEFAULT_CLOCK / _MARGIN * slower)
        pipeline = retimer.for_period(self.period)
        if pipeline.period > self.period + 1e-4:  # periods are in single precision
            most = int(1000 / pipeline.period / _MARGIN)
            raise CheckFailed(
                f"the unit's slowest operation allows an estimated {most} MHz on this target, not {self.clock:g}: "
                "lower --clock, or choose a faster --target"
            )
        return pipeline
