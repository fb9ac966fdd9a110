"""The serial link between a host and a design on a board: its protocol, its hardware and its host side."""
