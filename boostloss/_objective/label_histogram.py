"""The labels, reduced to a histogram of a few thousand weighted values."""

from functools import partial
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from boostloss._typing import Floats
from boostloss._validation import Labels


class QuantileRange(NamedTuple):
    """The labels between two quantile levels.

    Unlike a quantile, the mean over a range changes gradually with the number of outliers. No range
    includes the outermost percent, which can hold placeholders and labels in the wrong unit.
    """

    low: float
    high: float


LOWEST = QuantileRange(0.01, 0.03)
FIFTH_PERCENTILE = QuantileRange(0.04, 0.06)
LOWER_TAIL = QuantileRange(0.02, 0.1)
SMALL = QuantileRange(0.05, 0.25)
LOWER_QUARTILE = QuantileRange(0.2, 0.3)
LOWER_HALF = QuantileRange(0.02, 0.5)
MEDIAN = QuantileRange(0.45, 0.55)
INTERQUARTILE = QuantileRange(0.25, 0.75)
UPPER_HALF = QuantileRange(0.5, 0.98)
LARGE = QuantileRange(0.5, 0.9)
UPPER_QUARTILE = QuantileRange(0.7, 0.8)
UPPER_TAIL = QuantileRange(0.9, 0.98)
NINETY_FIFTH_PERCENTILE = QuantileRange(0.94, 0.96)
HIGHEST = QuantileRange(0.97, 0.99)

# Bins are uniform in asinh(log(|y| / center) / _MIN_BIN_WIDTH). They are very narrow near the
# geometric mean, for labels with a large offset, and about 1% of the log distance wide elsewhere.
_MIN_BIN_WIDTH = 1.12535e-10
_BINS_PER_UNIT = 100
_BINS_PER_SIDE = 3200
"""Enough bins on each side of the center for any float."""
_QUANTILE_COUNT = 256
"""The number of quantiles that approximate the labels in a mean."""
_ZERO_TOLERANCE = 0.25
"""A label below this fraction of the minimum magnitude counts as zero."""
_MIN_GAP_RATIO = 3.0
"""There is a gap if ``|y|`` increases by this factor within a percent of the labels."""
_MAX_NOISE_RATIO = 1000.0
"""Noise alone does not make 4% of the labels this many times the minimum magnitude."""


class LabelHistogram(NamedTuple):
    """Sorted values with their fractions of the weight. It is built from sums, so workers agree.

    Pickles store the fields in this order.
    """

    values: Floats
    fractions: Floats
    row_count: float
    mean_weight: float

    @classmethod
    def from_labels(cls, labels: Labels) -> Self:
        statistics = labels.statistics
        nonzero_weight, log_sum = labels.sum_blocks(_sum_logs)
        center = log_sum / nonzero_weight if nonzero_weight else 0.0
        weights, sums = labels.sum_blocks(partial(_sum_by_bin, center))
        is_used = weights > 0
        return cls(
            values=sums[is_used] / weights[is_used],
            fractions=weights[is_used] / statistics.weight_sum,
            row_count=statistics.weighted_row_count,
            mean_weight=statistics.weight_sum / statistics.weighted_row_count,
        )

    @property
    def spread(self) -> float:
        """The difference between the trimmed means of the upper and the lower half."""
        return self.compute_mean(UPPER_HALF) - self.compute_mean(LOWER_HALF)

    @property
    def quantiles(self) -> Floats:
        """The labels at evenly spaced quantile levels."""
        levels = (np.arange(_QUANTILE_COUNT) + 0.5) / _QUANTILE_COUNT
        return self.values[self.fractions.cumsum().searchsorted(levels)]

    def compute_mean(self, levels: QuantileRange) -> float:
        return _compute_trimmed_mean(self.values, self.fractions, levels)

    def compute_geometric_mean(self, levels: QuantileRange) -> float:
        """Return the mean over a range of the non-zero ``|y|``, or 0 if all labels are zero."""
        nonzero = np.flatnonzero(self.values)
        if not nonzero.size:
            return 0.0
        order = nonzero[np.abs(self.values[nonzero]).argsort()]
        logs = np.log(np.abs(self.values[order]))
        return float(np.exp(_compute_trimmed_mean(logs, self.fractions[order], levels)))

    def compute_zero_fraction(self, min_magnitude: float) -> float:
        return float(self.fractions[np.abs(self.values) < _ZERO_TOLERANCE * min_magnitude].sum())

    def compute_max_gap(self, min_magnitude: float) -> float:
        """Return the maximum ratio of non-zero ``|y|`` within a percent of the labels."""
        y = self.quantiles
        outlier_count = round(LOWER_TAIL.low * len(y))
        magnitudes = np.sort(np.maximum(np.abs(y), min_magnitude))[outlier_count:-outlier_count]
        magnitudes = magnitudes[np.count_nonzero(y == 0) :]
        return float((magnitudes[2:] / magnitudes[:-2]).max(initial=1.0))

    def has_multiple_scales(self, min_magnitude: float) -> bool:
        """Return whether the labels have a gap, or span more orders of magnitude than noise."""
        large_fraction = np.mean(np.abs(self.quantiles) > _MAX_NOISE_RATIO * min_magnitude)
        has_gap = self.compute_max_gap(min_magnitude) > _MIN_GAP_RATIO
        return bool(has_gap or large_fraction > FIFTH_PERCENTILE.low)


def _compute_trimmed_mean(values: Floats, fractions: Floats, levels: QuantileRange) -> float:
    weights = np.diff(np.clip(fractions.cumsum() / fractions.sum(), *levels), prepend=levels.low)
    return float(np.average(values, weights=weights))


def _compute_log_abs(y: Floats) -> Floats:
    return np.log(np.where(y == 0, 1.0, np.abs(y, dtype=np.float64)))


def _sum_logs(y: Floats, weights: Floats) -> NDArray[np.float64]:
    return np.array([(weights * (y != 0)).sum(), (weights * _compute_log_abs(y)).sum()])


def _sum_by_bin(center: float, y: Floats, weights: Floats) -> NDArray[np.float64]:
    """Sum the weights and the weighted labels. Negative labels come first, then zeros."""
    offsets = np.rint(np.arcsinh((_compute_log_abs(y) - center) / _MIN_BIN_WIDTH) * _BINS_PER_UNIT)
    bins_per_sign = 2 * _BINS_PER_SIDE
    bins = (np.sign(y) * (offsets + _BINS_PER_SIDE)).astype(np.intp) + bins_per_sign
    return np.array([np.bincount(bins, term, 2 * bins_per_sign) for term in (weights, weights * y)])
