import re

import numpy as np
import pytest

import gen
from boards.catalog import find_board
from gen.model.model import INPUT, OUTPUT, Model
from gen.model.operations import Linear, Loop
from gen.networks.program.budget import needs_of
from hdl.design.view import View
from hdl.errors import CheckFailed, InputError

RANGE = {"input_range": "-1:1"}


def test_far_too_many_weights_are_refused_before_any_search(random_model, monkeypatch):
    monkeypatch.delattr("gen.networks.mlp.fold")
    with pytest.raises(CheckFailed, match=r"bits of RAM, and the icestick has 65,536: try --board icebreaker"):
        gen.mlp(random_model([400, 100, 2]), board="icestick", **RANGE)


def test_a_refusal_names_the_resource_and_remedies_that_work(random_model):
    model = random_model([100, 38, 2], "relu")
    with pytest.raises(CheckFailed, match=r"needs \d+ RAM blocks .* or --board icebreaker") as refusal:
        gen.mlp(model, board="icestick", **RANGE)
    looser = float(re.search(r"--tolerance ([\d.]+)", str(refusal.value))[1])
    gen.mlp(model, board="icestick", tolerance=looser, **RANGE)
    gen.mlp(model, board="icebreaker", **RANGE)


def test_the_most_exact_design_that_fits_does_build(random_model, tmp_path):
    model, part = random_model([60, 60, 2], "relu"), find_board("icestick").part
    core = gen.mlp(model, board="icestick", tolerance="fit", **RANGE)
    found = float(re.search(r"--tolerance=([\d.]+)", core.report["command"])[1])
    with pytest.raises(CheckFailed, match="the design needs"):
        gen.mlp(model, board="icestick", tolerance=found / 2, **RANGE)
    core.write(tmp_path)
    used = gen.build(tmp_path, "icestick", clock=12)["resources"]
    needs = needs_of(core.design, part)
    assert used["block_rams"]["used"] <= needs["block_rams"]
    assert used["logic_cells"]["used"] == pytest.approx(needs["logic_cells"], rel=0.12)


def test_an_unrolled_network_gives_up_stages_to_fit_and_then_builds(random_model, tmp_path):
    """Its LUTs alone fit easily, but not with the registers of the default pipeline and the link."""
    request = {"model": random_model((5, 8, 2), "relu"), "unrolled": True, "tolerance": 0.035, **RANGE}
    usual, fitted = gen.mlp(**request), gen.mlp(board="icestick", **request)
    assert 0 < fitted.design.stages < usual.design.stages
    with pytest.raises(CheckFailed, match=r"needs about [\d,]+ logic cells .* fewer --stages"):
        gen.mlp(board="icestick", stages=usual.design.stages + 4, **request)
    fitted.write(tmp_path)
    assert gen.build(tmp_path, "icestick", clock=12)["resources"]["logic_cells"]["used"] <= 1280


def test_far_too_large_a_tensor_is_refused_before_any_search(monkeypatch):
    """Few weights and few inputs, but 16 channels for each of those."""
    shapes = {INPUT: (1000, 1, 1), "wide": (1000, 1, 16), OUTPUT: (1000, 1, 1)}
    x, wide, y = (View.whole(*each) for each in shapes.items())
    spread = Linear(operands=(x,), result=wide, weights=np.ones((1, 1, 16)), bias=np.ones((1, 16)))
    gathered = Linear(operands=(wide,), result=y, weights=np.ones((1, 16, 1)), bias=np.ones((1, 1)))
    model = Model(loops=(Loop((spread, gathered)),), inputs=1000)
    monkeypatch.delattr("gen.networks.mlp.fold")
    with pytest.raises(CheckFailed, match="weights and their values need at least"):
        gen.mlp(model, board="icestick", **RANGE)


@pytest.mark.parametrize("options", [{"tolerance": "fit"}, {"tolerance": "best", "board": "icestick"}])
def test_fit_needs_a_board_and_other_words_are_refused(random_model, options):
    with pytest.raises(InputError, match="--tolerance"):
        gen.mlp(random_model([2, 2]), **RANGE, **options)
