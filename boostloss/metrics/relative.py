"""Percentage errors: those relative to the absolute value of each label."""

from typing import Literal

import numpy as np

from boostloss.losses.formulas import MAAPE, MAPE, SMAPE, ScaledSquared, SquaredLog
from boostloss.metrics.batch import Batch, Score, Values
from boostloss.metrics.definition import register_metric


@register_metric()
def maape(batch: Batch, *, threshold: float | Literal["auto"] = 0.0) -> Values:
    """Mean arctangent absolute percentage error, ``mean atan(|y - p| / max(|y|, threshold))``.

    In radians, from 0 to pi/2. It rewards small relative errors, and no outlier can dominate.
    With no threshold a zero label scores 0 for a forecast of exactly 0 and pi/2 for any other,
    so on intermittent demand it rewards zeros.

    >>> round(maape([0, 0, 2, 4], [0, 1, 1, 4]), 4)
    0.5086
    """
    return batch.compute_mean_loss(MAAPE(threshold))


@register_metric()
def maape_strict(batch: Batch) -> Values:
    """MAAPE that counts every zero label as pi/2, even under a forecast of 0.

    From 0 to pi/2. Zero labels add the same to every model, so it rewards accuracy in the
    periods with demand and ignores forecasts in the others.

    >>> round(maape_strict([0, 0, 2, 4], [0, 1, 1, 4]), 4)
    0.9013
    """
    return batch.compute_mean_loss(MAAPE()) + np.pi / 2 * batch.mean(batch.abs_y_plus_abs_p == 0)


@register_metric()
def mape(batch: Batch, *, threshold: float | Literal["auto"] = 0.0) -> Values:
    """Mean absolute percentage error, ``mean |y - p| / max(|y|, threshold)``, as a fraction.

    Non-negative. It rewards low forecasts, since small labels weigh most. With no threshold it is
    undefined at a zero label: this function raises, and ``evaluate`` gives that series NaN.

    >>> mape([2, 4], [1, 4])
    0.25
    """
    return batch.compute_mean_loss(MAPE(threshold))


@register_metric()
def smape(batch: Batch, *, threshold: float | Literal["auto"] = 0.0) -> Values:
    """Symmetric MAPE, ``mean 2 |y - p| / max(|y| + |p|, 2 threshold)``.

    From 0 to 2. It rewards a ratio of forecast to label near 1. A zero label scores 0 for a
    forecast of exactly 0 and 2 for any other, so on intermittent demand it rewards zeros.

    >>> smape([0, 0, 3, 1], [0, 1, 1, 1])
    0.75
    """
    return batch.compute_mean_loss(SMAPE(threshold))


@register_metric()
def rmspe(batch: Batch, *, threshold: float | Literal["auto"] = 0.0) -> Score:
    """Root mean squared percentage error, ``sqrt(mean ((y - p) / max(|y|, threshold)) ** 2)``.

    Non-negative, as a fraction. It is minimised by a mean weighted towards small labels. With no
    threshold it is undefined at a zero label, as ``mape`` is.

    >>> rmspe([2, 4], [1, 6])
    0.5
    """
    return Score(np.sqrt, batch.compute_mean_loss(ScaledSquared(threshold)))


@register_metric()
def rmsle(batch: Batch) -> Score:
    """Root mean squared logarithmic error, ``sqrt(mean (log1p(p) - log1p(y)) ** 2)``.

    Non-negative. It is minimised by the geometric mean of ``1 + y``, minus 1. Values must be above
    -1.

    >>> round(rmsle([0, 3], [1, 7]), 4)
    0.6931
    """
    return Score(np.sqrt, batch.compute_mean_loss(SquaredLog()))


@register_metric()
def scaled_mae(batch: Batch, *, threshold: float | Literal["auto"] = "auto") -> Values:
    """Scaled mean absolute error, ``mean |y - p| / max(|y|, threshold)``.

    Non-negative. It rewards small relative errors on labels above the threshold, and small absolute
    errors on the rest, zeros included. ``"auto"`` is the 10% quantile of the non-zero ``|y|``.

    >>> scaled_mae([0, 4], [0.5, 3], threshold=1)
    0.375
    """
    return batch.compute_mean_loss(MAPE(threshold))


@register_metric()
def scaled_mse(batch: Batch, *, threshold: float | Literal["auto"] = "auto") -> Values:
    """Scaled mean squared error, ``mean ((y - p) / max(|y|, threshold)) ** 2``.

    Non-negative. It rewards avoiding large relative errors. At a zero label the error is divided
    by the threshold. ``"auto"`` is the 10% quantile of the non-zero ``|y|``.

    >>> scaled_mse([0, 4], [0.5, 3], threshold=1)
    0.15625
    """
    return batch.compute_mean_loss(ScaledSquared(threshold))
