"""Scale-dependent errors, and their forms normalised by the mean demand."""

import numpy as np

from boostloss.metrics.batch import Batch, Score, Values, divide_or_nan
from boostloss.metrics.definition import BUILT_IN_METRICS, register_metric


@register_metric()
def mae(batch: Batch) -> Values:
    """Mean absolute error, ``mean |y - p|``.

    Non-negative, in the unit of demand. It is minimised by the median. Zero labels count like any
    other, so where most labels are zero it rewards a forecast of zeros.

    >>> mae([0, 0, 6], [1, 1, 2])
    2.0
    """
    return batch.mae


@register_metric()
def mse(batch: Batch) -> Values:
    """Mean squared error, ``mean (y - p) ** 2``.

    Non-negative, in the squared unit of demand. It is minimised by the mean, also on intermittent
    demand.

    >>> mse([0, 0, 6], [1, 1, 2])
    6.0
    """
    return batch.mse


@register_metric()
def rmse(batch: Batch) -> Score:
    """Root mean squared error, ``sqrt(mean (y - p) ** 2)``.

    Non-negative, in the unit of demand. It is minimised by the mean.

    >>> rmse([0, 4], [2, 2])
    2.0
    """
    return Score(np.sqrt, batch.mse)


@register_metric(is_ratio=True)
def nd(batch: Batch) -> Score:
    """Normalised deviation, ``sum |y - p| / sum |y|``; also called ``wape``.

    Non-negative, and 1 for a forecast of zeros. It is minimised by the median. NaN if all labels
    are zero.

    >>> nd([0, 0, 8], [1, 1, 6])
    0.5
    """
    return Score(divide_or_nan, batch.mae, batch.mean_abs_label)


@register_metric(is_ratio=True)
def wape(batch: Batch) -> Score:
    """Weighted absolute percentage error, ``sum |y - p| / sum |y|``: the same as ``nd``.

    Non-negative, and 1 for a forecast of zeros. It is minimised by the median. NaN if all labels
    are zero.

    >>> wape([0, 0, 8], [1, 1, 6])
    0.5
    """
    return BUILT_IN_METRICS["nd"].compute_score(batch)


@register_metric(is_ratio=True)
def nrmse(batch: Batch) -> Score:
    """Normalised RMSE, ``RMSE / mean |y|``.

    Non-negative. It is minimised by the mean. NaN if all labels are zero.

    >>> nrmse([0, 4], [2, 2])
    1.0
    """
    return Score(_compute_nrmse, batch.mse, batch.mean_abs_label)


@register_metric(direction="zero", is_ratio=True)
def bias(batch: Batch) -> Score:
    """Relative bias, ``sum p / sum y - 1``.

    It rewards the correct total, regardless of timing. Where demand sums to more than zero, a
    positive value is an over-forecast, and a forecast of zeros scores -1. NaN if the labels sum to
    zero.

    >>> bias([0, 4], [3, 3])
    0.5
    """
    rounding_error = batch.label_precision * batch.mean_abs_label
    return Score(_compute_relative_bias, batch.mean(batch.p), batch.mean(batch.y), rounding_error)


def _compute_nrmse(mse: Values, mean_abs_label: Values) -> Values:
    return divide_or_nan(np.sqrt(mse), mean_abs_label)


def _compute_relative_bias(forecast: Values, demand: Values, rounding_error: Values) -> Values:
    # If sales and returns cancel, the total demand is only rounding error. Treat it as 0.
    demand = np.where(np.abs(demand) <= rounding_error, 0.0, demand)
    return divide_or_nan(forecast, demand) - 1
