"""Metrics of quantile forecasts and prediction intervals, and the fill rate of a stock level."""

from collections.abc import Sequence

import numpy as np

from boostloss.losses.formulas import Pinball
from boostloss.metrics.batch import Batch, Score, Values, divide_or_nan
from boostloss.metrics.definition import BUILT_IN_METRICS, register_metric


@register_metric(forecast_type="quantile")
def pinball(batch: Batch, *, quantile: float = 0.5) -> Values:
    """Pinball loss of a forecast of the quantile q, ``mean max(q (y - p), (q - 1) (y - p))``.

    Non-negative, in the unit of demand. It is minimised by that quantile. At 0.5 it is half the
    MAE.

    >>> pinball([0, 4], [2, 2], quantile=0.75)
    1.0
    """
    return batch.compute_mean_loss(Pinball(quantile=quantile, scale=1))


@register_metric(required_input="history", forecast_type="quantile")
def scaled_pinball(batch: Batch, *, quantile: float = 0.5, seasonality: int = 1) -> Values:
    """Pinball loss over the scale of ``mase``, as in the M5 competition.

    Non-negative. It is minimised by the quantile. NaN where MASE is.

    >>> scaled_pinball([0, 4], [2, 2], y_train=[0, 2, 0], quantile=0.75)
    0.5
    """
    loss = BUILT_IN_METRICS["pinball"].using(quantile=quantile).compute_score(batch).value
    return divide_or_nan(loss, batch.get_naive_errors(seasonality).mae)


@register_metric(forecast_type="quantiles", is_ratio=True)
def wql(batch: Batch, *, quantiles: Sequence[float]) -> Score:
    """Weighted quantile loss, ``2 sum pinball / sum |y|``, averaged over the quantile levels.

    ``y_pred`` has one column for each level in ``quantiles``. Non-negative. It is minimised by
    those quantiles, and with many levels it approaches the CRPS over ``mean |y|``. For the median
    alone it is ``wape``. NaN if all labels are zero. GluonTS and AutoGluon define it the same way.

    >>> wql([0, 4], [[0, 2], [2, 6]], quantiles=[0.25, 0.75])
    0.375
    """
    if len(quantiles) != len(batch.quantile_forecasts):
        raise ValueError(
            f"y_pred has {len(batch.quantile_forecasts)} columns, expected {len(quantiles)}: "
            f"one column for each quantile in quantiles={quantiles!r}."
        )
    losses = [
        batch.mean(Pinball(quantile=quantile, scale=1).evaluate(batch.y, forecast, np))
        for quantile, forecast in zip(quantiles, batch.quantile_forecasts, strict=True)
    ]
    return Score(divide_or_nan, 2 * np.mean(losses, axis=0), batch.mean_abs_label)


@register_metric(direction="level", forecast_type="interval")
def coverage(batch: Batch) -> Values:
    """The fraction of periods with ``lower <= y <= upper``. For one quantile, pass ``lower=None``.

    From 0 to 1, and optimal at the nominal level. On counts a calibrated interval covers more than
    its level, since labels equal its bounds, so select models by ``interval_score``.

    >>> coverage([0, 1, 2, 9], [1, 1, 1, 1], [2, 2, 2, 2]), coverage([0, 9], None, [2, 2])
    (0.5, 0.5)
    """
    *lower_bounds, upper = batch.quantile_forecasts
    is_covered = batch.y <= upper
    if lower_bounds:
        is_covered &= lower_bounds[0] <= batch.y
    return batch.mean(is_covered)


@register_metric(forecast_type="interval")
def interval_score(batch: Batch, *, level: float) -> Values:
    """Winkler score of a central interval: its width, plus ``2 / a`` times the distance outside it.

    ``level`` is in percent, and ``a = 1 - level / 100``. Non-negative, in the unit of demand. It
    is minimised by the quantiles ``a / 2`` and ``1 - a / 2``.

    >>> interval_score([1, 5], [0, 0], [2, 2], level=50)
    8.0
    """
    if len(batch.quantile_forecasts) != 2:
        raise ValueError(
            "lower is None, but both bounds are required. Use pinball for one quantile."
        )
    lower, upper = batch.quantile_forecasts
    width = batch.mean(upper - lower)
    distance_outside = batch.mean(np.maximum(lower, batch.y) - np.minimum(upper, batch.y))
    return width + 200 / (100 - level) * distance_outside


@register_metric(required_input="history", forecast_type="interval")
def msis(batch: Batch, *, level: float, seasonality: int = 1) -> Values:
    """Mean scaled interval score, ``interval_score`` over the scale of ``mase``.

    Non-negative. It is minimised by the quantiles at the interval's bounds. NaN where MASE is. The
    M4 competition and GluonTS use ``level=95``.

    >>> msis([1, 5], [0, 0], [2, 2], y_train=[0, 2, 0], level=50)
    4.0
    """
    score = BUILT_IN_METRICS["interval_score"].using(level=level).compute_score(batch).value
    return divide_or_nan(score, batch.get_naive_errors(seasonality).mae)


@register_metric(direction="higher", forecast_type="stock", is_ratio=True)
def fill_rate(batch: Batch) -> Score:
    """The fraction of demand that is met if each period starts with p in stock.

    ``sum min(y, p) / sum y``, from 0 to 1. It rewards high forecasts without limit. Negative
    labels and forecasts are clipped to 0. NaN if there is no demand.

    >>> fill_rate([0, 1, 7], [3, 3, 3])
    0.5
    """
    demand = np.maximum(batch.y, 0)
    fulfilled_demand = np.minimum(demand, np.maximum(batch.p, 0))
    return Score(divide_or_nan, batch.mean(fulfilled_demand), batch.mean(demand))
