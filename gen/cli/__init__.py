"""The command line. Each command is a thin call of a function in `gen`, which loads only when called."""
