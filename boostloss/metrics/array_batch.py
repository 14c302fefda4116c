"""The batch that a metric's public function builds from the caller's arrays."""

import numpy as np
from numpy.typing import ArrayLike

from boostloss._typing import Floats
from boostloss._validation import (
    LocalLabels,
    check_labels_and_predictions,
    check_sample_weight,
    to_float_array,
)
from boostloss.losses.loss import Loss
from boostloss.losses.mean import compute_weighted_mean
from boostloss.metrics.batch import (
    Batch,
    Errors,
    NaiveErrors,
    Values,
    compute_in_sample_errors,
    compute_naive_lag,
    get_precision,
)

_MIN_ROWS_TO_COMPILE = 1 << 16
"""On fewer rows, NumPy finishes before a loss could be traced for its compiled loop."""


class ArrayBatch(Batch):
    """One series, or one for each column of a multi-output target. Invalid input raises."""

    def __init__(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        sample_weight: ArrayLike | None = None,
        y_train: ArrayLike | None = None,
        y_reference: ArrayLike | None = None,
    ) -> None:
        y = to_float_array(y_true, "y_true")
        p = to_float_array(y_pred, "y_pred")
        # A matrix of one row is one series, unless the history or the weights show that it is one
        # period of many series.
        has_one_history = y_train is None or _is_one_series(np.shape(y_train))
        has_one_weight = sample_weight is not None and np.size(sample_weight) <= 1
        self._row_is_series = has_one_history and not has_one_weight
        y, p = check_labels_and_predictions(self._unwrap_single_row(y), self._unwrap_single_row(p))
        weights = check_sample_weight(sample_weight, len(y))
        self._labels = LocalLabels(y, weights)
        self._y_train = y_train
        self._y_reference = y_reference
        self.label_precision = get_precision(y)
        super().__init__(
            _to_series_rows(y, "y_true"),
            _to_series_rows(p, "y_pred"),
            None if weights is None else _to_series_rows(weights, "sample_weight"),
            get_precision(y, p),
        )

    @classmethod
    def from_intervals(
        cls,
        y_true: ArrayLike,
        lower: ArrayLike | None,
        upper: ArrayLike,
        sample_weight: ArrayLike | None = None,
        y_train: ArrayLike | None = None,
    ) -> "ArrayBatch":
        batch = cls(y_true, upper, sample_weight, y_train)
        batch.quantile_forecasts = [batch.p]
        if lower is not None:
            lower_bound = batch._align_with_labels(to_float_array(lower, "lower"), "lower")
            batch.quantile_forecasts = [lower_bound, batch.p]
        return batch

    @classmethod
    def from_quantiles(
        cls, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "ArrayBatch":
        """Read the last axis of ``y_pred`` as the quantile levels. A vector is one level."""
        forecasts = to_float_array(y_pred, "y_pred")
        level_forecasts = (
            [forecasts] if forecasts.ndim == 1 else list(np.moveaxis(forecasts, -1, 0))
        )
        batch = cls(y_true, level_forecasts[-1], sample_weight)
        batch.quantile_forecasts = [
            batch._align_with_labels(level, "y_pred") for level in level_forecasts
        ]
        return batch

    def get_naive_errors(self, seasonality: int) -> NaiveErrors:
        history = self._get_history()
        naive = compute_in_sample_errors(history, seasonality)
        return NaiveErrors(naive.mae, naive.mse).remove_rounding_noise(history[:, -1])

    def get_reference_errors(self, seasonality: int) -> Errors:
        precision = self.precision
        if self._y_reference is not None:
            y_reference = to_float_array(self._y_reference, "y_reference")
            precision = np.maximum(precision, get_precision(y_reference))
            forecast = self._align_with_labels(y_reference, "y_reference")
        elif self._y_train is None:
            raise ValueError(
                "This metric requires a reference forecast, but y_reference and y_train are None. "
                "Pass y_reference, or y_train to use its seasonal naive forecast."
            )
        elif (history := self._get_history()).shape[1] < seasonality:
            forecast = np.full_like(self.y, np.nan)
        else:
            horizons = np.arange(self.y.shape[1]) + 1
            forecast = history[:, -1 - compute_naive_lag(horizons, seasonality)]
        return Errors(self.y, forecast, self.weights, precision)

    def compute_mean_loss(self, loss: Loss) -> Values:
        resolved_loss = loss.resolve(self._labels)
        y, p = self.y, self.p
        weights = None if self.weights is None else self.weights[0]
        if weights is not None and not weights.all():
            # Rows of weight zero are excluded, since they may lie outside the loss's domain.
            y, p = y[:, weights > 0], p[:, weights > 0]
            weights = weights[weights > 0]
        if (p <= resolved_loss.domain.min_prediction).any():
            # Check the original arrays, so that the error reports the caller's row index.
            masked_p = (
                self.p if self.weights is None else np.where(self.weights > 0, self.p, np.inf)
            )
            resolved_loss.domain.check_predictions(
                masked_p.T, resolved_loss.evaluate(self.y, self.p, np).T, resolved_loss
            )
        if y.shape[1] < _MIN_ROWS_TO_COMPILE:
            with np.errstate(all="ignore"):
                values = resolved_loss.evaluate(y, p, np)
                return np.asarray(np.average(values, axis=1, weights=weights))
        outputs = zip(y, p, strict=True)
        return np.array(
            [compute_weighted_mean(resolved_loss, *output, weights) for output in outputs]
        )

    def _unwrap_single_row(self, values: Floats) -> Floats:
        """Convert a matrix of one row to a vector, if that row is a series."""
        is_one_row = values.ndim == 2 and len(values) == 1
        return values[0] if is_one_row and self._row_is_series else values

    def _align_with_labels(self, values: Floats, name: str) -> Values:
        """Convert ``values`` to the layout of ``self.y``, and check that the shapes match."""
        rows = _to_series_rows(self._unwrap_single_row(values), name)
        if rows.shape != self.y.shape:
            raise ValueError(
                f"{name} has shape {values.shape}, expected the shape of y_true, "
                f"{self._labels.y.shape}."
            )
        return rows

    def _get_history(self) -> Values:
        if self._y_train is None:
            raise ValueError("This metric is scaled by the history, but y_train is None.")
        history = _to_series_rows(
            self._unwrap_single_row(to_float_array(self._y_train, "y_train")), "y_train"
        )
        if len(history) != len(self.y):
            raise ValueError(
                f"y_train has {len(history)} columns, expected {len(self.y)}: one for each "
                "output of y_true."
            )
        return history


def _is_one_series(shape: tuple[int, ...]) -> bool:
    """Return whether ``shape`` is that of a vector, or of a matrix with one row or one column."""
    return len(shape) < 2 or min(shape[:2]) == 1


def _to_series_rows(values: Floats, name: str) -> Values:
    """Return a float64 array of shape (series, periods): one series for each input column."""
    if values.ndim > 2:
        raise ValueError(f"{name} has {values.ndim} dimensions, expected 1 or 2.")
    return np.ascontiguousarray(values.T, np.float64).reshape(-1, len(values))
