import os
import signal
import subprocess
import sys
import time

import pytest

from boards.toolchain import Toolchain
from hdl.design.errors import ToolError


def test_a_tools_first_error_is_the_message(tmp_path):
    with pytest.raises(ToolError, match=r"^yosys failed: .*missing\.v.*$"):
        Toolchain(tmp_path).run("yosys", "-p", "read_verilog missing.v")


def test_yowasp_needs_no_path_and_native_tools_do(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    Toolchain(tmp_path).run("yosys", "-V")
    assert Toolchain(tmp_path).log("yosys").read_text().strip().splitlines()[-1].startswith("Yosys")
    with pytest.raises(ToolError, match="nextpnr-himbaechel is not on the PATH"):
        Toolchain(tmp_path, native=True).require("nextpnr-himbaechel-gowin")
    with pytest.raises(ToolError, match=r"yowasp-nextpnr-other is not installed: pip install"):
        Toolchain(tmp_path).require("nextpnr-other")


def test_an_interrupt_stops_the_tool(tmp_path):
    tool, pid = tmp_path / "yosys", tmp_path / "pid"
    tool.write_text("#!/bin/sh\necho $$ > pid.new; mv pid.new pid\nexec sleep 100\n")
    tool.chmod(0o755)
    script = (
        "import pathlib, signal; from boards.toolchain import Toolchain;"
        "signal.signal(signal.SIGINT, signal.default_int_handler); Toolchain(pathlib.Path(), True).run('yosys')"
    )
    environment = os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, env=environment) as parent:
        while not pid.exists() and parent.poll() is None:
            time.sleep(0.02)
        parent.send_signal(signal.SIGINT)
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid.read_text()), 0)
