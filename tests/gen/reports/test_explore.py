import json
import shlex

import numpy as np
import pytest

from gen import explore, unit
from gen.plots import figure, trace
from gen.reports.apart import units_apart
from hdl.errors import InputError


def remade(affina, point):
    return json.loads(affina(*shlex.split(point["command"])[1:], "--json").stdout)


def test_each_unit_is_what_its_command_makes(affina, tmp_path):
    points = explore(fn="sigmoid", x="s3.4", output=tmp_path)["points"]
    last = {point["generator"]: point for point in points}
    assert list(last) == ["unit", "pwa", "lut"]
    for generator, point in last.items():
        errors = [each["max_error"] for each in points if each["generator"] == generator]
        assert errors == sorted(errors, reverse=True) and point["max_error_lsb"] < 1
        report = remade(affina, point)
        assert (report["max_error"], report["rom_bits"]) == (point["max_error"], point["rom_bits"])
    assert "estimates" in (tmp_path / "explore.html").read_text()


def test_a_unit_from_another_process_is_the_same(monkeypatch):
    requests = [{"x": "s2.3"}, {"x": "s2.3", "max_error": "0.1lsb"}]
    expected, made = unit(**requests[0]), []
    monkeypatch.setattr("gen.reports.apart._made", made.append)
    with units_apart(requests, 2) as units:
        first, second = units
    assert first.design == expected.design and first.report.items() <= expected.report.items() and second is None
    assert made == requests[1:]  # only what failed is tried again here


def test_each_network_is_what_its_command_makes(affina, examples):
    words = examples / "iris.npz", "--calib", examples / "iris_train.csv", "--activation", "pwa:20", "--json"
    points = json.loads(affina("explore", *words).stdout)["points"]
    assert points[0]["lanes"] == 1 and (np.diff([point["interval_cycles"] for point in points]) < 0).all()
    report = remade(affina, points[-1])
    assert all(report[key] == points[-1][key] for key in ("lanes", "interval_cycles", "latency_cycles", "rom_bits"))


def test_synth_measures_each_point(tmp_path):
    points = explore(x="s1.1", search=False, synth=True, output=tmp_path)["points"]
    assert all(point["luts"] < 40 and point["fmax_mhz"] > 50 for point in points)


@pytest.mark.parametrize("options", [{"calib": "rows.csv"}, {"model": "m.npz", "x": "s3.4"}, {"target": "z80"}])
def test_options_that_do_not_apply_are_refused(options):
    with pytest.raises(InputError, match=r"model|target"):
        explore(**options)


def test_a_thinned_trace_keeps_its_peaks():
    y = np.zeros(100_000)
    y[[7, 54_321]] = 3, -2
    with figure() as (_, axes):
        trace(axes, np.arange(len(y)), y)
    drawn = axes.lines[0].get_ydata()
    assert len(drawn) < 3000 and (drawn.min(), drawn.max()) == (-2, 3)
