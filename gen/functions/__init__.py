"""Real functions of one variable: by name, as an expression, or as a callable."""
