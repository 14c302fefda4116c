"""Select the link function and its intercept, from the labels or by a pilot fit."""

import math
from dataclasses import replace

import numpy as np

from boostloss._backends.base import Backend, ObjectiveSpec
from boostloss._backends.dataset import Dataset
from boostloss._objective import label_histogram as ranges
from boostloss._objective import least_squares
from boostloss._objective.intercept import find_best_constant, select_intercept
from boostloss._objective.label_histogram import LabelHistogram
from boostloss._objective.link import IdentityLink, Link, LogLink
from boostloss._objective.properties import LossProperties
from boostloss._typing import Floats
from boostloss._validation import LocalLabels, sample_column_rows
from boostloss.estimator.constant_fit import fit_margin_offset
from boostloss.estimator.cross_fitting import Trainer, fit_folds, predict_out_of_fold, split_folds
from boostloss.losses.loss import Loss
from boostloss.losses.smoothness import compute_loss_or_inf, compute_side_gradients

_FULL_SHIFT_FRACTION = 0.05
"""From this fraction of labels near zero, the shift equals the loss's minimum magnitude."""
_MIN_INITIAL_PREDICTION = 0.01
"""As a multiple of the lowest labels. The best constant may be 0, which has no logarithm."""
_WIDE_LABEL_RATIO = 30.0
"""Labels span orders of magnitude if their 95th percentile is this many times their 5th."""
_PROBE_RELATIVE_ERROR = 0.1
_PILOT_ROW_COUNT = 10_000
_PILOT_HELD_OUT_COUNT = 1000
_STANDARD_ERROR_COUNT = 2.0
_RELATIVE_TOLERANCES = np.array([0.02, 0.1])
"""A tie is a difference within that many standard errors, clipped to this range."""


def select_link(loss: Loss, labels: LocalLabels, histogram: LabelHistogram, requested: str) -> Link:
    """Return the link for the estimator's ``link`` parameter, without fitting a model."""
    if requested not in ("auto", "identity", "log"):
        raise ValueError(f"link must be 'auto', 'identity' or 'log', got {requested!r}.")
    non_negative = not labels.statistics.negative_weight
    supports_log = non_negative and not labels.is_all_zero
    if requested == "log" and not supports_log:
        raise ValueError(
            "link='log' requires non-negative labels that are not all zero, but y "
            f"{'is all zero' if non_negative else 'has negative values'}. "
            "Use link='identity' or link='auto'."
        )
    requires_log = loss.domain.min_prediction >= 0
    if requires_log and (requested == "identity" or labels.is_all_zero):
        raise ValueError(
            f"{loss!r} requires positive predictions, and so the log link and a positive label, "
            f"but {'y is all zero' if labels.is_all_zero else f'link={requested!r}'}."
        )
    properties = LossProperties.from_loss(loss, histogram, labels)
    loss = loss.average_over_columns(sample_column_rows(labels.columns))
    prefers_log = requires_log or (properties.is_relative and supports_log)
    if requested == "identity" or (requested == "auto" and not prefers_log):
        return IdentityLink(
            _to_float32(select_intercept(loss, histogram, properties)), 0.0, non_negative
        )

    # A shift makes zero attainable. It increases gradually, so that one zero changes little.
    zero_fraction = histogram.compute_zero_fraction(properties.min_magnitude)
    shift_weight = min(zero_fraction / _FULL_SHIFT_FRACTION, 1)
    shift = 0.0 if requires_log else float(properties.min_magnitude * shift_weight)
    # A bounded loss can have its minimum at one extreme label, where the others have no gradient.
    is_bounded = properties.is_redescending and not properties.is_steep
    center = (
        histogram.compute_mean(ranges.MEDIAN) if is_bounded else find_best_constant(loss, histogram)
    )
    initial = max(
        center + shift, _MIN_INITIAL_PREDICTION * histogram.compute_geometric_mean(ranges.LOWEST)
    )
    return LogLink(_to_float32(math.log(initial)), shift, non_negative)


def compare_links(backend: Backend, spec: ObjectiveSpec, train: Dataset) -> ObjectiveSpec:
    """Replace the identity link by a log link, unless its held-out loss is significantly higher.

    The total loss hardly depends on the small rows, which only the log link fits well. So a tie
    selects the log link.
    """
    log_spec = _create_log_spec(spec)
    # On mostly zero labels, the log link's bias correction does not preserve the mean.
    is_sparse_mean = spec.loss.estimates == "mean" and train.compute_mean(train.y == 0) > 0.5
    if log_spec is None or is_sparse_mean:
        return spec
    sample = train.sample_rows(_PILOT_ROW_COUNT)
    try:
        held_out, log_losses = _compute_held_out_losses(backend, log_spec, sample)
    except ValueError:  # The parameters may rule out a custom objective.
        return spec
    _, identity_losses = _compute_held_out_losses(backend, spec, sample)
    differences = log_losses - identity_losses
    mean = held_out.compute_mean(differences)
    variance = held_out.compute_mean((differences - mean) ** 2)
    standard_error = np.sqrt(variance / held_out.effective_sample_size)
    bounds = _RELATIVE_TOLERANCES * abs(held_out.compute_mean(identity_losses))
    return log_spec if mean <= np.clip(_STANDARD_ERROR_COUNT * standard_error, *bounds) else spec


def create_trainer(backend: Backend, spec: ObjectiveSpec, train: Dataset) -> tuple[Link, Trainer]:
    """Return the link and its training function, which uses a built-in objective if possible."""
    is_custom = spec.link.is_multiplicative or not least_squares.is_least_squares(
        spec.loss, train.y
    )
    backend.check_objective_support(is_custom)
    if is_custom:
        return spec.link, lambda backend, *data: backend.fit_custom_objective(spec, *data)
    intercept = least_squares.compute_intercept(spec.loss, train.y, train.weights)
    spec = replace(spec, link=replace(spec.link, intercept=intercept))
    return spec.link, lambda backend, *data: backend.fit_least_squares(spec, *data)


def _create_log_spec(spec: ObjectiveSpec) -> ObjectiveSpec | None:
    """Return the alternative to the identity link, if the labels span orders of magnitude.

    Under the identity link, the best round for the total loss can come before the small rows have
    left the initial prediction.
    """
    loss, labels, histogram = spec.loss, spec.labels, spec.histogram
    low = histogram.compute_geometric_mean(ranges.FIFTH_PERCENTILE)
    high = histogram.compute_geometric_mean(ranges.NINETY_FIFTH_PERCENTILE)
    if labels.statistics.negative_weight or high <= _WIDE_LABEL_RATIO * low:
        return None
    y = np.array([low, high])
    mean_loss = loss.average_over_columns(sample_column_rows(labels.columns))
    under, over = compute_side_gradients(mean_loss, y, _PROBE_RELATIVE_ERROR)
    with np.errstate(all="ignore"):
        (exponent,) = np.diff(np.log(over - under)) / np.diff(np.log(y))
    if not np.isfinite(exponent):
        return None
    shift = select_link(loss, labels, histogram, "log").shift
    # From the geometric mean, the smallest rows converge no later than the largest.
    intercept = _to_float32(np.log(y + shift).mean())
    link = LogLink(intercept, shift, non_negative=True)
    return replace(spec, link=link, gradient_exponent=float(exponent))


def _compute_held_out_losses(
    backend: Backend, spec: ObjectiveSpec, data: Dataset
) -> tuple[Dataset, Floats]:
    """Return held-out rows and the loss of each, at the best round and after bias correction."""
    link, trainer = create_trainer(backend, spec, data)
    folds = split_folds(data, _PILOT_HELD_OUT_COUNT)
    out_of_fold = predict_out_of_fold(data, folds, fit_folds(backend, trainer, folds))
    held_out, margins = out_of_fold
    offset = 0.0 if spec.loss.columns else fit_margin_offset(spec.loss, link, out_of_fold)
    p = link.with_offset(offset).compute_prediction(margins + offset)
    return held_out, compute_loss_or_inf(spec.loss.bind(held_out.columns), held_out.y, p)


def _to_float32(value: float) -> float:
    return float(np.float32(value))
