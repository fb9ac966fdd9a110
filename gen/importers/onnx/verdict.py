"""The end of a classifier: what turns its scores into probabilities and a label."""

from dataclasses import dataclass

import numpy as np

from gen.importers.onnx.signal import Signal


@dataclass(frozen=True, eq=False)
class Verdict:
    """A tensor that ranks as `scores` do or, if `is_label`, that holds `classes[argmax(scores)]`."""

    scores: Signal
    shape: tuple[int, ...]
    classes: np.ndarray
    after_softmax: bool = False
    is_label: bool = False
