import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import boostloss as bl
from boostloss._validation import create_labels


@given(
    st.lists(st.tuples(st.floats(-1e6, 1e6, width=32), st.integers(0, 3)), min_size=1).filter(
        lambda rows: any(y and weight for y, weight in rows)
    ),
    st.sampled_from(["f4", "f8"]),
)
def test_integer_weights_equal_repeated_rows(rows, dtype):
    y, weights = np.array(rows).T
    repeated = y.repeat(weights.astype(int))
    expected = np.quantile(np.abs(repeated[repeated != 0]), 0.1 - 1e-13, method="inverted_cdf")
    assert bl.ScaledSquared().resolve(y.astype(dtype), weights).threshold == expected
    assert bl.ScaledSquared().resolve(repeated.astype(dtype)).threshold == expected
    assert bl.Squared().resolve(y, weights).scale == pytest.approx(np.abs(repeated).mean())


def test_row_weight_applies_to_each_output():
    statistics = create_labels([[0, -2], [4, 1], [9, 9]], [3, 1, 0]).statistics
    assert (statistics.row_count, statistics.weighted_row_count) == (6, 4)
    assert (statistics.weight_sum, statistics.abs_sum) == (8, 11)
    assert (statistics.zero_weight, statistics.negative_weight) == (3, 3)


def test_dask_statistics_match_local():
    y, weights = np.random.default_rng(0).integers(0, 9, (2, 100)).astype(float)
    local = create_labels(y, weights)
    distributed = create_labels(da.from_array(y, 30), da.from_array(weights, 30))
    assert distributed.statistics == local.statistics
    assert distributed.compute_abs_quantile(0.3) == local.compute_abs_quantile(0.3)


@pytest.mark.parametrize("weights", [np.ones(10), da.ones(10, chunks=2), da.ones(10, chunks=6)])
def test_misaligned_dask_weights_raise(weights):
    with pytest.raises(ValueError, match="same partitions"):
        bl.Squared().resolve(da.ones(10, chunks=5), weights)


@pytest.mark.parametrize("weights", [None, np.full(30, 0.1)])
def test_quantile_tie_selects_lower_label(weights):
    assert create_labels(np.arange(1, 31), weights).compute_abs_quantile(0.1) == 3
