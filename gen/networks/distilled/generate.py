"""Generate an unrolled classifier that keeps the float model's accuracy, and not its scores."""

import numpy as np
from threadpoolctl import threadpool_limits

from gen.figures import Report
from gen.model.model import Model
from gen.networks.calibration import FEW_ROWS, Calibration
from gen.networks.distilled import ladder
from gen.networks.distilled.circuit import build
from gen.networks.distilled.network import TableNetwork, columns_of
from gen.networks.distilled.promise import Verdict
from gen.networks.distilled.teacher import Teacher
from gen.networks.pipelined import logic_figures, pipelined
from gen.progress import progress
from hdl import limits
from hdl.design.format import Format
from hdl.design.unrolled import UnrolledDesign
from hdl.errors import CheckFailed, require
from hdl.graph.keep import with_luts_kept
from hdl.graph.targets import Target
from sim.golden import answers

MOST_CLASSES = 64
MOST_INPUTS = limits.PORT_BITS // 6  # most take a port of 4 bits, and those that are read up to 24


class Distiller:
    """One training run for `model`, from which come designs of any accuracy for `target`."""

    def __init__(self, model: Model, calibration: Calibration, target: Target) -> None:
        require(model.classes, "--accuracy-loss is for a classifier: give --task classify, or use --tolerance")
        require(not model.state, "--accuracy-loss is for a model without state: use --tolerance")
        require(calibration.data, "--accuracy-loss needs rows to learn from and to judge on: give --calib CSV")
        rows, classes = len(calibration.known), len(model.classes or ())
        require(rows >= FEW_ROWS, f"--accuracy-loss needs at least {FEW_ROWS} calibration rows, not {rows}")
        require(classes <= MOST_CLASSES, f"--accuracy-loss takes up to {MOST_CLASSES} classes, not {classes}")
        require(
            model.inputs <= MOST_INPUTS, f"--accuracy-loss takes up to {MOST_INPUTS:,} features, not {model.inputs:,}"
        )
        self._teacher, self._target = Teacher(model, calibration), target
        require(np.ptp(self._teacher.answers), "the calibration rows are all of one class: give rows of every class")
        with threadpool_limits(1):  # the matrices are small, and their sums would depend on the number of cores
            self._ladder = ladder.Ladder(self._teacher, target, ladder.EFFORT)

    def design(
        self,
        points: float,
        *,
        name: str,
        stages: int | None = None,
        clock: float | None = None,
    ) -> tuple[UnrolledDesign, Report]:
        """The smallest design found that loses at most `points` of accuracy, and its figures."""
        teacher, allowed = self._teacher, self._ladder.allowance.within(points)
        with threadpool_limits(1), progress("Training a network of tables", 1) as advance:
            network, _, estimate = self._ladder.choose(points, advance)
            design = self._built(network, name, stages, clock)
        codes = design.encoding.encode(teacher.rows[teacher.parts.judging])
        verdict = Verdict(teacher, answers(design, codes)[:, network.scores], allowed)
        if fault := estimate.fault(points, allowed, teacher.model.classes or ()) or verdict.fault(points):
            raise CheckFailed(
                f"an accuracy loss of {points:g} is out of reach: the network found loses {fault} on held-out rows; "
                "allow more, calibrate on more rows, or use --tolerance"
            )
        return design, {
            "scores": "those of a new network, which give the label and no longer follow the model's",
            **verdict.figures(points, estimate.loss - allowed.likely),
            "trained_network": _summary(network),
            **logic_figures(design.graph, self._target),
        }

    def _built(self, network: TableNetwork, name: str, stages: int | None, clock: float | None) -> UnrolledDesign:
        inputs, calibration = self._ladder.inputs, self._teacher.calibration
        graph = build(network, inputs, self._target)
        if not self._target.logic_before_carry:  # else synthesis does better if it may move lookups into the adders
            graph = with_luts_kept(graph, self._target)
        outputs = [Format.holding(0, graph.output(f"y{at}").hi, 0) for at in range(network.scores)]
        formats = [port.format for port in inputs.ports]
        encoding = calibration.encoding(self._teacher.model, formats, outputs, calibration.offsets)
        return pipelined(name, graph, encoding, stages, clock)


def _summary(network: TableNetwork) -> Report:
    read = network.read
    return {
        "features": int(read[: network.features].sum()),
        "neurons": int(read[network.features :].sum()),
        "tables": int(network.links.sum()),
        "table_bits": int(np.count_nonzero(columns_of(network.tables))),
    }
