"""Ports, as tools outside Amaranth see them."""

from typing import NamedTuple


class Port(NamedTuple):
    """A port of the Verilog module."""

    name: str
    is_input: bool
    width: int
    signed: bool
