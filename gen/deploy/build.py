"""From a design folder to a bitstream for a board."""

import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Annotated

from boards import flow
from boards.bitstream import BitstreamSteps
from boards.board import Board
from boards.catalog import BOARDS, find_board
from boards.clocks import Clock, clocks
from boards.link import protocol
from boards.link.flash import IMAGE_ADDRESS, flash_contents
from boards.toolchain import Toolchain, find_program
from gen import options
from gen.deploy.fit import advice_to_fit, foresee, require_single_port_ram
from gen.deploy.system import flash_image, identity, system_for
from gen.figures import Report
from gen.files import to_json, write_files
from gen.options import Option
from gen.output.folder import Folder, load
from gen.progress import progress
from gen.request import check_placer_seed
from hdl.errors import CheckFailed, ToolError, require

_SEEDS = 3  # placements tried while timing is nearly met
_NEARLY = 0.93  # about how far one placement falls short of another
_LEAST_USUAL_MHZ = 12  # a design that is slower than this wants more stages, or an explicit --clock


def build(
    folder: Annotated[str | Path, options.FOLDER],
    board: Annotated[str | Path, Option(f"{', '.join(BOARDS)}, a .toml file, or a platform as MODULE:CLASS.")],
    *,
    clock: Annotated[float | None, Option("The clock.  [default: as fast as timing allows]", "MHZ")] = None,
    baud: Annotated[int, Option("The serial link's rate.")] = protocol.DEFAULT_BAUD,
    native: Annotated[bool, options.NATIVE] = False,
    seed: Annotated[int, options.PLACER_SEED] = 1,
    program: Annotated[bool, Option("Load the bitstream with the board's usual programmer.")] = False,
) -> Report:
    """Put the Verilog file in `folder` behind a serial link on `board`, and write the bitstream to `folder`/BOARD.

    `board` is a known board's name, a .toml file that describes one, or an Amaranth platform as MODULE:CLASS.
    Return the figures that build.json holds there. The clock is the nearest to `clock` MHz that the board can make; by
    default, the fastest at which timing is met, up to the part's usual one. Raises `CheckFailed` if the design does
    not fit or misses timing. `native` runs the tools on the PATH, and `program` loads the bitstream into the board.
    """
    check_placer_seed(seed)
    target, core = find_board(board), load(folder)
    require(baud >= 300, f"the baud rate must be at least 300, not {baud}")
    choices = _choices(target, baud, clock)
    image = flash_image(core)
    require_single_port_ram(core.design, target.part)
    require(
        not image or target.loads_into != "SRAM",
        f"the design loads its weights from the flash, and {target.name}'s programmer does not write that",
    )
    programmer = shlex.split(target.programmer)
    if program:
        require(programmer, f"{target.name} has no programmer: leave out --program, or name one in a .toml file")
        programmer[0] = find_program(programmer[0], f"install it to program the {target.name}")
    with tempfile.TemporaryDirectory(prefix="affina-") as scratch:
        tools = Toolchain(Path(scratch), native)
        builder = BitstreamSteps(tools, target)
        try:
            foresee(core, target.part)
            chosen, routed = _close_timing(builder, core, choices, baud, seed)
        except flow.NoFit as error:
            raise CheckFailed(f"{error}: {advice_to_fit(core.design, error.resource)}") from None
        if routed.fmax_mhz < chosen.mhz:
            raise CheckFailed(_missed_timing(core, chosen, routed, clocks(target, baud)))
        with progress("Packing the bitstream"):
            bitstream = flash_contents(builder.pack(), image) if image else builder.pack()
        logs = {f"{tool}.log": tools.log(tool).read_bytes() for tool in ("yosys", target.part.family.nextpnr)}
    path = core.path / target.name / (core.design.name + builder.suffix)
    figures = {"name": core.design.name, "board": target.name, "part": target.part.name, "bitstream": path.name}
    figures |= _figures(core, target, chosen, routed, baud)
    figures |= {"weights_in_flash": f"{len(image):,} bytes at {IMAGE_ADDRESS:#x}"} if image else {}
    record = to_json(figures | {"fingerprint": core.fingerprint})
    write_files(path.parent, {path.name: bitstream, "build.json": record} | logs)
    if program:
        _program([*programmer, str(path.absolute())])
    loading = {"program_with": programmer and shlex.join([*programmer, str(path)]), "loads_into": target.loads_into}
    return figures | {"bitstream": str(path)} | {key: value for key, value in loading.items() if value}


def _choices(board: Board, baud: int, mhz: float | None) -> list[Clock]:
    """The clocks to try, slowest first."""
    usable = clocks(board, baud)
    if mhz is None:
        slowest = min(float(board.oscillator_mhz), _LEAST_USUAL_MHZ)
        return [clock for clock in usable if slowest <= clock.mhz <= board.part.clock_mhz] or usable[:1]
    nearest = min(usable, key=lambda clock: abs(clock.mhz - mhz))
    require(
        abs(nearest.mhz - mhz) <= 0.05 * nearest.mhz,
        f"the {board.name} has no clock near {mhz:g} MHz for {baud:,} baud: the nearest is {nearest.mhz:.4g} MHz",
    )
    return [nearest]


def _close_timing(
    builder: BitstreamSteps, core: Folder, choices: list[Clock], baud: int, seed: int
) -> tuple[Clock, flow.Routed]:
    """Build at the fastest of `choices`, then at slower ones that look likely, until timing is met or none is left."""
    clock = choices[-1]
    while True:
        with progress(f"Synthesising {core.design.name} at {clock.mhz:.4g} MHz"):
            builder.synthesise(core.verilog_file.read_bytes(), system_for(core, clock.divisor(baud), baud), clock)
        for attempt in range(seed, seed + _SEEDS):
            with progress(f"Placing and routing at {clock.mhz:.4g} MHz, seed {attempt}"):
                routed = builder.route(clock, attempt)
            if routed.fmax_mhz >= clock.mhz:
                return clock, routed
            if routed.fmax_mhz < _NEARLY * clock.mhz:
                break
        if clock is choices[0]:
            return clock, routed
        clock = [choices[0], *(choice for choice in choices if choice.mhz <= _NEARLY * routed.fmax_mhz)][-1]


def _missed_timing(core: Folder, clock: Clock, routed: flow.Routed, usable: list[Clock]) -> str:
    remedies = [f"try --clock {slower.mhz:.4g}" for slower in usable if slower.mhz <= _NEARLY * routed.fmax_mhz][-1:]
    if deeper := core.design.resources.savings.get("period"):
        remedies.append(f"generate the design {deeper}")
    return (
        f"the design reaches {routed.fmax_mhz:.4g} MHz and needs {clock.mhz:.4g}, from {routed.slowest_path}: "
        + "; or ".join(remedies or ["try a lower --baud, which allows slower clocks, or a faster --board"])
    )


def _figures(core: Folder, board: Board, clock: Clock, routed: flow.Routed, baud: int) -> Report:
    sent, answered = core.design.interface.rows
    core_rate = clock.mhz * 1e6 / core.design.interval
    link_rate = min(core_rate, protocol.rows_per_second(sent.size, answered.size, baud))
    return {
        "identity": identity(core).hex(),
        "clock_mhz": round(clock.mhz, 3),
        "fmax_mhz": routed.fmax_mhz,
        "slowest_path": routed.slowest_path,
        "pll": bool(clock.pll),
        "baud": baud,
        "core_inferences_per_second": round(core_rate),
        "link_inferences_per_second": round(link_rate),
        "resources": {name: {"used": used, "available": board.part.has(name)} for name, used in routed.used.items()},
    }


def _program(command: list[str]) -> None:
    with progress("Programming the board"):
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    if done.returncode:
        said = " ".join(done.stdout.strip().splitlines()[-2:])
        raise ToolError(f"the bitstream is built, but {Path(command[0]).name} could not load it: {said}")
