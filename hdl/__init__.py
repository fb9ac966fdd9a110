"""What hardware is: design data, Amaranth components and Verilog output."""
