"""Pictures of the points that `explore` finds."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from gen.figures import Report
from gen.plots import figure
from gen.reports.page import label


def draw_units(points: Sequence[Report]) -> Figure:
    """Error against LUTs and against ROM bits, with a line for each generator."""
    luts = "luts" if "luts" in points[0] else "estimated_luts"
    with figure(1, 2, size=(9.6, 4), sharey=True) as (drawing, (logic, memory)):
        for generator, (*series,) in groupby(points, lambda point: point["generator"]):
            _series(logic, series, luts, "max_error", generator)
            _series(memory, series, "rom_bits", "max_error", generator)
        _logarithmic(logic.set_yscale, [point["max_error"] for point in points])
        _logarithmic(memory.set_xscale, [point["rom_bits"] for point in points])
        logic.set(xlabel=f"{label(luts)}, apart from block RAM", ylabel="maximum error", xlim=0)
        memory.set(xlabel="ROM bits")
        memory.legend()
    return drawing


def draw_networks(points: Sequence[Report]) -> Figure:
    """The interval and each resource against the number of lanes."""
    measured = [key for key in ("luts", "dsps", "block_rams") if any(point.get(key) for point in points)]
    keys = ["interval_cycles", *(measured or ["multiplier_use", "rom_bits"])]
    with figure(1, len(keys), size=(9.6, 3.2), sharex=True) as (drawing, panels):
        for axes, key in zip(panels, keys, strict=True):
            _series(axes, points, "lanes", key, None)
            axes.set_xscale("log", base=2)
            axes.xaxis.set_major_formatter(FuncFormatter(lambda lanes, _: f"{lanes:g}"))
            top = 1.15 * max(point[key] for point in points)
            axes.set(xlabel="lanes (multipliers)", title=label(key), ylim=(0, top))
    return drawing


def _logarithmic(set_scale: Any, values: Sequence[float]) -> None:
    """A logarithmic axis, with room for 0 if a point lies there."""
    if all(values):
        set_scale("log")
    else:
        set_scale("symlog", linthresh=min(filter(None, values), default=1))


def _series(axes: Any, points: Sequence[Report], across: str, up: str, name: str | None) -> None:
    """A line through `points`, each marked with its number."""
    (line,) = axes.plot([point[across] for point in points], [point[up] for point in points], "o-", ms=4, label=name)
    left = name == "lut"  # tables take the fewest LUTs, and the other lines lie close to their right
    place = {"xytext": (-4 if left else 4, 3), "textcoords": "offset points", "ha": "right" if left else "left"}
    for point in points:
        axes.annotate(str(point["point"]), (point[across], point[up]), **place, color=line.get_color(), size=8)
