"""The input and output of a metric's formula: a ``Batch`` of series and models, and a ``Score``.

A single series is a batch of one, so one formula serves ``boostloss.metrics`` and ``evaluate``.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boostloss._typing import Floats
from boostloss._validation import LocalLabels
from boostloss.losses.loss import Loss

type Values = NDArray[np.float64]
type Integers = NDArray[np.int64]

_MIN_SERIES_FOR_LOOP = 500
"""From this many series, a Python loop over the periods is faster than ``cumsum``."""


def divide_or_nan(numerator: NDArray[Any] | float, denominator: Values | Integers) -> Values:
    """Divide, with NaN wherever the denominator is zero."""
    return numerator / np.where(denominator == 0, np.nan, denominator)


class Score:
    """A function of means over time, such as the square root of one or the ratio of two.

    The means are kept separate so that several series can be pooled into one score: average each
    mean over the series, and then apply the function.
    """

    def __init__(self, combine: Callable[..., Values], *means: Values) -> None:
        self.combine = combine
        self.means = means

    @classmethod
    def from_result(cls, result: "Score | Values") -> "Score":
        """Wrap a formula's result, which may be a plain mean, as a score."""
        return result if isinstance(result, Score) else cls(np.asarray, result)

    @property
    def is_root(self) -> bool:
        """Whether the score is the square root of a mean, as RMSE is."""
        return self.combine is np.sqrt

    @property
    def value(self) -> Values:
        with np.errstate(all="ignore"):
            return self.combine(*self.means)


def sum_over_time(values: NDArray[Any]) -> Values:
    """Sum over time, which is the last axis."""
    # On short rows einsum is several times faster than sum.
    sums: Values = np.einsum("...t->...", values, dtype=np.float64)
    return sums


def accumulate_over_time(values: Values) -> Values:
    """Return the cumulative sums over time."""
    period_count = values.shape[-1]
    if values.size < _MIN_SERIES_FOR_LOOP * period_count:
        return values.cumsum(axis=-1)
    # Add one period of all series at a time. The result is identical to that of cumsum.
    sums = np.moveaxis(values, -1, 0).copy()
    for previous, current in pairwise(sums):
        current += previous
    return np.moveaxis(sums, 0, -1)


class Errors:
    """The errors of forecasts ``p`` of ``y``, and their sums over time, which is the last axis.

    ``y`` and ``weights`` have shape (series, periods); ``p`` may have a leading axis of models.
    Shorter series are right-padded with zeros of weight zero. ``precision`` is the machine epsilon
    of the caller's dtypes, for each model.
    """

    def __init__(
        self, y: Values, p: Values, weights: Values | None = None, precision: Values | float = 0.0
    ) -> None:
        self.y = y
        self.p = p
        self.weights = weights
        self.precision = precision

    def sum(self, values: NDArray[Any]) -> Values:
        return sum_over_time(values if self.weights is None else values * self.weights)

    def mean(self, values: NDArray[Any]) -> Values:
        return self.sum(values) / self.period_count

    @cached_property
    def period_count(self) -> Values | float:
        """The number of periods in each series, or their total weight."""
        return self.y.shape[-1] if self.weights is None else sum_over_time(self.weights)

    @cached_property
    def error(self) -> Values:
        """``y - p``, so that a shortage is positive."""
        return self.y - self.p

    @cached_property
    def absolute_error(self) -> Values:
        return abs(self.y - self.p)  # In this form, NumPy reuses the temporary array.

    @cached_property
    def cumulative_error(self) -> Values:
        return accumulate_over_time(self.error)

    @cached_property
    def abs_y_plus_abs_p(self) -> Values:
        """``|y| + |p|`` in each period."""
        return np.abs(self.y) + np.abs(self.p)

    @cached_property
    def mae(self) -> Values:
        return self.mean(self.absolute_error)

    @cached_property
    def mse(self) -> Values:
        return self.mean(self.error * self.error)

    @cached_property
    def mean_abs_label(self) -> Values:
        return self.mean(np.abs(self.y))


class NaiveErrors(NamedTuple):
    """The in-sample errors of the seasonal naive forecast, for each series."""

    mae: Values
    mse: Values

    def remove_rounding_noise(self, last_value: NDArray[Any]) -> "NaiveErrors":
        """Set the errors to 0 where they are rounding noise relative to ``last_value``."""
        is_varying = self.mae > 4 * np.finfo(np.float64).eps * np.abs(last_value)
        return NaiveErrors(self.mae * is_varying, self.mse * is_varying)


def compute_in_sample_errors(
    history: Values, seasonality: int, mask: Values | None = None
) -> Errors:
    """Return the in-sample seasonal naive errors, for the pairs of periods whose ``mask`` is 1."""
    later = np.s_[:, seasonality:]
    earlier = np.s_[:, :-seasonality]
    weights = None if mask is None else mask[later] * mask[earlier]
    return Errors(history[later], history[earlier], weights)


def compute_naive_lag(horizon: Integers, seasonality: int) -> Integers:
    """Return the lag of the seasonal naive forecast, counted from the history's last period."""
    return -horizon % seasonality


class Batch(Errors, ABC):
    """The errors of several series, with access to their history and to a reference forecast."""

    label_precision: float
    """The precision of the labels alone."""
    quantile_forecasts: Sequence[Values] = ()
    """The forecasts of several quantiles, such as an interval's bounds. The last is ``p``."""
    is_weighted = False
    """Whether ``weights`` holds sample weights, and not only the padding mask."""

    @cached_property
    def has_shortage(self) -> NDArray[np.bool_]:
        """Where cumulative demand exceeds the cumulative forecast by more than rounding error."""
        # The rounding error is that of the inputs, or that of the cumulative sum if it is greater.
        addition_counts = np.arange(1, self.y.shape[-1] + 1)
        sum_precision = addition_counts * np.finfo(np.float64).eps
        precision = np.maximum(np.expand_dims(self.precision, -1), sum_precision)
        return np.asarray(
            self.cumulative_error > precision * accumulate_over_time(self.abs_y_plus_abs_p)
        )

    @abstractmethod
    def get_naive_errors(self, seasonality: int) -> NaiveErrors:
        """Return the scales of MASE and RMSSE; NaN where history length <= ``seasonality``."""

    @abstractmethod
    def get_reference_errors(self, seasonality: int) -> Errors:
        """Return the errors of the reference forecast, by default the seasonal naive."""

    @abstractmethod
    def compute_mean_loss(self, loss: Loss) -> Values:
        """Return the mean of ``loss``, with ``"auto"`` resolved on the labels of all series."""


def get_precision(*arrays: NDArray[Any]) -> float:
    """Return the largest machine epsilon of the arrays' dtypes."""
    has_float32 = any(array.dtype == np.float32 for array in arrays)
    return float(np.finfo(np.float32 if has_float32 else np.float64).eps)


def resolve_auto_scales(loss: Loss, y: Floats) -> Loss | None:
    """Resolve each ``"auto"`` on the non-NaN labels. Return None if those are all zero."""
    if loss.is_resolved:
        return loss
    labels = LocalLabels(y[~np.isnan(y)] if np.isnan(y).any() else y)
    if not labels.y.any():
        return None
    # Loss.resolve would raise at a label outside the domain, which here only makes one score NaN.
    return loss.map_shapes(lambda shape: shape.with_auto_denominator(labels))


def compute_row_losses(
    loss: Loss | None, y: Values, p: Values, weights: Values | None = None
) -> Values:
    """Return the loss of each row, or 0 where the weight is 0. ``loss=None`` gives all NaN.

    A label outside the domain gives NaN, which excludes its series for every model. A forecast
    outside the domain gives infinity, so that a model cannot gain by excluding its worst series.
    """
    if loss is None:
        return np.full_like(p, np.nan)
    values: Values = loss.evaluate(y, p, np)
    min_label, min_prediction = loss.domain
    if min_prediction > -np.inf or not np.isfinite(values).all():
        values = np.where((p < min_prediction) | np.isnan(values), np.inf, values)
    if min_label > -np.inf or not loss.allows_zero_labels:
        is_defined = (y >= min_label) & (loss.allows_zero_labels | (y != 0))
        values = np.where(is_defined, values, np.nan)
    return values if weights is None else np.where(weights == 0, 0.0, values)
