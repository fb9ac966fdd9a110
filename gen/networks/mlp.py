"""From a trained model to an inference core."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

from boards.catalog import find_board
from gen import options
from gen.figures import Report
from gen.importers import against_rows, read_model
from gen.model.model import Model
from gen.networks.activations import Units
from gen.networks.calibration import Calibration, RangeLike, range_text
from gen.networks.checks import Check
from gen.networks.figures import fidelity, formats_text, require_tolerance
from gen.networks.fitting import fitted_pipeline, luts_beside_link, most_exact, require_fit, require_room
from gen.networks.pins import FormatsLike, PinnedFormats
from gen.networks.quantiser.fold import fold
from gen.networks.quantiser.maps import quantised_range
from gen.options import Option, command_line
from gen.output.core import Core
from gen.request import shell_for
from hdl import limits
from hdl.design.folded import FoldedDesign
from hdl.design.names import check_name, name_from
from hdl.design.unrolled import UnrolledDesign
from hdl.errors import CheckFailed, InputError, require
from hdl.graph.targets import target_named

DEFAULT_TOLERANCE = 0.01
_TRAINED_TOLERANCE = 0.002  # for a trainer's weights, whose outputs are to be reproduced

Names = str | Sequence[str] | None
SELECT = Option("The ONNX outputs to build.  [default: all]", "NAME[,NAME]")
STATE = Option("An input that takes an output's last value, or none.  [default: found]", "IN=OUT", typed=list[str])
PROBABILITIES = Option("Build a classifier's final softmax or sigmoid too.")


def mlp(
    model: Annotated[object, options.MODEL],
    *,
    calib: Annotated[object, options.CALIB] = None,
    input_range: Annotated[RangeLike | None, options.INPUT_RANGE] = None,
    tolerance: Annotated[
        float | str | None,
        Option("The greatest deviation, or fit for the least that fits --board.  [default: 0.01]", "D|fit"),
    ] = None,
    select: Annotated[Names, SELECT] = None,
    state: Annotated[Names, STATE] = None,
    probabilities: Annotated[bool, PROBABILITIES] = False,
    x: Annotated[FormatsLike | None, Option("The format of all inputs, or of each.", "FORMAT", ("--in",))] = None,
    y: Annotated[FormatsLike | None, Option("The format of all outputs, or of each.", "FORMAT", ("--out",))] = None,
    weight_bits: Annotated[int | None, Option("The width of a folded network's weights.")] = None,
    accuracy_loss: Annotated[
        float | None, Option("For --unrolled: train a new classifier that loses at most this much accuracy.", "POINTS")
    ] = None,
    activation: Annotated[str | None, options.ACTIVATION] = None,
    lanes: Annotated[int | None, Option("Multiply-accumulate lanes.")] = None,
    interval: Annotated[int | None, Option("Use the fewest lanes that give a result in this many cycles.")] = None,
    board: Annotated[
        str | None, Option("Plan the lanes and memories for this board, or say that they cannot fit.")
    ] = None,
    reloadable: Annotated[bool, Option("Add a port that loads new weights.")] = False,
    unrolled: Annotated[bool, Option("Build it all as logic: one inference a clock.")] = False,
    stages: Annotated[int | None, options.STAGES] = None,
    clock: Annotated[float | None, Option("Pipeline an unrolled network for this clock.", "MHZ")] = None,
    target: Annotated[str | None, Option("For --unrolled: ice40, the default, ecp5, gowin or xilinx.")] = None,
    bus: Annotated[str | None, options.BUS] = None,
    framed: Annotated[bool, Option("Add tlast to the input stream, and flag a short or long row.")] = False,
    fn: Annotated[str | None, options.HIDDEN_FUNCTION] = None,
    task: Annotated[str | None, Option("classify or regress.  [default: as the model says]")] = None,
    label: Annotated[str | None, options.LABEL] = None,
    name: Annotated[str | None, options.NAME] = None,
) -> Core:
    """Hardware for `model`: a path to .onnx or .npz, or a fitted scikit-learn MLP or pipeline.

    Formats are chosen on `calib` (a CSV or .npy path, or an array of typical raw rows) or over `input_range`, for the
    least hardware whose deviation is within `tolerance`, by default 0.01. `activation` is `auto`, `pwa:N`, `uniform:N`
    or `lut:Q`; by default the unit that the model was trained with, else `auto`. A unit that is named is always built,
    and only a `tolerance` that is given can then fail. `x`, `y` and `weight_bits` pin formats that the search would
    otherwise choose.

    `select` names the outputs of an ONNX file to build, and each of `state`, like `h_in=h_out`, an input that takes an
    output's last value; rows are then consecutive steps. `probabilities` builds a classifier's softmax or sigmoid.

    A folded engine has `lanes` multipliers, or as many as `interval` needs or `board` has; `reloadable` adds a port
    for new weights. `unrolled` gives one inference a clock, in `stages` stages or as many as `clock` MHz needs, in the
    LUTs of `target`: by default those of `board`, or of an iCE40. With `accuracy_loss`, in percentage points, it is a
    new network, trained on `calib` to keep a classifier's accuracy and not its scores.
    """
    request = dict(locals())
    if str(tolerance).lower() == "fit":
        require(board and not unrolled, "--tolerance fit is for a folded network, and needs --board")
        return most_exact(lambda each: partial(mlp, **request)(tolerance=each))
    request["tolerance"] = tolerance = _number(tolerance)
    _check_options(request)
    name = name_from(Path(_shown(model, "")).stem, "mlp") if name is None else name
    check_name(name)
    chosen = find_board(board) if board else None
    part = chosen.part if chosen else None
    family = target_named(part.family.name if part else target or "ice40")
    network = read_model(model, fn=fn, task=task, select=select, state=state, probabilities=probabilities)
    buildable = network.is_chain or not unrolled or accuracy_loss
    require(buildable, "--unrolled takes only a chain of dense layers: leave it out, to fold")
    pins = PinnedFormats.of(network, x, y, weight_bits)
    if chosen and not unrolled:
        require_room(network, tolerance or DEFAULT_TOLERANCE, weight_bits, chosen)
    held = (pins.input_range or quantised_range(network)) if calib is None and input_range is None else input_range
    calibration = pins.restrict(Calibration.of(network, calib, held, label))
    network = against_rows(network, calibration.data, task)
    design: FoldedDesign | UnrolledDesign
    free_stages = stages is None and clock is None
    if accuracy_loss is not None:
        from gen.networks.distilled.generate import Distiller

        distiller = Distiller(network, calibration, family)
        design, figures = distiller.design(accuracy_loss, name=name, stages=stages, clock=clock)
        if chosen:
            design = fitted_pipeline(design, chosen, free_stages=free_stages, remedy="try a greater --accuracy-loss")
        return _core(design, network, request, figures)

    units = Units(activation or network.trained_with or "auto")
    searched = units.approximate(network, calibration)
    as_trained = network.trained_with and activation in (None, network.trained_with)
    if as_trained:
        network = searched  # the unit is part of what was learnt
    goal = tolerance or (_TRAINED_TOLERANCE if as_trained else DEFAULT_TOLERANCE)
    judged = Check.of(network, calibration.judged)
    pins.require_reach(network, judged, goal)
    floor = 0.0 if searched is network else judged.deviation(searched(calibration.judged))
    if tolerance is not None and floor >= tolerance:
        raise CheckFailed(
            f"{units.choice} alone deviates by {floor:.3g}, over the tolerance {goal:g}: choose a finer unit"
        )
    # What the unit leaves of the tolerance. Where it leaves little, rounding is merely kept from adding much.
    left = goal - floor if tolerance is not None else max(goal - floor, goal / 2)

    if unrolled:
        from gen.networks.quantiser.logic import unroll_exactly
        from gen.networks.unrolled.generate import too_large, unroll

        most = limits.UNROLLED_WEIGHTS
        require(
            network.macs <= most, f"--unrolled takes up to {most:,} weights, not {network.macs:,}: fold the network"
        )
        room = luts_beside_link(network, chosen) if chosen else None
        design, figures = (unroll_exactly if network.quantised else partial(unroll, most_luts=room))(
            searched, calibration, units, left, name=name, stages=stages, clock=clock, target=family, pins=pins
        )
        if room and figures["estimated_luts"] > room:
            raise too_large(figures["estimated_luts"], room, goal)
        if chosen:
            design = fitted_pipeline(
                design, chosen, free_stages=free_stages, remedy="fold it, or try a looser --tolerance"
            )
    else:
        design, figures = fold(
            searched,
            calibration,
            units,
            left,
            pins,
            name=name,
            lanes=lanes,
            interval=interval,
            part=part,
            reloadable=reloadable,
        )
        if chosen:
            require_fit(design, goal, chosen)
    accuracy = fidelity(design, network, calibration)
    if tolerance is not None or units.automatic:
        pins.require_kept(max(accuracy["deviation"], accuracy.get("probe_deviation", 0)), goal)
        require_tolerance(design, network, calibration, goal, accuracy | figures)
    return _core(design, network, request, accuracy | {"macs": network.macs} | figures)


def _core(design: FoldedDesign | UnrolledDesign, network: Model, request: dict, figures: Report) -> Core:
    calib, source = request["calib"], {key: _listed(request[key]) for key in ("select", "x", "y")}
    source["calib"] = None if calib is None else _shown(calib, "ROWS.csv")
    source["label"] = Path(label).name if (label := str(request["label"])).endswith(".npy") else request["label"]
    source["input_range"] = range_text(request["input_range"])
    what = {
        "network": _description(network),
        "inputs": formats_text(design.encoding.inputs),
        "outputs": formats_text(design.encoding.outputs),
    }
    command = command_line(mlp, request | source | {"model": _shown(request["model"], "MODEL.onnx")})
    return Core.of(design, command, what | figures, shell_for(request["bus"], request["framed"]))


def _number(tolerance: float | str | None) -> float | None:
    try:
        return None if tolerance is None else float(tolerance)
    except ValueError:
        raise InputError(f"--tolerance is a number like 0.01, or fit, not {tolerance!r}") from None


def _description(network: Model) -> str:
    kind = "classifier" if network.classes else "regressor"
    if network.is_chain:
        return f"{'-'.join(map(str, network.sizes))} {kind}"
    state = sum(network.tensors[tensor] for tensor in network.state)
    kept = f", with {state} values of state" if state else ""
    return f"{kind} from {network.inputs} inputs to {network.sizes[-1]} outputs{kept}"


def _check_options(request: dict) -> None:
    shell_for(request["bus"], request["framed"])
    given = {key for key, value in request.items() if value is not None and value is not False}
    for key in given & {"lanes", "interval", "reloadable", "framed", "weight_bits"}:
        flag = key.replace("_", "-")
        require("unrolled" not in given, f"--{flag} is for a folded network, and cannot go with --unrolled")
    for key in given & {"stages", "clock", "target"}:
        require("unrolled" in given, f"--{key} needs --unrolled: a folded network sets its own pipeline and logic")
    if "accuracy_loss" in given:
        require("unrolled" in given, "--accuracy-loss needs --unrolled")
        for key in given & {"tolerance", "activation", "input_range", "probabilities"}:
            raise InputError(f"--accuracy-loss trains a new network, and cannot go with --{key.replace('_', '-')}")
        require(
            0.01 <= request["accuracy_loss"] <= 50,
            f"--accuracy-loss must be 0.01 to 50, not {request['accuracy_loss']}",
        )
    for pair in ("lanes", "interval"), ("stages", "clock"), ("board", "target"):
        require(not given.issuperset(pair), f"give --{pair[0]} or --{pair[1]}, not both")
    bounds = {"lanes": (1, limits.LANES), "interval": (1, 10**9), "stages": (0, limits.STAGES), "clock": (1, 1000)}
    for key, (least, most) in (bounds | {"tolerance": (1e-6, 0.9)}).items():
        require(
            key not in given or least <= request[key] <= most, f"--{key} must be {least} to {most}, not {request[key]}"
        )


def _listed(given: object) -> str | None:
    """One value or several, with commas between them."""
    return ",".join(map(str, given)) if isinstance(given, list | tuple) else None if given is None else str(given)


def _shown(source: object, otherwise: str) -> str:
    """A file's name without its folder, which is nobody else's business."""
    return Path(source).name if options.is_path(source) else otherwise
