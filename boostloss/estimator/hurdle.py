"""The hurdle model: a classifier for P(y != 0), and the mixture of zero and a non-zero label."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from boostloss._backends import predict_margin
from boostloss._backends.base import Backend
from boostloss._backends.dataset import Dataset
from boostloss._typing import Floats
from boostloss._validation import Columns
from boostloss.estimator import cross_fitting
from boostloss.estimator.residual_quantiles import LEVELS, ResidualQuantileTable
from boostloss.estimator.risk import Distributions, RiskMinimizer
from boostloss.losses.loss import Loss

_LABEL_SMOOTHING = 1e-6
"""Keeps the intercept finite if all labels of a fold are equal."""
_UNDERFIT_ROUND_FRACTION = 0.9
_IDENTITY_COEFFICIENTS = np.array([0.0, 1.0, 0.0])
_MIN_SLOPE = 0.01
"""The probability must increase with the margin, so that a table can be indexed by the margin."""
_BATCH_SIZE = 1 << 16
"""The number of values in a batch of rows, which bounds the memory."""


class HurdleStage(NamedTuple):
    """The zero classifier, which is None if no label is zero, and its calibration.

    ``P(y != 0) = expit(intercept + slope * margin + location_slope * location)``

    The location of the non-zero label is a term because a few hundred trees never become certain
    that a large label is non-zero, and the optimum of a relative loss can depend on that.
    """

    classifier: Any
    platt_coefficients: Floats
    importance_weight: float = 0.0
    """The fraction of the predictions' variance that is due to the classifier."""

    def compute_probability(self, margins: Floats | float, location: Floats) -> Floats:
        intercept, slope, location_slope = self.platt_coefficients
        return np.asarray(expit(intercept + slope * margins + location_slope * location))

    def predict_probability(self, X: Any, location: Floats) -> Floats:
        return self.compute_probability(predict_log_odds(self.classifier, X), location)


def predict_log_odds(classifier: Any, X: Any) -> Floats | float:
    """Return the uncalibrated margins of the zero classifier, or 0 if there is none."""
    return 0.0 if classifier is None else predict_margin(classifier, X)


def fit_hurdle_stage(
    backend: Backend,
    train: Dataset,
    predict_nonzero: Callable[[Any], tuple[Floats, Floats]],
    sample_X: Any,
) -> HurdleStage:
    """Fit the zero classifier, and calibrate it on held-out rows.

    ``predict_nonzero`` returns the location of each row's non-zero label, and the same in the
    labels' unit. The importance weight is measured on ``sample_X``.
    """
    if train.y.all():
        return HurdleStage(None, np.array([np.inf, 0, 0]))
    train = train.with_labels(np.where(train.y == 0, _LABEL_SMOOTHING, 1 - _LABEL_SMOOTHING))
    backend = backend.without_monitoring()
    folds = cross_fitting.split_folds(train, cross_fitting.HURDLE_ROW_COUNT)
    if len(train) < cross_fitting.LARGE_DATASET_SIZE:
        backend = _select_tree_size(backend, folds[0])
    classifier, (held_out, margins) = cross_fitting.fit_best_rounds(
        backend, _fit_classifier, train, [], folds
    )
    location, _ = predict_nonzero(held_out.X)
    stage = HurdleStage(classifier, _fit_platt_coefficients(held_out, margins, location))

    location, p = predict_nonzero(sample_X)
    probability = stage.predict_probability(sample_X, location)
    # The two terms of the variance of the product probability * p.
    classifier_variance = probability.var() * np.mean(p**2)
    if not classifier_variance:
        return stage
    total_variance = classifier_variance + p.var() * np.mean(probability**2)
    return stage._replace(importance_weight=float(classifier_variance / total_variance))


def _select_tree_size(backend: Backend, fold: cross_fitting.Fold) -> Backend:
    """Return shallow trees, unless they use nearly all rounds and the user's have a lower loss."""
    shallow_backend = backend.with_shallow_trees()
    (shallow_model,) = cross_fitting.fit_folds(shallow_backend, _fit_classifier, [fold])
    if backend.count_rounds(shallow_model) < _UNDERFIT_ROUND_FRACTION * backend.round_count:
        return shallow_backend
    (user_model,) = cross_fitting.fit_folds(backend, _fit_classifier, [fold])
    shallow_loss, user_loss = (
        _compute_log_loss(fold.held_out, predict_margin(model, fold.held_out.X))
        for model in (shallow_model, user_model)
    )
    return shallow_backend if shallow_loss <= user_loss else backend


def _fit_classifier(backend: Backend, train: Dataset, eval_sets: list[Dataset]) -> Any:
    return backend.fit_built_in_objective("logistic", train, eval_sets)


def _compute_log_loss(data: Dataset, log_odds: Floats) -> float:
    return float(data.weights_or_ones @ (np.logaddexp(0, log_odds) - data.y * log_odds))


def _fit_platt_coefficients(held_out: Dataset, margins: Floats, location: Floats) -> Floats:
    """Fit a logistic regression, with a ridge penalty towards the uncalibrated margins."""
    terms = np.array([np.ones_like(margins), margins, location])

    def compute_loss_and_gradient(coefficients: Floats) -> tuple[float, Floats]:
        log_odds = coefficients @ terms
        change = coefficients - _IDENTITY_COEFFICIENTS
        gradient = terms @ (held_out.weights_or_ones * (expit(log_odds) - held_out.y))
        return _compute_log_loss(held_out, log_odds) + float(change @ change) / 2, gradient + change

    bounds = [(None, None), (_MIN_SLOPE, None), (None, None)]
    result = minimize(compute_loss_and_gradient, _IDENTITY_COEFFICIENTS, jac=True, bounds=bounds)
    return np.asarray(result.x)


@dataclass(frozen=True)
class HurdleDistribution:
    """The predictive distribution of each row.

    ``P(y <= v) = probability * F(v | location, scale) + (1 - probability) * [v >= 0]``
    """

    table: ResidualQuantileTable
    location: Floats
    scale: Floats
    probability: Floats
    """P(y != 0)."""

    def __len__(self) -> int:
        return len(self.location)

    def compute_mean(self) -> Floats:
        mean = np.empty(len(self))
        for rows in self._iterate_batches(len(LEVELS)):
            mean[rows] = self.table.compute_mean(self.location[rows], self.scale[rows])
        return self.probability * mean

    def compute_quantiles(self, levels: Floats) -> Floats:
        """Return the quantiles. The mass at zero lies between the negative and positive labels."""
        labels = self.table.transformer.labels
        quantiles = np.zeros(levels.shape)
        for rows in self._iterate_batches(levels.shape[1]):
            location, scale = self.location[rows], self.scale[rows]
            probability = np.maximum(self.probability[rows, None], 1e-300)
            if labels[-1] > 0:
                level = 1 - (1 - levels[rows]) / probability
                positive = self.table.compute_quantiles(location, scale, level).clip(min=0)
                quantiles[rows] += (level > 0) * positive
            if labels[0] < 0:
                level = levels[rows] / probability
                negative = self.table.compute_quantiles(location, scale, level).clip(max=0)
                quantiles[rows] += (level < 1) * negative
        return quantiles

    def compute_cdf(self, values: Floats) -> Floats:
        cdf = np.empty(values.shape)
        for rows in self._iterate_batches(values.shape[1] * len(LEVELS)):
            nonzero_cdf = self.table.compute_cdf(
                self.location[rows], self.scale[rows], values[rows]
            )
            probability = self.probability[rows, None]
            cdf[rows] = probability * nonzero_cdf + (1 - probability) * (values[rows] >= 0)
        return cdf

    def minimize_risk(self, loss: Loss, columns: Columns) -> Floats:
        distributions = Distributions(self.location, self.scale, columns)
        minimizer = RiskMinimizer(loss, self.table, columns)
        return minimizer.predict_rows(distributions, self.probability)

    def _iterate_batches(self, values_per_row: int) -> Iterator[slice]:
        row_count = max(_BATCH_SIZE // values_per_row, 1)
        return (slice(start, start + row_count) for start in range(0, len(self), row_count))
