import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hdl.architectures.factor import Factor
from hdl.bits import signed_digits
from hdl.graph.builder import Builder
from sim.golden.graph import evaluate


@given(st.floats(-500, 500).filter(lambda value: abs(value) > 0.01), st.integers(-99, 99))
def test_a_factor_is_off_by_at_most_its_roundings(value, offset):
    builder, x = Builder(), np.arange(-300, 301)
    factor = Factor.near(value, 300)._replace(offset=offset)
    product = evaluate(builder.finish(y=factor.times(builder.input("x", -300, 300))), {"x": x})["y"]
    assert np.abs(product - (value * x + offset)).max() <= 1.5 + len(signed_digits(factor.numerator)) / 2
