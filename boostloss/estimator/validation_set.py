"""The user's evaluation sets. The last one sets the stopping round and the interval width.

It never changes the level of the predictions. A set often covers a few recent weeks, whose level
may be seasonal. So any significant shift of its labels from those of similar training rows is
removed before the set is used.
"""

from typing import Any

import numpy as np
from scipy.optimize import brentq

from boostloss._backends import predict_margin
from boostloss._backends.base import Backend
from boostloss._backends.dataset import Dataset
from boostloss._typing import Floats
from boostloss.estimator.groups import hash_rows
from boostloss.estimator.location_scale import LocationScaleModel
from boostloss.estimator.residual_quantiles import QUADRATURE_WEIGHTS, ResidualQuantileTable
from boostloss.estimator.target_transform import TargetTransformer

_SAMPLE_SIZE = 10_000
"""This many rows measure a level or a width to within about 1%."""
_MIN_EFFECT_SIZE = 0.2
_STANDARD_ERROR_COUNT = 3.0
"""A significant shift exceeds ``_MIN_EFFECT_SIZE`` deviations plus this many standard errors."""
_MIN_SIGN_CONSISTENCY = 0.9
"""A shift is multiplicative if abs(mean(y)) / mean(abs(y)) exceeds this, and else additive."""
_MAX_LOG_FACTOR = 20.0
_PILOT_ROUND_COUNT = 20
_PILOT_LEARNING_RATE = 0.3
_PRIOR_ROW_COUNT = 50
"""The width on the training rows has the weight of this many validation rows."""


def parse_eval_sets(eval_set: Any, X: Any, y: Any, weights: Any) -> list[tuple[Any, Any, Any]]:
    """Return ``(X, y, weights)`` for each set, from either way of passing them to ``fit``."""
    if X is not None or y is not None:
        is_multiple = isinstance(X, tuple)
        is_paired = not is_multiple or (isinstance(y, tuple | list) and len(X) == len(y))
        if eval_set is not None or X is None or y is None or not is_paired:
            raise ValueError(
                "Pass either eval_set, or both eval_X and eval_y. For several sets, eval_X and "
                "eval_y must be tuples of equal length."
            )
        eval_set = list(zip(X, y, strict=True)) if is_multiple else (X, y)
    if isinstance(eval_set, tuple) and eval_set and not isinstance(eval_set[0], tuple):
        is_flat = weights is not None and _is_number(next(iter(weights), None))
        eval_set, weights = [eval_set], [weights] if is_flat else weights
    eval_set = eval_set or []
    weights = [None] * len(eval_set) if weights is None else weights
    if len(weights) != len(eval_set) or any(len(pair) != 2 for pair in eval_set):
        raise ValueError(
            "eval_set must be a pair (X, y) or a list of such pairs, and eval_sample_weight "
            "must have one entry for each pair."
        )
    return [(X, y, weight) for (X, y), weight in zip(eval_set, weights, strict=True)]


def drop_zero_labels(backend: Backend, eval_sets: list[Dataset]) -> tuple[Backend, list[Dataset]]:
    """Keep the non-zero labels, and disable early stopping if the last set has none."""
    eval_sets = [data.drop_zero_weights().drop_zero_labels() for data in eval_sets]
    is_all_zero = bool(eval_sets) and not eval_sets[-1].y.any()
    return backend.without_early_stopping() if is_all_zero else backend, eval_sets


def remove_level_shift(backend: Backend, train: Dataset, eval_sets: list[Dataset]) -> list[Dataset]:
    """Return the sets for early stopping, which on doubled labels could select the first round.

    A small pilot model gives the expected labels of the last set.
    """
    if not (eval_sets and backend.has_early_stopping(eval_sets)):
        return eval_sets
    *other_sets, validation = eval_sets
    train = train.drop_zero_labels().sample_rows(_SAMPLE_SIZE)
    sample = validation.drop_zero_weights().drop_zero_labels().sample_rows(_SAMPLE_SIZE)
    if not (train.y.any() and sample.y.any()):
        return eval_sets
    transformer = TargetTransformer.from_dataset(train)
    backend = backend.without_monitoring().with_round_count(_PILOT_ROUND_COUNT)
    backend = backend.with_learning_rate(_PILOT_LEARNING_RATE)
    pilot = backend.fit_built_in_objective("squared", transformer.transform_dataset(train), [])
    y = _align_labels(validation.y, transformer, sample, predict_margin(pilot, sample.X))
    return [*other_sets, validation.with_labels(y)]


def calibrate_interval_width(
    table: ResidualQuantileTable, model: LocationScaleModel, train: Dataset, validation: Dataset
) -> ResidualQuantileTable:
    """Rescale the residuals to match the errors on the non-zero labels of ``validation``."""
    data = _drop_training_rows(validation.sample_rows(_SAMPLE_SIZE), train)
    if not len(data):
        return table
    X = data.X
    factor = _compute_width_factor(table, data, model.predict_location(X), model.predict_scale(X))
    return table.rescale_residuals(factor)


def _is_number(value: Any) -> bool:
    """Return whether this is a scalar. An element of a CuPy array is a 0-dimensional array."""
    return bool(np.isscalar(value) or getattr(value, "ndim", None) == 0)


def _compute_width_factor(
    table: ResidualQuantileTable, data: Dataset, location: Floats, scale: Floats
) -> float:
    """Return the ratio of the actual to the expected absolute error, shrunk towards 1."""
    transformer = table.transformer
    label_indices = transformer.edges.searchsorted(table.compute_quantile_grid(location, scale))
    grid = transformer.transformed_labels[label_indices]
    y = _align_labels(data.y, transformer, data, grid @ QUADRATURE_WEIGHTS)
    median = np.median(grid, axis=1)
    errors = np.abs(transformer.transform(y) - median)
    expected_errors = np.abs(grid - median[:, None]) @ QUADRATURE_WEIGHTS
    expected = data.compute_mean(expected_errors / scale)
    ratio = data.compute_mean(errors / scale) / expected if expected else 1.0
    if y is not data.y:  # At a seasonal peak, counts have less relative noise than they will later.
        ratio = max(ratio, 1.0)
    weight = data.effective_sample_size / (data.effective_sample_size + _PRIOR_ROW_COUNT)
    return 1 + weight * (ratio - 1)


def _drop_training_rows(data: Dataset, train: Dataset) -> Dataset:
    """Drop copies of training rows, whose errors are too small.

    A row that occurs in several groups of the training set is kept, since it may be a new one.
    """
    known = np.concatenate([hash_rows(batch) for batch in train.iterate_batches()])
    if train.groups is not None:
        known = known[np.unique(known + train.groups.astype(np.uint64), return_index=True)[1]]
    known.sort()
    hashes = hash_rows(data)
    return data.filter_rows(known.searchsorted(hashes, "right") - known.searchsorted(hashes) != 1)


def _align_labels(
    y: Floats, transformer: TargetTransformer, sample: Dataset, expected: Floats
) -> Floats:
    """Remove from ``y`` any significant shift of the transformed ``sample.y`` from ``expected``."""
    expected = expected.clip(*transformer.transformed_labels[[0, -1]])
    residuals = transformer.transform(sample.y) - expected
    threshold = _MIN_EFFECT_SIZE + _STANDARD_ERROR_COUNT / np.sqrt(sample.effective_sample_size)
    if abs(sample.compute_mean(residuals)) <= sample.compute_std(residuals) * threshold:
        return y

    mean_abs_y = sample.compute_mean(np.abs(sample.y))
    is_multiplicative = abs(sample.compute_mean(sample.y)) > _MIN_SIGN_CONSISTENCY * mean_abs_y

    def shift_labels(labels: Floats, shift: float) -> Floats:
        if is_multiplicative:
            return np.asarray(labels * np.exp(shift))
        return np.where(labels == 0, 0.0, labels + mean_abs_y * np.sinh(shift))

    def compute_mean_residual(shift: float) -> float:
        return sample.compute_mean(transformer.transform(shift_labels(sample.y, shift)) - expected)

    if compute_mean_residual(-_MAX_LOG_FACTOR) * compute_mean_residual(_MAX_LOG_FACTOR) > 0:
        return y  # The labels have the opposite sign, which no factor corrects.
    shift = brentq(compute_mean_residual, -_MAX_LOG_FACTOR, _MAX_LOG_FACTOR, xtol=1e-6)
    # A label below both its own value and the training labels could leave the loss's domain.
    return np.maximum(shift_labels(y, shift), np.minimum(y, min(transformer.labels[0], 0)))
