"""A function that is given by measured points."""

from pathlib import Path

import numpy as np

from gen.options import Option, is_path
from hdl.bits import Reals
from hdl.design import store
from hdl.design.unit import MOST_POINTS, Points
from hdl.errors import InputError, require

POINTS = Option("Measured x and y to take as the function, or a folder that was made from some.", "CSV")
SMOOTH = Option("Fit a smooth curve near the points, in place of one through them.")
_LEAST_SMOOTHED = 5  # inputs that a smoothing spline needs
_MOST_KNOTS = 500  # of a smoothing spline; more only slow the choice of its stiffness


class Measured:
    """The curve of `points`. Beyond them, it holds the value at the nearer end."""

    __name__ = "points"

    def __init__(self, points: Points) -> None:
        from scipy.interpolate import PchipInterpolator, make_smoothing_spline  # slow to load

        self.points = points
        x, y = np.array(points.x), np.array(points.y)
        self._first, self._span = x.min(), np.ptp(x)
        require(self._span > 0, "the points need at least two different values of x")
        x = (x - self._first) / self._span
        # Points that share an x count as their mean; a smoothed curve also merges near neighbours among very many.
        crowded = points.smooth and len(np.unique(x)) > _MOST_KNOTS
        _, group, counts = np.unique(
            np.rint(x * _MOST_KNOTS) if crowded else x, return_inverse=True, return_counts=True
        )
        knots, means = (np.bincount(group, values) / counts for values in (x, y))
        if points.smooth:
            require(len(knots) >= _LEAST_SMOOTHED, f"--smooth needs {_LEAST_SMOOTHED} different values of x or more")
            # SciPy looks for the stiffness in a range that suits knots about 1 apart.
            spline = make_smoothing_spline(knots * len(knots), means, counts / counts.mean())
            self._curve = lambda places: spline(places * len(knots))
        elif len(twice := np.flatnonzero(~np.isclose(y, means[group], rtol=1e-12, atol=0))):
            raise InputError(
                f"the points have several values at x = {points.x[twice[0]]:g}: give --smooth, or keep one"
            )
        else:
            self._curve = PchipInterpolator(knots, means)

    def __call__(self, x: Reals) -> Reals:
        return self._curve(np.clip((x - self._first) / self._span, 0, 1))


def points_of(points: object, smooth: bool) -> Points:
    """The points in a CSV or .npy file, in an array of two columns, or in the folder of a unit."""
    if is_path(points) and (file := Path(points, "design.json")).is_file():
        stored = [unit.points for unit in store.loads(file.read_bytes()).units if unit.points]
        require(stored, f"the design in {points} was not made from points")
        x, y, _ = stored[0]
    else:
        from gen.data import read_rows  # slow to load

        x, y = map(tuple, read_rows(points, width=2, only="x and y").values.T.tolist())  # type: ignore[arg-type]
    require(len(x) <= MOST_POINTS, f"--points takes up to {MOST_POINTS:,} points, not {len(x):,}")
    return Points(x, y, smooth)
