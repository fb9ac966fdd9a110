"""A network's weights as one array: layer by layer, neuron by neuron, its inputs' weights and then its bias."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from hdl.design.errors import require
from hdl.design.format import Reals
from hdl.design.trainer import weight_count


def check_seed(seed: int) -> None:
    require(seed >= 0, f"a seed is 0 or more, not {seed}")


def random_weights(sizes: Sequence[int], seed: int, bounds: tuple[float, float] | None = None) -> Reals:
    """Weights uniform within `bounds`. By default a layer's lie within ±min(1, √(6 / (inputs + neurons)))."""
    check_seed(seed)
    rng = np.random.default_rng(seed)
    if bounds is not None:
        return rng.uniform(*bounds, weight_count(tuple(sizes)))
    spreads = [np.full((a + 1) * b, min(1, math.sqrt(6 / (a + b)))) for a, b in pairwise(sizes)]
    return rng.uniform(-1, 1, weight_count(tuple(sizes))) * np.concatenate(spreads)


def layer_starts(sizes: Sequence[int]) -> list[int]:
    """Where each layer's weights start, then how many there are."""
    return np.cumsum([0, *((inputs + 1) * neurons for inputs, neurons in pairwise(sizes))]).tolist()


def matrices(sizes: Sequence[int], weights: Reals) -> list[Reals]:
    """A view of each layer as (inputs + 1) × neurons, with the biases in the last row."""
    layers = np.split(weights, layer_starts(sizes)[1:-1])
    return [layer.reshape(neurons, -1).T for layer, neurons in zip(layers, sizes[1:], strict=True)]
