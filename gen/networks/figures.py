"""How well a network's hardware follows the float model."""

from collections.abc import Sequence

import numpy as np

from gen.data import Rows, class_numbers
from gen.figures import Report
from gen.model.activation import Quantised
from gen.model.model import Model
from gen.networks.calibration import Calibration
from gen.networks.checks import Check, Checks
from gen.networks.tails import distance_out
from hdl.bits import Reals
from hdl.design.folded import FoldedDesign
from hdl.design.format import Format
from hdl.design.unrolled import UnrolledDesign
from hdl.errors import CheckFailed, InputError
from sim.golden import labels_of, predict

_VERY_FAR = 20  # interquartile ranges: further than a skewed column commonly goes
_NAMED_CELLS = 8
_SUSPECTS, _SUSPECT_ROWS = 16, 128
_LOOSER, _LOOSEST = 1.5, 0.5  # a tolerance to suggest leaves the search its margin, and is still of some use


def outputs_of(design: FoldedDesign | UnrolledDesign, rows: Reals) -> Reals:
    """The golden model's real outputs for real `rows`."""
    encoding = design.encoding
    return encoding.decode(predict(design, encoding.encode(rows))[:, : len(encoding.outputs)])


def fidelity(design: FoldedDesign | UnrolledDesign, model: Model, calibration: Calibration) -> Report:
    """Deviation and label agreement on the judged rows, and what all the calibration rows show, if there are any."""
    checks, outputs = Checks.of(model, calibration), outputs_of(design, calibration.judged)
    overall, ordinary = checks.judged.deviations(outputs)
    figures: Report = {"deviation": max(overall, ordinary)}
    if not checks.judged.ordinary.all():
        figures |= {"overall_deviation": overall, "ordinary_deviation": ordinary}
    if model.classes:
        figures["label_agreement"] = float((labels_of(outputs) == labels_of(checks.judged.wanted)).mean())
    figures["judged_on"] = calibration.description
    if checks.probes:
        figures["probe_deviation"] = max(check.deviation(outputs_of(design, check.rows)) for check in checks.probes)
        figures["probed_on"] = "; ".join(calibration.probes)
    if far := far_cells(Rows(calibration.known, design.encoding.features)):
        figures["far_cells"] = far
    if calibration.data and not model.state:  # a long stream would take minutes
        figures |= _on_every_row(design, model, calibration.data)
    else:
        figures["worst_row_deviation"] = float(checks.judged.row_deviations(outputs).max())
    if isinstance(last := model.operations[-1].activation, Quantised):
        figures["equal_output_codes"] = float((abs(outputs - checks.judged.wanted) < last.step / 2).mean())
    return figures


def _on_every_row(design: FoldedDesign | UnrolledDesign, model: Model, data: Rows) -> Report:
    whole, outputs = Check.of(model, data.values), outputs_of(design, data.values)
    by_row = whole.row_deviations(outputs)
    figures: Report = {"worst_row": int(by_row.argmax()) + 1, "worst_row_deviation": float(by_row.max())}
    for who, results in ("float", whole.wanted), ("hardware", outputs):
        figures |= {f"{who}_{name}": value for name, value in against_answers(results, data, model.classes).items()}
    return figures


def far_cells(data: Rows) -> str:
    """The cells that lie very far from the rest of their column, the farthest first, as text. Rows count from 1."""
    rows, distances = data.values, distance_out(data.values)
    cells = np.argwhere(distances > _VERY_FAR)
    cells = cells[np.argsort(-distances[tuple(cells.T)], kind="stable")]
    named = [f"row {row + 1}, {data.column(at)} ({rows[row, at]:g})" for row, at in cells[:_NAMED_CELLS].tolist()]
    return "; ".join(named + [f"and {len(cells) - len(named):,} more"] * (len(cells) > len(named)))


def require_tolerance(
    design: FoldedDesign | UnrolledDesign, model: Model, calibration: Calibration, goal: float, figures: Report
) -> None:
    """Raise `CheckFailed`, with the feature or layer at fault and a remedy, unless `figures` are within `goal`.

    `figures` are those of `fidelity` and, under `layers`, a row for each step with its `layer` and `error_share`.
    """
    best = max(figures["deviation"], figures.get("probe_deviation", 0))
    if best <= goal:
        return
    step = max(figures["layers"], key=lambda row: row["error_share"])["layer"]
    where = "" if best == figures["deviation"] else f" on {figures['probed_on']}"
    check, encoding = Check.of(model, calibration.judged[:_SUSPECT_ROWS]), design.encoding
    rounded = encoding.values(encoding.encode(check.rows))
    if step == "input" or check.deviation(model(rounded)) > goal:
        at = _coarsest_feature(model, check, rounded - check.rows)
        low, high = calibration.input_range[:, at]
        feature = Rows(check.rows, encoding.features).column(at)
        cause = f"{feature}, whose range of {low:g} to {high:g} makes its step too coarse"
        remedy = "narrow that range"
    else:
        cause = "pruning" if step == "pruning" else f"layer {step}, whose values need more bits than a word has"
        remedy = "retrain with standardised inputs and targets, and smaller weights"
    if "far_cells" in figures:
        remedy = f"correct or remove the far cells ({figures['far_cells']})"
    looser = f", or give --tolerance {_LOOSER * best:.2g}" if _LOOSER * best < _LOOSEST else ""
    raise CheckFailed(
        f"the tolerance {goal:g} is out of reach: the best deviation was {best:.3g}{where}, mostly from {cause}; "
        f"{remedy}{looser}"
    )


def _coarsest_feature(model: Model, check: Check, errors: Reals) -> int:
    """The feature whose rounding alone moves the outputs most, among those with the coarsest steps for their size."""
    rows, wanted = check.rows, check.wanted
    usual = np.median(np.abs(rows - np.median(rows, axis=0)), axis=0)
    suspects = np.argsort(-np.abs(errors).mean(axis=0) / (usual + 1e-300))[:_SUSPECTS]
    alone = np.arange(rows.shape[1]) == suspects[:, None]
    return int(suspects[np.argmax([np.abs(model(rows + errors * mask) - wanted).mean() for mask in alone])])


def against_answers(outputs: Reals, data: Rows, classes: Sequence[str] | None) -> Report:
    """A classifier's accuracy, or a regressor's RMS error, if `data` has the answers."""
    if classes and data.labels:
        try:
            return {"accuracy": float((labels_of(outputs) == class_numbers(data.labels, classes)).mean())}
        except InputError as error:  # the rows themselves are fine
            return {"accuracy": f"unknown: {error}"}
    if not classes and data.targets is not None:
        return {"rms_error": float(np.sqrt(np.square(outputs - data.targets).mean()))}
    return {}


def formats_text(formats: Sequence[Format]) -> str:
    """A few formats in order, or the widths and fractions that many span."""
    if len(set(formats)) == 1:
        return str(formats[0])
    if len(formats) <= 6:
        return " ".join(map(str, formats))
    widths, fractions = [f.width for f in formats], [f.fraction for f in formats]
    bits = f"{min(widths)} to {max(widths)}" if len(set(widths)) > 1 else widths[0]
    return f"{bits} bits, {min(fractions)} to {max(fractions)} of fraction"
