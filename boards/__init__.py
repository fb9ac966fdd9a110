"""Where hardware runs: Yosys and nextpnr, board tops, the serial link and its host side."""
