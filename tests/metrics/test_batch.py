import numpy as np
import pytest

import boostloss as bl
from boostloss.metrics.batch import accumulate_over_time, compute_row_losses


@pytest.mark.parametrize("series_count", [3, 600])
def test_accumulate_over_time_matches_cumsum(series_count):
    values = np.random.default_rng(0).normal(size=(2, series_count, 5))
    expected = values.cumsum(axis=-1)
    np.testing.assert_array_equal(accumulate_over_time(values), expected)


@pytest.mark.filterwarnings("ignore:invalid value")
def test_row_losses_outside_domain():
    y, p = np.array([[1.0, -2, 1, -2], [1, 1, -2, -2]])
    losses = compute_row_losses(bl.SquaredLog(), y, p, np.array([1.0, 1, 1, 0]))
    np.testing.assert_array_equal(losses, [0, np.nan, np.inf, 0])
