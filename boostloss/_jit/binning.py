"""A weighted mean by log2 bin, which is the only kernel operation that is not elementwise."""

from functools import lru_cache
from math import isqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boostloss._autodiff.tracer import Tracer
from boostloss._typing import Floats
from boostloss._validation import sample_row_indices

BIN_COUNT = 64
PRIOR_WEIGHT = 1e-300
"""Every bin also holds a value of 1 with this weight, so an empty bin has a mean of 1."""
_SAMPLE_SIZE_FACTOR = 8
"""The sample size is this multiple of the square root of the row count."""


def compute_binned_mean(values: Any, weights: Any, magnitudes: Any) -> Any:
    """Return, for each row, the weighted mean of ``values`` in its log2 bin of ``magnitudes``.

    Magnitudes must be at least 1. The mean is estimated from a sample of the rows, which are
    usually one block.
    """
    if isinstance(values, Tracer):
        return values.record_operation("compute_binned_mean", values, weights, magnitudes)
    values, weights, magnitudes = np.broadcast_arrays(values, weights, magnitudes)
    bins = compute_log2_bins(magnitudes)
    sample = sample_block_rows(len(values))
    return _compute_bin_means(values[sample], weights[sample], bins[sample]).take(bins)


def compute_log2_bins(magnitudes: Floats) -> NDArray[np.intc]:
    """Return ``floor(log2(magnitudes))``. NaN and values out of range go into the last bin."""
    return np.asarray(np.frexp(np.fmin(magnitudes, 2.0 ** (BIN_COUNT - 1)))[1] - 1)


def _compute_bin_means(values: Floats, weights: Floats, bins: NDArray[np.intc]) -> Floats:
    """Return the weighted mean of ``values`` in each bin."""
    totals = np.bincount(bins, weights * values, BIN_COUNT)
    total_weights = np.bincount(bins, weights, BIN_COUNT)
    return np.asarray((totals + PRIOR_WEIGHT) / (total_weights + PRIOR_WEIGHT))


@lru_cache(maxsize=64)
def sample_block_rows(row_count: int) -> NDArray[np.intp]:
    """Return the row indices for the bin means: 1,024 of a full block, or most of a short one."""
    return sample_row_indices(row_count, _SAMPLE_SIZE_FACTOR * isqrt(row_count))
