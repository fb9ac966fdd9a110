"""The shortest formula for a function of a few bits, among those that split on one input at a time."""

from functools import lru_cache

MOST_INPUTS = 6
ONES = (1 << (1 << MOST_INPUTS)) - 1
# Where each input is 0, in a truth table whose bit `i` is the value when the inputs spell `i`.
_CLEAR = [ONES // ((1 << (1 << at)) + 1) for at in range(MOST_INPUTS)]


def widened(truth: int, inputs: int) -> int:
    """The truth table over `MOST_INPUTS` inputs, which the other functions take, of one over fewer."""
    return truth * (ONES // ((1 << (1 << inputs)) - 1))


def cofactors(truth: int, at: int) -> tuple[int, int]:
    """The function with input `at` clear, and with it set."""
    step = 1 << at
    clear, set_ = truth & _CLEAR[at], truth >> step & _CLEAR[at]
    return clear | clear << step, set_ | set_ << step


@lru_cache(maxsize=1 << 17)
def cheapest_split(truth: int) -> tuple[int, int]:
    """The two-input ANDs that a function takes, and the input on which to split it first."""
    costs = []
    for at in range(MOST_INPUTS):
        clear, set_ = cofactors(truth, at)
        if clear != set_:
            ands = [cheapest_split(half)[0] for half in (clear, set_) if 0 < half < ONES]
            if len(ands) < 2:
                return sum(ands) + len(ands), at
            costs.append((3 + ands[0] + ands[1] * (clear ^ set_ != ONES), at))
    return min(costs, default=(0, 0))


def reshaped_luts(truth: int, inputs: int) -> float:
    """The LUTs that one LUT of a network becomes, on average, as Yosys reshapes the network for depth.

    This is fitted to synthesis. The longer a LUT4's formula, the likelier it is to be broken up.
    """
    if inputs > 4:
        return 1.5
    return max(1.0, 0.74 + 0.107 * cheapest_split(widened(truth, inputs))[0])
