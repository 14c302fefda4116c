import numpy as np
import pytest

from boostloss import metrics as m


def test_normalised_errors_use_absolute_labels():
    assert m.wape([-3, 1], [0, 0]) == 1
    assert m.nrmse([-2, 2], [0, 0]) == 1


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_bias_is_nan_if_labels_cancel(dtype):
    assert np.isnan(m.bias(np.array([0.1, 0.2, -0.3], dtype), [1, 1, 1]))
