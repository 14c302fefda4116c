import numpy as np
import pytest

from boostloss._validation import sample_column_rows, sample_row_indices


@pytest.mark.parametrize("row_count", [0, 1, 10])
def test_small_input_is_not_subsampled(row_count):
    assert sample_row_indices(row_count, 10).tolist() == list(range(row_count))


def test_sample_is_stratified_without_aliasing():
    indices = sample_row_indices(700, 100)
    assert (indices // 7).tolist() == list(range(100))
    assert np.bincount(indices % 7, minlength=7).min() >= 12


def test_column_sample_is_independent_of_row_order():
    prices = np.random.default_rng(0).permutation(500).astype(np.float32)
    sample = sample_column_rows({"price": prices}, 10)["price"]
    assert (sample // 50).tolist() == list(range(10))
    assert np.array_equal(sample, sample_column_rows({"price": prices[::-1]}, 10)["price"])
