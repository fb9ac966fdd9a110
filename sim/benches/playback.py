"""Stream words through a design's `s_axis` and `m_axis` from a bench in Verilog.

cocotb costs tens of microseconds a cycle, and a training run has millions of cycles. This bench leaves Python out of
the loop, and so has no stalls and measures nothing.
"""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import numpy as np

from hdl.design.errors import CheckFailed, ToolError
from hdl.design.format import Codes
from sim.simulate import Device

_BENCH = """
`ifdef VERILATOR
module {top}_bench(input clk);
`else
module {top}_bench;
  reg clk = 0;
  always #1 clk = ~clk;
`endif
  reg [1:0] rst = 3;
  reg [{high}:0] word = 0, next;
  reg valid = 0;
  wire [{high}:0] answer;
  wire ready, offered, last;
  integer file, due = {expected}, silence = 0;
  {top} dut(.clk(clk), .rst(rst[0]), .s_axis_tdata(word), .s_axis_tvalid(valid), .s_axis_tready(ready),
    .m_axis_tdata(answer), .m_axis_tlast(last), .m_axis_tvalid(offered), .m_axis_tready(1'b1));
  initial file = $fopen("words.txt", "r");
  always @(posedge clk) begin
    rst <= rst >> 1;
    if (!rst[0]) begin
      if (!valid || ready) begin
        if ($fscanf(file, "%d", next) == 1) begin valid <= 1; word <= next; end
        else valid <= 0;
      end
      if (offered) begin $display("beat %0d %0d", answer, last); due <= due - 1; end
      if (offered || valid && ready) silence <= 0;
      else silence <= silence + 1;
      if (due == 0 || silence > {patience}) $finish;
    end
  end
endmodule
"""
_MAIN = """
#include "Vbench.h"
int main() {
  Vbench bench;
  for (bench.clk = 0; !Verilated::gotFinish(); bench.clk = !bench.clk) bench.eval();
}
"""
_VERILATE = "verilator --cc --exe --build -j 0 -Wno-fatal --prefix Vbench -MAKEFLAGS OPT_GLOBAL=-O0 main.cpp"
_COMMANDS = {  # to build, ending in the option that names the top module, and to run
    "icarus": ("iverilog -o bench.vvp bench.v -s", "vvp -n bench.vvp"),
    "verilator": (f"{_VERILATE} bench.v --top-module", "obj_dir/Vbench"),
}
_READ_BYTES = 1 << 13


def play_back(
    device: Device, words: Iterable[Codes], expected: int, patience: int, advance: Callable[[float], None]
) -> Codes:
    """Reset, send `words`, and return a row (tdata, tlast) for each of the `expected` beats, counted to `advance`.

    `patience` is the most cycles that the design may go without progress.
    """
    build, run = (command.split() for command in _COMMANDS[device.simulator])
    width = len(device.component.s_axis_tdata)
    with tempfile.TemporaryDirectory(prefix="affina-") as name:
        scratch = Path(name)
        # Copies, since Verilator's makefiles cannot take every path.
        copies = [shutil.copyfile(source, scratch / f"source{n}.v").name for n, source in enumerate(device.sources)]
        bench = _BENCH.format(top=device.top, high=width - 1, expected=expected, patience=patience)
        (scratch / "bench.v").write_text(bench)
        (scratch / "main.cpp").write_text(_MAIN)
        with (scratch / "words.txt").open("w") as file:
            file.writelines(" ".join(map(str, (part.ravel() % (1 << width)).tolist())) + "\n" for part in words)
        with _running([*build, f"{device.top}_bench", *copies], scratch) as (process, output):
            said = output.readlines()
            if process.wait():
                cause = next((line for line in said if "error" in line.lower()), "it gave no reason")
                raise ToolError(f"{device.simulator} could not simulate {device.sources[0].name}: {cause.strip()}")
        cells = []
        with _running(run, scratch) as (_, output):
            while lines := output.readlines(_READ_BYTES):
                cells += [_numbers([line for line in lines if line.startswith("beat ")])]
                advance(len(cells[-1]))
    beats = np.concatenate([_numbers([]), *cells])
    if len(beats) != expected:
        raise CheckFailed(f"the design gave {len(beats):,} beats, and {expected:,} were due")
    return beats


def _numbers(lines: list[str]) -> Codes:
    try:
        return np.array([line.split()[1:] for line in lines], dtype=np.int64).reshape(-1, 2)
    except ValueError:
        raise CheckFailed("m_axis_tdata or m_axis_tlast is undefined") from None


@contextmanager
def _running(command: list[str], folder: Path) -> Iterator[tuple[subprocess.Popen, IO[str]]]:
    """A process and all that it prints. It and its children end with the block."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=folder, errors="replace", start_new_session=True, **pipes) as process:  # type: ignore[call-overload]
        try:
            yield process, process.stdout
        finally:
            if process.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL) if hasattr(os, "killpg") else process.kill()
