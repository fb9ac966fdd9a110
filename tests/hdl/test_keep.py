import pytest
from amaranth import Elaboratable, Module
from amaranth_boards.icebreaker import ICEBreakerPlatform

import gen


@pytest.fixture(scope="module")
def core():
    return gen.unit("gelu", "s3.6", stages=0)


def test_synthesis_gives_the_luts_that_were_counted(core, tmp_path):
    core.write(tmp_path)
    found = gen.synth(tmp_path, place=False)
    assert found["luts"] == pytest.approx(core.report["estimated_luts"], abs=1)
    assert all(cell.startswith("SB_") for cell in found["cells"])


def test_a_users_platform_is_given_the_modules_that_keep_them(core):
    class Top(Elaboratable):
        def elaborate(self, platform):
            m = Module()
            m.submodules.unit = core.component()
            return m

    files = ICEBreakerPlatform().prepare(Top()).files
    assert "affina.keep1" in files["top.il"] and "keep_hierarchy" in files["affina.keep1.v"]
    assert "affina.keep1.v" in files["top.ys"]
