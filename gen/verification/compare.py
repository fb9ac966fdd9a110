"""Hold hardware's outputs to the golden model's."""

import numpy as np

from hdl.bits import Codes
from hdl.errors import CheckFailed

_SHOWN_INPUTS = 64  # an image's would fill the screen


def require_equal(inputs: Codes, expected: Codes, seen: Codes, when: str = "") -> None:
    """Fail with the first row of `inputs` for which `seen` differs from `expected`."""
    wrong = np.flatnonzero((expected != seen).any(axis=1))
    if wrong.size:
        given, golden, hardware = (
            " ".join(map(str, rows[wrong[0]].tolist())) for rows in (inputs[:, :_SHOWN_INPUTS], expected, seen)
        )
        given += " ..." * (inputs.shape[1] > _SHOWN_INPUTS)
        raise CheckFailed(
            f"mismatch{when} on {wrong.size} of {len(inputs)} inputs; first, in codes: "
            f"input {given}: golden model {golden}, hardware {hardware}"
        )
