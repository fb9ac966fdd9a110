"""`python -m gen`."""

import sys
from pathlib import Path

# -m puts the working folder first on the path, where a user's own sim.py or hdl/ would shadow ours.
if not sys.flags.safe_path and Path(sys.path[0]).resolve() != Path(__file__).resolve().parent.parent:
    del sys.path[0]

from gen.cli.app import main

main()
