"""Cross-fitted models of the location and the scale of the transformed labels.

Each fold's model stops at its best round on that fold, and a prediction is their average. So every
held-out row has an out-of-sample residual, and no model is refitted.
"""

from typing import Any, NamedTuple

import numpy as np

from boostloss._backends import predict_margin
from boostloss._backends.base import Backend
from boostloss._backends.dataset import Dataset, normalize_weights
from boostloss._typing import Floats
from boostloss.estimator.cross_fitting import (
    LARGE_DATASET_SIZE,
    OutOfFold,
    fit_folds,
    predict_out_of_fold,
    split_folds,
)
from boostloss.estimator.residual_quantiles import MAX_HELD_OUT_COUNT

type WeightedModels = list[tuple[float, Any]]

_SCALE_FOLD_COUNT = 3
_MIN_SQRT_SCALE = 0.1


class LocationScaleModel(NamedTuple):
    location_models: WeightedModels
    scale_models: WeightedModels

    def predict_location(self, X: Any) -> Floats:
        return _sum_margins(self.location_models, X)

    def predict_scale(self, X: Any) -> Floats:
        """Return the magnitude of each row's errors, relative to that of an average row."""
        return _to_scale(_sum_margins(self.scale_models, X))


class LocationScaleFit(NamedTuple):
    """A model, and the out-of-fold location and scale of the held-out rows."""

    model: LocationScaleModel
    first_fold_model: Any
    """The only model that receives the user's evaluation sets and callbacks."""
    held_out: Dataset
    location: Floats
    scale: Floats


def fit_location_scale(
    backend: Backend, train: Dataset, eval_sets: list[Dataset]
) -> LocationScaleFit:
    """Fit the location, and then the scale of its out-of-fold residuals."""
    models, out_of_fold = _fit_location(backend, train, eval_sets)
    location_models = _assign_equal_weights(models)
    scale_models, scale = _fit_scale(backend, out_of_fold)

    # On a small dataset, shallow trees with inverse-scale weights have partly independent errors.
    if len(train) < LARGE_DATASET_SIZE:
        weights = train.weights_or_ones / _to_scale(_sum_margins(scale_models, train.X))
        folds = split_folds(train.with_weights(normalize_weights(weights)), MAX_HELD_OUT_COUNT)
        shallow_models = fit_folds(backend.with_shallow_trees(), _fit_squared_error, folds)
        change = predict_out_of_fold(train, folds, shallow_models).margins - out_of_fold.margins
        if weight := _fit_blend_weight(change, out_of_fold):
            location_models = _assign_equal_weights(models, 1 - weight)
            location_models += _assign_equal_weights(shallow_models, weight)
            out_of_fold = out_of_fold._replace(margins=out_of_fold.margins + weight * change)
            scale_models, scale = _fit_scale(backend, out_of_fold)
    model = LocationScaleModel(location_models, scale_models)
    return LocationScaleFit(model, models[0], *out_of_fold, scale)


def _fit_location(
    backend: Backend, train: Dataset, eval_sets: list[Dataset]
) -> tuple[list[Any], OutOfFold]:
    """Fit the user's trees. Early stopping of the first fold's model limits the other folds."""
    folds = split_folds(train, MAX_HELD_OUT_COUNT)
    first_fold, *other_folds = folds
    if backend.has_early_stopping(eval_sets):
        first_model = _fit_squared_error(backend, first_fold.train, eval_sets)
        backend = backend.with_round_count(backend.count_rounds(first_model))
    else:
        eval_sets = [*eval_sets, first_fold.held_out]
        first_model = _fit_squared_error(backend.with_early_stopping(), first_fold.train, eval_sets)
    models = [first_model, *fit_folds(backend, _fit_squared_error, other_folds)]
    return models, predict_out_of_fold(train, folds, models)


def _fit_scale(backend: Backend, out_of_fold: OutOfFold) -> tuple[WeightedModels, Floats]:
    """Fit ``sqrt(abs(residual))`` divided by its mean. The root makes the target roughly normal."""
    held_out, location = out_of_fold
    roots = np.sqrt(np.abs(held_out.y - location))
    mean_root = held_out.compute_mean(roots)
    target = held_out.with_labels(roots / mean_root if mean_root else np.ones(len(roots)))
    folds = split_folds(target, len(target), fraction=1 / _SCALE_FOLD_COUNT)
    models = fit_folds(backend.with_shallow_trees(), _fit_squared_error, folds)
    margins = predict_out_of_fold(target, folds, models).margins
    return _assign_equal_weights(models), _to_scale(margins)


def _fit_blend_weight(change: Floats, out_of_fold: OutOfFold) -> float:
    """Return the least-squares coefficient of ``change`` on the residuals, clipped to [0, 1]."""
    held_out, location = out_of_fold
    covariance = held_out.compute_mean(change * (held_out.y - location))
    return min(covariance / held_out.compute_mean(change**2), 1.0) if covariance > 0 else 0.0


def _fit_squared_error(backend: Backend, train: Dataset, eval_sets: list[Dataset]) -> Any:
    return backend.fit_built_in_objective("squared", train, eval_sets)


def _assign_equal_weights(models: list[Any], total_weight: float = 1.0) -> WeightedModels:
    return [(total_weight / len(models), model) for model in models]


def _sum_margins(models: WeightedModels, X: Any) -> Floats:
    return np.asarray(sum(weight * predict_margin(model, X) for weight, model in models if weight))


def _to_scale(sqrt_scale: Floats) -> Floats:
    return np.maximum(sqrt_scale, _MIN_SQRT_SCALE) ** 2
