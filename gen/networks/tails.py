"""What lies far out in a column of values, and how far out new values may lie.

Every function takes rows × columns, and treats each column on its own.
"""

import numpy as np

from hdl.bits import Reals

FAR = 3  # interquartile ranges outside the quartiles: Tukey's "far out"
HEADROOM = 0.5  # on each side, at least, as a share of the span that was seen
_CHANCE = 1e-4  # that a new value passes its column's headroom on one side
_FARTHEST = 4  # times the farthest value seen: a few sentinels look like a tail without end
_QUARTILE_ROWS = 8192
_FEWEST_INNER = 8  # values beside a pile: fewer are no reason to call the pile itself far
_TAIL_COUNTS = 1, 2, 4, 8


def distance_out(values: Reals) -> Reals:
    """How far each value lies outside its column's quartiles, in interquartile ranges.

    Values that pile up at the median or at either end, such as a ReLU's zeros or a sentinel, are left out of the
    quartiles, and the range is at least the least gap between two values. So nothing is far in a sparse image, or in a
    column of flags.
    """
    low, high, spans = np.zeros((3, values.shape[1]))
    for at, column in enumerate(np.sort(values[:: len(values) // _QUARTILE_ROWS + 1], axis=0).T):
        repeats = (column == column[len(column) // 2]) & (np.arange(len(column)) != len(column) // 2)
        inner = column[(column[0] < column) & (column < column[-1]) & ~repeats]
        if not inner.size:
            spans[at] = np.inf
            continue
        gaps = np.diff(column)
        low[at], high[at] = inner[inner.size // 4], inner[-1 - inner.size // 4]
        if inner.size < _FEWEST_INNER:
            low[at], high[at] = min(low[at], column[len(column) // 2]), max(high[at], column[len(column) // 2])
        spans[at] = max(high[at] - low[at], gaps[gaps > 0].min())
    return np.maximum(np.maximum(low - values, values - high), 0) / spans


def with_headroom(values: Reals) -> Reals:
    """The low and the high end of a range for each column, which new values from the same source rarely leave.

    Each side is taken to fall off as a power of the distance d from the median. If k of the n values lie beyond d(k),

        index = mean(log(d / d(k))) over those k       (Hill's estimate)
        reach = d(k) * (k / (n * chance)) ** index

    From 200 values this gives about 7 standard deviations for a normal column, and 60 medians for a log-normal one.
    """
    count = int(len(values) ** 0.5)
    if count == len(values):
        return np.vstack([values, values])
    ordered = np.sort(values, axis=0)
    median, span = ordered[len(values) // 2], ordered[-1] - ordered[0]
    reaches = []
    for distances in median - ordered[: count + 1][::-1], ordered[-count - 1 :] - median:
        logs = np.log(np.maximum(distances, 1e-300))
        index = (logs[1:] - logs[0]).mean(axis=0)
        tail = np.minimum(logs[0] + index * np.log(count / (len(values) * _CHANCE)), logs[-1] + np.log(_FARTHEST))
        reaches.append(np.maximum(np.exp(tail), distances[-1] + HEADROOM * span))
    return np.array([median - reaches[0], median + reaches[1]])


def decays(rows: Reals) -> Reals:
    """For each column, the decay length of an exponential tail beyond its lowest value, and beyond its highest.

    It is the most by which the last few values exceed the one before them, on average: 0 at the edge of a column's
    domain, where values repeat, and large where one value stands alone. A far value that repeats is a sentinel, with
    no tail beyond it.
    """
    ordered, counts = np.sort(rows, axis=0), [count for count in _TAIL_COUNTS if 8 * count <= len(rows)]
    excesses = [
        [side[-count:].mean(axis=0) - side[-count - 1] for count in counts] or [0 * side[0]]
        for side in (-ordered[::-1], ordered)
    ]
    ends = np.array([ordered[0], ordered[-1]])
    repeated = (rows == ends[:, None]).sum(axis=1) > 1
    sentinels = repeated & (distance_out(np.vstack([ends, rows]))[:2] > FAR)
    return np.where(sentinels, 0, np.max(excesses, axis=1))
