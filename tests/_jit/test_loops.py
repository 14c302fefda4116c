import numpy as np
import pytest

from boostloss._jit.kernels import FusedKernel


@pytest.mark.parametrize("function", [np.maximum, np.minimum])
@pytest.mark.parametrize("limit", [np.nan, -np.inf, 0.0, 0.7, np.inf])
def test_constant_clamp_propagates_nan(function, limit):
    def evaluate_formula(x, xp):
        return function(x, limit), function(limit, x)

    x = np.array([np.nan, -np.inf, -2.0, 0.0, 0.5, 3.0, np.inf])
    compiled, _ = FusedKernel(evaluate_formula, outputs=2, dtype=np.float64)([x])
    np.testing.assert_array_equal(compiled, evaluate_formula(x, np))
