from unittest import mock

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from gen.networks.program.rebase import rebased
from gen.networks.program.split import with_short_pages
from gen.networks.program.timeline import check_order
from hdl.bits import bits_for
from sim.golden.network import network_answers


def with_zero_points(network, rng):
    """Each layer's codes keep their count but start elsewhere, as a quantised model's do, unless they are outputs."""
    emitted = {layer.result.tensor for layer in network.layers if layer.emit}
    moves = {tensor: int(rng.choice([0, 83, 128, -84])) * (tensor not in emitted) for tensor in network.flow.tensors}

    def moved(layer):
        move = moves[layer.result.tensor] * (layer.unit is None and layer.lo == -128)
        return replace(layer, lo=layer.lo + move, hi=layer.hi + move)

    routines = tuple(replace(each, layers=tuple(map(moved, each.layers))) for each in network.flow.routines)
    return replace(network, flow=replace(network.flow, routines=routines))


def require_same_answers(network, other):
    rows = np.random.default_rng(0).integers(-60, 60, (20, len(network.encoding.inputs)))
    assert (np.column_stack(network_answers(other, rows)) == np.column_stack(network_answers(network, rows))).all()


@settings(max_examples=150)
@given(data=st.data(), seed=st.integers(0, 100))
def test_rebasing_changes_no_answer_or_flag_and_widens_no_operand(networks, data, seed):
    network = with_zero_points(data.draw(networks), np.random.default_rng(seed))
    other = rebased(network)
    require_same_answers(network, other)
    assert bits_for(*other.operand_range) <= bits_for(*network.operand_range)


@settings(max_examples=60)
@given(data=st.data(), lanes=st.integers(1, 4))
def test_splitting_layers_changes_no_answer_or_flag(networks, data, lanes):
    network = data.draw(networks)
    with mock.patch("gen.networks.program.split._BLOCK_ROWS", 1):
        other = with_short_pages(network, lanes)
    check_order(other.flow)
    require_same_answers(network, other)


def test_codes_that_count_from_zero_points_come_to_share_eight_bits(random_network):
    networks = [random_network(seed, ["conv", "depthwise", "maximum", "conv", "dense"]) for seed in range(40)]
    networks = [with_zero_points(each, np.random.default_rng(0)) for each in networks]
    wide = [each for each in networks if bits_for(*each.operand_range) > 8]
    assert len(wide) > 10
    for network in wide:
        other = rebased(network)
        require_same_answers(network, other)
        assert bits_for(*other.operand_range) == 8
