"""Integer codes, segments and blocks."""

import numpy as np
import pytest

import boostloss as bl
from boostloss.evaluation.segments import Segments, encode_keys, sort_by_code
from tests.evaluation.panels import simulate_panel


@pytest.mark.parametrize("key_stride", [1, 3, 1 << 50])
def test_encode_keys_matches_unique(key_stride):
    keys = np.random.default_rng(0).integers(0, 200, 5000) * key_stride
    for actual, expected in zip(
        encode_keys(keys), np.unique(keys, return_inverse=True), strict=True
    ):
        np.testing.assert_array_equal(actual, expected)


def test_series_longer_than_block():
    df, train = simulate_panel(1, horizon=(70_000, 70_000), times=np.arange(70_009))
    result = bl.evaluate(df, ["spec", "mase"], train_df=train)
    for model in "ab":
        y, p = df["y"], df[model]
        expected = [bl.metrics.spec(y, p), bl.metrics.mase(y, p, y_train=train["y"])]
        np.testing.assert_allclose(result[model], expected)


@pytest.mark.parametrize("is_sorted", [True, False])
def test_blocks_cover_each_segment_once(is_sorted):
    rng = np.random.default_rng(0)
    lengths = rng.integers(0, 30, 100)
    values = rng.random(lengths.sum())
    order = None if is_sorted else rng.permutation(values.size)
    segments = Segments(lengths.cumsum() - lengths, lengths, order)
    sums = np.zeros(lengths.size)
    for block in segments.iter_blocks(size=200):
        matrix = block.gather_values(values)
        assert matrix.size <= min(200, 2 * lengths[block.segment_indices].sum())
        sums[block.segment_indices] += matrix.sum(axis=1)
    codes = np.arange(lengths.size).repeat(lengths)
    np.testing.assert_allclose(
        sums, np.bincount(codes, segments.to_sorted_order(values), lengths.size)
    )


def test_sort_by_code_puts_nan_last():
    values, starts, counts = sort_by_code(np.array([1, 0, 1, 1]), np.array([np.nan, 7, 5, 2]))
    np.testing.assert_array_equal(values, [7, 2, 5, np.nan])
    assert (list(starts), list(counts)) == ([0, 1], [1, 2])
