import numpy as np
import pytest

from boostloss._autodiff.decompositions import PRIMITIVES
from boostloss._jit.kernels import FusedKernel


@pytest.mark.parametrize("name", sorted(PRIMITIVES - {"where"}))
def test_special_values_match_numpy(name):
    special = [np.nan, -np.inf, -2.0, -0.0, 0.0, 0.5, np.inf]
    function = getattr(np, name)
    columns = [grid.ravel() for grid in np.meshgrid(special, special)][: function.nin]
    kernel = FusedKernel(lambda *inputs: (function(*inputs[:-1]),), outputs=1, dtype=np.float64)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(kernel(columns)[0][0], function(*columns), rtol=1e-14)
