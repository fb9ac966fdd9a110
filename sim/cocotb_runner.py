"""Run a bench on Verilog files, under cocotb."""

import json
import logging
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cocotb_tools.runner import get_runner

from hdl.design.errors import CheckFailed, ToolError
from hdl.design.port import Port
from sim.pins import Bench

# Verilator's run-time library takes longer to compile with optimisation than most benches take to run.
_BUILD_ARGS = {"icarus": [], "verilator": ["-Wno-fatal", "-MAKEFLAGS", "OPT_GLOBAL=-O0", "-CFLAGS", "-O0"]}
_WAVES = {"icarus": "*.fst", "verilator": "*.vcd"}


def run_on_cocotb(
    simulator: str,
    sources: Sequence[Path],
    top: str,
    ports: Sequence[Port],
    bench: Bench,
    arguments: Mapping[str, Any],
    waves: Path | None,
) -> Any:
    """The bench's result. The waveform is kept whether or not the bench fails."""
    with tempfile.TemporaryDirectory(prefix="affina-") as name:
        scratch, log = Path(name), Path(name, "log.txt")
        # Copies, since Verilator's makefiles cannot take every path.
        copies = [shutil.copyfile(source, scratch / f"source{number}.v") for number, source in enumerate(sources)]
        job = {"ports": ports, "bench": f"{bench.__module__}:{bench.__name__}", "arguments": arguments}
        (scratch / "job.json").write_text(json.dumps(job))
        runner = get_runner(simulator)
        runner.log.setLevel(logging.CRITICAL)
        common: dict[str, Any] = {"hdl_toplevel": top, "build_dir": scratch, "waves": bool(waves), "log_file": log}
        try:
            runner.build(sources=copies, build_args=_BUILD_ARGS[simulator], timescale=("1ns", "1ps"), **common)
            runner.test(test_module="sim.cocotb_main", extra_env={"COCOTB_REWRITE_ASSERTION_FILES": ""}, **common)
            # Only a test that ran to its end leaves this file.
            outcome = json.loads((scratch / "result.json").read_bytes())
        except (RuntimeError, SystemExit, FileNotFoundError):
            raise ToolError(f"{simulator} could not simulate {sources[0].name}: {_cause(log)}") from None
        except ValueError as error:
            raise ToolError(f"cocotb could not start: {error}") from None
        if waves:
            shutil.move(next(scratch.glob(_WAVES[simulator])), waves)
    if "failure" in outcome:
        raise CheckFailed(outcome["failure"])
    return outcome["result"]


def _cause(log: Path) -> str:
    lines = log.read_text(errors="replace").strip().splitlines() or ["it printed nothing"]
    cause = next((line for line in lines if re.search(r"error\b", line, re.IGNORECASE)), lines[-1])
    return cause.replace(f"{log.parent}/", "").strip()
