"""The Amaranth platform that designs are elaborated for, when they become one file of portable Verilog."""

import json
from typing import Any

from amaranth import ClockSignal, Instance, Shape, Value
from amaranth.lib.memory import Memory

LARGE_BITS = 1 << 15


class VerilogPlatform:
    """Collects the text of further `modules`, all named under `prefix`."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.modules: dict[str, str] = {}

    def add_file(self, name: str, text: str) -> None:
        self.modules[name] = text

    def get_memory(self, memory: Memory) -> Any:
        """Write a large memory as a module. Ours have one read port, at most one write port, and no transparency.

        Amaranth would hand its contents to Yosys at about 130 bytes a bit, and Yosys would write them as one `initial`
        block, which it takes quadratic time to read.
        """
        width = Shape.cast(memory.shape).width
        if memory.depth * width < LARGE_BITS:
            return memory.elaborate(None)
        (read,), name = memory.read_ports, f"{self.prefix}.memory{len(self.modules)}"
        inputs = {"read_addr": read.addr}
        if read.domain == "comb":
            logic = ["assign read_data = words[read_addr];"]
        else:
            inputs |= {"clk": ClockSignal(), "read_en": read.en}
            logic = [
                f"reg [{width - 1}:0] held;",
                "assign read_data = held;",
                "always @(posedge clk) if (read_en) held <= words[read_addr];",
            ]
        for write in memory.write_ports:
            inputs |= {"write_en": write.en, "write_addr": write.addr, "write_data": write.data}
            logic += ["always @(posedge clk) if (write_en) words[write_addr] <= write_data;"]
        ports = [f"input [{len(Value.cast(value)) - 1}:0] {port}" for port, value in inputs.items()]
        mask = (1 << width) - 1
        lines = [
            f"module \\{name} ({', '.join(ports)}, output [{width - 1}:0] read_data);",
            *(f"(* {key} = {json.dumps(value)} *)" for key, value in memory.attrs.items()),
            f"reg [{width - 1}:0] words [0:{memory.depth - 1}];",
            *logic,
            *(f"initial words[{at}] = {width}'h{word & mask:x};" for at, word in enumerate(memory.init)),
        ]
        self.add_file(name, "\n  ".join(lines) + "\nendmodule\n")
        return Instance(name, o_read_data=read.data, **{f"i_{port}": value for port, value in inputs.items()})
