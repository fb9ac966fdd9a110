import numpy as np
import pytest

import gen
from gen.reports.curves import unit_plot
from hdl.errors import InputError
from sim.golden.graph import evaluate

STEP = np.array([[0, 0], [20, 0], [21, 0.1], [24, 0.9], [30, 0.9], [60, 0.95]])


def curve(core):
    design = core.design
    return design.y.decode(evaluate(design.graph, {"x": design.x.codes()})["y"])


def test_the_curve_passes_through_the_points_without_overshoot():
    y = curve(gen.unit(points=STEP[::-1], x="u6.0", y="u0.10", max_error="0.5lsb"))
    assert np.abs(y[STEP[:, 0].astype(int)] - STEP[:, 1]).max() <= 2**-11
    assert (np.diff(y) >= 0).all() and np.ptp(y[24:31]) == np.ptp(y[60:]) == 0


@pytest.mark.parametrize(("count", "scale"), [(60, 1), (3000, 1024)])
def test_smoothing_comes_nearer_to_the_truth_than_the_points_do(count, scale):
    random, inputs = np.random.default_rng(0), np.arange(256) / 256
    x = np.append(random.random(count), [0, 1])
    points = np.column_stack([x * scale, np.sin(3 * x) + random.normal(0, 0.03, len(x))])
    word = "u0.8" if scale == 1 else "u10.-2"
    options = {"x": word, "y": "s1.12", "range": (0, scale), "points": points}
    rough, smooth = (curve(gen.lut(256, **options, smooth=each)) for each in (False, True))
    assert np.std(smooth - np.sin(3 * inputs)) < 0.5 * np.std(rough - np.sin(3 * inputs))


def test_the_folder_makes_the_design_again_and_plots_its_error(affina, tmp_path):
    (tmp_path / "sensor.csv").write_text("x,y\n" + "".join(f"{x},{y}\n" for x, y in STEP))
    words = "pwa", "--n", "5", "--in", "u6.2", "--out", "u0.8"
    affina(*words, "--points", "sensor.csv", "-o", "first")
    (tmp_path / "sensor.csv").unlink()
    affina(*words, "--points", "first", "-o", "again")
    assert (tmp_path / "first/design.json").read_bytes() == (tmp_path / "again/design.json").read_bytes()
    core = gen.load(tmp_path / "first")
    assert "and its error" in unit_plot(core.design, core.report)[0]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"x": "s3.12"}, "widen --in"),
        ({"fn": "sin"}, "not both"),
        ({"points": None, "smooth": True}, "goes with --points"),
        ({"points": [[1, 2], [1, 3]]}, "two different"),
        ({"points": [[1, 2], [1, 3], [2, 3]]}, "several values at x = 1"),
        ({"points": STEP[:4], "smooth": True}, "5 different"),
        ({"points": [[1, 2], [2, np.nan]]}, "(?i)nan|finite"),
        ({"points": [[1, 2, 3], [2, 3, 4]]}, "needs 2 columns, x and y, but has 3 columns"),
        ({"points": "missing.csv"}, "cannot read"),
    ],
)
def test_bad_points_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        gen.pwa(**{"points": STEP, "x": "u6.0"} | options)
