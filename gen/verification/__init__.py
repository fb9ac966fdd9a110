"""Hold a design folder's Verilog to the golden model."""
