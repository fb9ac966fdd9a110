"""The trade-off that a user must choose on, with the command for each point."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from boards.catalog import find_target
from gen import options
from gen.figures import Report
from gen.files import to_json, write_files
from gen.functions.resolve import FunctionLike
from gen.networks.calibration import RangeLike, range_text
from gen.networks.mlp import mlp
from gen.networks.program.compile import most_useful_lanes, with_lanes
from gen.options import Option, command_line
from gen.output.core import Core
from gen.plots import render
from gen.progress import progress
from gen.reports.apart import units_apart
from gen.reports.frontier import accuracy_points, draw_accuracy
from gen.reports.measure import measure
from gen.reports.page import page
from gen.reports.tradeoffs import draw_networks, draw_units
from gen.units.curve import Curve
from gen.units.lut import lut
from gen.units.pwa import pwa
from gen.units.spec import DomainLike, Spec
from hdl.design.folded import FoldedDesign
from hdl.design.format import Format
from hdl.design.unit import UnitDesign
from hdl.errors import require
from hdl.graph.cost import area

_BREAKPOINTS = 4, 8, 16, 32, 64, 128, 256
_CELLS = 16, 64, 256, 1024, 4096, 16384
_ERRORS = 256, 64, 16, 4, 1  # LSBs
# Inputs whose searches get processes. A narrower one's end too soon, and a wider one's need much memory.
_BITS_APART = range(11, 21)


def explore(
    model: Annotated[object, Option("A network; without one, a unit.", "MODEL", positional=True)] = None,
    *,
    fn: Annotated[FunctionLike | None, Option("The unit's or the hidden function.  [default: tanh]")] = None,
    x: Annotated[str | Format | None, Option("The unit's input format.  [default: s3.12]", "FORMAT", ("--in",))] = None,
    y: Annotated[str | Format | None, options.OUT_FORMAT] = None,
    domain: Annotated[DomainLike, options.DOMAIN] = None,
    saturate: Annotated[bool, options.SATURATE] = False,
    search: Annotated[bool, Option("Include the units that `unit` finds, which take longest.")] = True,
    calib: Annotated[object, options.CALIB] = None,
    input_range: Annotated[RangeLike | None, options.INPUT_RANGE] = None,
    tolerance: Annotated[float | None, options.TOLERANCE] = None,
    activation: Annotated[str | None, options.ACTIVATION] = None,
    accuracy: Annotated[bool, Option("For a classifier: accuracy against LUTs, as --accuracy-loss gives.")] = False,
    synth: Annotated[bool, options.SYNTH] = False,
    target: Annotated[str, options.PART] = "ice40",
    output: Annotated[str | Path | None, options.output_option("The folder to write.", "build/explore")] = None,
) -> Report:
    """Without a `model`, error against cells and ROM bits for the units of `fn`; with one, lanes against interval.

    With `accuracy`, a classifier's points are unrolled designs: the accuracy that each loses against its LUTs.
    Units come from `pwa`, `lut` and, with `search`, `unit`. Their LUTs on `target` are estimates; `synth` measures
    cells and clock, for networks too. A page, a picture and the figures go to `output`, by default build/explore.
    """
    family = find_target(target).family.name
    for_network = {"calib": calib, "input_range": input_range, "tolerance": tolerance, "activation": activation}
    for_unit = {"in": x, "out": y, "domain": domain, "saturate": saturate or None, "no_search": not search or None}
    for key, value in (for_network if model is None else for_unit).items():
        reason = "needs a model" if model is None else "is for a unit, and cannot go with a model"
        require(value is None, f"--{key.replace('_', '-')} {reason}")
    require(model is not None or not accuracy, "--accuracy needs a model")
    if accuracy:
        title, cores, points = accuracy_points(model, for_network | {"fn": fn}, family)
    elif model is None:
        request = {"fn": fn or "tanh", "x": x or "s3.12", "y": y, "domain": domain, "saturate": saturate}
        title, cores, points = _units(request, family, search=search)
    else:
        title, cores, points = _networks(model, for_network | {"fn": fn})
    for point, core, cells in zip(points, cores, measure(cores, target) if synth else [{}] * len(cores), strict=True):
        point |= cells | {"command": core.report["command"]}

    drawing = (draw_accuracy if accuracy else draw_units if model is None else draw_networks)(points)
    figures = {"subject": title, "target": target, "points": points}
    files: dict[str, bytes | str] = {
        "explore.html": page(
            "explore.html", drawing=drawing, unit=model is None, accuracy=accuracy, measured=synth, **figures
        ),
        "explore.png": render(drawing),
        "explore.json": to_json(figures),
    }
    paths = write_files(Path("build", "explore") if output is None else Path(output), files)
    return figures | {"files": list(map(str, paths))}


def _units(request: dict[str, Any], family: str, *, search: bool) -> tuple[str, list[Core], list[Report]]:
    spec = Spec.of(**request)
    symmetric = bool(Curve.of(spec, symmetric=True).mirror)
    errors = [error for error in _ERRORS if error == 1 or error <= 2**spec.y.width / 16] * search

    searches = [request | {"max_error": f"{error}lsb" if error > 1 else None, "target": family} for error in errors]
    apart = isinstance(request["fn"], str) and spec.x.width in _BITS_APART  # no command can name a callable
    processes, total = (os.cpu_count() or 1) if apart else 1, len(errors) + len(_BREAKPOINTS) + len(_CELLS)
    with progress("Making units", total) as advance, units_apart(searches, processes) as searched:

        def kept(made: Iterable[Core | None]) -> list[Core]:
            better: list[Core] = []
            for core in made:
                advance(1)
                if core and (not better or core.report["max_error"] < better[-1].report["max_error"] * 0.9):
                    better.append(core)
            return better

        lines = kept(pwa(n, **request) for n in _BREAKPOINTS)
        tables = kept(lut(q, **request, symmetric=symmetric, sliced=True) for q in _CELLS)
        series = {"unit": kept(searched), "pwa": lines, "lut": tables}
    cores: list[Core] = []
    points: list[Report] = []
    for generator, core in ((generator, core) for generator, made in series.items() for core in made):
        assert isinstance(core.design, UnitDesign)
        cores.append(core)
        keys = "architecture", "max_error", "max_error_lsb", "rom_bits", "latency_cycles"
        point = {"point": len(cores), "generator": generator, **{key: core.report[key] for key in keys}}
        points.append(point | {"estimated_luts": round(area(core.design.graph, family))})
    return f"{spec.name}, {spec.x} to {spec.y}", cores, points


def _networks(model: object, request: dict[str, Any]) -> tuple[str, list[Core], list[Report]]:
    """Formats do not depend on the lanes, so they are chosen once, and only the schedule changes."""
    first = mlp(model, lanes=1, **request)
    design = first.design
    assert isinstance(design, FoldedDesign)
    widest = most_useful_lanes(design.network)
    counts = {min(count, widest) for power in range(9) for count in (1 << power, 3 << power)}
    typed = request | {"model": _path(model, "MODEL.onnx"), "calib": _path(request["calib"], "ROWS.csv")}
    typed["input_range"] = range_text(request["input_range"])
    designs: list[FoldedDesign] = []
    for lanes in sorted(counts):
        option = with_lanes(design, lanes)
        if not designs or option.interval < designs[-1].interval:
            designs.append(option)
    cores = [Core.of(each, command_line(mlp, typed | {"lanes": each.schedule.lanes}), {}) for each in designs]
    points = [
        {"point": number, "lanes": each.schedule.lanes}
        | {key: core.report[key] for key in ("interval_cycles", "latency_cycles", "rom_bits")}
        | {"multiplier_use": round(first.report["macs"] / (each.schedule.lanes * each.interval), 3)}
        for number, (each, core) in enumerate(zip(designs, cores, strict=True), 1)
    ]
    return f"{design.name}, {first.report['network']}, deviation {first.report['deviation']:.2g}", cores, points


def _path(source: object, otherwise: str) -> object:
    return source if isinstance(source, str | os.PathLike | None) else otherwise
