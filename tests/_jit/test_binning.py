import numpy as np
import pytest

from boostloss._jit.binning import BIN_COUNT, compute_binned_mean, compute_log2_bins
from boostloss._jit.kernels import FusedKernel


def test_log2_bins():
    bins = compute_log2_bins(np.array([1, 1.99, 2, 1024, 1e300, np.nan]))
    assert bins.tolist() == [0, 0, 1, 10, BIN_COUNT - 1, BIN_COUNT - 1]


@pytest.mark.parametrize("repeat_count", [1, 5])
def test_binned_mean_is_weighted(repeat_count):
    # The last row's bin has no weight, so its mean is the prior of 1.
    columns = np.tile([[2.0, 6, 7, 9, 5], [3, 1, 2, 0, 0], [1, 1.5, 4, 5, 100]], repeat_count)
    expected = np.tile([3, 3, 7, 7, 1], repeat_count)
    kernel = FusedKernel(
        lambda *inputs: (compute_binned_mean(*inputs[:-1]),), outputs=1, dtype=np.float64
    )
    np.testing.assert_allclose(compute_binned_mean(*columns), expected)
    np.testing.assert_allclose(kernel(columns)[0][0], expected)
