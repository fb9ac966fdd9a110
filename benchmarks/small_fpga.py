"""Real networks on small boards, for docs/engine.md: python -m benchmarks.small_fpga MODELS [NAME...]"""

import tempfile
import time
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import typer

import gen
from boards.catalog import find_target
from gen.cli.tables import print_figures
from gen.figures import Report
from gen.networks.program.budget import needs_of
from hdl.design.folded import FoldedDesign


class Case(NamedTuple):
    """`model` under MODELS, with its `rows` beside it, where * stands for train or test."""

    model: str
    rows: str
    board: str = "icebreaker"
    tolerance: float | None = None


CASES = {
    "digits": Case("digits/model.onnx", "*.csv", tolerance=0.02),
    "amp": Case("amp/model.onnx", "*.npy"),
    "mnist_mlp": Case("mnist/mlp.onnx", "*.npy"),
    "mnist_cnn": Case("mnist/cnn.onnx", "*.npy"),
    "kws_int8": Case("kws/int8.onnx", "int8_*.npy"),
    "kws": Case("kws/model.onnx", "*.npy", tolerance=0.02),
    "kws_ulx3s": Case("kws/model.onnx", "*.npy", "ulx3s-25f", 0.02),
}


def measure(model: Path, case: Case, folder: str, *, netlist: bool) -> Report:
    train, test = (model.parent / case.rows.replace("*", part) for part in ("train", "test"))
    start = time.process_time()
    core = gen.mlp(model, calib=train, board=case.board, tolerance=case.tolerance)
    seconds, design = time.process_time() - start, core.design
    assert isinstance(design, FoldedDesign)
    core.write(folder)
    built, foreseen = gen.build(folder, case.board), needs_of(design, find_target(case.board))
    row = {
        "lanes": f"{design.schedule.lanes}, {design.schedule.paired_lanes}, {design.schedule.logic_lanes}",
        "single_port": " ".join(key for key in ("weights", "values") if key in core.report),
        "cycles": design.interval,
        **{key: built[key] for key in ("clock_mhz", "fmax_mhz")},
        "microseconds": round(design.interval / built["clock_mhz"], 2),
        **{name: f"{built['resources'][name]['used']} ({foreseen[name]})" for name in ("logic_cells", "block_rams")},
        "generation_seconds": round(seconds, 1),
    }
    if (labels := model.with_name("test_labels.npy")).exists():
        scores = gen.run(core, test).outputs
        row["accuracy"] = float((scores.argmax(axis=1) == np.load(labels)).mean())
    if netlist:
        row["netlist"] = gen.verify(folder, netlist=True, target=case.board, rows=4)["result"]
    return row


def main(
    models: Path,
    names: Annotated[list[str] | None, typer.Argument()] = None,
    netlist: Annotated[bool, typer.Option(help="Verify each design as its board's cells.")] = True,
) -> None:
    """MODELS has a folder for each data set. Lanes are all, paired and in logic; estimates are in brackets."""
    rows = []
    for name in names or CASES:
        with tempfile.TemporaryDirectory() as folder:
            rows.append({"model": name} | measure(models / CASES[name].model, CASES[name], folder, netlist=netlist))
    print_figures({"models": rows}, as_json=False)


if __name__ == "__main__":
    typer.run(main)
