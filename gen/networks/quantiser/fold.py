"""Generate a folded network."""

from boards.parts import Fpga
from gen.figures import Report
from gen.model.model import Model
from gen.model.prune import pruned
from gen.networks.activations import Units
from gen.networks.calibration import Calibration
from gen.networks.pins import PinnedFormats
from gen.networks.program.compile import compile_network
from gen.networks.program.figures import engine_figures, layer_figures
from gen.networks.program.rebase import rebased
from gen.networks.quantiser.quantise import quantise
from gen.progress import progress
from hdl.design.folded import FoldedDesign


def fold(
    model: Model,
    calibration: Calibration,
    units: Units,
    tolerance: float,
    pins: PinnedFormats,
    *,
    name: str,
    lanes: int | None,
    interval: int | None,
    part: Fpga | None,
    reloadable: bool,
) -> tuple[FoldedDesign, Report]:
    """The design, and the figures that only a folded network has."""
    model = model if reloadable else pruned(model)  # other weights may need every neuron
    with progress("Choosing formats"):
        network, (inputs, *layers) = quantise(model, calibration, units, tolerance, pins, reloadable=reloadable)
    network = rebased(network) if model.quantised else network
    with progress("Scheduling"):
        design = compile_network(name, network, lanes=lanes, interval=interval, part=part)
    table = [inputs, *(row | costs for row, costs in zip(layers, layer_figures(design, network.layers), strict=True))]
    return design, engine_figures(design) | {"layers": table}
