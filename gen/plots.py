"""The one place that sets up matplotlib. Figures need no display, and the same figure gives the same bytes."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_COLUMNS = 1024
_STYLE: Any = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
    "font.size": 9,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "svg.fonttype": "none",
    "svg.hashsalt": "affina",
}


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]):  # whatever the user's matplotlibrc says
        yield


@contextmanager
def figure(
    rows: int = 1, columns: int = 1, *, size: tuple[float, float] = (8, 3.2), **subplots: Any
) -> Iterator[tuple[Figure, Any]]:
    """A figure of `size` inches and its axes, as `Figure.subplots` gives them. Draw inside the `with` block."""
    with _styled():
        drawing = Figure(figsize=size, layout="constrained")
        yield drawing, drawing.subplots(rows, columns, **subplots)


def render(drawing: Figure, kind: Literal["png", "svg"] = "png", *, dpi: int = 120) -> bytes:
    """The bytes of an image file, with no date or version in them."""
    metadata = {"Software": None} if kind == "png" else dict.fromkeys(("Date", "Creator", "Format", "Type"))
    with _styled(), io.BytesIO() as file:
        drawing.savefig(file, format=kind, dpi=dpi, metadata=metadata)
        return file.getvalue()


def trace(axes: Any, x: np.ndarray, y: np.ndarray, **style: Any) -> None:
    """Plot `y` against a rising `x`. Very many points are thinned to each pixel's extremes, so no peak is lost."""
    if len(x) > 4 * _COLUMNS:
        starts = np.linspace(0, len(x), _COLUMNS, endpoint=False).astype(int)
        extremes = np.column_stack([np.minimum.reduceat(y, starts), np.maximum.reduceat(y, starts)])
        falling = y[starts] > y[np.append(starts[1:], len(y)) - 1]
        x, y = np.repeat(x[starts], 2), np.where(falling[:, None], extremes[:, ::-1], extremes).ravel()
    axes.plot(x, y, **style)


def plain(text: str) -> str:
    """A user's text as a label, which matplotlib will not read as mathematics."""
    return text.replace("$", r"\$")
