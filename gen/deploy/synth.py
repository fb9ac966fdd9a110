"""Measured cells and clock."""

import tempfile
from pathlib import Path
from typing import Annotated

from boards import flow, measure
from boards.catalog import named_target
from boards.toolchain import Toolchain
from gen import options
from gen.deploy.fit import require_single_port_ram
from gen.figures import Report
from gen.options import Option
from gen.output.folder import load
from gen.progress import progress
from gen.request import check_placer_seed
from hdl.errors import CheckFailed
from hdl.top import top_ports


def synth(
    folder: Annotated[str | Path, options.FOLDER],
    target: Annotated[str, options.PART] = "ice40",
    *,
    place: Annotated[bool, Option("Place and route as well, for the clock.")] = True,
    native: Annotated[bool, options.NATIVE] = False,
    seed: Annotated[int, options.PLACER_SEED] = 1,
) -> Report:
    """Synthesise the Verilog file in `folder` for `target`, and keep the figures in synth-TARGET.json there.

    `target` is ice40 (the HX8K), up5k, ecp5, gowin, xilinx or a board. The figures are `luts`, `carries`,
    `flip_flops`, `dsps`, `block_rams` and all `cells` by type. With `place`, except on xilinx, the module is also
    placed and routed between registers, which adds `logic_cells` (those registers included), `fmax_mhz` and the
    `slowest_path`. Raises `CheckFailed` if it does not fit the part. `native` runs the tools on the PATH.
    """
    check_placer_seed(seed)
    (target, part), core = named_target(target), load(folder)
    require_single_port_ram(core.design, part)
    name = core.design.name
    place = place and bool(part.family.nextpnr)
    with tempfile.TemporaryDirectory(prefix="affina-") as scratch:
        tools = Toolchain(Path(scratch), native)
        tools.require("yosys", *[part.family.nextpnr] * place)
        with progress(f"Synthesising {name} for the {part.name}"):
            cells = measure.synthesise(tools, part, core.verilog_file.read_bytes(), name, top_ports(core.design))
        used = flow.summarise(part.family, cells)
        figures: Report = {"name": name, "target": target, "part": part.name, **used}
        if place:
            try:
                flow.check_fit(part, used)
                with progress("Placing and routing"):
                    routed = measure.time(tools, part, seed)
            except flow.NoFit as error:
                raise CheckFailed(f"{error}: choose a larger --target, or count cells with --no-place") from None
            figures |= {"logic_cells": routed.used["logic_cells"], "fmax_mhz": routed.fmax_mhz}
            figures["slowest_path"] = routed.slowest_path
    return core.record(f"synth-{target}.json", figures | {"cells": cells})
