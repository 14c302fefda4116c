import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.formula_checks import assert_traced_derivatives

expressions = st.recursive(
    st.sampled_from(["y", "p", "(p - y)", "0.0", "1.0", "-1.0", "2.0"]),
    lambda parts: st.builds(
        str.format,
        st.sampled_from(
            [
                *("({} + {})", "({} - {})", "({} * {})", "({} / (1 + ({}) ** 2))", "(-{})"),
                *("np.tanh({})", "np.where(p > y, {}, {})", "((y > 2) * {})", "np.hypot(1, {})"),
            ]
        ),
        parts,
        parts,
    ),
    max_leaves=8,
)


@given(expressions)
def test_constant_folding_preserves_derivatives(expression):
    assert_traced_derivatives(eval(f"lambda y, p: {expression} + p", {"np": np}))
