import numpy as np
import pytest

from boostloss._jit.kernels import FusedKernel


@pytest.mark.parametrize(
    "function",
    [
        *(np.arctan, np.exp, np.expm1, np.log, np.log1p, np.tanh),
        *(lambda x, n=n: np.power(x, n) for n in (-1.3, 0.3, 1.5, -2.0, 7.0, 5.5)),
        *(lambda x, other=other: np.logaddexp(x, other) for other in (0.0, np.inf, -np.inf)),
        lambda x: np.logaddexp(3.0, x),
    ],
)
def test_lowered_functions_match_numpy(function):
    edges = [0, 5e-324, 1e-310, 709.7, 709.8, 745.1, 745.2, 1.7e308, np.nan]
    x = np.r_[np.geomspace(1e-300, 1e300, 3001), np.linspace(0, 5, 3001), 1:750:999j, edges]
    x = np.r_[x, -x, np.inf]
    kernel = FusedKernel(lambda x, xp: (function(x),), outputs=1, dtype=np.float64)
    with np.errstate(all="ignore"):
        expected = function(x)
        # A power goes through its logarithm, and so has its rounding error.
        is_power = function.__name__ == "<lambda>" and abs(function(1.0) - 1) < 1e-9
    tolerance = 2e-13 if is_power else 1e-14
    np.testing.assert_allclose(kernel([x])[0][0], expected, rtol=tolerance, atol=1e-307)
