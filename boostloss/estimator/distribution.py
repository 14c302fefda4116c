"""The estimator of a predictive distribution."""

from collections.abc import Sequence
from dataclasses import astuple
from numbers import Integral
from typing import Any, Self

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_into_series
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted

from boostloss._backends.base import Backend
from boostloss._backends.dataset import Dataset
from boostloss._pickle_compat import unpack_state, upgrade_distribution
from boostloss._typing import Floats
from boostloss._validation import LocalLabels, check_output_size, read_columns, to_float_array
from boostloss.estimator import validation_set
from boostloss.estimator.base import BoostedEstimator
from boostloss.estimator.cross_fitting import MAX_FOLD_COUNT
from boostloss.estimator.hurdle import HurdleDistribution, HurdleStage, fit_hurdle_stage
from boostloss.estimator.location_scale import LocationScaleModel, fit_location_scale
from boostloss.estimator.residual_quantiles import MAX_HELD_OUT_COUNT, ResidualQuantileTable
from boostloss.estimator.target_transform import TargetTransformer, count_distinct_labels
from boostloss.losses.loss import Loss, check_loss

_MIN_ROW_COUNT = 10
_IMPORTANCE_SAMPLE_SIZE = 2000
_HISTOGRAM_BIN_COUNT = 2000
_MAX_SHARED_LIST_LENGTH = 100
"""A longer list that has the length of X is more likely a column than a list for all rows."""


class BoostedDistribution(BoostedEstimator):
    """One fit that gives quantiles, the mean, samples, and the optimal prediction for any loss.

    Trees model the probability of a zero, and the location and scale of the other labels. The
    shape is estimated from out-of-fold residuals, so no parametric family is assumed.

    Parameters
    ----------
    estimator : XGBRegressor or LGBMRegressor or CatBoostRegressor
        Supplies the tree parameters. It is copied, and never fitted or modified.
    loss : Loss, default=None
        The loss for ``predict`` and ``score``. None predicts the mean. It does not affect the
        trees.
    early_stopping_rounds : int, default=None
        Stop ``estimator_`` after this many rounds without a lower error on the last pair in
        ``eval_set``. Its round count then limits that of the other folds. None defers to the
        wrapped estimator's own parameter. Every other model stops on its held-out fold.

    Attributes
    ----------
    estimator_ : estimator
        The first fold's model of the location. Predictions average it with those of other folds.
    gate_ : estimator or None
        The zero classifier, if there are zeros. Its margin is the log-odds of a non-zero label.
    loss_ : Loss or None
        The loss, resolved on the training labels.
    n_calibration_rows_ : int
        The effective number ``n`` of held-out rows. They support levels from ``1 / (n + 1)`` to
        ``n / (n + 1)``.
    n_rounds_, evals_result_ : int and list
        Those of ``estimator_``.
    feature_importances_, categories_, n_features_in_, feature_names_in_ : array, dict, int, array
        As in :class:`BoostedRegressor`.

    Examples
    --------
    >>> from lightgbm import LGBMRegressor
    >>> X, y = [[0]] * 500, [0, 0, 0, 2, 8] * 100
    >>> model = BoostedDistribution(LGBMRegressor(verbose=-1)).fit(X, y)
    >>> model.predict_quantiles([[0]], [0.5, 0.7, 0.9])
    array([[0., 2., 8.]])
    >>> model.predict([[0]]).round()
    array([2.])
    """

    def __init__(
        self, estimator: Any, loss: Loss | None = None, *, early_stopping_rounds: int | None = None
    ) -> None:
        self.estimator = estimator
        self.loss = loss
        self.early_stopping_rounds = early_stopping_rounds

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        eval_set: Sequence[Any] | None = None,
        eval_X: Any = None,
        eval_y: Any = None,
        eval_sample_weight: Sequence[Any] | None = None,
        **fit_params: Any,
    ) -> Self:
        """Fit the model. The arguments are those of :meth:`BoostedRegressor.fit`.

        Random folds of the training rows calibrate the distribution. The last evaluation set
        then sets the width of its intervals, and leaves the mean unchanged. Fewer than 10 rows
        raise ``ValueError``.
        """
        loss = None if self.loss is None else check_loss(self.loss)
        eval_arrays = validation_set.parse_eval_sets(eval_set, eval_X, eval_y, eval_sample_weight)
        backend, train, eval_sets = self._prepare_fit(
            X, y, sample_weight, groups, eval_arrays, fit_params, loss
        )
        if backend.has_monotone_constraints:
            raise ValueError(
                "BoostedDistribution does not support monotone_constraints, since its predictions "
                "also depend on the scale and the shape. Omit them, or use BoostedRegressor."
            )
        loss = loss and loss.resolve(train.labels)
        _check_row_count(train)
        model, table, held_out = self._fit_nonzero_labels(backend, train, eval_sets)

        def predict_nonzero(X: Any) -> tuple[Floats, Floats]:
            location = model.predict_location(X)
            return location, table.transformer.inverse_transform(location)

        sample_X = train.sample_rows(_IMPORTANCE_SAMPLE_SIZE).X
        self.gate_, self._platt_coefficients, self._gate_importance_weight = fit_hurdle_stage(
            backend, train, predict_nonzero, sample_X
        )
        # Plain tuples, so that a pickle names no private class.
        self._location_scale_models: tuple[Any, ...] = tuple(model)
        self._residual_quantiles: tuple[Any, ...] = (astuple(table.transformer), *table[1:])
        self._label_histogram = _compute_label_histogram(train)
        self._has_float32_labels = train.y.dtype == np.float32
        row_count = held_out.effective_sample_size / train.compute_mean(train.y != 0)
        self.n_calibration_rows_ = min(round(row_count), MAX_HELD_OUT_COUNT)
        self.loss_ = loss
        return self

    def predict(self, X: Any, loss: Loss | None = None) -> Floats:
        """Minimize the expected ``loss``. The default is the constructor's, or else the mean.

        An ``"auto"`` threshold or scale is computed from the training labels. Any columns that the
        loss names are read from the frame ``X``. They need not have been features in ``fit``.
        """
        check_is_fitted(self)
        loss = self.loss_ if loss is None else check_loss(loss).resolve(*self._label_histogram)
        if loss is None:
            return self._predict_distribution(X).compute_mean()
        if not loss.columns:
            return self._predict_distribution(X).minimize_risk(loss, {})
        columns = read_columns(X, loss.columns, len(X), "X")
        feature_names = list(getattr(self, "feature_names_in_", []))
        extra_names = [name for name in columns if name not in feature_names]
        X = nw.from_native(X, eager_only=True).drop(extra_names).to_native()
        distribution = self._predict_distribution(X)
        labels = distribution.table.transformer.to_label(distribution.location)
        loss.resolve(LocalLabels(labels, columns=columns))  # Validates the columns.
        return distribution.minimize_risk(loss, columns)

    def predict_quantiles(self, X: Any, levels: ArrayLike) -> Floats:
        """Return quantiles, in an array of shape (rows, k).

        ``levels`` holds k levels for all rows, or has the shape (rows, k).

        Quantiles never cross, and each is a label that occurred in training. So they are integers
        for counts, and stay within the labels' range.
        """
        distribution = self._predict_distribution(X)
        levels = _broadcast_to_rows(levels, len(distribution), "levels")
        self._check_levels(levels)
        return distribution.compute_quantiles(levels)

    def predict_cdf(self, X: Any, values: ArrayLike) -> Floats:
        """Return P(y <= value), in an array of shape (rows, k).

        ``values`` holds k values for all rows, or has the shape (rows, k). For a column of stock
        on hand, one minus the result is the probability of a stock-out.
        """
        distribution = self._predict_distribution(X)
        limits = _broadcast_to_rows(values, len(distribution), "values")
        if self._has_float32_labels or np.asarray(values).dtype == np.float32:
            limits = _round_up_to_float32_boundary(limits)
        return distribution.compute_cdf(limits)

    def sample(self, X: Any, n_samples: int = 1, random_state: Any = None) -> Floats:
        """Draw from each row's distribution, into an array of shape (rows, n_samples).

        Rows are sampled independently. ``random_state`` is a seed or a NumPy generator.
        """
        check_scalar(n_samples, "n_samples", Integral, min_val=1)
        distribution = self._predict_distribution(X)
        _check_result_size(len(distribution), int(n_samples), "n_samples")
        is_generator = isinstance(random_state, np.random.Generator)
        generator = random_state if is_generator else check_random_state(random_state)
        return distribution.compute_quantiles(generator.random((len(distribution), n_samples)))

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(unpack_state(state, upgrade_distribution))

    def _fit_nonzero_labels(
        self, backend: Backend, train: Dataset, eval_sets: list[Dataset]
    ) -> tuple[LocationScaleModel, ResidualQuantileTable, Dataset]:
        """Set ``estimator_``. Return the model, its residual quantiles and the held-out rows."""
        train = train.drop_zero_labels()
        backend, eval_sets = validation_set.drop_zero_labels(backend, eval_sets)
        aligned_sets = validation_set.remove_level_shift(backend, train, eval_sets)
        transformer = TargetTransformer.from_dataset(train)
        transformed_sets = list(map(transformer.transform_dataset, aligned_sets))
        fit = fit_location_scale(backend, transformer.transform_dataset(train), transformed_sets)

        self.estimator_ = fit.first_fold_model
        self.n_rounds_ = backend.count_rounds(self.estimator_)
        self.evals_result_ = backend.get_user_history(self.estimator_)
        table = ResidualQuantileTable.from_held_out(
            transformer, fit.held_out, fit.location, fit.scale
        )
        if eval_sets and eval_sets[-1].y.any():
            table = validation_set.calibrate_interval_width(table, fit.model, train, eval_sets[-1])
        return fit.model, table, fit.held_out

    def _predict_distribution(self, X: Any) -> HurdleDistribution:
        check_is_fitted(self)
        X = self._check_features(X)
        model = LocationScaleModel(*self._location_scale_models)
        transformer_fields, *table_fields = self._residual_quantiles
        table = ResidualQuantileTable(TargetTransformer(*transformer_fields), *table_fields)
        location = model.predict_location(X)
        hurdle = HurdleStage(self.gate_, self._platt_coefficients)
        probability = hurdle.predict_probability(X, location)
        return HurdleDistribution(table, location, model.predict_scale(X), probability)

    def _check_levels(self, levels: Floats) -> None:
        if (invalid := levels[(levels <= 0) | (levels >= 1)]).size:
            raise ValueError(f"levels must be strictly between 0 and 1, got {invalid[0]:g}.")
        min_level = 1 / (self.n_calibration_rows_ + 1)
        if (invalid := levels[np.minimum(levels, 1 - levels) < min_level * (1 - 1e-9)]).size:
            raise ValueError(
                f"levels contains {invalid[0]:.9g}, but {self.n_calibration_rows_} calibration "
                f"rows support only {min_level:.3g} to {1 - min_level:.6g}. Use a level in that "
                f"range, or fit on more rows; up to {MAX_HELD_OUT_COUNT} are used."
            )


def _broadcast_to_rows(values: ArrayLike, row_count: int, name: str) -> Floats:
    """Return an array of shape (row_count, k), from k numbers for all rows or from that shape."""
    array = to_float_array(values, name).astype(np.float64).reshape(np.shape(values) or 1)
    if array.shape[:-1] not in ((), (1,), (row_count,)):
        raise ValueError(
            f"{name} has the shape {array.shape}, but X has {row_count} rows. Pass a list of "
            f"{name} for all rows, or an array of shape (rows, k)."
        )
    if array.shape == (row_count,) and row_count > 1:
        has_repeats = len(np.unique(array)) < row_count
        if is_into_series(values) or has_repeats or row_count > _MAX_SHARED_LIST_LENGTH:
            raise ValueError(
                f"{name} has one number for each of the {row_count} rows of X, which is ambiguous. "
                f"To give each row its own, pass np.reshape({name}, (-1, 1)). To use all of them "
                f"for every row, pass np.reshape({name}, (1, -1))."
            )
    column_count = array.shape[array.ndim - 1]
    _check_result_size(row_count, column_count, name)
    return np.broadcast_to(array, (row_count, column_count))


def _check_result_size(row_count: int, column_count: int, name: str) -> None:
    check_output_size(
        row_count * column_count,
        f"The size of the result, {row_count:,} rows of X times {column_count:,} ({name}),",
        "Pass the rows in batches.",
    )


def _round_up_to_float32_boundary(values: Floats) -> Floats:
    """Return the upper end of the interval that rounds to the same float32 as each value.

    A label is below the result if it is at most the value in float32, where 0.1 equals
    ``np.float32(0.1)``.
    """
    with np.errstate(over="ignore"):
        rounded = values.astype(np.float32)
        return (rounded.astype(np.float64) + np.nextafter(rounded, np.float32(np.inf))) / 2


def _check_row_count(train: Dataset) -> None:
    nonzero_count = np.count_nonzero(train.y)
    if len(train) < _MIN_ROW_COUNT or nonzero_count < MAX_FOLD_COUNT:
        raise ValueError(
            f"Too few rows to calibrate a distribution: y has {len(train)} samples, of which "
            f"{nonzero_count} are non-zero. At least {_MIN_ROW_COUNT} and {MAX_FOLD_COUNT} are "
            "required, and several hundred are recommended."
        )


def _compute_label_histogram(train: Dataset) -> tuple[Floats, Floats]:
    """Return values and weights on which a loss resolves as it would on the training labels."""
    values, weights = count_distinct_labels(train)
    if len(values) <= _HISTOGRAM_BIN_COUNT:
        return values, weights
    # Each bin holds its mean. Zero and the extremes, which a loss may reject, get their own bins.
    starts = np.union1d(
        np.arange(_HISTOGRAM_BIN_COUNT) * len(values) // _HISTOGRAM_BIN_COUNT,
        np.r_[1, len(values) - 1, values.searchsorted(0), values.searchsorted(0, "right")],
    )
    starts = starts[starts < len(values)]
    totals = np.add.reduceat(weights, starts)
    return np.add.reduceat(weights * values, starts) / totals, totals
