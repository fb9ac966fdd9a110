"""Check a design folder's Verilog against the golden model, exactly."""

import tempfile
from pathlib import Path
from typing import Annotated

import numpy as np

from boards.catalog import named_target
from boards.toolchain import Toolchain
from gen import options
from gen.figures import Report
from gen.options import Option
from gen.output.folder import Folder, load
from gen.overwrite import guard
from gen.progress import progress
from gen.request import check_place, check_seed
from gen.verification.compare import require_equal
from gen.verification.network import verify_network
from gen.verification.shell import verify_shell
from gen.verification.unit import sweep_unit, verify_unit
from hdl.design.store import Design
from hdl.design.trainer import TrainerDesign
from hdl.design.unit import UnitDesign
from hdl.errors import CheckFailed, require
from sim.device import Device
from sim.simulate import FASTEST_FIRST, SIMULATORS, choose_simulator
from sim.stimulus import FEWEST_ROWS, Stimulus, golden_rows

_MOST_ROWS = 1_000_000
_WORTH_COMPILING = 1_000_000  # operations, which take Icarus longer than Verilator's build takes


def verify(
    folder: Annotated[str | Path, options.FOLDER],
    *,
    sim: Annotated[str | None, options.SIMULATOR] = None,
    netlist: Annotated[bool, Option("Simulate the synthesised netlist instead.")] = False,
    target: Annotated[str, Option("The part that --netlist synthesises for, as in synth.")] = "up5k",
    on: Annotated[str, Option("rtl or board.")] = "rtl",
    port: Annotated[str | None, options.SERIAL_PORT] = None,
    exhaustive: Annotated[bool, Option("Try every input of a unit above 16 bits too.")] = False,
    rows: Annotated[int | None, Option("How many random inputs to try.")] = None,
    seed: Annotated[int, Option("The seed of the random inputs and stalls.")] = 0,
    waves: Annotated[bool, Option("Keep a waveform in DIR.")] = False,
) -> Report:
    """Simulate the design in `folder`, and return what was checked and measured. A mismatch raises `CheckFailed`.

    `sim` is `icarus`, `verilator` or `amaranth`, by default the first that is installed, or Verilator for a long run.
    With `netlist`, what Yosys makes of the Verilog for `target` is simulated instead. With `on="board"`, the board at
    `port` is checked. `rows` sets the number of random inputs, and `exhaustive` tries every input of a unit however
    wide. `waves` keeps a waveform in the folder.
    """
    check_place(on, ("rtl", "board"), sim, port)
    require(not (port and (netlist or waves)), "--netlist and --waves go with --on rtl")
    require(rows is None or 0 < rows <= _MOST_ROWS, f"rows must be 1 to {_MOST_ROWS:,}, not {rows}")
    check_seed(seed)
    core = load(folder)
    require(not exhaustive or core.design in core.design.units, "only a unit can be verified exhaustively")
    stimulus = Stimulus(np.random.default_rng(seed), rows, exhaustive)
    name = "board" if port else f"netlist-{named_target(target)[0]}" if netlist else _simulator(core, sim, rows)
    result: Report = {"name": core.design.name}
    try:
        if port:
            result |= _on_board(core, stimulus, port)
        else:
            result |= _in_simulation(core, stimulus, sim, target if netlist else None, waves)
    except CheckFailed as failure:
        core.record(f"verify-{name}.json", result | {"result": "fail", "failure": str(failure)})
        raise
    return core.record(f"verify-{name}.json", result | {"result": "pass"})


def _simulator(core: Folder, sim: str | None, rows: int | None) -> str:
    long = max(rows or 0, FEWEST_ROWS) * core.design.resources.operations > _WORTH_COMPILING
    return choose_simulator(sim, order=FASTEST_FIRST if long else SIMULATORS)


def _in_simulation(core: Folder, stimulus: Stimulus, sim: str | None, target: str | None, waves: bool) -> Report:
    design = core.design
    simulator = _simulator(core, sim, stimulus.rows)
    require(not target or simulator != "amaranth", "a netlist needs Icarus or Verilator: install one of them")
    waveform = core.path / ("waves.fst" if simulator == "icarus" else "waves.vcd") if waves else None
    if waveform:
        guard(waveform)
    with tempfile.TemporaryDirectory(prefix="affina-") as scratch:
        sources, checked = [core.verilog_file], core.verilog_file.name
        if target:
            from gen.deploy.netlist import netlist_sources

            sources, checked = netlist_sources(core, target, Path(scratch)), f"the {target} netlist of {checked}"
        elif simulator == "amaranth":
            checked = f"the Amaranth design, not the file {checked} (that needs Icarus or Verilator)"
        elif design.resources.primitives:
            from boards.netlist import write_with_primitives

            sources = write_with_primitives(Toolchain(Path(scratch)), core.verilog_file)
            checked += f", with {design.resources.primitives}"
        device = Device.of(design, sources, simulator, waveform)
        figures: Report = {}
        with progress(f"Verifying {design.name} in {simulator}"):
            if not (target and design.shell):  # a netlist has no module for the core
                _require_timing(core, figures := _on_bench(device, design, stimulus))
            if design.shell:
                figures |= verify_shell(device.in_shell(design), design, stimulus)
        if stimulus.exhaustive and not figures["exhaustive"]:  # the sweep relies on the timing
            fastest = Device.of(design, sources, choose_simulator(sim, order=FASTEST_FIRST))
            figures |= sweep_unit(fastest, design, stimulus)
    return {"checked": checked, "simulator": simulator, **figures} | ({"waves": str(waveform)} if waves else {})


def _on_bench(device: Device, design: Design, stimulus: Stimulus) -> Report:
    match design:
        case UnitDesign():
            return verify_unit(device, design, stimulus)
        case TrainerDesign():
            from gen.verification.trainer import verify_trainer  # its golden model loads numba

            return verify_trainer(device, design, stimulus.rng, rows=stimulus.rows)
    return verify_network(device, design, stimulus)


def _require_timing(core: Folder, figures: Report) -> None:
    for what, designed in core.design.cycles.items():
        measured = figures[f"{what}_cycles"]
        for source, stated in ("report.json", core.report.get(f"{what}_cycles")), ("design.json", designed):
            if stated != measured:
                raise CheckFailed(f"the {what} measures {measured} cycles, but {source} says {stated}")


def _on_board(core: Folder, stimulus: Stimulus, port: str) -> Report:
    from gen.deploy.remote import BoardTrainer, infer_on_board

    if core.design.learns:
        from gen.verification.trainer import verify_link

        figures = verify_link(BoardTrainer(core, port), core.trainer, stimulus.rng, rows=stimulus.rows)
        return {"checked": f"the board at {port}", **figures}
    inputs, expected = golden_rows(core.design, stimulus)
    require_equal(inputs, expected, infer_on_board(core, inputs, port))
    return {"checked": f"the board at {port}", "inputs": len(inputs)}
