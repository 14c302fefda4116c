"""Inventory metrics, which assume that each forecast is delivered in its period.

They read one series in time order, with no missing periods, and take no sample weights.
``Y`` and ``P`` are the cumulative sums of demand and forecast.
"""

import numpy as np

from boostloss._validation import check_non_negative
from boostloss.metrics.batch import (
    Batch,
    Integers,
    Score,
    Values,
    accumulate_over_time,
    sum_over_time,
)
from boostloss.metrics.definition import register_metric


@register_metric(direction="zero", required_input="order")
def cfe(batch: Batch) -> Values:
    """Cumulative forecast error at the last period, ``sum y - sum p``.

    Any real number; positive is shortage. It rewards the correct total, regardless of timing, so a
    forecast of zeros scores the total demand.

    >>> cfe([0, 0, 0], [1, 1, 1])
    -3.0
    """
    return batch.sum(batch.error)


@register_metric(direction="zero", required_input="order")
def cfe_min(batch: Batch) -> Values:
    """The minimum cumulative forecast error, ``min (Y[t] - P[t])``.

    Any real number; when negative, the largest stock. It rewards holding little stock, which a
    forecast of zeros does best, so read it together with ``cfe_max``.

    >>> cfe_min([0, 0, 5], [1, 1, 1])
    -2.0
    """
    minimum: Values = batch.cumulative_error.min(axis=-1)
    return minimum


@register_metric(direction="zero", required_input="order")
def cfe_max(batch: Batch) -> Values:
    """The maximum cumulative forecast error, ``max (Y[t] - P[t])``.

    Any real number; when positive, the largest shortage. It rewards keeping up with demand, so
    a forecast of zeros scores the total demand.

    >>> cfe_max([0, 5, 0], [1, 1, 1])
    3.0
    """
    maximum: Values = batch.cumulative_error.max(axis=-1)
    return maximum


@register_metric(direction="zero", required_input="order", is_ratio=True)
def tracking_signal(batch: Batch) -> Score:
    """The last cumulative forecast error over the mean absolute error, ``CFE / MAE``.

    From -n to n over n periods; positive is shortage. It rewards errors that cancel. A forecast
    of zeros scores n, and a forecast with no error scores 0.

    >>> tracking_signal([0, 4], [0, 0])
    2.0
    """
    return Score(_compute_tracking_signal, batch.sum(batch.error), batch.mae)


@register_metric(required_input="order")
def nos(batch: Batch) -> Values:
    """Number of shortages: the count of periods with ``Y[t] > P[t]``, beyond rounding noise.

    From 0 to n. It rewards high forecasts without limit, so read it together with ``pis``. A
    period of zero demand counts while an earlier shortage lasts.

    >>> nos([0, 3, 0, 0], [1, 1, 0.5, 1])
    2.0
    """
    return batch.sum(batch.has_shortage)


@register_metric(required_input="order")
def nosp(batch: Batch) -> Values:
    """The fraction of periods with a shortage, ``NOS / n``.

    From 0 to 1. It rewards high forecasts without limit, so read it together with ``pis``. A
    period of zero demand counts while an earlier shortage lasts.

    >>> nosp([0, 3, 0, 0], [1, 1, 0.5, 1])
    0.5
    """
    return batch.mean(batch.has_shortage)


@register_metric(direction="zero", required_input="order")
def pis(batch: Batch) -> Values:
    """Periods in stock, ``sum (P[t] - Y[t])``, in units times periods.

    Any real number; positive is stock. It rewards forecasts that are neither ahead of demand nor
    behind it on average. Through periods of zero demand, stock keeps counting.

    >>> pis([0, 0, 0], [1, 1, 1])
    6.0
    """
    return 0.0 - batch.sum(batch.cumulative_error)  # A plain minus would turn 0.0 into -0.0.


@register_metric(required_input="order")
def spec(batch: Batch, *, a1: float = 0.75, a2: float = 0.25) -> Values:
    """Stock-keeping-oriented prediction error costs (Martin, Spitzer and Kuehl, 2020).

    ``1/n sum_t sum_{i <= t} (t - i + 1) max(0, a1 min(y[i], Y[i] - P[t]), a2 min(p[i], P[i] -
    Y[t]))``, from 0 up. It rewards the correct quantity at the correct time: a unit costs ``a1``
    for each period it has been missing, or ``a2`` for each it has been in stock, and that again in
    every period. Over a horizon with few sales, a forecast of zeros can have the lowest cost. A
    negative forecast counts as demand and a negative label as supply, so that only ``p == y``
    scores 0.

    >>> spec([0, 8, 0, 0], [8, 0, 0, 0]), spec([0, 8, 0, 0], [0, 0, 8, 0])
    (0.5, 1.5)
    """
    a1 = check_non_negative(a1, "a1")
    a2 = check_non_negative(a2, "a2")
    demand = batch.y
    supply = batch.p
    if demand.min() < 0 or supply.min() < 0:
        negative_part = np.minimum(demand, 0) + np.minimum(supply, 0)
        demand = demand - negative_part
        supply = supply - negative_part
    units, delay = _match_fifo_lots(demand, supply, batch.weights)
    # A unit that is d periods late or early is charged 1 + 2 + ... + d. An early unit has a
    # negative delay, which counts from the end of the table of costs.
    age_sums = np.arange(demand.shape[-1] + 1.0).cumsum()
    cost_by_delay = np.concatenate([a1 * age_sums, a2 * age_sums[:0:-1]])
    units *= cost_by_delay.take(delay)
    return sum_over_time(units) / batch.period_count


def _compute_tracking_signal(cfe: Values, mae: Values) -> Values:
    return cfe / np.where(mae == 0, 1.0, mae)


def _match_fifo_lots(
    demand: Values, supply: Values, weights: Values | None
) -> tuple[Values, Integers]:
    """Split the units into lots, and return each lot's quantity and its delay in periods.

    Number the units first in, first out. Unit u is demanded in the first period whose cumulative
    demand reaches u, and supplied in the first whose cumulative supply does. Merge both cumulative
    sums into one sorted list. The units between two neighbours in it form a *lot* with one delay:
    the number of supply sums below the lot, minus the number of demand sums.
    This takes one sort, where the published double sum takes quadratic time.
    """
    period_count = demand.shape[-1]
    sums = np.empty((*supply.shape[:-1], 2 * period_count))
    sums[..., :period_count] = accumulate_over_time(demand)
    sums[..., period_count:] = accumulate_over_time(supply)
    if weights is not None:
        # Move the sums of padded periods to the maximum, so that they precede no lot.
        np.copyto(sums, sums.max(axis=-1, keepdims=True), where=np.tile(weights == 0, 2))

    # Non-negative floats sort as their bits do. Shifting out the unused sign bit frees the lowest
    # bit, which marks the sums of supply through the sort.
    bits = sums.view(np.uint64)
    bits <<= 1
    bits[..., period_count:] |= 1
    # A stable sort merges the two ascending runs in linear time. Quicksort is faster on short rows.
    bits.sort(axis=-1, kind="stable" if period_count > 256 else "quicksort")

    # Count +1 for each supply sum and -1 for each demand sum. A series has equally many of both, so
    # the count is 0 where the next series begins. One pass over the flattened array therefore
    # serves all series, and the spurious lot between two series has no cost.
    delay = (2 * (bits.astype(np.int8) & 1) - 1).cumsum(dtype=np.int64)
    bits >>= 1  # This restores the floats in sums, which are now sorted.
    flat_sums = sums.ravel()
    units = np.zeros(sums.size)
    np.subtract(flat_sums[1:], flat_sums[:-1], out=units[:-1])
    return units.reshape(sums.shape), delay.reshape(sums.shape)
