"""PWA against table: as units, inside one network, and by the paper's own counts."""

import math
from pathlib import Path

import numpy as np

from boards.catalog import find_target
from gen.core import Core, Report
from gen.files import to_json, write_files
from gen.functions.named import NAMED
from gen.importers import read_model
from gen.networks.calibration import RangeLike
from gen.networks.mlp import mlp
from gen.networks.model import Activation, Dense, Model
from gen.plots import render
from gen.progress import progress
from gen.reports.curves import comparison
from gen.reports.measure import measure
from gen.reports.rival import smallest_table
from gen.units.choice import Choice
from gen.units.spec import DomainLike, FunctionLike, Spec
from hdl.design.errors import require
from hdl.design.format import Format
from hdl.design.unit import UnitDesign

_TIMING = "rom_bits", "multipliers", "latency_cycles"


def compare(
    n: int = 20,
    q: int = 1000,
    fn: FunctionLike = "tanh",
    x: str | Format = "s3.12",
    y: str | Format | None = None,
    *,
    domain: DomainLike = None,
    saturate: bool = False,
    model: object = None,
    calib: object = None,
    input_range: RangeLike | None = None,
    synth: bool = False,
    target: str = "ice40",
    output: str | Path | None = None,
) -> Report:
    """Set the paper's PWA and ours, of `n` breakpoints, beside its table of `q` cells and the smallest of our error.

    The figures are tables: `units`; `networks`, each unit inside `model`, by default the paper's 2-2-1 XOR network;
    and `counts`, the paper's Table 2 beside what is built. `synth` adds cells and clock on `target`. The figures and a
    picture go to the folder `output`, by default build/compare.
    """
    find_target(target)
    require(model is not None or (calib is None and input_range is None), "--calib and --input-range need --model")
    choices = {"paper's PWA": Choice.parse(f"uniform:{n}"), "our PWA": Choice.parse(f"pwa:{n}")}
    choices["paper's table"] = Choice.parse(f"lut:{q}")
    spec = Spec.of(fn, x, y, domain=domain, saturate=saturate)
    network = _xor(spec) if model is None else read_model(model, fn=spec.name if spec.name in NAMED else None)

    def unit(choice: Choice) -> Core:
        return choice.make(fn, x, y, domain=domain, saturate=saturate)

    with progress("Making the units"):
        units = {title: unit(choice) for title, choice in choices.items()}
        choices["smallest table"] = smallest_table(spec, units["our PWA"].report["max_error_lsb"])
        units["smallest table"] = unit(choices["smallest table"])
    designs = {title: core.design for title, core in units.items() if isinstance(core.design, UnitDesign)}
    figures: Report = {"function": spec.name, "x": str(spec.x), "y": str(spec.y)} | (
        {"target": target} if synth else {}
    )
    figures["units"] = _table(units, ("max_error", "rms_error", *_TIMING), target if synth else None, commands=True)
    if network:
        rows = {"calib": calib, "input_range": "-1:1" if model is None else input_range}
        with progress("Making the networks"):
            networks = {title: mlp(network, activation=choice, **rows) for title, choice in choices.items()}  # type: ignore[arg-type]
        figures["network"] = "-".join(map(str, network.sizes)) + " XOR" * (model is None)
        keys = "deviation", "rom_bits", "latency_cycles", "interval_cycles"
        figures["networks"] = _table(networks, keys, target if synth else None, heading="in_the_network")
    inputs, hidden = network.sizes[:2] if network else (2, 2)
    figures["counts"] = [
        row for title in designs for row in _counts(title, choices[title], designs[title], inputs, hidden)
    ]
    files = {"compare.json": to_json(figures), "compare.png": render(comparison(spec, designs), dpi=100)}
    paths = write_files(Path("build", "compare") if output is None else Path(output), files)
    return figures | {"files": list(map(str, paths))}


def _xor(spec: Spec) -> Model | None:
    """The paper's network, with weights that solve XOR for tanh. Only a named function of every input can be in one."""
    function = Activation(spec.name)
    if spec.options["fn"] not in NAMED or function.limits or not np.isfinite(spec.function(np.arange(-9.0, 9))).all():
        return None
    hidden = Dense(np.full((2, 2), 2.0), np.array([2.0, -2.0]), function)
    return Model((hidden, Dense(np.array([[1.0], [-1.0]]), np.array([-1.0]))))


def _table(
    cores: dict[str, Core], keys: tuple[str, ...], target: str | None, *, heading: str = "unit", commands: bool = False
) -> list[Report]:
    cells = measure(list(cores.values()), target) if target else [{}] * len(cores)
    return [
        {heading: title, **{key: core.report[key] for key in keys}, **measured}
        | ({"command": core.report["command"]} if commands else {})
        for (title, core), measured in zip(cores.items(), cells, strict=True)
    ]


def _counts(title: str, choice: Choice, design: UnitDesign, inputs: int, hidden: int) -> list[Report]:
    """Table 2's rows for a unit, for a hidden layer of this size. A table has one for each kind of derivative."""
    nodes = design.graph.nodes
    thresholds = sum(nodes[node.args[1]].op == "const" for node in nodes if node.op == "ge")
    entries = sum(len(node.params) for node in nodes if node.op in ("table", "rom"))

    def row(name: str, paper_words: int, words: int, steps: float, products: int, backward: int) -> Report:
        return {
            "table_2": name,
            "paper_words": paper_words,
            "words": words + thresholds,
            "paper_search_steps": round(steps, 1),
            "search_steps": sum(node.op == "ge" for node in nodes) * products,  # a table's address needs no search
            "paper_forward_multiplies": (inputs + 1 + products) * hidden,
            "forward_multiplies": (inputs + products) * hidden,  # a bias is added, not multiplied
            "paper_backward_multiplies": (4 * inputs + backward) * hidden,
        }

    size = choice.size
    if choice.kind != "lut":
        return [row(title, 2 * size - 1, entries, math.log2(size - 1), 1, 2)]
    return [
        row(f"{title}, derivative stored", 2 * size, 2 * entries, math.log2(size), 0, 2),
        row(f"{title}, derivative computed", size, entries, math.log2(size), 0, 3),
    ]
