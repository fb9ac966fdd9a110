"""From a design folder to measured cells, a bitstream and a running board."""
