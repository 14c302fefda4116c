"""Scaled and relative errors: those compared with the errors of a benchmark forecast.

MASE, MSSE and RMSSE use the in-sample naive errors on ``y_train``. The others use a
reference forecast of the same periods: ``y_reference``, or else ``y_train``'s last season repeated.
"""

import numpy as np

from boostloss.metrics.batch import Batch, Score, Values, divide_or_nan
from boostloss.metrics.definition import BUILT_IN_METRICS, register_metric


@register_metric(required_input="history")
def mase(batch: Batch, *, seasonality: int = 1) -> Values:
    """Mean absolute scaled error, ``MAE / mean |h[t] - h[t - seasonality]|`` on the history h.

    Non-negative. It is minimised by the median, which is zero on intermittent demand. All of
    ``y_train`` counts, zeros before the first sale included. NaN if the history is constant from
    season to season, or no longer than one season.

    >>> mase([0, 2], [1, 1], y_train=[0, 0, 0, 2, 0, 1])
    1.0
    """
    return divide_or_nan(batch.mae, batch.get_naive_errors(seasonality).mae)


@register_metric(required_input="history")
def msse(batch: Batch, *, seasonality: int = 1) -> Values:
    """Mean squared scaled error, ``MSE / mean (h[t] - h[t - seasonality]) ** 2`` on the history h.

    Non-negative. It is minimised by the mean, in one series and averaged over many, however many
    labels are zero. NaN where ``mase`` is.

    >>> round(msse([0, 2], [1, 1], y_train=[0, 0, 0, 2, 0, 1]), 4)
    0.5556
    """
    return divide_or_nan(batch.mse, batch.get_naive_errors(seasonality).mse)


@register_metric(required_input="history")
def rmsse(batch: Batch, *, seasonality: int = 1) -> Score:
    """Root mean squared scaled error, the square root of ``msse``.

    Non-negative. It is minimised by the mean. NaN where ``mase`` is.

    >>> round(rmsse([0, 2], [1, 1], y_train=[0, 0, 0, 2, 0, 1]), 4)
    0.7454
    """
    return Score(
        np.sqrt, BUILT_IN_METRICS["msse"].using(seasonality=seasonality).compute_score(batch).value
    )


@register_metric(required_input="reference")
def mrae(batch: Batch, *, seasonality: int = 1) -> Values:
    """Mean relative absolute error, ``mean |y - p| / |y - r|`` for a reference forecast r.

    Non-negative. It rewards accuracy where the reference does well. NaN if the reference is exact
    in any period, as a naive forecast of zero is at every zero label.

    >>> mrae([2, 4], [3, 3], y_reference=[0, 0])
    0.375
    """
    reference = batch.get_reference_errors(seasonality).absolute_error
    if batch.weights is not None:
        # A row of weight zero must not make the mean NaN.
        reference = np.where(batch.weights == 0, 1.0, reference)
    return batch.mean(divide_or_nan(batch.absolute_error, reference))


@register_metric(required_input="reference", is_ratio=True)
def relmae(batch: Batch, *, seasonality: int = 1) -> Score:
    """Relative MAE, ``MAE / MAE of the reference forecast``.

    Non-negative; below 1 beats the reference. It is minimised by the median, which is zero on
    intermittent demand. NaN if the reference makes no error.

    >>> relmae([0, 4], [1, 3], y_train=[5, 0])
    0.5
    """
    return Score(divide_or_nan, batch.mae, batch.get_reference_errors(seasonality).mae)


@register_metric(required_input="reference", is_ratio=True)
def relmse(batch: Batch, *, seasonality: int = 1) -> Score:
    """Relative MSE, ``MSE / MSE of the reference forecast``.

    Non-negative; below 1 beats the reference. It is minimised by the mean, also on intermittent
    demand. NaN if the reference makes no error.

    >>> relmse([0, 4], [1, 3], y_reference=[2, 2])
    0.25
    """
    return Score(divide_or_nan, batch.mse, batch.get_reference_errors(seasonality).mse)


@register_metric(required_input="reference", is_ratio=True)
def relrmse(batch: Batch, *, seasonality: int = 1) -> Score:
    """Relative RMSE, ``RMSE / RMSE of the reference forecast``.

    Non-negative; below 1 beats the reference. It is minimised by the mean, also on intermittent
    demand. NaN if the reference makes no error.

    >>> relrmse([0, 4], [1, 3], y_reference=[2, 2])
    0.5
    """
    return Score(_compute_root_ratio, batch.mse, batch.get_reference_errors(seasonality).mse)


@register_metric(direction="higher", required_input="reference")
def percent_better(batch: Batch, *, seasonality: int = 1) -> Values:
    """The fraction of periods with ``|y - p| < |y - r|`` for a reference forecast r.

    From 0 to 1, and the same for squared errors. It rewards being closer often, by any
    margin. A tie scores 0, so nothing beats a reference of zero at a zero label.

    >>> percent_better([0, 0, 4, 4], [0, 1, 3, 9], y_reference=[0, 0, 0, 0])
    0.25
    """
    reference = batch.get_reference_errors(seasonality)
    tolerance = 2 * np.expand_dims(reference.precision, -1) * reference.abs_y_plus_abs_p
    return batch.mean(_is_lower(batch.absolute_error, reference.absolute_error, tolerance))


@register_metric(direction="higher", required_input="reference")
def percent_better_mae(batch: Batch, *, seasonality: int = 1) -> Values:
    """1 if ``MAE < MAE of the reference forecast``, else 0. Its mean is a fraction of series.

    It is minimised by the median, which is zero on intermittent demand. A tie scores 0.

    >>> percent_better_mae([0, 0, 6], [2, 2, 2], y_reference=[0, 0, 0])
    0.0
    """
    reference = batch.get_reference_errors(seasonality)
    tolerance = 4 * reference.precision * batch.mean(reference.abs_y_plus_abs_p)
    return _is_lower(batch.mae, reference.mae, tolerance)


@register_metric(direction="higher", required_input="reference")
def percent_better_mse(batch: Batch, *, seasonality: int = 1) -> Values:
    """1 if ``MSE < MSE of the reference forecast``, else 0. Its mean is a fraction of series.

    It is minimised by the mean, also on intermittent demand. A tie scores 0.

    >>> percent_better_mse([0, 0, 6], [2, 2, 2], y_reference=[0, 0, 0])
    1.0
    """
    reference = batch.get_reference_errors(seasonality)
    tolerance = (
        8 * reference.precision * batch.mean(reference.abs_y_plus_abs_p * reference.absolute_error)
    )
    return _is_lower(batch.mse, reference.mse, tolerance)


def _compute_root_ratio(numerator: Values, denominator: Values) -> Values:
    return np.sqrt(divide_or_nan(numerator, denominator))


def _is_lower(error: Values, reference: Values, tolerance: Values) -> Values:
    """Return 1 where ``error`` is below ``reference`` by more than ``tolerance``, else 0."""
    # Adding 0 * reference makes the result NaN where there is no reference forecast.
    return (error < reference - tolerance) + 0 * reference
