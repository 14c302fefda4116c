"""Intermittency and variability of demand, and the Syntetos-Boylan-Croston classification."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from boostloss._validation import to_float_array
from boostloss.metrics.batch import Integers, Values, divide_or_nan, sum_over_time

ADI_CUT = 1.32
CV2_CUT = 0.49
DEMAND_CLASSES = ("smooth", "erratic", "intermittent", "lumpy", "zero")


class DemandStatistics(NamedTuple):
    """Sufficient statistics of each series. They are additive over disjoint periods."""

    period_count: Values
    nonzero_count: Values
    """The number of periods with non-zero demand."""
    abs_sum: Values
    """The sum of ``|y|``."""
    squared_sum: Values
    """The sum of ``y ** 2``."""

    @classmethod
    def from_labels(cls, y: Values, weights: Values | None = None) -> Self:
        """Sum over ``y``, which has shape (series, periods) and is padded like a batch."""
        period_count = (
            np.full(len(y), float(y.shape[1])) if weights is None else sum_over_time(weights)
        )
        return cls(
            period_count, sum_over_time(y != 0), sum_over_time(np.abs(y)), sum_over_time(y * y)
        )

    @property
    def adi(self) -> Values:
        return divide_or_nan(self.period_count, self.nonzero_count)

    @property
    def cv2(self) -> Values:
        scaled_variance = np.maximum(
            self.nonzero_count * self.squared_sum - self.abs_sum * self.abs_sum, 0
        )
        return divide_or_nan(scaled_variance, self.abs_sum * self.abs_sum)

    @property
    def classes(self) -> Integers:
        """Indices into ``DEMAND_CLASSES``."""
        # The tolerance makes the class of a series exactly at the cutoff independent of its unit.
        is_variable = self.cv2 > CV2_CUT + 1e-12
        is_intermittent = self.adi > ADI_CUT
        return np.where(
            self.nonzero_count == 0, DEMAND_CLASSES.index("zero"), 2 * is_intermittent + is_variable
        )


def adi(y: ArrayLike) -> float:
    """Average demand interval, ``periods / periods with non-zero demand``.

    At least 1; above 1.32 demand is intermittent. Zeros before the first demand and after the last
    count. NaN if all are zero.

    >>> adi([0, 0, 3, 0, 0, 5, 0, 0, 0, 0])
    5.0
    """
    return float(_compute_statistics(y).adi[0])


def cv2(y: ArrayLike) -> float:
    """Squared coefficient of variation, ``variance / mean ** 2`` of the non-zero ``|y|``.

    Non-negative; above 0.49 demand is erratic. The variance divides by the count, so a single
    demand gives 0. NaN if all are zero.

    >>> cv2([0, 0, 3, 0, 0, 5, 0, 0, 0, 0])
    0.0625
    """
    return float(_compute_statistics(y).cv2[0])


def demand_class(y: ArrayLike) -> str:
    """Classify a series as smooth, erratic, intermittent, lumpy, or zero if it has no demand.

    Erratic has CV^2 above 0.49, intermittent has ADI above 1.32, and lumpy has both.

    >>> demand_class([0, 0, 3, 0, 0, 5, 0, 0, 0, 0])
    'intermittent'
    """
    return DEMAND_CLASSES[int(_compute_statistics(y).classes[0])]


def _compute_statistics(y: ArrayLike) -> DemandStatistics:
    values = to_float_array(y, "y")
    if values.ndim != 1:
        raise ValueError(
            f"y has shape {values.shape}, expected one series as a vector. For several series, "
            "pass a long frame to classify_demand."
        )
    return DemandStatistics.from_labels(values.astype(np.float64)[None])
