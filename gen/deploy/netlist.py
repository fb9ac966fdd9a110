"""The synthesised netlist of a design, for `verify --netlist`."""

from pathlib import Path

from boards.catalog import find_target
from boards.netlist import write_netlist
from boards.toolchain import Toolchain
from gen.deploy.fit import require_single_port_ram
from gen.output.folder import Folder
from gen.progress import progress


def netlist_sources(folder: Folder, target: str, scratch: Path) -> list[Path]:
    """Verilog files in `scratch` that hold the folder's top module as `target`'s cells, and the cells' models."""
    part, name = find_target(target), folder.design.name
    require_single_port_ram(folder.design, part)
    scratch.mkdir(parents=True, exist_ok=True)
    with progress(f"Synthesising {name} for the {part.name}"):
        return write_netlist(Toolchain(scratch), part, folder.verilog_file.read_bytes(), name)
